"""Whether some configuration satisfies every bond."""

import numpy as np
from numpy.typing import NDArray


def satisfying_signs(
    n_spins: int, ends: NDArray[np.int32], couplings: NDArray[np.float64]
) -> NDArray[np.int8] | None:
    """Spins ±1 for which no coupling × σσ is negative, or None. Each connected part's first spin is up."""
    from uqsweep.models.signed_forest import fill_signs  # readers of a store don't wait for Numba's import

    signs = np.ones(n_spins, np.int8)
    bonds = np.ascontiguousarray(ends, np.int32), np.sign(couplings).astype(np.int8)
    return signs if fill_signs(*bonds, signs) else None
