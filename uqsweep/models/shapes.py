"""What the law of the magnetization has beyond its mean and variance, where a formula gives it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.product import free_spin


class Shape(NamedTuple):
    abs_mean: Floats
    abs_variance: Floats  # N Var |m|
    binder: Floats


def binder(n: float, m: Floats, variance: Floats, third: Floats, fourth: Floats) -> Floats:
    """From the first four cumulants of M, each divided by the number of spins."""
    square = m * m + variance / n
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # M may be frozen at 0
        return (2 * m**4 - (4 * m * third + fourth / n) / n**2) / square / square / 3


def gaussian(m: Floats, variance: Floats, magnetized: NDArray[np.bool_]) -> Shape:
    """The limit of infinite volume in one phase, away from a critical point."""
    folded = np.where(magnetized, 1, 1 - 2 / math.pi)
    return Shape(np.abs(m), variance * folded, np.where(magnetized, 2 / 3, 0.0))


def binomial(n: float, B: Floats) -> Shape:
    """Of n independent spins in the field B."""
    from scipy.stats import binom

    _, m, variance = free_spin(np.abs(B))
    down, majority = variance / (2 + 2 * m), n // 2 + 1
    # Twice the mean of the negative part of m, by de Moivre's sum of a binomial's tail.
    at_edge = 2 * majority / n * (1 - down) * binom.pmf(majority, n, down)
    excess = 2 * np.maximum(at_edge - m * binom.sf(majority - 1, n, down), 0)
    higher = -2 * m * variance, -2 * variance * (1 - 3 * m * m)
    return Shape(m + excess, variance - n * excess * (2 * m + excess), binder(float(n), m, variance, *higher))
