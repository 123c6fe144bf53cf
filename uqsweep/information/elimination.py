"""Gaussian elimination for a diagonal matrix less a nonnegative one, accurate in the tiniest entries.

Nothing is subtracted off the diagonal, and solutions are carried as logarithms, so a stationary law or an
eigenvector may span thousands of orders of magnitude.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.errors import InputError
from uqsweep.information.inputs import rows_of
from uqsweep.jit import kernel
from uqsweep.models.base import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Integers = NDArray[np.int64]

MAX_ENTRIES = 10**8
_PANEL = 24  # rows that are updated together, while they stay in the cache


class Envelope:
    """An order of the states that keeps a pattern near the diagonal, and the band that elimination fills.

    In that order, row i spans the columns first[i] ≤ j < end[i], and its entry j is stored at offset[i] + j.
    """

    def __init__(self, pattern: "csr_array") -> None:
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        n = pattern.shape[0]
        self.order, self.first = np.arange(n), np.zeros(n, np.int64)
        rows, columns = rows_of(pattern), pattern.indices
        if pattern.nnz < n * n / 4:
            self.order = reverse_cuthill_mckee(pattern.astype(bool))
            rank = np.argsort(self.order)
            rows, columns, reach = rank[rows], rank[columns], np.arange(n)
            np.minimum.at(reach, np.maximum(rows, columns), np.minimum(rows, columns))
            self.first = np.minimum.accumulate(reach[::-1])[::-1].copy()
        self.end = np.searchsorted(self.first, np.arange(n), "right")
        self.offset = np.cumsum(self.end - self.first) - self.end
        self.size = int(self.offset[-1] + n)
        if self.size > MAX_ENTRIES:
            raise InputError(
                f"solving for {n:,} states with these transitions takes {self.size:,} entries, "
                f"past the limit of {MAX_ENTRIES:,}"
            )
        self.places = self.offset[rows] + columns
        self.work = float(((self.end - np.arange(n)) ** 2.0).sum())

    def factor(self, entries: Floats, *, leaks: Floats | None = None) -> "Factors":
        """Factors of 1 − A, where A has these entries on the pattern.

        With `leaks`, A is a transition matrix, and they are added to the diagonal of 1 − A. A pivot is then
        the sum of the ways out of its state (Grassmann, Taksar and Heyman), so that nothing at all cancels.
        """
        band = np.zeros(self.size)
        band[self.places] = entries
        leaks = np.empty(0) if leaks is None else leaks[self.order]
        return Factors(self, band, _eliminate(band, self.offset, self.first, self.end, leaks))


class Factors(NamedTuple):
    envelope: Envelope
    band: Floats
    last_pivot: float  # elimination stops at one that is not positive

    def solve(self, log_right: Floats, *, transposed: bool = False) -> Floats:
        """The logarithm of the solution, from that of the right-hand side."""
        shape = self.envelope
        logs, solution = log_right[shape.order], np.empty_like(log_right)
        _substitute(self.band, shape.offset, shape.first, shape.end, logs, transposed)
        solution[shape.order] = logs
        return solution


@kernel
def _eliminate(band: Floats, offset: Integers, first: Integers, end: Integers, leaks: Floats) -> float:
    """Leave the pivots on the diagonal, and the negated factors beside it, neither divided by a pivot."""
    n, pivot = len(first), 1.0
    for start in range(0, n, _PANEL):
        stop = min(start + _PANEL, n)
        for k in range(first[start], stop):
            source = band[offset[k] + k + 1 : offset[k] + end[k]]
            if k >= start:
                band[offset[k] + k] = leaks[k] + source.sum() if leaks.size else 1 - band[offset[k] + k]
            pivot = band[offset[k] + k]
            if not pivot > 0:
                return pivot
            for i in range(max(start, k + 1), min(stop, end[k])):
                share = band[offset[i] + k] / pivot
                if share != 0:
                    target = band[offset[i] + k + 1 : offset[i] + end[k]]
                    for j in range(source.size):
                        target[j] += share * source[j]
                    if leaks.size:
                        leaks[i] += share * leaks[k]
    return pivot


@kernel
def _substitute(
    band: Floats, offset: Integers, first: Integers, end: Integers, logs: Floats, transposed: bool
) -> None:
    n = len(first)
    for turn in range(2 * n):  # down through the lower factor, then up through the upper one
        i = turn if turn < n else 2 * n - 1 - turn
        pivot = band[offset[i] + i]
        top, total = logs[i], 1.0 if turn < n else pivot
        for j in range(first[i], i) if turn < n else range(i + 1, end[i]):
            entry = band[offset[j] + i] if transposed else band[offset[i] + j]
            if entry > 0 and logs[j] > top:
                top, total = logs[j], total * math.exp(top - logs[j]) + entry
            elif entry > 0 and logs[j] > -math.inf:
                total += entry * math.exp(logs[j] - top)
        logs[i] = top + math.log(total) - math.log(pivot)
