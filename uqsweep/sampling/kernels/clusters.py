"""Wolff's cluster flips, grown a brick at a time.

A visit to a brick draws all of its bonds, floods it from the spins that the cluster has reached, flips them,
and queues the bricks that they reach in turn. A later visit may draw the bonds anew, since every bond that
was tested ends on a spin that has flipped.

A field is a bond from every spin to one ghost spin, which joins clusters like any other. The true spins are
the stored ones times the ghost.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.sampling.kernels.bernoulli import fill_bernoulli
from uqsweep.sampling.kernels.bricks import (
    Bricks,
    bit_stride,
    brick_side,
    count_up_and_unlike,
    neel_sum,
    pick_spin,
)
from uqsweep.sampling.kernels.generator import fill_uniform, reverses
from uqsweep.sampling.kernels.tuning import count_sweep, is_sweep_over
from uqsweep.sampling.kernels.vectors import count_bits, inline

GHOST = 0  # the first of a replica's counters: 0 if the ghost is up, else −1. Those of the tuning follow


class _Stock(NamedTuple):
    """Words of random bonds that are drawn in bulk, and how many are left."""

    changes: NDArray[np.int64]
    words: NDArray[np.int64]
    left: NDArray[np.int64]


class _Frontier(NamedTuple):
    """The spins that have joined but not flipped, and a ring of their bricks. Its length is a power of 2."""

    reached: NDArray[np.int64]
    queue: NDArray[np.uint32]


@kernel
def flip_clusters(
    all_spins: NDArray[np.int64],
    all_counters: NDArray[np.int64],
    generators: NDArray[np.uint64],
    bricks: Bricks,
    bond_changes: NDArray[np.int64],
    ghost_changes: NDArray[np.int64],
    B: float,
    gauge: int,
    magnetization: NDArray[np.int64],
    bonds: NDArray[np.int64],
    order: NDArray[np.float64],
    snapshot_sweeps: NDArray[np.int64],
    snapshots: NDArray[np.int64],
) -> int:
    """Advance every replica, fill the buffers, and count the flips.

    The coupling is ferromagnetic: an antiferromagnet is stored with the bits of `gauge` inverted. If `order`
    has a component, that is the Néel sum. `snapshots` holds the true spins by snapshot, replica and brick.
    """
    dimension, n_bricks = len(bricks.faces), len(bricks.filled)
    n_spins = bricks.size**dimension
    ring = 2
    while ring <= n_bricks:
        ring *= 2
    frontier = _Frontier(np.zeros(n_bricks, np.int64), np.empty(ring, np.uint32))
    at_once = 64 * min(n_bricks, 4)
    open_bonds = _Stock(bond_changes, np.empty(at_once, np.int64), np.zeros(1, np.int64))
    ghost_bonds = _Stock(ghost_changes, np.empty(at_once, np.int64), np.zeros(1, np.int64))
    uniform = np.empty(at_once // 4, np.uint64)
    flipped = 0

    for replica in range(len(all_spins)):
        spins, counters, generator = all_spins[replica], all_counters[replica], generators[replica]
        tuning, snapshot = counters[GHOST + 1 :], 0
        for sweep in range(len(magnetization)):
            # What is left in stock is dropped, so that it is no part of the state.
            open_bonds.left[0] = ghost_bonds.left[0] = uniform_left = 0
            tried = grown = 0
            while True:
                if uniform_left == 0:
                    uniform_left = len(uniform)
                    fill_uniform(generator, uniform, uniform_left)
                uniform_left -= 1
                random = uniform[uniform_left]
                if is_sweep_over(tuning, tried, grown, n_spins):
                    break
                tried += 1
                if random & np.uint64(15):  # without the odd skip, sweeps at β = 0 keep the parity of M/2
                    seed = pick_spin(bricks, int(np.int64(random >> np.uint64(32))))
                    grown += _flip_cluster(
                        spins, counters, seed, B, bricks, frontier, generator, open_bonds, ghost_bonds
                    )
            flipped += grown
            count_sweep(tuning, tried, grown, n_spins)

            up, unlike = count_up_and_unlike(bricks, spins, counters[GHOST] ^ gauge)
            M = 2 * up - n_spins
            if reverses(B, M, random):
                counters[GHOST], M = ~counters[GHOST], -M
            magnetization[sweep, replica] = M
            bonds[sweep, replica] = (dimension * n_spins - 2 * unlike) * (-1 if gauge else 1)
            if order.shape[1]:
                order[sweep, 0, replica] = neel_sum(bricks, spins, counters[GHOST] ^ gauge)
            if snapshot < len(snapshot_sweeps) and snapshot_sweeps[snapshot] == sweep:
                for brick in range(n_bricks):
                    snapshots[snapshot, replica, brick] = spins[brick] ^ counters[GHOST] ^ gauge
                snapshot += 1
    return flipped


@inline
def _flip_cluster(
    spins: NDArray[np.int64],
    counters: NDArray[np.int64],
    seed: tuple[int, int],
    B: float,
    bricks: Bricks,
    frontier: _Frontier,
    generator: NDArray[np.uint64],
    open_bonds: _Stock,
    ghost_bonds: _Stock,
) -> int:
    """Grow and flip the cluster of one spin, and return its size."""
    dimension = len(bricks.faces)
    down = (spins[seed[0]] >> seed[1] & 1) - 1  # a word xor this has ones where spins are like the seed
    ghost_may_join = B != 0 and (down == counters[GHOST]) == (B > 0)
    size, head, tail = 0, 0, _reach(frontier, 0, seed[0], 1 << seed[1])
    while head != tail:
        brick = frontier.queue[np.uint64(head & (len(frontier.queue) - 1))]
        head += 1
        first = _take(open_bonds, 2 * dimension, generator)
        like = (spins[brick] ^ down) & bricks.filled[brick]
        joined = _flood(frontier.reached[brick], like, open_bonds.words, first, bricks.faces)
        frontier.reached[brick] = 0
        spins[brick] ^= joined
        size += count_bits(joined)

        for axis in range(dimension):
            for back in range(2):
                other = bricks.neighbours[brick, axis, back]
                leaving = joined & open_bonds.words[np.uint64(first + 2 * axis + back)]
                if back:
                    arriving = (leaving & bricks.faces[axis]) << bricks.depths[other, axis]
                else:
                    arriving = (leaving >> bricks.depths[brick, axis]) & bricks.faces[axis]
                tail = _reach(frontier, tail, other, arriving & (spins[other] ^ down))

        if ghost_may_join and joined & ghost_bonds.words[_take(ghost_bonds, 1, generator)]:
            ghost_may_join = False
            counters[GHOST] = ~counters[GHOST]
            for each in range(len(spins)):
                arriving = ghost_bonds.words[_take(ghost_bonds, 1, generator)] & bricks.filled[each]
                tail = _reach(frontier, tail, each, arriving & (spins[each] ^ down))
    return size


@inline
def _flood(joined: int, like: int, open_bonds: NDArray[np.int64], first: int, faces: tuple[int, ...]) -> int:
    """The spins of a brick that open bonds between `like` spins connect to `joined`."""
    dimension = len(faces)
    while True:
        before = joined
        for _ in range(2):  # the test is costly when it is mispredicted
            for axis in range(dimension):
                stride = bit_stride(dimension, axis)
                last_layer = faces[axis] << (brick_side(dimension) - 1) * stride
                links = open_bonds[np.uint64(first + 2 * axis)] & like & (like >> stride) & ~last_layer
                joined |= ((joined & links) << stride) | ((joined >> stride) & links)
        if joined == before:
            return joined


@inline
def _reach(frontier: _Frontier, tail: int, brick: Any, arriving: int) -> int:
    """Note the spins that join, and queue their brick unless it waits already. It takes no branch."""
    before = frontier.reached[np.uint64(brick)]
    frontier.reached[np.uint64(brick)] = before | arriving
    frontier.queue[np.uint64(tail & (len(frontier.queue) - 1))] = brick
    return tail + int((before == 0) & (arriving != 0))


@inline
def _take(stock: _Stock, count: int, generator: NDArray[np.uint64]) -> int:
    """The index of `count` unused words."""
    if stock.left[0] < count:
        fill_bernoulli(generator, stock.changes, stock.words)
        stock.left[0] = len(stock.words)
    stock.left[0] -= count
    return int(stock.left[0])
