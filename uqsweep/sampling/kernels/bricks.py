"""One replica of a lattice, packed into words: each holds a brick of 64, 8 × 8 or 4 × 4 × 4 spins."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.models.lattice import Lattice
from uqsweep.sampling.kernels.vectors import count_bits, inline


class Bricks(NamedTuple):
    """The last brick along an axis may be cut short."""

    size: int
    faces: tuple[int, ...]  # the bits of a brick's first layer along each axis
    odd: int  # the bits whose coordinates have an odd sum
    filled: NDArray[np.int64]  # by brick: the bits that hold a spin
    neighbours: NDArray[np.uint32]  # by brick, axis, and forward or back
    depths: NDArray[np.uint8]  # by brick and axis: the bits from its first layer to its last
    brick_sites: NDArray[np.int64]  # a spin's index in the lattice is its brick's entry plus its bit's
    bit_sites: NDArray[np.int64]


@inline
def brick_side(dimension: int) -> int:
    return 1 << 6 // dimension


@inline
def bit_stride(dimension: int, axis: int) -> int:
    """The bits from a spin to the next along an axis."""
    return 1 << 6 // dimension * (dimension - 1 - axis)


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


def from_bricks(words: NDArray[np.int64], lattice: Lattice) -> NDArray[np.uint8]:
    dimension, size = lattice.dimension, lattice.side
    side = brick_side(dimension)
    across = -(-size // side)
    by_brick = np.unpackbits(words.view(np.uint8), bitorder="little")
    by_brick = by_brick.reshape(-1, *[across] * dimension, *[side] * dimension)
    split = by_brick.transpose(0, *(1 + axis + half for axis in range(dimension) for half in (0, dimension)))
    return split.reshape(-1, *[across * side] * dimension)[:, *[slice(size)] * dimension]


@lru_cache(maxsize=4)
def lay_bricks(lattice: Lattice) -> Bricks:
    dimension, size = lattice.dimension, lattice.side
    side = brick_side(dimension)
    shape = (-(-size // side),) * dimension
    strides = [bit_stride(dimension, axis) for axis in range(dimension)]
    bricks = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    neighbours = [[np.roll(bricks, way, axis).ravel() for way in (-1, 1)] for axis in range(dimension)]
    corners, within = side * np.indices(shape).reshape(dimension, -1), np.indices((side,) * dimension)
    layers = np.minimum(size - corners.T, side)
    site_strides = size ** np.arange(dimension - 1, -1, -1)
    return Bricks(
        size=size,
        faces=tuple(to_bricks(within == 0).ravel().tolist()),
        odd=to_bricks(within.sum(axis=0, keepdims=True) % 2 == 1).item(),
        filled=to_bricks(np.ones((1, *[size] * dimension), bool))[0],
        neighbours=np.ascontiguousarray(np.transpose(neighbours, (2, 0, 1))),
        depths=np.ascontiguousarray((layers - 1) * strides, np.uint8),
        brick_sites=site_strides @ corners,
        bit_sites=site_strides @ within.reshape(dimension, -1),
    )


@inline
def pick_spin(bricks: Bricks, random: int) -> tuple[int, int]:
    """A brick and a bit, nearly uniformly, from 32 random bits."""
    side = brick_side(len(bricks.faces))
    brick = bit = 0
    for _ in range(len(bricks.faces)):
        random = (random & 0xFFFFFFFF) * bricks.size
        coordinate = random >> 32
        brick = brick * ((bricks.size + side - 1) // side) + coordinate // side
        bit = bit * side + coordinate % side
    return brick, bit


@inline
def count_up_and_unlike(bricks: Bricks, spins: NDArray[np.int64], inverted: int) -> tuple[int, int]:
    """The up spins, once the bits of `inverted` are inverted, and the bonds between unlike bits."""
    dimension = len(bricks.faces)
    up = unlike = 0
    for brick in range(len(spins)):
        word, filled = spins[brick], bricks.filled[brick]
        up += count_bits((word ^ inverted) & filled)
        for axis in range(dimension):
            within = word ^ (word << bit_stride(dimension, axis))
            across = (word >> bricks.depths[brick, axis]) ^ spins[bricks.neighbours[brick, axis, 0]]
            unlike += count_bits(within & filled & ~bricks.faces[axis]) + count_bits(
                across & bricks.faces[axis]
            )
    return up, unlike


@inline
def neel_sum(bricks: Bricks, spins: NDArray[np.int64], inverted: int) -> int:
    """Σσ over the even sites minus that over the odd ones, once the bits of `inverted` are inverted."""
    agreeing = 0
    for brick in range(len(spins)):
        agreeing += count_bits((spins[brick] ^ inverted ^ bricks.odd) & bricks.filled[brick])
    return int(2 * agreeing - bricks.size ** len(bricks.faces))


@kernel
def to_site_words(bricks: Bricks, spins: NDArray[np.int64], words: NDArray[np.uint64]) -> None:
    """Turn bricks, by snapshot and replica, into words by snapshot and site, with a bit for each replica."""
    by_bit = np.empty(64, np.int64)
    for snapshot in range(len(spins)):
        for brick in range(len(bricks.filled)):
            by_bit[:] = 0
            for replica in range(spins.shape[1]):
                word = spins[snapshot, replica, brick]
                for bit in range(64):
                    by_bit[bit] |= (word >> bit & 1) << replica
            for bit in range(64):
                if bricks.filled[brick] >> bit & 1:
                    words[snapshot, bricks.brick_sites[brick] + bricks.bit_sites[bit]] = by_bit[bit]
