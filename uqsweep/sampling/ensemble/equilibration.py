"""Whether samples of disorder are in equilibrium.

A run goes through windows of time that double in length, and the last one is measured. It may end when

1. every sample has mixed: its copies, and the two halves of the window, agree on the energy, on O and on the
   memory of where one copy was. The copies start from order and from chaos;
2. the energy and O² are what they were in the window before;
3. with tempering, every sample's configurations have made round trips.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.sampling.ensemble.series import BLOCKS, E2, MEMORY, MEMORY2, O1, O2, E, Means
from uqsweep.sampling.records import Flaw
from uqsweep.sampling.stopping import MAX_DRIFT, STUCK_SWEEPS

FIRST_WINDOW = 32  # its end
# The share of a sample's variance that lies between the halves of its copies. It is 3τ/sweeps for two copies
# that mix, and 1 for stuck ones. The greatest of 64 samples is about five times the usual one, so the limit
# asks for 75 τ of those, and for 15 τ of the slowest.
MOST_BETWEEN, STUCK_BETWEEN = 0.2, 0.8
LEAST_ROUND_TRIPS = 1  # in a window, for each configuration of the slowest sample
DRIFTING = E, O2
_ROUNDING = 1e-11  # of a mean square: a smaller variance is that of a frozen sample


def fixed_windows(burn_in: int, sweeps: int) -> list[int]:
    """The sweeps at which the windows end. Each starts where the one before it ended, and the first at 0."""
    return sorted({burn_in // 2, burn_in, burn_in + sweeps} - {0})


def doubling_windows(burn_in: int, limit: int) -> list[int]:
    """The same, up to the limit. The last window takes in the one before it, rather than be short."""
    first = burn_in or FIRST_WINDOW
    doubling = [first * 2**power // 2 for power in range(limit.bit_length() + 1)]
    return sorted({*(end for end in doubling if 0 < 3 * end <= 2 * limit or end == burn_in), limit})


class Mixing(NamedTuple):
    """Of a group in one window, by temperature."""

    between: Floats  # the greatest share of a variance that lies between halves of copies
    tau_int: Floats  # of O, from the variance of the blocks' means. It can't exceed half a block
    drifts: Floats  # by series of DRIFTING: the sum and the sum of squares of the samples' changes


def mixing(sums: Floats, counts: Floats, before: Floats) -> Mixing:
    """`sums` and `counts` are those of `Means`. `before` has the means of DRIFTING in the window before."""
    means = Means(sums, counts)
    halves = np.concatenate(means.halves, axis=1)[0]  # by half of a copy, temperature, series and lane

    def variance(series: int, square: int) -> Floats:
        mean_square = means.of(square)[0]
        return mean_square - means.of(series)[0] ** 2 + _ROUNDING * mean_square + 1e-300

    between = [
        halves[:, :, series].var(axis=0) / variance(series, square)
        for series, square in ((E, E2), (O1, O2), (MEMORY, MEMORY2))
    ]
    used = counts > 0
    of_blocks = (sums[used, :, :, O1] / counts[used, None, None, None]).var(axis=(0, 1))
    inefficiency = of_blocks.sum(axis=-1) / variance(O1, O2).sum(axis=-1) * counts.sum() / (BLOCKS - 1)

    changes = means.of(list(DRIFTING))[0] - before
    changes *= np.abs(changes) > _ROUNDING * np.abs(before)
    drifts = np.stack([changes.sum(axis=-1), (changes**2).sum(axis=-1)], axis=-1)
    return Mixing(np.max(between, axis=(0, 2)), np.maximum(inefficiency / 2, 0.5), drifts)


def has_drifted(drifts: Floats) -> NDArray[np.bool_]:
    """By temperature: whether the samples' changes have a common sign. Sums over several groups serve too."""
    total, squares = np.moveaxis(drifts, -1, 0)
    return ~np.all(total**2 <= MAX_DRIFT**2 * squares, axis=-1)


def flaws(found: Mixing, sweeps: int, round_trips: float) -> NDArray[np.int64]:
    """By temperature. `round_trips` is NaN without tempering."""
    conditions = {
        Flaw.FEW_TRIPS: np.full(len(found.between), round_trips < LEAST_ROUND_TRIPS),
        Flaw.STUCK: (found.between > STUCK_BETWEEN) & (sweeps >= STUCK_SWEEPS),
        Flaw.SHORT: ~(found.between <= MOST_BETWEEN) | (sweeps < BLOCKS),
        Flaw.DRIFTING: has_drifted(found.drifts),
    }
    return np.select(list(conditions.values()), list(conditions), Flaw.NONE)
