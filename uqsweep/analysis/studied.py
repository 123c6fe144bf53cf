"""What a Dataset says about the study that it comes from."""

import json
from functools import lru_cache

import xarray as xr

from uqsweep.studies.base import Study
from uqsweep.workflow.definition import define


def study_of(data: xr.Dataset) -> Study:
    """Its settings as they were last run, at the largest size. No user's code is imported."""
    return _last_study(data.attrs["definitions"])


@lru_cache(maxsize=8)
def _last_study(definitions: str) -> Study:
    return define(json.loads(definitions)[-1], {}, 0).sections[-1].study


def further_axes(data: xr.Dataset) -> list[str]:
    """The parameters beside β, h and J that the study names. Only their coordinates have a default."""
    return sorted(str(name) for name, each in data.coords.items() if "default" in each.attrs)
