"""Small lattices that stand for large ones, and the way back from their states."""

import math
from functools import lru_cache

import numpy as np

from uqsweep.models.lattice import Lattice
from uqsweep.sampling.landscape.quenches import States

MOST_SITES = 2048  # a search of so many costs about as much as the shortest simulation of them
PERIODS = (4, 6)  # of the patterns that are sought, in cells. Those of 1, 2 and 3 cells are among them
MOST_PATTERN_SITES = 300  # a search of a larger torus seldom ends in a perfect pattern
_COMMON_PERIOD = math.lcm(*PERIODS)


def with_sides(lattice: Lattice, sides: list[int]) -> Lattice:
    return lattice._replace(size=1, aspect=tuple(sides))


@lru_cache(maxsize=64)
def miniature(lattice: Lattice) -> Lattice:
    """The longest sides are shortened by whole periods, so that the same patterns fit. A graph stays whole.

    Its walls are shorter than those of the lattice, so it errs towards too cheap an excitation.
    """
    if not lattice.has_cells:
        return lattice
    sides = list(lattice.shape)
    while math.prod(sides) * len(lattice.cell.sites) > MOST_SITES and max(sides) >= _COMMON_PERIOD + 4:
        sides[np.argmax(sides)] -= _COMMON_PERIOD * max(max(sides) // (4 * _COMMON_PERIOD), 1)
    return lattice if tuple(sides) == lattice.shape else with_sides(lattice, sides)


def tori(lattice: Lattice) -> list[Lattice]:
    """Those whose ground states may repeat into one of this lattice."""
    if not lattice.has_cells:
        return []
    periodic, found = lattice._replace(boundary=()), []
    for period in PERIODS:
        whole, half = (with_sides(periodic, [side] * lattice.dimension) for side in (period, period // 2))
        found.append(whole if whole.n_spins <= MOST_PATTERN_SITES else half)
    return [each for each in found if each.n_spins < lattice.n_spins]


def is_wide(lattice: Lattice) -> bool:
    """Whether the tori speak for it. On a strip, patterns of any period are cheap to fit in by a defect."""
    return lattice.can_order and min(lattice.shape) >= max(PERIODS)


def repeated(states: States, small: Lattice, large: Lattice) -> States:
    """The states of one lattice on another. Along a side that differs they repeat, as soon as they can."""
    if small == large:
        return states
    spins = states.reshape(len(states), -1, *small.shape)
    for axis, (old, new) in enumerate(zip(small.shape, large.shape, strict=True), start=2):
        if old != new:
            spins = spins.take(np.arange(new) % _period(spins, axis), axis)
    return spins.reshape(len(states), -1)


def is_periodic(states: States, small: Lattice, large: Lattice) -> bool:
    """Whether they repeat along every side that the miniature has shortened."""
    if small == large:
        return True
    spins = states.reshape(len(states), -1, *small.shape)
    sides = enumerate(zip(small.shape, large.shape, strict=True), start=2)
    return all((new - old) % _period(spins, axis) == 0 for axis, (old, new) in sides)


def _period(spins: States, axis: int) -> int:
    """The least divisor of the common period by which a shift changes nothing, or else the whole side."""
    along = np.moveaxis(spins, axis, 0)
    periods = (each for each in range(1, len(along)) if _COMMON_PERIOD % each == 0)
    return next((each for each in periods if np.array_equal(along[each:], along[:-each])), len(along))
