"""The settings and variables of a study that averages over samples of disorder."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from uqsweep.models.orders import OVERLAP
from uqsweep.models.parameters import DISORDER
from uqsweep.studies.base import Coordinate, Variable
from uqsweep.studies.settings import Count

DEFAULT_SAMPLES = 256  # which give an error to about 5%, and a mean to 6% of the scatter between samples
MAX_SAMPLES = 10**7
MOST_LISTED = 10**6  # samples, each with its own values

SampleCount = Annotated[Count, Field(ge=2, le=MAX_SAMPLES)]


def names_disorder(table: Mapping[str, Any]) -> bool:
    """Whether a study's table, or its model's, has a parameter of disorder."""
    model = table.get("model")
    return bool(DISORDER.keys() & {*table, *(model if isinstance(model, Mapping) else ())})


def names_overlap(table: Mapping[str, Any]) -> bool:
    return str(table.get("order")).strip().lower() == OVERLAP


def by_sample(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """The same for each sample: `energy_by_sample` for `energy`, and `energy_by_sample_err` for its error."""
    return {
        name.removesuffix("_err") + "_by_sample" + "_err" * name.endswith("_err"): each._replace(
            long_name=f"{each.long_name} of each sample", inner=("sample",)
        )
        for name, each in variables.items()
    }


def sample_axis(samples: int) -> dict[str, Coordinate]:
    return {"sample": Coordinate("number of the sample", ("sample",), np.arange(samples))}
