"""What one search is about: a model at fixed couplings, its range of β, its sizes and its possible orders."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uqsweep.errors import InputError
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.orders import OVERLAP, PATTERNS, THREE_SUBLATTICE, UNIFORM, check_order, default_order
from uqsweep.models.parameters import J_SPREAD
from uqsweep.studies.model_table import ModelTable

FEWEST_SPINS, LEAST_EXTENT = 16, 3  # of the first size. The extent is the side of a cube of as many spins
MOST_SPINS = 2**22
LEAST_GROWTH = 1.7  # of the number of spins, from one size to the next
# In units of the mean-field temperature, above which nothing orders.
HOTTEST, USUAL_COLDEST, COLDEST = 2.0, 1 / 16, 1e-3
EVERY_PERIOD = 6  # a size that every pattern fits


@dataclass(frozen=True)
class Problem:
    model: ModelTable
    couplings: Parameters  # at β = 1
    search: tuple[float, float] | None  # of β
    order: str | None
    max_size: int | None
    samples: int | None
    seed: int

    def lattice(self, size: int) -> Lattice:
        return self.model.lattice_at(size)

    def energy(self, size: int = EVERY_PERIOD) -> Hamiltonian:
        return Hamiltonian.at(self.lattice(size), self.couplings)

    def is_averaged(self, order: str) -> bool:
        """Whether its runs are averages over samples, which keep no histograms."""
        return order == OVERLAP or self.energy().is_disordered

    @cached_property
    def mean_field_temperature(self) -> float:
        """The greatest sum of the sizes of one spin's couplings."""
        energy = self.energy()
        if energy.lattice.is_complete:
            return abs(energy.K)
        ends, couplings, _ = energy.network()
        sizes = np.abs(couplings)
        sizes[: energy.lattice.n_bonds] += energy.spreads.get(J_SPREAD, 0.0)
        return float(np.bincount(ends.ravel(), np.repeat(sizes, 2), 1).max())

    @cached_property
    def range(self) -> tuple[float, float]:
        """The least and the greatest β. A user's range loses the part that is too hot to matter."""
        scale = self.mean_field_temperature or 1.0
        hot, cold = self.search or (0.0, 1 / (USUAL_COLDEST * scale))
        return max(hot, min(1 / (HOTTEST * scale), cold / 2)), cold

    @cached_property
    def scan(self) -> list[float]:
        """The range's ends, and the numbers between them that have three binary digits."""
        hot, cold = self.range
        octaves = range(math.frexp(hot)[1] - 1, math.frexp(cold)[1])
        inner = (math.ldexp(digits / 4, octave) for octave in octaves for digits in (4, 5, 6, 7))
        return [hot, *(each for each in inner if 1.05 * hot < each < cold / 1.05), cold]

    @cached_property
    def orders(self) -> list[str]:
        """Those that may appear, the usual one first. A field magnetizes every phase, so it rules m out."""
        lattice, energy = self.lattice(EVERY_PERIOD), self.energy()
        others = [*PATTERNS, *[OVERLAP] * (energy.is_disordered and energy.is_frustrated)]
        names = [self.order] if self.order else [default_order(lattice, self.couplings), *others]
        fitting = []
        for name in dict.fromkeys(names):
            with suppress(InputError):
                check_order(lattice, name)
                fitting.append(name)
        ruled_out = [UNIFORM, OVERLAP] if energy.B else [OVERLAP] if energy.has_site_fields else []
        return [name for name in fitting if name not in ruled_out]

    def sizes(self, order: str) -> list[int]:
        """The multiples 1, 2, 3, 4, 6, 8, 12, ... of the order's period that differ enough."""
        sizes: list[int] = []
        least = float(FEWEST_SPINS)
        for size in _multiples(3 if order == THREE_SUBLATTICE else 2):
            lattice = self.lattice(size)
            if size > (self.max_size or size) or lattice.n_spins > MOST_SPINS:
                break
            if lattice.n_spins >= max(least, LEAST_EXTENT ** len(lattice.shape)):
                sizes.append(size)
                least = LEAST_GROWTH * lattice.n_spins
        return sizes


def _multiples(period: int) -> Iterator[int]:
    yield period
    for power in itertools.count():
        yield from (2 * period << power, 3 * period << power)


def rounded(value: float, tolerance: float) -> float:
    """To a multiple of the greatest power of two within `tolerance`."""
    step = math.ldexp(0.5, math.frexp(tolerance)[1])
    return round(value / step) * step
