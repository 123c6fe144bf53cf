"""Whether some configuration satisfies every bond."""

import numpy as np
from numpy.typing import NDArray


def satisfying_signs(
    n_spins: int, ends: NDArray[np.int32], couplings: NDArray[np.float64]
) -> NDArray[np.int8] | None:
    """Spins ±1 for which no coupling × σσ is negative, or None. Each connected part's first spin is up.

    Take a node for each value of each spin, and join the values that satisfy a bond. The bonds are frustrated
    if a path then leads from a spin's one value to its other.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    acting = (couplings != 0) & (ends[:, 0] != ends[:, 1])
    start, end = 2 * ends[acting, 0], 2 * ends[acting, 1] + (couplings[acting] < 0)
    joined = np.concatenate([start, start ^ 1]), np.concatenate([end, end ^ 1])
    values = coo_array((np.ones(2 * len(start), bool), joined), shape=(2 * n_spins, 2 * n_spins))
    up, down = connected_components(values, directed=False)[1].reshape(-1, 2).T
    return None if (up == down).any() else np.where(up < down, 1, -1).astype(np.int8)
