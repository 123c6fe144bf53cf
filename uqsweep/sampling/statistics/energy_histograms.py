"""Histograms of the reduced energy βE of any model on a lattice, with all of its terms and the field's.

The energy's values may be few and unevenly spaced, so a bin's samples count at their mean energy, not at the
bin's middle. Each bin has the sums of `COLUMNS`, with the bond sum per site.
"""

import math

import numpy as np

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.models.hamiltonian import Hamiltonian, Parameters
from uqsweep.models.orders import UNIFORM
from uqsweep.models.transitions import why_no_transition
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.records import Histogram
from uqsweep.sampling.statistics.histograms import (
    BINS,
    BLOCKS,
    HIGH,
    LOW,
    SHIFT,
    Binning,
    in_blocks,
    shared_out,
    widen,
)
from uqsweep.sampling.statistics.level_histograms import LevelBinning
from uqsweep.sampling.statistics.sums import Integers, bin_length, merge_pairs

# Those after the bond sum are left out where O is |m| and the mean of m is 0.
COLUMNS = ("1", "O", "O²", "O⁴", "bond", "|m|", "m²", "m⁴", "m")
POWERS = np.array([0, 1, 2, 4, 1, 1, 2, 4, 1])  # of N, by which each differs from the sum over the sites
FEWEST_COLUMNS = COLUMNS.index("bond") + 1
LEVELS_PER_COUPLING = 2.0**20  # far finer than any bin that matters, and far coarser than rounding
ZERO_LEVEL = 2**61  # that of zero energy, so that no level is negative


def has_levels(hamiltonian: Hamiltonian, order: str) -> bool:
    """A plain ferromagnet without a field has a cheaper histogram."""
    return hamiltonian.is_plain and hamiltonian.K >= 0 and hamiltonian.B == 0 and order == UNIFORM


def binning_of(hamiltonian: Hamiltonian, order: str) -> Binning:
    return (
        LevelBinning(hamiltonian.lattice)
        if has_levels(hamiltonian, order)
        else EnergyBinning(hamiltonian, order)
    )


def keeps_histogram(hamiltonian: Hamiltonian, point: Parameters, order: str) -> bool:
    """Wherever there may be a transition, but for β = 0, where βE says nothing."""
    says_something = point.beta > 0 or (point.J > 0 and has_levels(hamiltonian, order))
    return says_something and not why_no_transition(hamiltonian.lattice, point)


class EnergyBinning(Binning):
    """While a chain runs, the sum of the energy comes before the columns."""

    bins = BINS

    def __init__(self, hamiltonian: Hamiltonian, order: str) -> None:
        self.n_spins = hamiltonian.n_spins
        self.columns = 1 + (
            FEWEST_COLUMNS if order == UNIFORM and hamiltonian.has_flip_symmetry else len(COLUMNS)
        )
        couplings = [hamiltonian.B, hamiltonian.K, *(each for _, each in hamiltonian.further)]
        self.unit = max(map(abs, [*couplings, hamiltonian.K * hamiltonian.anisotropy]))
        self.couplings = np.array(couplings) / self.unit

    def add(self, sums: Floats, window: Integers, done: int, samples: Samples) -> None:
        _add_samples(sums, window, done, self.couplings, *samples)

    def condensed(self, sums: Floats, window: Integers, sweeps: int, most_nodes: int) -> Histogram:
        energies, filled = _filled_bins(sums, window, -(-sweeps // bin_length(sweeps, len(sums))))
        nodes = np.linspace(
            energies[0], energies[-1], self.count_nodes(energies[-1] - energies[0], most_nodes)
        )
        per_spin = float(self.n_spins) ** -POWERS[: self.columns - 1, None]
        return in_blocks(nodes * self.unit, shared_out(filled, energies, nodes)[:, 1:] * per_spin)

    def count_nodes(self, span: float, most: int) -> int:
        return most if span else 1


@kernel
def _add_samples(
    sums: Floats,
    window: Integers,
    done: int,
    couplings: Floats,
    M: Integers,
    bonds: Floats,
    further: Floats,
    order: Floats,
) -> None:
    spans, bins, sets, columns = sums.shape
    rows, length, replicas = sums.reshape(-1, columns), bin_length(done, spans), M.shape[1]
    energies, squares, levels = np.empty(replicas), np.empty(replicas), np.empty(replicas, np.int64)
    for sweep in range(len(M)):
        if done + sweep == spans * length:
            if spans > 1:
                merge_pairs(sums.reshape(spans, -1))
            length *= 2

        for replica in range(replicas):
            energies[replica] = -couplings[0] * M[sweep, replica] - couplings[1] * bonds[sweep, replica]
            squares[replica] = 0.0 if order.shape[1] else float(M[sweep, replica]) ** 2
        for term in range(further.shape[1]):
            for replica in range(replicas):
                energies[replica] -= couplings[2 + term] * further[sweep, term, replica]
        for component in range(order.shape[1]):
            for replica in range(replicas):
                squares[replica] += order[sweep, component, replica] ** 2

        low, high = window[LOW], window[HIGH]
        for replica in range(replicas):
            level = ZERO_LEVEL + np.int64(np.rint(energies[replica] * LEVELS_PER_COUPLING))
            low, high, levels[replica] = min(low, level), max(high, level), level
        if low < window[LOW] or high > window[HIGH]:
            widen(sums.reshape(spans, bins, -1), window, low, high)

        first, shift = (done + sweep) // length * bins, window[SHIFT]
        for replica in range(replicas):
            in_span = (levels[replica] >> shift) & (bins - 1)
            row = np.uint64((first + in_span) * sets + (replica & (BLOCKS - 1)))  # unsigned, so never wrapped
            square = squares[replica]
            rows[row, 0] += energies[replica]
            rows[row, 1] += 1
            rows[row, 2] += math.sqrt(square)
            rows[row, 3] += square
            rows[row, 4] += square * square
            rows[row, 5] += bonds[sweep, replica]
            if columns > 1 + FEWEST_COLUMNS:
                total = float(M[sweep, replica])
                rows[row, 6] += abs(total)
                rows[row, 7] += total * total
                rows[row, 8] += (total * total) * (total * total)
                rows[row, 9] += total


@kernel
def _filled_bins(sums: Floats, window: Integers, spans: int) -> tuple[Floats, Floats]:
    """The rising mean energies of the bins that have samples, and their sums as (bins, blocks, columns)."""
    _, bins, sets, columns = sums.shape
    energies, filled, found = np.empty(bins), np.empty((bins, spans * sets, columns)), 0
    for index in range(window[LOW] >> window[SHIFT], (window[HIGH] >> window[SHIFT]) + 1):
        energy, count = 0.0, 0.0
        for block in range(spans * sets):
            cell = sums[block // sets, index & (bins - 1), block % sets]
            energy, count = energy + cell[0], count + cell[1]
            for column in range(columns):
                filled[found, block, column] = cell[column]
        if count:
            energies[found] = energy / count
            found += 1
    return energies[:found], filled[:found]
