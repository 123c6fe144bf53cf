"""The terms of a Hamiltonian, grouped by strength. The grouping serves every β and every coupling."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.models.bonds import bonds_of
from uqsweep.models.hamiltonian import SITE_FIELDS, Hamiltonian
from uqsweep.models.lattice import Lattice


class Form(NamedTuple):
    """Which terms a Hamiltonian has."""

    lattice: Lattice
    names: tuple[str, ...]  # "J", and those of `Hamiltonian.further`
    anisotropic: bool

    @classmethod
    def of(cls, hamiltonian: Hamiltonian) -> "Form":
        return cls(hamiltonian.lattice, ("J", *dict(hamiltonian.further)), hamiltonian.anisotropy != 1)


class Terms(NamedTuple):
    """Every bond, and each site field as a bond to site N, whose spin is down. Equal ones share a strength."""

    ends: NDArray[np.int32]
    strengths: NDArray[np.int32]  # by bond: its row in the next three
    name: NDArray[np.int8]  # its place in `Form.names`
    weight: Floats
    anisotropic: NDArray[np.bool_]  # whether the anisotropy multiplies it

    def weights(self, hamiltonian: Hamiltonian) -> Floats:
        """By strength."""
        return np.where(self.anisotropic, hamiltonian.anisotropy * self.weight, self.weight)

    def couplings(self, hamiltonian: Hamiltonian) -> Floats:
        """By strength."""
        return np.array([hamiltonian.K, *dict(hamiltonian.further).values()])[self.name] * self.weights(
            hamiltonian
        )


@lru_cache(maxsize=2)
def terms_of(form: Form) -> Terms:
    lattice, parts, first = form.lattice, [], 0
    for place, name in enumerate(form.names):
        ends, weights, leaving = _site_fields(lattice) if name == SITE_FIELDS else bonds_of(lattice, name)
        leaving = leaving & (form.anisotropic and name == "J")
        for anisotropic in (False, True):
            chosen = leaving == anisotropic
            distinct, strengths = np.unique(weights[chosen], return_inverse=True)
            labels = np.full(len(distinct), place, np.int8), distinct, np.full(len(distinct), anisotropic)
            parts.append((ends[chosen], (first + strengths).astype(np.int32), *labels))
            first += len(distinct)
    return Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _site_fields(lattice: Lattice) -> tuple[NDArray[np.int32], Floats, NDArray[np.bool_]]:
    assert lattice.graph
    fields = lattice.graph.arrays.fields
    sites = np.flatnonzero(fields).astype(np.int32)
    return (
        np.column_stack([sites, np.full_like(sites, len(fields))]),
        -fields[sites],
        np.zeros(len(sites), bool),
    )
