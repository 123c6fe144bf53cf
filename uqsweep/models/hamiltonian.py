"""One Ising model at one point: what a sampler samples, and what each side of a bound is."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import BOND, HALF_SQUARE, Floats
from uqsweep.models.bonds import bonds_of
from uqsweep.models.lattice import ANISOTROPY, Lattice
from uqsweep.models.signs import satisfying_signs

MAIN_PARAMETERS = ("beta", "h", "J")
SITE_FIELDS = "site_fields"  # the name of the sum Σ h_x σx


class Parameters(NamedTuple):
    """A point in the user's units: numbers, or arrays with one entry per point."""

    beta: Any
    h: Any
    J: Any
    further: tuple[tuple[str, Any], ...] = ()  # some of `Lattice.further_parameters`, sorted by name

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Parameters":
        further = tuple((name, values[name]) for name in sorted(values) if name not in MAIN_PARAMETERS)
        return cls(values["beta"], values["h"], values["J"], further)

    @property
    def main(self) -> tuple[Any, Any, Any]:
        return self.beta, self.h, self.J

    def by_name(self) -> dict[str, Any]:
        return {"beta": self.beta, "h": self.h, "J": self.J, **dict(self.further)}


class Network(NamedTuple):
    """The log weight Σ couplings × σσ + Σ fields × σ. A pair may occur twice, and a site may be its own."""

    ends: NDArray[np.int32]  # of shape (bonds, 2): the nearest neighbours, then each further class
    couplings: Floats
    fields: Floats

    def with_ghost(self) -> "Network":
        """The same without fields: each is a bond to one more spin, which stands for up."""
        sites = np.flatnonzero(self.fields).astype(np.int32)
        to_ghost = np.column_stack([sites, np.full_like(sites, len(self.fields))])
        couplings = np.concatenate([self.couplings, self.fields[sites]])
        return Network(np.concatenate([self.ends, to_ghost]), couplings, np.zeros(len(self.fields) + 1))

    def ground_state(self) -> NDArray[np.int8] | None:
        """Spins that satisfy every term, or None if there are none."""
        ends, couplings, fields = self.with_ghost()
        signs = satisfying_signs(len(fields), ends, couplings)
        return None if signs is None else signs[:-1] * signs[-1]


class Hamiltonian(NamedTuple):
    """The reduced Hamiltonian −βH = N (K x + B m) + further terms, with K = βJ and B = βh.

    m is the magnetization per site. x is the bond sum per site, Σ w σσ / N, or m²/2 on the complete graph.
    A further term is a coupling times the sum over its class of bonds, or β times the sum of the site fields.
    """

    lattice: Lattice
    K: float = 0.0
    B: float = 0.0
    further: tuple[tuple[str, float], ...] = ()  # by name, with the site fields last
    anisotropy: float = 1.0

    @classmethod
    def at(cls, lattice: Lattice, point: Parameters) -> "Hamiltonian":
        """A coupling that is 0 leaves no term. So the terms are the same at every β."""
        beta, given = point.beta, dict(point.further)
        anisotropy = given.pop(ANISOTROPY, 1.0) + 0.0
        further = [(name, beta * coupling + 0.0) for name, coupling in given.items() if coupling]
        if lattice.graph and lattice.graph.has_fields:
            further.append((SITE_FIELDS, beta + 0.0))
        return cls(lattice, beta * point.J + 0.0, beta * point.h + 0.0, tuple(further), anisotropy)  # no −0

    @property
    def n_spins(self) -> int:
        return self.lattice.n_spins

    @property
    def is_plain(self) -> bool:
        """Whether K and B are all that it has, on a plain lattice. Such models have kernels of their own."""
        return not self.further and self.anisotropy == 1 and self.lattice.is_plain

    @property
    def interaction(self) -> str:
        """The name of the statistic x."""
        return HALF_SQUARE if self.lattice.is_complete else BOND

    @property
    def classes(self) -> dict[str, float]:
        """The coupling of each class of bonds."""
        return {"J": self.K} | {name: each for name, each in self.further if name != SITE_FIELDS}

    def weights(self, coupling: str = "J") -> Floats:
        """The weight w of each bond of a class."""
        _, weights, leaving = bonds_of(self.lattice, coupling)
        uniform = coupling != "J" or self.anisotropy == 1
        return weights if uniform else np.where(leaving, self.anisotropy * weights, weights)

    def network(self) -> Network:
        """Every term, bond by bond and site by site. The complete graph has no such list."""
        lattice, classes = self.lattice, self.classes
        fields = np.full(self.n_spins, self.B)
        if lattice.graph:
            fields += dict(self.further).get(SITE_FIELDS, 0.0) * lattice.graph.arrays.fields
        ends = np.concatenate([bonds_of(lattice, name).ends for name in classes])
        return Network(ends, np.concatenate([K * self.weights(name) for name, K in classes.items()]), fields)

    @property
    def is_ferromagnetic(self) -> bool:
        return self.K > 0

    @property
    def is_frustrated(self) -> bool:
        """Whether no configuration satisfies every term."""
        if self.is_plain:  # K < 0 competes with odd loops, or with the field
            return self.K < 0 and not (self.lattice.is_bipartite and self.B == 0)
        if self.has_site_fields and self.B:
            return self.network().ground_state() is None
        further = tuple((name, float(np.sign(each))) for name, each in self.further)
        K, B, anisotropy = np.sign([self.K, self.B, self.anisotropy]).tolist()
        return _is_frustrated(Hamiltonian(_miniature(self.lattice), K, B, further, anisotropy))

    @property
    def has_site_fields(self) -> bool:
        """If not, reversing every spin changes the log weight by −2BM, so the sign of M can be averaged."""
        return bool(self.further) and self.further[-1][0] == SITE_FIELDS

    @property
    def has_flip_symmetry(self) -> bool:
        """Whether reversing every spin leaves the energy as it is."""
        return self.B == 0 and not self.has_site_fields

    def flipped(self) -> "Hamiltonian":
        """The Hamiltonian of the reversed spins."""
        further = tuple((name, 0.0 - each if name == SITE_FIELDS else each) for name, each in self.further)
        return self._replace(B=0.0 - self.B, further=further)


@lru_cache(maxsize=256)
def _is_frustrated(signs: Hamiltonian) -> bool:
    return signs.network().ground_state() is None


def _miniature(lattice: Lattice) -> Lattice:
    """A small lattice that the same patterns fit. One that satisfies a bond repeats after twice its reach."""
    if not lattice.has_cells:
        return lattice
    steps = {
        abs(step)
        for name in lattice.cell.couplings
        for link in lattice.cell.links(name)
        for step in link.offset
    }
    period = 2 * int(np.lcm.reduce([1, *steps - {0}]))
    return lattice._replace(size=min(lattice.side, 2 * period + lattice.side % period))
