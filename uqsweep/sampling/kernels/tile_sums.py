"""What is measured on a batch of tiled replicas: sums over their spins, and snapshots.

A replica has 2**shift bytes of a vector.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.sampling.kernels.layout import Layout, Sublattices
from uqsweep.sampling.kernels.vectors import VECTOR_BYTES, Bits, Memory, circuit, inline, load, repeat, store

# The rows of the counts: unlike bonds, up spins, and then those of each sublattice but the first.
UNLIKE, UP = 0, 1


@inline
def count(
    spins: NDArray[np.uint64],
    layout: Layout,
    border: Any,
    sublattices: Sublattices | None,
    reversal: Any,
    shift: int,
    counts: NDArray[np.int32],
) -> None:
    """Fill a column of `counts` for each replica."""
    cells, kinds, active, sites = layout.cells, layout.kinds, layout.active, layout.sites
    zero = repeat(0)
    for index in range(counts.nbytes // VECTOR_BYTES):
        store(counts, index, zero)
    at_once = 255 // (8 * len(layout.own_bonds))  # the cells whose bonds a byte can count, for its 8 lanes
    phase, colours = np.uint64(0), np.uint64(layout.colours)
    while phase < len(sites):  # all colours at once
        _, offsets = offsets_from(layout.offsets, sites[phase], layout.neighbours, layout.own_bonds)
        start, end = layout.cell_edges[phase], layout.cell_edges[phase + colours]
        while start < end:
            stop = min(start + np.uint64(at_once), end)
            up = unlike = zero
            for index in range(start, stop):
                cell, kind = cells[index], kinds[index]
                lanes = load(active, kind)
                up = _count_up(spins, cell, reversal, lanes, up)
                if border is not None and 2 * np.int64(phase) >= len(sites):
                    masks = np.int64(kind) * len(layout.neighbours)
                    unlike = _count_border_bonds(spins, cell, offsets, border.present, masks, unlike)
                else:
                    unlike = _count_bonds(spins, cell, offsets, lanes, unlike)
            _add_bytes(counts, UP, up)
            _add_bytes(counts, UNLIKE, unlike)
            if sublattices is not None:
                for sublattice in range(1, len(sublattices.sizes)):
                    up = zero
                    for index in range(start, stop):
                        lanes = load(sublattices.members, sublattice * len(active) + np.int64(kinds[index]))
                        up = _count_up(spins, cells[index], reversal, lanes, up)
                    _add_bytes(counts, UP + sublattice, up)
            start = stop
        phase += colours
    for _halving in range(shift):  # turn counts by byte into counts by replica
        for row in range(len(counts)):
            for pair in range(VECTOR_BYTES // 2):
                counts[row, pair] = counts[row, 2 * pair] + counts[row, 2 * pair + 1]


@circuit
def offsets_from(offsets: Memory, site: Bits, neighbours: list[Bits], own_bonds: list[Bits]) -> Any:
    """A site's row of `Layout.offsets`: those of its neighbours, and those of its own bonds."""
    columns = len(neighbours) + len(own_bonds)
    row = [offsets.word(site * columns + column) for column in range(columns)]
    return row[: len(neighbours)], row[len(neighbours) :]


@circuit
def _count_bonds(spins: Memory, cell: Bits, offsets: list[Bits], active: Bits, unlike: Bits) -> Bits:
    for offset in offsets:
        unlike += ((spins[cell] ^ spins[cell + offset]) & active).count_by_byte()
    return unlike


@circuit
def _count_border_bonds(
    spins: Memory, cell: Bits, offsets: list[Bits], present: Memory, row: Bits, unlike: Bits
) -> Bits:
    for bond, offset in enumerate(offsets):
        unlike += ((spins[cell] ^ spins[cell + offset]) & present[row + bond]).count_by_byte()
    return unlike


@circuit
def _count_up(spins: Memory, cell: Bits, reversal: Bits, lanes: Bits, by_byte: Bits) -> Bits:
    return by_byte + ((spins[cell] ^ reversal) & lanes).count_by_byte()


@circuit
def _add_bytes(counts: Memory, row: Bits, by_byte: Bits) -> None:
    counts.add_bytes(row, by_byte)


@inline
def record_order(
    counts: NDArray[np.int32],
    sublattices: Sublattices,
    reversals: NDArray[np.uint8],
    first: int,
    replicas: int,
    magnetization: NDArray[np.int64],
    order: Floats,
    sweep: int,
) -> None:
    """Fill a row of `order`, after the `reversals`. The first sublattice's sum is M less all the others."""
    _, sizes, amplitudes = sublattices
    for component in range(order.shape[1]):
        of_first = amplitudes[component, 0]
        for replica in range(replicas):
            column = np.uint64(first + replica)
            order[sweep, component, column] = of_first * magnetization[sweep, column]
        for sublattice in range(1, len(sizes)):
            amplitude, size = amplitudes[component, sublattice] - of_first, sizes[sublattice]
            for replica in range(replicas):
                term = amplitude * np.int32(2 * counts[UP + sublattice, replica] - size)
                order[sweep, component, np.uint64(first + replica)] += -term if reversals[replica] else term


@inline
def take_snapshot(
    spins: NDArray[np.uint64],
    layout: Layout,
    reversed_: NDArray[np.uint8],
    shift: int,
    first: int,
    replicas: int,
    scratch: NDArray[np.uint8],
    snapshots: NDArray[np.uint64],
    row: int,
) -> None:
    """Set the bits of the replicas from `first` on in one row of `snapshots`. The first batch clears it."""
    words, batch = snapshots[row], VECTOR_BYTES >> shift
    if first == 0:
        for site in range(len(words)):
            words[site] = 0
    wanted, last_site = ~np.uint64(0) >> np.uint64(64 - replicas), len(words) - 1
    for index in range(len(layout.cells)):
        up = _up(spins, layout.cells[index], reversed_, load(layout.active, layout.kinds[index]))
        if shift:  # put the first bytes of all replicas side by side, then the second ones, and so on
            store(scratch, 0, up)
            for byte in range(VECTOR_BYTES):
                scratch[1, np.uint64((byte & ((1 << shift) - 1)) * batch + (byte >> shift))] = scratch[
                    0, byte
                ]
            up = load(scratch, 1)
        cell_site = layout.cell_sites[index]
        for byte in range(1 << shift):
            for bit in range(8):  # an inactive lane adds nothing, to whichever site
                site = min(cell_site + layout.tile_sites[np.uint64(8 * byte + bit)], last_site)
                of_tile = np.uint64(_bit_of_each_byte(up, bit)) >> np.uint64(byte * batch) & wanted
                words[np.uint64(site)] |= of_tile << np.uint64(first)


@circuit
def _up(spins: Memory, cell: Bits, reversed_: Memory, active: Bits) -> Bits:
    return (spins[cell] ^ reversed_[0]) & active


@circuit
def _bit_of_each_byte(bits: Bits, bit: Bits) -> Bits:
    return bits.bit_of_each_byte(bit)
