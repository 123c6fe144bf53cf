"""Histograms of a plain ferromagnet without a field, whose energy follows from one whole number.

That is the bond sum, which moves in steps of 4, or on the complete graph |M|, which moves in steps of 2. A
level counts the steps down from its largest value. Each bin has the sums of 1, |m|, m² and m⁴.
"""

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.records import LEVEL_COLUMNS, Histogram
from uqsweep.sampling.statistics.histograms import (
    BINS,
    BLOCKS,
    HIGH,
    LOW,
    ORDER,
    SHIFT,
    Binning,
    lagrange,
    widen,
)
from uqsweep.sampling.statistics.sums import Integers, bin_length, merge_pairs


class LevelBinning(Binning):
    columns = LEVEL_COLUMNS

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.top, self.log_step = (lattice.n_spins, 1) if lattice.is_complete else (lattice.n_bonds, 2)
        self.bins = min(BINS, 2 ** (self.top // 2).bit_length())

    def add(self, sums: Floats, window: Integers, done: int, samples: Samples) -> None:
        absolute = self.lattice.is_complete
        _add_samples(sums, window, done, samples.M, samples.bonds, absolute, self.top, self.log_step)

    def condensed(self, sums: Floats, window: Integers, sweeps: int, most_nodes: int) -> Histogram:
        n_spins = self.lattice.n_spins
        return Histogram(*_condense(sums, window, sweeps, most_nodes, n_spins, self.top, self.log_step))

    def count_nodes(self, span: float, most: int) -> int:
        return min(round(span / 2**self.log_step) + 1, most)


@kernel
def _add_samples(
    sums: Floats,
    window: Integers,
    done: int,
    M: Integers,
    bonds: Integers,
    absolute: bool,
    top: int,
    log_step: int,
) -> None:
    spans, bins, sets, _ = sums.shape
    flat, length = sums.reshape(-1), bin_length(done, spans)
    cells = np.empty(M.shape[1], np.uint64)  # unsigned indices need no check for wrapping
    for sweep in range(len(M)):
        if done + sweep == spans * length:
            if spans > 1:
                merge_pairs(sums.reshape(spans, -1))
            length *= 2
        low, high = window[LOW], window[HIGH]
        for replica in range(M.shape[1]):
            level = (top - (abs(M[sweep, replica]) if absolute else bonds[sweep, replica])) >> log_step
            low, high, cells[replica] = min(low, level), max(high, level), level
        if low < window[LOW] or high > window[HIGH]:
            widen(sums.reshape(spans, bins, -1), window, low, high)
        first, shift = (done + sweep) // length * bins, window[SHIFT]
        for replica in range(M.shape[1]):
            row = first + ((np.int64(cells[replica]) >> shift) & (bins - 1))
            cells[replica] = 4 * (row * sets + (replica & (BLOCKS - 1)))
        for replica in range(M.shape[1]):
            at, a = cells[replica], abs(float(M[sweep, replica]))
            flat[at] += 1
            flat[at + np.uint64(1)] += a
            flat[at + np.uint64(2)] += a * a
            flat[at + np.uint64(3)] += (a * a) * (a * a)


@kernel
def _condense(
    sums: Floats, window: Integers, sweeps: int, most_nodes: int, n_spins: int, top: int, log_step: int
) -> tuple[Floats, NDArray[np.float32]]:
    spans, bins, sets, _ = sums.shape
    used = -(-sweeps // bin_length(sweeps, spans)) * sets
    blocks = min(BLOCKS, used)
    low, high, width = window[LOW] >> window[SHIFT], window[HIGH] >> window[SHIFT], 1 << window[SHIFT]
    count = min(most_nodes, high - low + 1)
    order, spacing = min(ORDER, count), max(1.0, (high - low) / max(count - 1, 1))
    coarse, shares = np.zeros((blocks, count, 4)), np.empty(order)

    for index in range(low, high + 1):
        first = lagrange((high - index) / spacing, count, shares)
        for source in range(used):
            block, cell = source * blocks // used, sums[source // sets, index & (bins - 1), source % sets]
            if cell[0]:
                for i in range(order):
                    for column in range(4):
                        coarse[block, first + i, column] += shares[i] * cell[column]

    nodes, out = np.empty(count), np.empty((blocks, 4, count), np.float32)
    per_spin = 1 / n_spins
    units = 1.0, per_spin, per_spin**2, per_spin**4
    for node in range(count):
        level = (high - node * spacing) * width + (width - 1) / 2  # at the middle of a bin
        nodes[node] = top - level * (1 << log_step)
        for block in range(blocks):
            for column in range(4):
                out[block, column, node] = coarse[block, node, column] * units[column]
    return nodes, out
