"""The configurations that the replicas of a lattice start from."""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from uqsweep.sampling.generator import boltzmann_threshold
from uqsweep.sampling.system import System

CRITICAL_COUPLING = {2: 0.4406867935097715, 3: 0.221654626}
_SPINS_AT_ONCE = 2**20


def starting_spins(system: System, replicas: int, source: np.random.Generator) -> Iterator[NDArray[np.bool_]]:
    """Blocks of (replica, site), true for spin up. Even replicas are ordered, and odd ones disordered."""
    ordered = staggered(system.dimension, system.size) if system.K < 0 else np.ones(system.n_spins, bool)
    if system.B < 0:
        ordered = ~ordered
    disorder = _disorder(system)
    at_once = 2 * max(_SPINS_AT_ONCE // system.n_spins // 2, 1)
    for first in range(0, replicas, at_once):
        spins = np.tile(ordered, (min(at_once, replicas - first), 1))
        defects = source.random(spins[1::2].shape, np.float32) < disorder
        # In the chain, a defect is a domain wall.
        spins[1::2] ^= np.logical_xor.accumulate(defects, axis=1) if system.dimension == 1 else defects
        yield spins


def _disorder(system: System) -> float:
    """The density of defects: more than at equilibrium, but too few to freeze into stripes."""
    coupling = abs(system.K)
    if system.dimension > 1:
        frustrated = (
            system.K < 0 and system.size % 2 == 1
        )  # its ground states are many, and unlike each other
        if frustrated or (coupling / CRITICAL_COUPLING[system.dimension] - 1) * system.size < 2:
            return 0.5
    rarity = boltzmann_threshold(Decimal(2 * coupling)) / 2**64
    return min(2 * rarity, 0.5) if system.dimension == 1 else min(rarity, 0.25)


@lru_cache(maxsize=4)
def staggered(dimension: int, size: int) -> NDArray[np.bool_]:
    odd = np.arange(size) % 2 == 1
    pattern = ~odd
    for _ in range(dimension - 1):
        pattern = np.logical_xor.outer(pattern, odd)
    return pattern.ravel()
