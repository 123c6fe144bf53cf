"""A box of a study's points in memory, and the rule by which new results enter it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.store.format import (
    DONE,
    FAILED,
    IMPROVING,
    MISSING_INTEGER,
    NOT_REQUESTED,
    STATUS_NAMES,
    has_values,
)
from uqsweep.studies.base import Study, Variable
from uqsweep.workflow.definition import widened
from uqsweep.workflow.grid import Box

Rows = Mapping[str, NDArray[Any]]  # by variable: points first, then inner axes

STATUS = Variable("status", "whether the point's values are stored", "int8", meanings=STATUS_NAMES)


def missing_value(dtype: Any) -> Any:
    """Booleans have none, so that they stay usable as masks."""
    return {"f": np.nan, "i": MISSING_INTEGER, "b": False}[np.dtype(dtype).kind]


def attributes_of(variable: Variable) -> dict[str, Any]:
    attributes: dict[str, Any] = {"long_name": variable.long_name, "definition": variable.definition}
    if variable.meanings:
        attributes["flag_values"] = list(range(len(variable.meanings)))
        attributes["flag_meanings"] = " ".join(variable.meanings)
    if variable is not STATUS and np.dtype(variable.dtype).kind == "i":
        attributes["_FillValue"] = MISSING_INTEGER
    return attributes


class Computed(NamedTuple):
    """What became of some points of a block: their values, or the reason why they have none."""

    indices: NDArray[np.intp]  # flat and ascending
    values: Rows = {}  # noqa: RUF012  (on the inner axes of their own study)
    failure: str = ""


class Block:
    def __init__(self, box: Box, inner_axes: Box, variables: Mapping[str, Variable]) -> None:
        self.box, self.inner_axes, self.variables = box, inner_axes, variables
        self.status = np.full(tuple(map(len, box.values())), NOT_REQUESTED, np.int8)
        self.values: dict[str, NDArray[Any]] = {}  # a variable enters when it is first used
        self.has_replaced = False  # whether finished values have given way to others

    def widened(self, defaults: Box) -> "Block":
        """The same points, with a dimension of length 1 for each further parameter that it lacks."""
        block = Block(widened(self.box, defaults), self.inner_axes, self.variables)
        block.status = self.status.reshape(block.status.shape)
        for name, values in self.values.items():
            block.values[name] = values.reshape(block.status.shape + values.shape[self.status.ndim :])
        return block

    def array(self, name: str) -> NDArray[Any]:
        if name not in self.values:
            variable = self.variables[name]
            shape = self.status.shape + tuple(len(self.inner_axes[dim]) for dim in variable.inner)
            self.values[name] = np.full(shape, missing_value(variable.dtype), variable.dtype)
        return self.values[name]

    def column(self, name: str) -> NDArray[Any]:
        """A view of a variable with one row for each point."""
        array = self.array(name)
        return array.reshape(self.status.size, *array.shape[self.status.ndim :])

    def rows(self, indices: NDArray[np.intp]) -> Rows:
        return {name: self.column(name)[_as_slice(indices)] for name in self.variables}

    def put(self, indices: NDArray[np.intp], values: Rows, inner_axes: Box) -> None:
        for name, rows in values.items():
            if len(indices) == self.status.size and not self.variables[name].inner:  # no need to copy
                rows = np.require(rows, self.variables[name].dtype, ["C", "W"])
                self.values[name] = rows.reshape(self.status.shape)
                continue
            places = [self.inner_axes[d].searchsorted(inner_axes[d]) for d in self.variables[name].inner]
            self.column(name)[np.ix_(indices, *places) if places else _as_slice(indices)] = rows

    def accept(self, study: Study, computed: Computed) -> None:
        """A finished value gives way only to a better one, unless it is outdated."""
        indices, values, failure = computed
        status = self.status.reshape(-1)
        before = status[_as_slice(indices)]
        finished = has_values(before)
        if failure:
            status[indices[~finished]] = FAILED
            return
        self.has_replaced |= bool(finished.any())
        if (contested := before == IMPROVING).any():
            taken = ~contested
            new = {name: rows[contested] for name, rows in values.items()}
            taken[contested] = study.improves(new, self.rows(indices[contested]))
            kept = indices[~taken]
            self.put(kept, study.rejudged(self.rows(kept)), {})
            indices, values = indices[taken], {name: rows[taken] for name, rows in values.items()}
        self.put(indices, values, {dim: np.asarray(axis.values) for dim, axis in study.inner_axes().items()})
        status[_as_slice(computed.indices)] = DONE


def _as_slice(indices: NDArray[np.intp]) -> Any:
    """Consecutive points are copied several times faster as a slice."""
    consecutive = len(indices) and indices[-1] - indices[0] == len(indices) - 1
    return slice(indices[0], indices[-1] + 1) if consecutive else indices
