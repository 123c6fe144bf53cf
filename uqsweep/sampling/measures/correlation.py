"""G(r) = ⟨σx σx+r⟩, over all pairs of sites that lie r cells apart along the first lattice vector.

Only a periodic boundary has pairs across it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.models.lattice import PERIODIC, Lattice
from uqsweep.sampling.excitations import Excitation
from uqsweep.sampling.kernels.counting import Pairs, count_unlike, pairs_of
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.terms import lone_sites
from uqsweep.sampling.kernels.words import MARGIN, Words
from uqsweep.sampling.statistics.measure import SNAPSHOT_NANOSECONDS, Blocks, Measure, flipped_spins

PAIR_NANOSECONDS, DISTANCE_NANOSECONDS = 0.3, 60  # timed: for each pair of words, and for each distance


class Correlation(Measure):
    longest_side = 2**16  # where one snapshot of a chain takes a second

    @classmethod
    def axis(cls, lattice: Lattice) -> NDArray[Any]:
        return np.arange(lattice.shape[0] // 2 + 1)

    @property
    def columns(self) -> int:
        return self.hamiltonian.lattice.shape[0] // 2 + 1

    def nanoseconds(self, replicas: int) -> float:
        lattice = self.hamiltonian.lattice
        words = lattice.shape[0] * _words_across(lattice, replicas)
        each_distance = PAIR_NANOSECONDS * words + DISTANCE_NANOSECONDS
        return 2 * SNAPSHOT_NANOSECONDS * lattice.n_spins + self.columns * each_distance

    def add_to_bin(self, sums: Floats, samples: NDArray[Any]) -> None:
        lattice = self.hamiltonian.lattice
        length, across = lattice.shape[0], _words_across(lattice, sums.shape[1])
        shape = len(lattice.cell.sites), length, lattice.n_cells // length
        periodic = lattice.boundaries[0] == PERIODIC
        add_unlike_pairs(sums, samples, shape, across, periodic, _every_word(length * across))

    @property
    def pairs(self) -> NDArray[Any]:
        """Their number, by distance."""
        lattice = self.hamiltonian.lattice
        length, is_open = lattice.shape[0], lattice.boundaries[0] != PERIODIC
        return (length - self.axis(lattice) * is_open) * (lattice.n_spins // length)

    def estimate(self, blocks: Blocks, excitations: Sequence[Excitation]) -> tuple[Any, Any]:
        distances, pairs = self.axis(self.hamiltonian.lattice), self.pairs
        correlation = 1 - 2 * blocks.means / pairs[:, None]
        # A flipped spin reverses its two pairs.
        missed = math.hypot(*(self.missed_share(each, blocks) * flipped_spins(each) for each in excitations))
        errors = np.hypot(blocks.errors(correlation), 4 * missed / pairs)
        return correlation[:, 0], np.where(distances == 0, 0, errors)


def _words_across(lattice: Lattice, replicas: int) -> int:
    """Those that hold one plane of cells. With few replicas, several of its sites share a word."""
    return -(-(lattice.n_spins // lattice.shape[0]) // (WORD_LANES // replicas))


@lru_cache(maxsize=4)
def _every_word(count: int) -> Pairs:
    return pairs_of(lone_sites(count), np.zeros(count, np.int8), 1, count)


@kernel
def add_unlike_pairs(
    sums: Floats, snapshots: Words, shape: tuple[int, int, int], across: int, periodic: bool, every: Pairs
) -> None:
    """Add their number, by distance and replica. `shape` counts a cell's sites, the planes, and the rest."""
    replicas, size = sums.shape[1], shape[1] * across
    planes, unlike = np.empty(2 * size, np.uint64), np.zeros(size + MARGIN, np.uint64)
    counts = np.empty((1, WORD_LANES), np.int32)
    for snapshot in range(len(snapshots)):
        _pack_planes(snapshots[snapshot], shape, across, replicas, planes)
        for distance in range(1, len(sums)):
            shifted, pairs = planes[distance * across :], size if periodic else size - distance * across
            for word in range(pairs):
                unlike[word] = planes[word] ^ shifted[word]
            for word in range(pairs, size):
                unlike[word] = 0
            count_unlike(unlike, every, counts)
            for first in range(0, WORD_LANES - replicas + 1, replicas):
                for replica in range(replicas):
                    sums[distance, replica] += counts[0, np.uint64(first + replica)]


@kernel
def _pack_planes(
    words: Words, shape: tuple[int, int, int], across: int, replicas: int, planes: Words
) -> None:
    """Fill `planes` with one plane after another, twice over, so that a shift wraps around."""
    (sites, length, rest), size = shape, len(planes) // 2
    wanted = ~np.uint64(0) >> np.uint64(WORD_LANES - replicas)
    for word in range(size):
        planes[word] = 0
    for plane in range(length):
        word = lane = 0
        for site in range(sites):
            first = (site * length + plane) * rest
            for index in range(first, first + rest):
                planes[np.uint64(plane * across + word)] |= (words[np.uint64(index)] & wanted) << np.uint64(
                    lane
                )
                word += 1
                if word == across:
                    word, lane = 0, lane + replicas
    for word in range(size):
        planes[np.uint64(size + word)] = planes[word]
