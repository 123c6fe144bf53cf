"""How many clusters make one sweep of Wolff's algorithm.

To stop once the clusters have grown to a goal is biased, since the last one tends to be large. So only the
sweeps of the warm-up do that, and their second half fixes a number of clusters for all later ones.
"""

import numpy as np
from numpy.typing import NDArray

from uqsweep.sampling.kernels.vectors import inline

WARM_UP = 64
COUNTERS = SWEEPS, CLUSTERS, TRIED, GROWN = range(4)


@inline
def is_sweep_over(counters: NDArray[np.int64], tried: int, grown: int, goal: int) -> bool:
    """After so many clusters were `tried`, whose sizes add up to `grown`."""
    return grown >= goal if counters[SWEEPS] < WARM_UP else bool(tried == counters[CLUSTERS])


@inline
def count_sweep(counters: NDArray[np.int64], tried: int, grown: int, goal: int) -> None:
    counters[SWEEPS] += 1
    if WARM_UP // 2 < counters[SWEEPS] <= WARM_UP:
        counters[TRIED] += tried
        counters[GROWN] += grown
        counters[CLUSTERS] = max(int(goal / counters[GROWN] * counters[TRIED] + 0.5), 1)
