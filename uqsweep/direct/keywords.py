"""From the keywords of a call to the results of a study."""

from __future__ import annotations  # so that help() shows the short names of types

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from uqsweep.errors import InputError, unknown
from uqsweep.execution.in_memory import compute
from uqsweep.workflow.definition import define
from uqsweep.workflow.documents import plain
from uqsweep.workflow.graphs import GraphReader
from uqsweep.workflow.model_tables import with_model_table

if TYPE_CHECKING:
    import xarray as xr

Table = Mapping[Any, Any]
AxisLike = ArrayLike | Table | Sequence[Any]  # a list may mix numbers and ranges


def computed(kind: str, keywords: Mapping[str, Any]) -> xr.Dataset:
    definition = GraphReader().define(plain({"kind": kind, **keywords}), lambda table: define(table, {}, 0))
    definition.check()
    dataset = compute(definition)
    dims = definition.sections[0].axes
    given_as_numbers = [dim for dim in dims if isinstance(definition.table.get(dim), int | float)]
    return dataset.squeeze([dim for dim in given_as_numbers if dataset.sizes[dim] == 1])


def as_table(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A function's `locals()` as a study's table."""
    named = {key: value for key, value in keywords.items() if key != "couplings"}
    if "kind" in keywords["couplings"]:
        raise InputError(unknown("keyword", "kind", named))
    return with_model_table(named | keywords["couplings"])
