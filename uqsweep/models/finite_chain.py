"""The periodic chain of any length, from a power of its transfer matrix.

Each entry of the matrix is a law: a log weight with the cumulants of M and of the bond sum. Multiplying
entries adds these, and adding entries mixes the laws. So nothing overflows, and no two eigenvalues cancel
when an odd antiferromagnetic ring is frustrated.
"""

import math

import numpy as np

from uqsweep.jit import kernel
from uqsweep.models.base import Floats

LOG, MEAN_M, MEAN_BOND, VAR_M, COVARIANCE, VAR_BOND, THIRD_M, FOURTH_M = range(8)


@kernel
def cumulants(n: int, B: Floats, K: Floats) -> Floats:
    """The eight numbers of the trace's law, per site, in the fields |B|. Points are rows."""
    out = np.empty((len(B), 8))
    link, power, spare = np.zeros((2, 2, 8)), np.empty((2, 2, 8)), np.empty((2, 2, 8))
    pair = np.empty((2, 8))
    link[0, 0, MEAN_M], link[1, 1, MEAN_M] = 1, -1
    top = 1
    while top <= n // 2:
        top *= 2
    for point in range(len(B)):
        b, k = abs(B[point]), K[point]
        wall = -2 * k - b
        link[0, 0, LOG] = min(-wall, 0)
        link[0, 1, LOG] = link[1, 0, LOG] = min(wall, 0)
        link[1, 1, LOG] = link[0, 0, LOG] - 2 * b
        ground = 1 if wall < 0 else -1  # bonds count from the ground state's, so that their means stay small
        link[0, 0, MEAN_BOND] = link[1, 1, MEAN_BOND] = 1 - ground
        link[0, 1, MEAN_BOND] = link[1, 0, MEAN_BOND] = -1 - ground
        for i in range(link.size):
            power.flat[i] = link.flat[i]
        removed, bit = 0.0, top // 2
        while bit:
            removed = 2 * removed + _multiply(power, power, spare, pair)
            power, spare = spare, power
            if n & bit:
                removed += _multiply(power, link, spare, pair)
                power, spare = spare, power
            bit //= 2
        _mix(power[0, 0], power[1, 1], out[point])
        out[point, LOG] += removed
        for i in range(8):
            out[point, i] /= n
        out[point, LOG] += max(k + b, -k)
        out[point, MEAN_BOND] += ground
    return out


@kernel
def _multiply(left: Floats, right: Floats, product: Floats, pair: Floats) -> float:
    """Returns the log weight that was taken out of every entry, to keep the greatest at 0."""
    greatest = -math.inf
    for i in range(2):
        for j in range(2):
            for middle in range(2):
                for each in range(8):
                    pair[middle, each] = left[i, middle, each] + right[middle, j, each]
            _mix(pair[0], pair[1], product[i, j])
            greatest = max(greatest, product[i, j, LOG])
    for i in range(2):
        for j in range(2):
            product[i, j, LOG] -= greatest
    return greatest


@kernel
def _mix(one: Floats, other: Floats, out: Floats) -> None:
    odds = math.exp(-abs(one[LOG] - other[LOG]))
    p, q = 1 / (1 + odds), odds / (1 + odds)
    if one[LOG] < other[LOG]:
        one, other = other, one
    for each in range(1, 8):
        out[each] = one[each] + q * (other[each] - one[each])
    M, bond = one[MEAN_M] - other[MEAN_M], one[MEAN_BOND] - other[MEAN_BOND]
    variance, third = one[VAR_M] - other[VAR_M], one[THIRD_M] - other[THIRD_M]
    out[LOG] = one[LOG] + math.log1p(odds)
    out[VAR_M] += p * q * M * M
    out[COVARIANCE] += p * q * M * bond
    out[VAR_BOND] += p * q * bond * bond
    out[THIRD_M] += p * q * M * (3 * variance + (q - p) * M * M)
    quartic = M * M * (6 * (q - p) * variance + (1 - 6 * p * q) * M * M)
    out[FOURTH_M] += p * q * (4 * M * third + 3 * variance * variance + quartic)
