"""What every Monte Carlo algorithm offers."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

State = dict[str, NDArray[Any]]  # spins, generator and counters: all that the next sweep depends on


class System(NamedTuple):
    """The periodic Ising lattice of side `size`; dimension 0 is Curie-Weiss on `size` spins."""

    dimension: int
    size: int
    K: float
    B: float

    @property
    def n_spins(self) -> int:
        return self.size ** max(self.dimension, 1)


class Sampler(Protocol):
    """Independent replicas of one system. It is built as `Sampler(system, replicas)`."""

    version: int  # changes whenever the random stream does
    warm_up: int  # the first sweeps, in which the sampler tunes itself: they must be discarded

    @property
    def seconds_per_sweep(self) -> float:
        """The estimated CPU time of one sweep of all replicas."""

    @property
    def memory(self) -> int:
        """The bytes of the state and the work space."""

    def start(self, seed: np.random.SeedSequence) -> State:
        """Replicas in deliberately different states, so that a stuck chain shows."""

    def advance(self, state: State, magnetization: NDArray[np.int64], bonds: NDArray[np.int64]) -> int:
        """Advance `state` in place by one sweep per row of the two (sweeps, replicas) buffers.

        Fills them with Σσ and Σσσ (0 for Curie-Weiss) after each sweep, and returns the number of spins
        that were flipped. Splitting a run into more calls changes no bit.
        """
