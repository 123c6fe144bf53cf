"""The classical information inequalities, to set beside the goal-oriented bound.

Each limits |E_Q f − E_P f| by a divergence of the whole system, which grows with N. They are not cut off at
the observable's range, since their growth is what they are here to show.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uqsweep.models.base import Floats


class Comparison(NamedTuple):
    """Two laws of a whole system and an observable f. What may be costly is computed on request."""

    norm: float  # max |f|
    relative_entropy: Floats
    renyi: Callable[[float], Floats]  # by order
    baseline_variance: Callable[[], Floats]
    alternative_variance: Callable[[], Floats]
    order: float  # of the Rényi divergence in the generalized Pinsker inequality


def _pinsker(pair: Comparison) -> Floats:
    return pair.norm * np.sqrt(2 * pair.relative_entropy)


def _generalized_pinsker(pair: Comparison) -> Floats:
    return pair.norm * np.sqrt(2 / pair.order * pair.renyi(pair.order))


def _scheffe(pair: Comparison) -> Floats:
    return pair.norm * (2 - np.exp(-pair.relative_entropy))


def _le_cam(pair: Comparison) -> Floats:
    return 2 * pair.norm * np.sqrt(-np.expm1(-pair.renyi(0.5)))


def _chapman_robbins(pair: Comparison) -> Floats:
    log_moment = pair.renyi(2)  # log(1 + χ²)
    # A variance that was lost to rounding would hide the rare states on which Q may live.
    variance = pair.baseline_variance() + 1e-30
    with np.errstate(over="ignore"):
        return np.sqrt(-variance * np.expm1(-log_moment)) * np.exp(log_moment / 2)


def _hellinger(pair: Comparison) -> Floats:
    square = -2 * np.expm1(-pair.renyi(0.5) / 2)
    variances = pair.baseline_variance() + pair.alternative_variance()
    return np.sqrt(
        np.divide(2 * square * variances, 1 - square, np.full_like(square, np.inf), where=square < 1)
    )


class Inequality(NamedTuple):
    title: str
    formula: str
    width: Callable[[Comparison], Floats]
    mixes: bool = True  # whether it needs the pressure at a mixture of the two models' couplings


CLASSICAL = {
    "pinsker": Inequality("Pinsker", "‖f‖ √(2R)", _pinsker, mixes=False),
    "generalized_pinsker": Inequality("generalized Pinsker", "‖f‖ √(2 D_α/α)", _generalized_pinsker),
    "scheffe": Inequality("Scheffé", "‖f‖ (2 − exp(−R))", _scheffe, mixes=False),
    "le_cam": Inequality("Le Cam", "2‖f‖ H √(1 − H²/4)", _le_cam),
    "chapman_robbins": Inequality("Chapman-Robbins", "√(χ² Var_P f)", _chapman_robbins),
    "hellinger": Inequality("Hellinger", "√(2H² (Var_P f + Var_Q f)/(1 − H²)), or inf if H ≥ 1", _hellinger),
}
