"""The configurations that the replicas of a lattice start from.

Even replicas start in a ground state, and odd ones on the far side of equilibrium. A chain that is stuck
then shows as a disagreement.
"""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.excitations import has_rival_valleys
from uqsweep.sampling.kernels.generator import boltzmann_threshold

SamplerState = dict[str, NDArray[Any]]  # spins, generator and counters: all that the next sweep depends on
Spins = NDArray[np.bool_]  # by replica and site, true for up

INFINITE_TEMPERATURE = 0.5  # as a density of defects
_SPINS_AT_ONCE = 2**20


def starting_spins(hamiltonian: Hamiltonian, replicas: int, source: np.random.Generator) -> Iterator[Spins]:
    """In blocks of replicas."""
    lattice = hamiltonian.lattice
    if not hamiltonian.is_plain:
        for _ in range(replicas):
            yield source.integers(2, size=(1, lattice.n_spins), dtype=bool)
        return
    ordered = staggered(lattice) if hamiltonian.K < 0 else np.ones(lattice.n_spins, bool)
    if hamiltonian.B < 0:
        ordered = ~ordered
    density = _defect_density(hamiltonian)
    at_once = 2 * max(_SPINS_AT_ONCE // lattice.n_spins // 2, 1)
    for first in range(0, replicas, at_once):
        spins = ordered[None].repeat(min(at_once, replicas - first), axis=0)
        hot = spins[1::2]
        random = np.asarray(source.bit_generator.random_raw((hot.size + 1) // 2)).view(np.uint32)
        defects = random[: hot.size].reshape(hot.shape) < int(density * 2**32)
        # Where there is no order, as on the chain, the cheapest defect is a wall and not a flipped spin.
        hot ^= defects if lattice.can_order else np.logical_xor.accumulate(defects, axis=1)
        yield spins


def _defect_density(hamiltonian: Hamiltonian) -> float:
    """Random spins, unless the ground state's valley is known to dominate: they would freeze into stripes."""
    lattice, K = hamiltonian.lattice, abs(hamiltonian.K)
    sharpness = lattice.side ** (lattice.dimension / 2)  # about L^(1/ν)
    hot_or_critical = lattice.can_order and (K / lattice.critical_coupling - 1) * sharpness < 2
    if hot_or_critical or has_rival_valleys(hamiltonian):
        return INFINITE_TEMPERATURE
    broken_bond = boltzmann_threshold(Decimal(2 * K)) / 2**64  # either density exceeds that of equilibrium
    return min(broken_bond, 0.25) if lattice.can_order else min(2 * broken_bond, INFINITE_TEMPERATURE)


@lru_cache(maxsize=4)
def staggered(lattice: Lattice) -> NDArray[np.bool_]:
    """An antiferromagnet's ground state. At an odd size, the seam is diagonal: that has the most up spins."""
    line = np.arange(sum(lattice.shape)) % lattice.side % 2 == 0
    by_sum_of_coordinates = as_strided(line, lattice.shape, (1,) * lattice.dimension)
    return by_sum_of_coordinates.flatten()
