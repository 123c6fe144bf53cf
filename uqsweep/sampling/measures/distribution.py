"""The density of m, from every sweep. Without site fields, each |M| is shared out between its two signs."""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.excitations import Excitation
from uqsweep.sampling.statistics.measure import Blocks, Measure
from uqsweep.sampling.statistics.sums import TABLE, Integers

MOST_BINS = 401  # so that up to 20 × 20 spins, every value of M has its own
SAMPLE_NANOSECONDS = 3  # timed


class Bins(NamedTuple):
    """Of the number of up spins. They lie symmetrically, and so may reach past both ends of its range."""

    number: int
    width: int  # the levels in each
    overhang: int  # those past each end, which are fewer than half of a bin's


@cache
def bins_of(n_spins: int) -> Bins:
    levels = n_spins + 1
    width = -(-levels // MOST_BINS)
    while (spare := -levels % width) % 2:
        width += 1
    return Bins((levels + spare) // width, width, spare // 2)


class Distribution(Measure):
    needs_snapshots = False

    @classmethod
    def axis(cls, lattice: Lattice) -> NDArray[Any]:
        """The middles of the bins."""
        number, width, _ = bins_of(lattice.n_spins)
        return (2 * np.arange(number) - (number - 1)) * width / lattice.n_spins

    @property
    def columns(self) -> int:
        return bins_of(self.hamiltonian.n_spins).number

    def nanoseconds(self, replicas: int) -> float:
        return SAMPLE_NANOSECONDS * replicas

    @cached_property
    def _odds(self) -> Floats:
        return _odds_table(self.hamiltonian.n_spins, float(self.hamiltonian.B))

    def add_to_bin(self, sums: Floats, samples: NDArray[Any]) -> None:
        hamiltonian, n_spins = self.hamiltonian, self.hamiltonian.n_spins
        if hamiltonian.has_site_fields:
            add_values(sums, samples, n_spins, bins_of(n_spins))
        else:
            add_both_signs(sums, samples, n_spins, bins_of(n_spins), float(hamiltonian.B), self._odds)

    def estimate(self, blocks: Blocks, excitations: Sequence[Excitation]) -> tuple[Any, Any]:
        n_spins, chances = self.hamiltonian.n_spins, blocks.means[:, 0]
        number, width, _ = bins_of(n_spins)
        # Any bin may be short of a few samples. An excitation also moves its share of them to other bins.
        few = max((self.missed_share(each._replace(lifetime=1), blocks) for each in excitations), default=0)
        variances, padded = blocks.errors(blocks.means) ** 2 + few**2, np.pad(chances, number)
        for each in excitations:
            steps = min(math.ceil(abs(each.magnetization) / (2 * width)), number)
            up, down = (abs(padded[number + step :][:number] - chances) for step in (steps, -steps))
            variances += (self.missed_share(each, blocks) * np.maximum(up, down)) ** 2
        spacing = 2 * width / n_spins
        return chances / spacing, np.sqrt(variances) / spacing


@kernel
def _bin_of(M: int, n_spins: int, bins: Bins) -> Any:
    return np.uint32((n_spins + M) // 2 + bins.overhang) // np.uint32(bins.width)


@kernel
def add_values(counts: Floats, M: Integers, n_spins: int, bins: Bins) -> None:
    """Count samples of shape (sweeps, replicas), by bin and replica."""
    for sweep in range(M.shape[0]):
        for replica in range(M.shape[1]):
            counts[_bin_of(M[sweep, replica], n_spins, bins), replica] += 1


@kernel
def _odds_table(n_spins: int, B: float) -> Floats:
    """The odds that M opposes the field, in row |M| // 2, where a table pays."""
    odds = np.empty(n_spins // 2 + 1 if n_spins <= TABLE else 0)
    for row in range(len(odds)):
        odds[row] = math.exp(-2 * abs(B) * (2 * row + n_spins % 2))
    return odds


@kernel
def add_both_signs(counts: Floats, M: Integers, n_spins: int, bins: Bins, B: float, table: Floats) -> None:
    """As `add_values`, with each sample's two signs weighted by their chances in the field B."""
    last = np.uint64(bins.number - 1)
    for sweep in range(M.shape[0]):
        for replica in range(M.shape[1]):
            size = abs(M[sweep, replica])
            odds = table[np.uint64(size >> 1)] if len(table) else math.exp(-2 * abs(B) * size)
            along, chance = _bin_of(-size if B < 0 else size, n_spins, bins), 1 / (1 + odds)
            counts[along, replica] += chance
            counts[last - along, replica] += chance * odds
