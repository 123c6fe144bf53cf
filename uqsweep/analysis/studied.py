"""What a Dataset says about the study that it comes from."""

import json
from functools import lru_cache
from typing import TYPE_CHECKING

import xarray as xr

if TYPE_CHECKING:  # a query needs only `further_axes`, and must start quickly
    from uqsweep.studies.base import Study


def study_of(data: xr.Dataset) -> "Study":
    """Its settings as they were last run, at the largest size. No user's code is imported."""
    return _last_study(data.attrs["definitions"])


@lru_cache(maxsize=8)
def _last_study(definitions: str) -> "Study":
    from uqsweep.workflow.definition import define

    return define(json.loads(definitions)[-1], {}, 0).sections[-1].study


def further_parameters(data: xr.Dataset) -> dict[str, float]:
    """Those that the study's models have, named or not, with their defaults."""
    from uqsweep.workflow.model_tables import models_in

    table = json.loads(data.attrs["definitions"])[-1]
    return {name: each for model in models_in(table) for name, each in model.further_parameters.items()}


def further_axes(data: xr.Dataset) -> list[str]:
    """The parameters beside β, h and J that the study names. Only their coordinates have a default."""
    return sorted(str(name) for name, each in data.coords.items() if "default" in each.attrs)
