"""Wolff's cluster flips, grown 64 spins at a time.

One word holds a brick of 64, 8 × 8 or 4 × 4 × 4 spins. A visit to a brick draws all of its bonds, floods it
from the spins that the cluster has reached, flips them, and queues the bricks that it reaches in turn. A
later visit may draw the bonds anew, since those that were tested end on a spin that has flipped.

A field is a bond from every spin to one ghost spin, which joins clusters like any other. The true spins are
the stored ones times the ghost.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.sampling.bernoulli import fill_bernoulli
from uqsweep.sampling.generator import fill_uniform, reverses
from uqsweep.sampling.vectors import count_bits, inline

WARM_UP = 64
GHOST, SWEEPS, CLUSTERS, TRIED, GROWN = range(5)  # a replica's counters
_STOCK = 256  # random words drawn at once


class Bricks(NamedTuple):
    """How a lattice is packed into words. The last brick along an axis may be cut short."""

    strides: tuple[int, ...]  # the bits from a spin to the next along each axis
    faces: tuple[int, ...]  # the bits of a brick's first layer along each axis
    filled: NDArray[np.int64]  # by brick: the bits that hold a spin
    neighbours: NDArray[np.uint32]  # by brick, axis, and forward or back
    depths: NDArray[np.uint8]  # by brick and axis: the bits from its first layer to its last


def brick_side(dimension: int) -> int:
    return 1 << 6 // dimension


def to_bricks(spins: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The words of configurations that are given by replica and lattice coordinates."""
    dimension = spins.ndim - 1
    side = brick_side(dimension)
    across = -(-spins.shape[1] // side)
    padded = np.zeros((len(spins), *[across * side] * dimension), bool)
    padded[tuple(map(slice, spins.shape))] = spins
    split = padded.reshape(len(spins), *[across, side] * dimension)
    by_brick = split.transpose(0, *range(1, split.ndim, 2), *range(2, split.ndim, 2))
    return np.packbits(by_brick.ravel(), bitorder="little").view(np.int64).reshape(len(spins), -1)


def from_bricks(words: NDArray[np.int64], dimension: int, size: int) -> NDArray[np.uint8]:
    side = brick_side(dimension)
    across = -(-size // side)
    by_brick = np.unpackbits(words.view(np.uint8), bitorder="little")
    by_brick = by_brick.reshape(-1, *[across] * dimension, *[side] * dimension)
    split = by_brick.transpose(0, *(1 + axis + half for axis in range(dimension) for half in (0, dimension)))
    return split.reshape(-1, *[across * side] * dimension)[:, *[slice(size)] * dimension]


@lru_cache(maxsize=8)
def lay_bricks(dimension: int, size: int) -> Bricks:
    side = brick_side(dimension)
    shape = (-(-size // side),) * dimension
    strides = tuple(side**power for power in reversed(range(dimension)))
    bricks = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    neighbours = [[np.roll(bricks, way, axis).ravel() for way in (-1, 1)] for axis in range(dimension)]
    layers = np.minimum(size - side * np.indices(shape).reshape(dimension, -1).T, side)
    return Bricks(
        strides=strides,
        faces=tuple(to_bricks(np.indices((side,) * dimension) == 0).ravel().tolist()),
        filled=to_bricks(np.ones((1, *[size] * dimension), bool))[0],
        neighbours=np.ascontiguousarray(np.transpose(neighbours, (2, 0, 1))),
        depths=np.ascontiguousarray((layers - 1) * strides, np.uint8),
    )


@kernel
def flip_clusters(
    all_spins: NDArray[np.int64],
    all_counters: NDArray[np.int64],
    generators: NDArray[np.uint64],
    strides: tuple[int, ...],
    faces: tuple[int, ...],
    filled: NDArray[np.int64],
    neighbours: NDArray[np.uint32],
    depths: NDArray[np.uint8],
    size: int,
    bond_changes: NDArray[np.int64],
    ghost_changes: NDArray[np.int64],
    B: float,
    gauge: int,
    magnetization: NDArray[np.int64],
    bonds: NDArray[np.int64],
) -> int:
    """Advance every replica, fill the buffers, and count the flips.

    The coupling is ferromagnetic: an antiferromagnet is stored with the bits of `gauge` inverted.
    """
    dimension = len(strides)
    n_spins = size**dimension
    side = 1 << 6 // dimension
    reached = np.zeros(len(filled), np.int64)
    ring = np.uint64(1)
    while ring <= len(filled):
        ring += ring
    queue = np.empty(ring, np.uint32)
    wrap = ring - np.uint64(1)
    open_bonds, ghost_bonds = np.empty(_STOCK, np.int64), np.empty(_STOCK, np.int64)
    uniform = np.empty(_STOCK // 8, np.uint64)
    flipped = 0

    for replica in range(len(all_spins)):
        spins, counters, generator = all_spins[replica], all_counters[replica], generators[replica]
        for sweep in range(len(magnetization)):
            bond_stock = ghost_stock = uniform_stock = 0
            tried = grown = 0
            tuning = counters[SWEEPS] < WARM_UP
            while True:
                if uniform_stock == 0:
                    fill_uniform(generator, uniform, len(uniform))
                    uniform_stock = len(uniform)
                uniform_stock -= 1
                random = uniform[uniform_stock]
                if grown >= n_spins if tuning else tried == counters[CLUSTERS]:
                    break
                tried += 1
                if random & np.uint64(15) == 0:  # else, at β = 0, a sweep would keep the parity of M/2
                    continue

                seed, bit = _pick(np.int64(random >> np.uint64(32)), size, strides)
                unlike = (spins[seed] >> bit & 1) - 1  # turns the spins that may join into ones
                ghost_may_join = B != 0 and (unlike == counters[GHOST]) == (B > 0)
                reached[seed], queue[0] = 1 << bit, seed
                head, tail = np.uint64(0), np.uint64(1)
                while head != tail:
                    brick = queue[head & wrap]
                    head += np.uint64(1)
                    if bond_stock < 2 * dimension:
                        fill_bernoulli(generator, bond_changes, open_bonds)
                        bond_stock = _STOCK
                    bond_stock -= 2 * dimension
                    free = (spins[brick] ^ unlike) & filled[brick]
                    cluster = _flood(reached[brick], free, open_bonds, bond_stock, strides, faces)
                    reached[brick] = 0
                    spins[brick] ^= cluster
                    grown += count_bits(cluster)

                    for axis in range(dimension):
                        for way in range(2):
                            other = neighbours[brick, axis, way]
                            leaving = cluster & open_bonds[np.uint64(bond_stock + 2 * axis + way)]
                            if way == 0:
                                arriving = leaving >> depths[brick, axis] & faces[axis]
                            else:
                                arriving = (leaving & faces[axis]) << depths[other, axis]
                            tail = _reach(
                                reached, queue, wrap, tail, other, arriving & (spins[other] ^ unlike)
                            )

                    if ghost_may_join:
                        ghost_stock, ghost_bond = _take(generator, ghost_changes, ghost_bonds, ghost_stock)
                        if cluster & ghost_bond:
                            ghost_may_join = False
                            counters[GHOST] = ~counters[GHOST]
                            for other in range(np.uint32(len(spins))):
                                ghost_stock, ghost_bond = _take(
                                    generator, ghost_changes, ghost_bonds, ghost_stock
                                )
                                arriving = ghost_bond & (spins[other] ^ unlike) & filled[other]
                                tail = _reach(reached, queue, wrap, tail, other, arriving)

            flipped += grown
            _tune(counters, tried, grown, n_spins)
            up, unlike_bonds = _count(
                spins, counters[GHOST] ^ gauge, strides, faces, filled, neighbours, depths
            )
            M = 2 * up - n_spins
            if reverses(B, M, random):
                counters[GHOST], M = ~counters[GHOST], -M
            magnetization[sweep, replica] = M
            bonds[sweep, replica] = (dimension * n_spins - 2 * unlike_bonds) * (-1 if gauge else 1)
    return flipped


@inline
def _pick(random: int, size: int, strides: Any) -> tuple[int, int]:
    """A brick and a bit, from 32 random bits. They need not be exactly uniform."""
    side = 1 << 6 // len(strides)
    brick = bit = 0
    for _ in range(len(strides)):
        random = (random & 0xFFFFFFFF) * size
        coordinate = random >> 32
        brick = brick * ((size + side - 1) // side) + coordinate // side
        bit = bit * side + coordinate % side
    return brick, bit


@inline
def _flood(cluster: int, free: int, open_bonds: Any, first: int, strides: Any, faces: Any) -> int:
    """The free spins of a brick that open bonds connect to `cluster`."""
    side = 1 << 6 // len(strides)
    while True:
        before = cluster
        for _ in range(2):
            for axis in range(len(strides)):
                stride = side ** (len(strides) - 1 - axis)
                links = open_bonds[np.uint64(first + 2 * axis)] & free & (free & ~faces[axis]) >> stride
                links &= ~(faces[axis] << (side - 1) * stride)
                cluster |= (cluster & links) << stride | cluster >> stride & links
        if cluster == before:
            return cluster


@inline
def _reach(reached: Any, queue: Any, wrap: Any, tail: Any, brick: Any, arriving: int) -> Any:
    """Note the spins that join, and queue their brick unless it waits already. It takes no branch."""
    before = reached[brick]
    reached[brick] = before | arriving
    queue[tail & wrap] = brick
    return tail + np.uint64((before == 0) & (arriving != 0))


@inline
def _take(generator: Any, changes: Any, words: Any, stock: int) -> tuple[int, int]:
    if stock == 0:
        fill_bernoulli(generator, changes, words)
        stock = len(words)
    return stock - 1, words[stock - 1]


@inline
def _tune(counters: NDArray[np.int64], tried: int, grown: int, n_spins: int) -> None:
    """Fix the clusters per sweep from the second half of the warm-up. To stop at N flips is biased."""
    counters[SWEEPS] += 1
    if WARM_UP // 2 < counters[SWEEPS] <= WARM_UP:
        counters[TRIED] += tried
        counters[GROWN] += grown
        counters[CLUSTERS] = max(int(n_spins / counters[GROWN] * counters[TRIED] + 0.5), 1)


@inline
def _count(
    spins: Any, inverted: int, strides: Any, faces: Any, filled: Any, neighbours: Any, depths: Any
) -> Any:
    """The up spins and the unlike bonds."""
    up = unlike = 0
    for brick in range(len(spins)):
        word = spins[brick]
        up += count_bits((word ^ inverted) & filled[brick])
        for axis in range(len(strides)):
            unlike += count_bits((word ^ word << strides[axis]) & filled[brick] & ~faces[axis])
            unlike += count_bits(
                (word >> depths[brick, axis] ^ spins[neighbours[brick, axis, 0]]) & faces[axis]
            )
    return up, unlike
