"""Quenched disorder: the random bonds, sites and fields of numbered samples.

Each bond and site of a sample has its own random number for each kind of disorder. It follows from the seed,
the lattice and the sample's number alone. A bond is flipped where its number is below `flipped`, so a sample
changes gradually with that chance, and is the same at every β, h and J.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.lattice import Lattice
from uqsweep.models.parameters import H_SPREAD, J_SPREAD

MAX_SAMPLES = 10**7


class Defects(NamedTuple):
    """The chances that a nearest-neighbour bond is flipped or absent, and that a site is empty."""

    flipped: float = 0.0
    broken: float = 0.0
    vacancies: float = 0.0

    @property
    def dilute(self) -> bool:
        return bool(self.broken or self.vacancies)


class Realizations(NamedTuple):
    """Some samples, in a row each."""

    signs: NDArray[np.int8]  # by nearest-neighbour bond: 1, or −1 if it is flipped, or 0 if it is broken
    occupied: NDArray[np.bool_]  # by site
    bond_noise: NDArray[np.float32]  # the standard Gaussians that J_spread multiplies
    field_noise: NDArray[np.float32]  # and h_spread

    def factors(self, ends: NDArray[np.int32], coupling: str = "J") -> NDArray[np.int8]:
        """What multiplies the weight of each bond of a class: 1, −1 or 0."""
        present = (self.occupied[:, ends[:, 0]] & self.occupied[:, ends[:, 1]]).view(np.int8)
        return present * self.signs if coupling == "J" else present

    def count_defects(self, samples: int) -> NDArray[np.int64]:
        """In the first so many samples, by the kinds of `Defects`."""
        signs, occupied = self.signs[:samples], self.occupied[:samples]
        return np.array([np.count_nonzero(each) for each in (signs < 0, signs == 0, ~occupied)])


def draw(
    lattice: Lattice, defects: Defects, spreads: Sequence[str], seed: int, numbers: Sequence[int]
) -> Realizations:
    """The samples with these numbers. The noise of a spread that is not named is 0."""

    def uniform(kind: str, count: int, number: int) -> NDArray[np.float64]:
        # The boundary is no part of the name, so periodic and antiperiodic samples have the same bonds.
        name = f"{kind},{seed},{lattice.name},{lattice.shape},{number}"
        key = int.from_bytes(blake2b(name.encode(), digest_size=16).digest())
        return ((np.random.PCG64(key).random_raw(count) >> 12) + 0.5) * 2.0**-52

    def hit(kind: str, count: int) -> NDArray[np.bool_]:
        if not (chance := getattr(defects, kind)):
            return np.zeros((len(numbers), count), bool)
        return np.array([uniform(kind, count, number) < chance for number in numbers])

    def gaussian(kind: str, count: int) -> NDArray[np.float32]:
        """Rounding to float32 removes the last bits, in which C libraries differ."""
        from scipy.special import ndtri

        if kind not in spreads:
            return np.broadcast_to(np.float32(0), (len(numbers), count))
        return np.array([ndtri(uniform(kind, count, number)).astype(np.float32) for number in numbers])

    n_bonds, n_spins = lattice.n_bonds, lattice.n_spins
    signs = (1 - 2 * hit("flipped", n_bonds).view(np.int8)) * ~hit("broken", n_bonds)
    return Realizations(
        signs, ~hit("vacancies", n_spins), gaussian(J_SPREAD, n_bonds), gaussian(H_SPREAD, n_spins)
    )
