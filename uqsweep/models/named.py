"""The built-in models, as rules from the parameters to couplings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uqsweep.models.base import BOND, HALF_SQUARE, MAGNETIZATION, Couplings, Floats, Model
from uqsweep.models.lattice import COMPLETE, Lattice
from uqsweep.models.mean_field import effective_field, is_critical
from uqsweep.models.parameters import ANISOTROPY

ISING, MEAN_FIELD, BRAGG_WILLIAMS = FAMILIES = "ising", "mean_field", "bragg_williams"
FAMILY_TITLES = {ISING: "Ising", MEAN_FIELD: "mean field", BRAGG_WILLIAMS: "Bragg–Williams"}
SUFFIXES = {"chain": "1d", "square": "2d", "cubic": "3d"}  # ising on the square lattice is ising_2d


def name_on(family: str, lattice_name: str | None) -> str:
    return f"{family}_{SUFFIXES[lattice_name]}" if lattice_name in SUFFIXES else family


def _name_and_title(family: str, lattice: Lattice) -> tuple[str, str]:
    dimension = f"{lattice.dimension}-d " if lattice.name in SUFFIXES else ""
    return name_on(family, lattice.name), dimension + FAMILY_TITLES[family]


class Ising(Model):
    """Its `couplings` are those of the magnetization and the nearest neighbours. `Hamiltonian` has all."""

    statistics = (MAGNETIZATION, BOND)

    def __init__(self, lattice: Lattice) -> None:
        self.name, self.title = _name_and_title(ISING, lattice)
        self.infinite_lattice = lattice if lattice.graph else lattice._replace(size=None)

    def couplings(self, beta: Floats, h: Floats, J: Floats, phase: int = 1, **further: Floats) -> Couplings:
        return {MAGNETIZATION: beta * h, BOND: beta * J}


class CurieWeiss(Model):
    name, title = "curie_weiss", "Curie–Weiss"
    statistics = (MAGNETIZATION, HALF_SQUARE)
    infinite_lattice = Lattice(COMPLETE)

    def couplings(self, beta: Floats, h: Floats, J: Floats, phase: int = 1, **further: Floats) -> Couplings:
        B, A = beta * h, beta * J
        return {MAGNETIZATION: B, HALF_SQUARE: np.where(is_critical(B, A), 1.0, A)}


class MeanField(Model):
    """Independent spins in one self-consistent field, from all neighbours (`textbook`) or half of them.

    A boundary changes the mean number of neighbours, so this model is made for one size of its lattice.
    """

    statistics = (MAGNETIZATION,)
    linear = False

    def __init__(self, lattice: Lattice, *, textbook: bool) -> None:
        self.name, self.title = _name_and_title(BRAGG_WILLIAMS if textbook else MEAN_FIELD, lattice)
        self.infinite_lattice, self.own_lattice = lattice._replace(size=None), lattice
        self.textbook = textbook
        self.closure = self.closure_with(())

    def closure_with(self, further: tuple[str, ...]) -> str:
        """The equation, where these further parameters are named."""
        source = "textbook closure" if self.textbook else "Katsoulakis–Rey-Bellet–Wang closure"
        if self.own_lattice.is_plain and not further:
            count, symbol = self.neighbours("J"), "2d" if self.textbook else "d"
            return f"m = tanh β(h + {f'{count:g}' if count > 1 else ''}Jm) ({source}, {symbol} neighbours)"
        share = "the" if self.textbook else "half the"
        return (
            f"m = tanh β(h + Σ zJm) ({source}, where each coupling's z is {share} mean number of neighbours)"
        )

    def neighbours(self, coupling: str, anisotropy: Any = 1.0) -> Any:
        """The number that multiplies a coupling in the closure. Each neighbour counts with its weight."""
        return self.own_lattice.weight_per_site(coupling, anisotropy) * (2 if self.textbook else 1)

    def attraction(self, beta: Floats, J: Floats, further: Mapping[str, Floats]) -> Floats:
        """A in the closure m = tanh(βh + Am)."""
        total = self.neighbours("J", further.get(ANISOTROPY, 1.0)) * (beta * J)
        for name in self.own_lattice.cell.couplings:
            if name in further:
                total = total + self.neighbours(name) * (beta * further[name])
        return total

    def couplings(self, beta: Floats, h: Floats, J: Floats, phase: int = 1, **further: Floats) -> Couplings:
        return {MAGNETIZATION: effective_field(beta * h, self.attraction(beta, J, further), phase)}

    def energy_coefficients(self, beta: Floats, h: Floats, J: Floats) -> Couplings:
        """Those of the Ising model that it stands in for."""
        return {MAGNETIZATION: h, BOND: J}
