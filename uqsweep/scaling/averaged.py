"""The curves of averages over samples of disorder. They have no histograms, so splines join their points.

All β of one size share their samples. Their errors then rise and fall together, and a slope is far better
known than independent errors would say.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from uqsweep.models.base import Floats
from uqsweep.sampling.ensemble.averages import AVERAGED
from uqsweep.sampling.statistics.reweighting import RESAMPLES
from uqsweep.scaling.curves import LENGTH, RELATIVE_LENGTH, SizedModel
from uqsweep.scaling.interpolation import InterpolatedCurves, drawn

# Independent errors are the worst case for a slope. But a cubic between four of them has 0.8 of their error,
# and between four that are shared it has all of it.
CAUTION = 1 / 0.8


def averaged_curves(
    model: SizedModel, beta: Floats, points: Mapping[str, Any], shifts: Floats | None = None
) -> InterpolatedCurves:
    """From two or more rising β. `points` has values by β, with their `_err`; a name that it lacks is NaN.

    `shifts` has `shifts_of` the averages at each β. Without them the errors are cautious.
    """
    rng, unknown = np.random.default_rng(model.lattice.side), np.full(len(beta), np.nan)
    values, errors = (
        np.array([points.get(name + end, unknown) for name in AVERAGED], float) for end in ("", "_err")
    )
    if shifts is None:
        rows = [drawn(own, CAUTION * error, rng) for own, error in zip(values, errors, strict=True)]
    else:
        weights = _weights(shifts.shape[-1], model.lattice.side)
        rows = list(values[:, None] + weights @ shifts.transpose(1, 2, 0))
    named = dict(zip(AVERAGED, rows, strict=True))
    named[RELATIVE_LENGTH] = named.pop(LENGTH) / model.lattice.shape[0]
    return InterpolatedCurves(model, beta, named, rng)


@lru_cache(maxsize=32)
def _weights(blocks: int, size: int) -> Floats:
    """By row and block. The columns are orthogonal, so the rows have the jackknife's covariance exactly."""
    orthonormal = np.linalg.qr(np.random.default_rng([size, blocks]).standard_normal((RESAMPLES, blocks)))[0]
    return np.sqrt(1 + RESAMPLES) * np.vstack([np.zeros(blocks), orthonormal])
