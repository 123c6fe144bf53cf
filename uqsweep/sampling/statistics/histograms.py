"""Histograms by block, with sums of other quantities in each bin. Here is what all kinds share.

While a chain runs they have fine bins, which double in width whenever the samples outgrow them. At the end
the bins are shared out among a few nodes by Lagrange interpolation. A sum over the nodes then gives the sum
over the samples of any function that is smooth between nodes, whatever the shape of the distribution.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.sampling.kernels.samples import Samples
from uqsweep.sampling.records import FEWEST_NODES, Histogram
from uqsweep.sampling.statistics.sums import Integers

BLOCKS, BINS = 32, 512
ORDER = 6  # the nodes that share a bin: sums of polynomials of lower degree are exact
LOW, HIGH, SHIFT = range(3)
NO_WINDOW = (2**62, -1, 0)


class Binning(ABC):
    """How the samples of one model become a `Histogram`.

    Each sample has a whole level of 0 or more. It falls in bin (level >> shift) modulo the number of bins, so
    the window of the levels seen can grow either way.
    """

    bins: int
    columns: int

    def empty(self, replicas: int, blocks: int) -> tuple[Floats, Integers]:
        """Sums of shape (time spans, bins, sets of replicas, columns), and their window.

        Spans and sets make at least so many `blocks`.
        """
        spans = 1 if replicas >= blocks else 2 * 2 ** ((blocks - 1) // replicas).bit_length()
        return np.zeros((spans, self.bins, min(replicas, BLOCKS), self.columns)), np.array(NO_WINDOW)

    @abstractmethod
    def add(self, sums: Floats, window: Integers, done: int, samples: Samples) -> None:
        """Add the samples that follow the first `done` sweeps, with the same bits however they are split."""

    @abstractmethod
    def condensed(self, sums: Floats, window: Integers, sweeps: int, most_nodes: int) -> Histogram:
        """With at most BLOCKS blocks."""

    @abstractmethod
    def count_nodes(self, span: float, most: int) -> int:
        """How many are needed over this range of the statistic."""

    def joined(self, parts: Sequence[Histogram]) -> Histogram:
        """The histograms of several groups, shared out again among common nodes and at most BLOCKS blocks."""
        if len(parts) == 1:
            return parts[0]
        low, high = min(each.nodes[0] for each in parts), max(each.nodes[-1] for each in parts)
        count = self.count_nodes(high - low, max(FEWEST_NODES, *(len(each.nodes) for each in parts)))
        nodes = np.linspace(low, high, count)
        sums = [shared_out(each.sums.transpose(2, 0, 1), each.nodes, nodes) for each in parts]
        return in_blocks(nodes, np.concatenate(sums))


def shared_out(sums: NDArray[np.floating], values: Floats, nodes: Floats) -> Floats:
    """Sums of shape (values, blocks, columns) as (blocks, columns, nodes). The nodes are evenly spaced."""
    spacing = (nodes[-1] - nodes[0]) / max(len(nodes) - 1, 1) or 1
    rows = np.ascontiguousarray(sums, float).reshape(len(values), -1)
    shared = _share_out(rows, (values - nodes[0]) / spacing, len(nodes))
    return shared.reshape(-1, *sums.shape[1:]).transpose(1, 2, 0)


def in_blocks(nodes: Floats, sums: Floats) -> Histogram:
    """With neighbouring blocks added, until at most BLOCKS are left."""
    edges = np.unique(np.arange(BLOCKS) * len(sums) // BLOCKS)
    return Histogram(nodes, np.add.reduceat(sums, edges).astype(np.float32, order="C"))


@kernel
def widen(sums: Floats, window: Integers, low: int, high: int) -> None:
    """Stretch the window to these levels, merging bins as needed. `sums` is (time spans, bins, the rest)."""
    old = window[SHIFT]
    shift, mask = old, sums.shape[1] - 1
    while (high >> shift) - (low >> shift) > mask:
        shift += 1
    if shift > old and window[LOW] <= window[HIGH]:
        for block in sums:
            before = block.copy()
            block.fill(0.0)
            for index in range(window[LOW] >> old, (window[HIGH] >> old) + 1):
                for column in range(sums.shape[2]):
                    block[(index >> (shift - old)) & mask, column] += before[index & mask, column]
    window[LOW], window[HIGH], window[SHIFT] = low, high, shift


@kernel
def lagrange(position: float, count: int, shares: Floats) -> int:
    """Fill in the weights of the nodes nearest to `position`, among `count`, and return the first."""
    first = max(0, min(int(position) - ORDER // 2 + 1, count - len(shares)))
    for i in range(len(shares)):
        shares[i] = 1.0
        for j in range(len(shares)):
            if j != i:
                shares[i] *= (position - first - j) / (i - j)
    return first


@kernel
def _share_out(rows: Floats, positions: Floats, count: int) -> Floats:
    shared, shares = np.zeros((count, rows.shape[1])), np.empty(min(ORDER, count))
    for index in range(len(rows)):
        first = lagrange(positions[index], count, shares)
        for i in range(len(shares)):
            source, target, share = rows[index], shared[first + i], shares[i]
            for column in range(len(source)):
                target[column] += share * source[column]
    return shared
