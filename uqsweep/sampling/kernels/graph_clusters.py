"""Cluster flips on any lattice or graph, in 64 replicas at once.

All replicas grow a cluster from the same site, each with its own random bonds. A queue holds the sites that
some of them have reached. Given the seeds, the replicas are independent, and each keeps its law.

A flipped site joins no second time only because the model is not frustrated: no bond within a cluster was
unsatisfied. A field is a bond to a ghost spin, site N, which joins clusters like any other.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.base import Floats
from uqsweep.sampling.kernels.generator import boltzmann_factor, draw
from uqsweep.sampling.kernels.lanes import BYTE, Lanes
from uqsweep.sampling.kernels.vectors import Bits, Memory, circuit, count_bits, inline

_ALL = np.uint64(2**64 - 1)
_DIGITS = 8  # bytes of a probability
_BELOW_ONE = 1 - 2.0**-53


class Adjacency(NamedTuple):
    """Every bond from each of its two ends. Site x has the entries from starts[x] to starts[x + 1]."""

    starts: NDArray[np.uint64]
    neighbours: NDArray[np.uint32]
    repels: NDArray[np.int8]  # −1 where the coupling is negative, else 0
    present: NDArray[np.uint64]  # the lanes that have the bond
    closed: NDArray[np.uint8]  # the chance that a satisfied bond stays closed: its digits in base 256


class Frontier(NamedTuple):
    """Work space. Between clusters, no lane is reached and all are free."""

    reached: NDArray[np.uint64]  # by site: the lanes in which it has joined, but not been visited
    free: NDArray[np.uint64]  # by site: the lanes in which it may join
    queue: NDArray[np.uint32]  # a ring of the sites that are reached. Its length is a power of 2

    @classmethod
    def empty(cls, n_sites: int) -> "Frontier":
        ring = np.empty(2 ** n_sites.bit_length(), np.uint32)
        return cls(np.zeros(n_sites, np.uint64), np.full(n_sites, _ALL), ring)


@kernel
def adjacency_of(
    n_sites: int, ends: NDArray[np.int32], couplings: Floats, lanes: NDArray[np.uint64]
) -> Adjacency:
    """A bond of strength 0, or from a site to itself, is left out."""
    acting = np.flatnonzero((couplings != 0) & (ends[:, 0] != ends[:, 1]))
    starts = np.zeros(n_sites + 1, np.uint64)
    for bond in acting:
        for site in ends[bond]:
            starts[site] += np.uint64(1)
    for site in range(n_sites):  # where each site's entries end: they are filled from there backwards
        starts[site + 1] += starts[site]
    neighbours, repels = np.empty(2 * len(acting), np.uint32), np.empty(2 * len(acting), np.int8)
    present, closed = np.empty(2 * len(acting), np.uint64), np.empty((2 * len(acting), _DIGITS), np.uint8)
    for bond in acting:
        chance = np.uint64(min(boltzmann_factor(2 * abs(couplings[bond])), _BELOW_ONE) * 2.0**64)
        for end in range(2):
            starts[ends[bond, end]] -= np.uint64(1)
            entry = starts[ends[bond, end]]
            neighbours[entry], repels[entry] = ends[bond, 1 - end], -1 if couplings[bond] < 0 else 0
            present[entry] = lanes[bond]
            for digit in range(_DIGITS):
                closed[entry, digit] = chance >> np.uint64(8 * (_DIGITS - 1 - digit))
    return Adjacency(starts, neighbours, repels, present, closed)


@inline
def flip_cluster(
    words: NDArray[np.uint64],
    adjacency: Adjacency,
    frontier: Frontier,
    seed: int,
    lanes: np.uint64,
    flipping: np.uint64,
    keeping: np.uint64,
    streams: Any,
) -> Any:
    """Grow the cluster of `seed` in these `lanes`, and flip it in those that are `flipping`.

    In the lanes of `keeping`, its sites are no longer free. Every lane must be in one of the two, or a site
    would join twice. Returns the generator, the spins flipped, and the sites and bonds visited in all lanes.
    """
    starts, neighbours, repels, present, closed = adjacency
    reached, free, queue = frontier
    one, ring = np.uint64(1), np.uint64(len(queue) - 1)
    reached[seed], queue[0] = lanes, seed
    head, tail, flipped, visited = np.uint64(0), one, 0, 0
    while head != tail:
        site = queue[head & ring]
        head += one
        joined, spins = reached[site], words[site]
        reached[site], words[site] = 0, spins ^ (joined & flipping)
        free[site] &= ~(joined & keeping)
        first, last = starts[site], starts[site + one]
        flipped += count_bits(joined & flipping)
        visited += count_bits(joined) * (1 + np.int64(last - first))
        for bond in range(first, last):
            other = neighbours[bond]
            satisfied = ~(spins ^ words[other] ^ np.uint64(np.int64(repels[bond]))) & present[bond]
            streams, arriving = _open_lanes(streams, closed, bond, joined & satisfied & free[other])
            before = reached[other]  # without a branch, the site is queued unless it waits already
            reached[other], queue[tail & ring] = before | np.uint64(arriving), other
            tail += np.uint64((before == 0) & (arriving != 0))
    return streams, flipped, visited


@inline
def _open_lanes(streams: Any, closed: NDArray[np.uint8], bond: Any, lanes: np.uint64) -> Any:
    """Each of the lanes draws a uniform number, digit by digit, until that differs from the bond's chance."""
    first = _DIGITS * np.int64(bond)
    streams, opened, tied = _draw_digit(streams, closed, first, lanes)
    digit = 1
    while tied and digit < _DIGITS:
        streams, above, tied = _draw_digit(streams, closed, first + digit, tied)
        opened, digit = opened | above, digit + 1
    return streams, opened | tied


@circuit
def _draw_digit(streams: list[Bits], digits: Memory, index: Bits, lanes: Bits) -> Any:
    """The generator, the lanes whose random byte is above a digit, and those where it is equal."""
    following, (random, _) = draw(streams, 2)
    drawn, digit = Lanes.of(random, BYTE), Lanes.repeat(digits, BYTE, index)
    return following, drawn.compare(">", digit) & lanes, drawn.compare("==", digit) & lanes
