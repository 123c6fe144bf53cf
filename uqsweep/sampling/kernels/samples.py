"""What a sampler measures after each sweep."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian
from uqsweep.models.orders import UNIFORM, amplitudes_of


class Samples(NamedTuple):
    """Sums over the sites, with a row for each sweep and a column for each replica."""

    M: NDArray[np.int64]  # Σσ
    bonds: NDArray[Any]  # Σ w σσ over nearest neighbours: whole numbers in a plain model, 0 for Curie-Weiss
    further: Floats  # by sweep, term and replica: the sum that each of `Hamiltonian.further` multiplies
    order: Floats  # by sweep, component and replica: N O is its length. Uniform order has no components

    @classmethod
    def empty(cls, hamiltonian: Hamiltonian, sweeps: int, replicas: int, order: str = UNIFORM) -> "Samples":
        components = 0 if order == UNIFORM else len(amplitudes_of(order))
        return cls(
            np.empty((sweeps, replicas), np.int64),
            np.empty((sweeps, replicas), np.int64 if hamiltonian.is_plain else float),
            np.empty((sweeps, len(hamiltonian.further), replicas)),
            np.empty((sweeps, components, replicas)),
        )

    def first(self, sweeps: int) -> "Samples":
        return Samples(self.M[:sweeps], self.bonds[:sweeps], self.further[:sweeps], self.order[:sweeps])


class Snapshots(NamedTuple):
    """The configurations after some of the sweeps, for measurements that are not made after every one."""

    after: NDArray[np.int64]  # the rows of `Samples`, rising
    words: NDArray[np.uint64]  # by snapshot and site. Bit r is set where replica r has the spin up


NO_SNAPSHOTS = Snapshots(np.empty(0, np.int64), np.empty((0, 0), np.uint64))
