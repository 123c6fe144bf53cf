"""The Wolff sampler for Ising lattices."""

from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from uqsweep.errors import InputError
from uqsweep.sampling.bernoulli import digit_changes
from uqsweep.sampling.clusters import (
    GHOST,
    WARM_UP,
    brick_side,
    flip_clusters,
    from_bricks,
    lay_bricks,
    to_bricks,
)
from uqsweep.sampling.generator import boltzmann_threshold, seed_streams
from uqsweep.sampling.starts import staggered, starting_spins
from uqsweep.sampling.system import State, System


class Wolff:
    """A fixed number of cluster flips per sweep, which each replica tunes to flip about N spins."""

    version = 1
    warm_up = WARM_UP

    def __init__(self, system: System, replicas: int) -> None:
        if system.dimension == 0:
            raise InputError("wolff needs an Ising lattice; use metropolis for curie_weiss", "algorithm")
        if system.K < 0 and (system.B != 0 or system.size % 2):
            raise InputError(
                f"wolff can't sample J < 0 {'in a field' if system.B else 'at an odd size'}: frustration "
                "freezes its clusters; use metropolis",
                "algorithm",
            )
        self.system = system
        self.replicas = replicas

    @property
    def seconds_per_sweep(self) -> float:
        return self.replicas * (4e-9 * self.system.n_spins + 1e-6)

    @property
    def memory(self) -> int:
        dimension, size = self.system[:2]
        bricks = (-(-size // brick_side(dimension))) ** dimension
        return self.replicas * (8 * bricks + 300) + 100 * bricks + 8 * self.system.n_spins

    @cached_property
    def _changes(self) -> list[NDArray[np.int64]]:
        """Of the chances that a satisfied bond is open: between two spins, and to the ghost."""
        closed = (boltzmann_threshold(Decimal(2 * abs(each))) for each in (self.system.K, self.system.B))
        return [digit_changes([min(2**64 - each, 2**64 - 1)]) for each in closed]

    @cached_property
    def _gauge(self) -> int:
        dimension = self.system.dimension
        side = brick_side(dimension)
        return int(to_bricks(staggered(dimension, side).reshape(1, *[side] * dimension))[0, 0]) * (
            self.system.K < 0
        )

    def start(self, seed: np.random.SeedSequence) -> State:
        source = np.random.Generator(np.random.SFC64(seed))
        dimension, size = self.system[:2]
        blocks = starting_spins(self.system, self.replicas, source)
        spins = np.concatenate([to_bricks(block.reshape(-1, *[size] * dimension)) for block in blocks])
        spins ^= self._gauge & lay_bricks(dimension, size).filled
        return {
            "spins": spins,
            "counters": np.zeros((self.replicas, 5), np.int64),
            "generator": seed_streams(source, self.replicas),
        }

    def advance(self, state: State, magnetization: NDArray[np.int64], bonds: NDArray[np.int64]) -> int:
        dimension, size, _, B = self.system
        return flip_clusters(
            state["spins"],
            state["counters"],
            state["generator"],
            *lay_bricks(dimension, size),
            size,
            *self._changes,
            float(B),
            self._gauge,
            magnetization,
            bonds,
        )

    def spins(self, state: State) -> NDArray[np.int8]:
        """The configurations, as ±1 by replica and lattice coordinates."""
        words = state["spins"] ^ state["counters"][:, [GHOST]] ^ self._gauge
        return 2 * from_bricks(words, *self.system[:2]).astype(np.int8) - 1
