"""Ways to move a lattice's sites that leave its bonds as they are, and so every spin's mean."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.cells import Link
from uqsweep.models.lattice import PERIODIC, Lattice


def symmetrized(
    lattice: Lattice, couplings: Sequence[str], labels: NDArray[np.int32], weights: Floats
) -> Floats:
    """Weights of sets of sites, averaged over the sets that a symmetry takes into each other.

    `labels` has the set of each site, and `weights` a row for each set. A weighted sum of the spins keeps its
    mean in a uniform field, and no longer depends on which of several equivalent states a replica stays in.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    by_site, sets = labels.reshape(-1, *lattice.shape), np.arange(len(weights))
    images = [sets]
    for moved in _moved(lattice, couplings, by_site):
        image = sets.copy()
        image[by_site] = moved
        if np.array_equal(image[by_site], moved):  # it takes whole sets to whole sets
            images.append(image)
    joined = np.tile(sets, len(images)), np.concatenate(images)
    orbits = connected_components(coo_array((np.ones(len(joined[0])), joined)), directed=False)[1]
    totals = np.array([np.bincount(orbits, column) for column in weights.T]).T
    return (totals / np.bincount(orbits)[:, None])[orbits]


def _moved(
    lattice: Lattice, couplings: Sequence[str], by_site: NDArray[np.int32]
) -> Iterator[NDArray[np.int32]]:
    """After each symmetry: a step along a periodic axis, or a reversal of axes and of a cell's own sites."""
    for axis, boundary in enumerate(lattice.boundaries):
        if boundary == PERIODIC:
            yield np.roll(by_site, 1, axis + 1)
    classes = [lattice.cell.links(each) for each in couplings]
    unmoved = [_bonds(links, range(len(by_site)), [1] * lattice.dimension) for links in classes]
    for within, *signs in itertools.product((1, -1), repeat=by_site.ndim):
        if [_bonds(links, range(len(by_site))[::within], signs) for links in classes] == unmoved:
            yield by_site[tuple(slice(None, None, step) for step in (within, *signs))]


def _bonds(links: Sequence[Link], sites: Sequence[int], signs: Sequence[int]) -> list[Link]:
    """The links after such a reversal, in a standard direction and order."""
    moved = []
    for start, end, offset in links:
        forth = tuple(sign * step for sign, step in zip(signs, offset, strict=True))
        back = tuple(-step for step in forth)
        moved.append(max(Link(sites[start], sites[end], forth), Link(sites[end], sites[start], back)))
    return sorted(moved)
