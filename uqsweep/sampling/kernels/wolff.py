"""The Wolff sampler for Ising lattices."""

import math
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.sampling.kernels.bernoulli import digit_changes
from uqsweep.sampling.kernels.bricks import (
    Bricks,
    brick_side,
    from_bricks,
    lay_bricks,
    to_bricks,
    to_site_words,
)
from uqsweep.sampling.kernels.clusters import GHOST, flip_clusters
from uqsweep.sampling.kernels.generator import boltzmann_threshold, seed_streams
from uqsweep.sampling.kernels.samples import NO_SNAPSHOTS, Samples, Snapshots
from uqsweep.sampling.kernels.starts import SamplerState, Spins, starting_spins
from uqsweep.sampling.kernels.tuning import COUNTERS, WARM_UP
from uqsweep.sampling.kernels.vectors import slowdown


class Wolff:
    """A fixed number of cluster flips per sweep, which each replica tunes to flip about N spins."""

    version = 1
    warm_up = WARM_UP

    def __init__(self, hamiltonian: Hamiltonian, replicas: int) -> None:
        self.hamiltonian, self.lattice = hamiltonian, hamiltonian.lattice
        self.replicas = replicas

    @property
    def seconds_per_sweep(self) -> float:
        n_spins = self.lattice.n_spins
        per_sweep = (90 if n_spins <= 64 else 150) * (1.8 if self.hamiltonian.B else 1)
        nanoseconds = _nanoseconds_per_spin(self.hamiltonian) * n_spins + per_sweep
        return 1e-9 * self.replicas * nanoseconds * math.sqrt(slowdown())  # about half of it is vector code

    @property
    def memory(self) -> int:
        side = brick_side(self.lattice.dimension)
        bricks = math.prod(-(-length // side) for length in self.lattice.shape)
        return self.replicas * (8 * bricks + 500) + 100 * bricks + 14 * self.lattice.n_spins

    @cached_property
    def _bricks(self) -> Bricks:
        return lay_bricks(self.lattice)

    @cached_property
    def _changes(self) -> list[NDArray[np.int64]]:
        """Of the chances that a satisfied bond is open: between two spins, and to the ghost."""
        closed = (
            boltzmann_threshold(Decimal(2 * abs(each))) for each in (self.hamiltonian.K, self.hamiltonian.B)
        )
        return [digit_changes([min(2**64 - each, 2**64 - 1)]) for each in closed]

    @cached_property
    def _gauge(self) -> int:
        """The bits of a brick that are stored inverted, which turns an antiferromagnet into a ferromagnet."""
        return 0 if self.hamiltonian.K >= 0 else ~self._bricks.odd

    def start(self, seed: np.random.SeedSequence, given: Spins | None = None) -> SamplerState:
        source = np.random.Generator(np.random.SFC64(seed))
        blocks = starting_spins(self.hamiltonian, self.replicas, source) if given is None else [given]
        spins = np.concatenate([to_bricks(block.reshape(-1, *self.lattice.shape)) for block in blocks])
        spins ^= self._gauge & self._bricks.filled
        return {
            "spins": spins,
            "counters": np.zeros((self.replicas, 1 + len(COUNTERS)), np.int64),
            "generator": seed_streams(source, self.replicas),
        }

    def advance(self, state: SamplerState, samples: Samples, snapshots: Snapshots = NO_SNAPSHOTS) -> int:
        bond_changes, ghost_changes = self._changes
        kept = np.empty((len(snapshots.after), *state["spins"].shape), np.int64)
        flipped = flip_clusters(
            state["spins"],
            state["counters"],
            state["generator"],
            self._bricks,
            bond_changes,
            ghost_changes,
            float(self.hamiltonian.B),
            self._gauge,
            samples.M,
            samples.bonds,
            samples.order,
            snapshots.after,
            kept,
        )
        if len(kept):
            to_site_words(self._bricks, kept, snapshots.words)
        return flipped

    def spins(self, state: SamplerState) -> NDArray[np.int8]:
        """The configurations, as ±1 by replica and lattice coordinates."""
        words = state["spins"] ^ state["counters"][:, [GHOST]] ^ self._gauge
        return 2 * from_bricks(words, self.lattice).astype(np.int8) - 1


def _nanoseconds_per_spin(hamiltonian: Hamiltonian) -> float:
    """A fit to timings. The fewer spins join in each visit to a brick, the more each costs."""
    lattice, K, B = hamiltonian.lattice, hamiltonian.K, hamiltonian.B
    dimension = lattice.dimension
    if not lattice.can_order:
        cluster, winding = min(math.exp(min(2 * abs(K), 30)), hamiltonian.lattice.side), 0.0
    else:
        distance = 1 - abs(K) / lattice.critical_coupling
        cluster = max(distance, 1e-9) ** (-1.75 if dimension == 2 else -1.24)  # the susceptibility's −γ
        winding = (1.8 * dimension - 2.6) / (1 + 10 * abs(distance) + 20 * abs(B))
    m = math.tanh(cluster * abs(B))
    ghost_cluster = m**2 * hamiltonian.n_spins
    with_ghost = ghost_cluster / (cluster + ghost_cluster)  # the share of the flips
    per_visit = math.sqrt(cluster)
    visits = (1 - with_ghost) / per_visit + with_ghost / max(64 * m, per_visit)
    return 0.2 + winding + (4 + 7 * dimension) * visits
