"""Union-find with signs: each spin knows its value relative to its parent, which has a lower number."""

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel


@kernel
def fill_signs(ends: NDArray[np.int32], products: NDArray[np.int8], signs: NDArray[np.int8]) -> bool:
    """Change `signs` from all 1 to spins with these products σσ, if there are any. A product of 0 is free."""
    parents = np.empty(len(signs), np.int32)
    for site in range(len(signs)):
        parents[site] = site
    for bond in range(len(ends)):
        if products[bond] == 0 or ends[bond, 0] == ends[bond, 1]:
            continue
        one, sign = _root(ends[bond, 0], parents, signs)
        other, other_sign = _root(ends[bond, 1], parents, signs)
        between_roots = products[bond] * sign * other_sign
        if one != other:
            parents[max(one, other)], signs[max(one, other)] = min(one, other), between_roots
        elif between_roots < 0:
            return False
    for site in range(len(signs)):
        signs[site] *= signs[parents[site]]
    return True


@kernel
def _root(site: int, parents: NDArray[np.int32], signs: NDArray[np.int8]) -> tuple[int, int]:
    """A site's root, and its sign relative to that. The path to it is halved on the way."""
    sign = 1
    while parents[site] != site:
        parent = parents[site]
        parents[site] = parents[parent]
        signs[site] *= signs[parent]
        sign *= signs[site]
        site = parents[site]
    return site, sign
