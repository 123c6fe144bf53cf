"""Where each spin of each replica lives in the vectors of the bit-sliced lattice.

A replica is cut into tiles, one per lane, and takes 8, 16, ... or 512 neighbouring lanes. A *cell* is one
vector: the same position in every tile. Where the cuts don't divide the side, some tiles are one spin
shorter, and their lanes are inactive in the last cells. *Ghosts* around the tiles, and in those inactive
lanes, hold copies of the spins across the cut, so every neighbour is at a fixed offset.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.lattice import Lattice
from uqsweep.sampling.kernels.vectors import LANES, WORDS, aligned

_WIDTHS = (8, 16, 32, 64, 128, 256, 512)


@dataclass(frozen=True)
class Tiling:
    size: int
    cuts: tuple[int, ...]  # tiles along each axis
    width: int  # lanes per replica

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The sides of the largest tile."""
        return tuple(-(-self.size // cuts) for cuts in self.cuts)

    @cached_property
    def cells(self) -> int:
        return prod(self.shape)

    @cached_property
    def ghosts(self) -> int:
        return sum(2 * self.cells // side for side in self.shape)

    @cached_property
    def padded_cells(self) -> int:
        return prod(side + 2 for side in self.shape)

    @property
    def batch(self) -> int:
        """The replicas in one vector."""
        return LANES // self.width

    @property
    def spans_words(self) -> bool:
        return self.width > 64

    def batches(self, replicas: int) -> int:
        return -(-replicas // self.batch)

    def work(self, replicas: int) -> float:
        """The cost of a sweep, in cell updates. A copy between words takes about two steps."""
        return self.batches(replicas) * (self.cells + self.ghosts / (4 if self.spans_words else 8) + 2)


@lru_cache(maxsize=1024)
def choose_tiling(lattice: Lattice, replicas: int) -> Tiling:
    """The cheapest tiling. Tiles are at least two spins wide, so that a cell holds no neighbours.

    A replica spans several words only where there are too few replicas to give each word one.
    """
    most_tiles = LANES if replicas < WORDS else 64
    candidates = (
        Tiling(lattice.side, cuts, next(width for width in _WIDTHS if width >= prod(cuts)))
        for cuts in _falling_cuts(lattice.dimension, lattice.side // 2, most_tiles)
    )
    return min(candidates, key=lambda tiling: (tiling.work(replicas), tiling.spans_words))


def _falling_cuts(axes: int, most_cuts: int, most_tiles: int) -> Iterator[tuple[int, ...]]:
    """Every way to cut so many axes, each no more often than the one before."""
    for cuts in range(min(most_cuts, most_tiles), 0, -1):
        for others in _falling_cuts(axes - 1, cuts, most_tiles // cuts) if axes > 1 else [()]:
            yield cuts, *others


class Layout(NamedTuple):
    """The tables that a sweep follows.

    It has two phases, each followed by the copies of what it changed. A cell's phase is the parity of the
    number of its coordinates that are 0, so the spins on the two sides of a cut are in different phases.
    A cell's kind tells along which axes it is the last, and the parity of the sum of its coordinates.
    """

    n_spins: int
    width: int
    strides: tuple[int, ...]  # the offset of the next cell along each axis
    cells: NDArray[np.uint32]  # in the order of their updates
    kinds: NDArray[np.uint8]  # of those cells
    active: NDArray[np.uint64]  # by kind, a vector of the lanes that hold a spin
    odd: NDArray[np.uint64]  # by kind, those whose spin has an odd sum of coordinates
    cell_edges: NDArray[np.uint64]  # where the phases start and end in `cells`
    # Rows of a target cell, and twice a route: the word to read from, a rotation, and a row of `filled`.
    copies: NDArray[np.uint64]
    filled: NDArray[np.uint64]  # vectors of the lanes that a route fills
    copy_edges: NDArray[np.uint64]
    cell_sites: NDArray[np.int64]  # a spin's index in the lattice is its cell's entry plus its tile's
    tile_sites: NDArray[np.int64]  # for each lane of a replica


@lru_cache(maxsize=4)
def lay_out(tiling: Tiling) -> Layout:
    dimension = len(tiling.cuts)
    strides = tuple(prod(side + 2 for side in tiling.shape[axis + 1 :]) for axis in range(dimension))
    site_strides = tiling.size ** np.arange(dimension - 1, -1, -1)
    cuts, shape = np.array(tiling.cuts)[:, None], np.array(tiling.shape)[:, None]

    # By axis and lane. A lane to spare is never active, so it may stand for any tile.
    tiles = np.arange(LANES) % tiling.width
    in_use = tiles < prod(tiling.cuts)
    places = np.array(np.unravel_index(tiles * in_use, tiling.cuts))
    starts = places * tiling.size // cuts
    sides = (places + 1) * tiling.size // cuts - starts

    position = np.indices(tiling.shape).reshape(dimension, -1)
    phase = (position == 0).sum(axis=0) % 2
    position, phase = position[:, np.argsort(phase, kind="stable")], np.sort(phase)
    cells = np.array(strides) @ (position + 1)

    traits = (2,) * (dimension + 1)
    kinds = np.ravel_multi_index((position.sum(axis=0) % 2, *(position == shape - 1)), traits)
    parity, *is_last = np.indices(traits).reshape(len(traits), -1, 1)
    active = in_use & ~(np.array(is_last, bool) & (sides < shape)[:, None]).any(axis=0)

    copies: list[list[NDArray[np.int64]]] = [[], []]
    filled: list[NDArray[np.bool_]] = []
    for axis in range(dimension):
        for source, target, senders, steps in _crossings(tiling, axis, places[axis], sides[axis]):
            face = np.flatnonzero(position[axis] == source)
            routes = []
            for words, rotation, lanes in _routes(np.flatnonzero(senders & in_use), steps):
                first_word = WORDS * cells[face] - words
                routes.append([first_word, np.full(len(face), rotation), len(filled) + kinds[face]])
                arriving = np.zeros_like(active)
                arriving[:, lanes + steps[lanes]] = active[:, lanes]
                filled.extend(arriving)
            for one, other in zip(routes[::2], [*routes[1::2], routes[-1]], strict=False):
                rows = np.column_stack([cells[face] + (target - source) * strides[axis], *one, *other])
                for each in (0, 1):
                    copies[each].append(rows[phase[face] == each])

    return Layout(
        n_spins=tiling.size**dimension,
        width=tiling.width,
        strides=strides,
        cells=cells.astype(np.uint32),
        kinds=kinds.astype(np.uint8),
        active=_vectors(active),
        odd=_vectors(active & (parity != starts.sum(axis=0) % 2)),
        cell_edges=np.searchsorted(phase, [0, 1, 2]).astype(np.uint64),
        copies=np.concatenate(copies[0] + copies[1]).astype(np.uint64),
        filled=_vectors(np.array(filled)),
        copy_edges=np.cumsum([0] + [sum(map(len, each)) for each in copies], dtype=np.uint64),
        cell_sites=site_strides @ position,
        tile_sites=site_strides @ starts[:, : tiling.width],
    )


def _crossings(
    tiling: Tiling, axis: int, places: NDArray[np.int64], sides: NDArray[np.int64]
) -> Iterator[tuple[int, int, NDArray[np.bool_], NDArray[np.int64]]]:
    """The copies across the cuts of one axis: source and target coordinates, senders, and steps in lanes."""
    cuts, stride = tiling.cuts[axis], prod(tiling.cuts[axis + 1 :])
    following, previous = (places + 1) % cuts, (places - 1) % cuts
    for side in sorted(set(sides.tolist())):
        yield side - 1, -1, sides == side, (following - places) * stride
        yield 0, side, sides[previous * stride] == side, (previous - places) * stride


def _routes(
    senders: NDArray[np.int64], steps: NDArray[np.int64]
) -> Iterator[tuple[int, int, NDArray[np.int64]]]:
    """The lanes that move alike: by a number of whole words, and then by a rotation within each word."""
    moves = 64 * ((senders + steps[senders]) // 64 - senders // 64) + steps[senders] % 64
    for move in sorted(set(moves.tolist())):
        yield move // 64, move % 64, senders[moves == move]


def _vectors(lanes: NDArray[np.bool_]) -> NDArray[np.uint64]:
    return aligned(np.packbits(lanes, axis=1, bitorder="little").view(np.uint64))
