"""What is measured on a batch of tiled replicas: sums over their spins, and snapshots.

A replica has 2**shift bytes of a vector.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.sampling.kernels.layout import Layout
from uqsweep.sampling.kernels.vectors import VECTOR_BYTES, Bits, Memory, circuit, inline, load, repeat, store

UP, UNLIKE, ODD_UP = range(3)  # the rows of the counts: up spins, unlike bonds, up spins on odd sites


@inline
def count(
    spins: NDArray[np.uint64],
    layout: Layout,
    reversal: Any,
    staggered: bool,
    shift: int,
    counts: NDArray[np.int32],
) -> None:
    """Fill a column of `counts` for each replica. Odd sites are counted only for a `staggered` sum."""
    _, _, strides, cells, kinds, active, odd, _, _, _, _, _, _ = layout
    zero = repeat(0)
    for index in range(counts.nbytes // VECTOR_BYTES):
        store(counts, index, zero)
    at_once = 255 // (8 * len(strides))  # the cells whose bonds a byte can count, for its 8 lanes
    for start in range(0, len(cells), at_once):
        some = range(np.uint64(start), np.uint64(min(start + at_once, len(cells))))
        by_byte, odd_up = (zero, zero), zero
        if staggered:
            for index in some:
                cell, kind = cells[index], kinds[index]
                by_byte = _count_cell(spins, cell, strides, reversal, load(active, kind), by_byte)
                odd_up = _count_up(spins, cell, reversal, load(odd, kind), odd_up)
            _add_bytes(counts, ODD_UP, odd_up)
        else:
            for index in some:
                by_byte = _count_cell(
                    spins, cells[index], strides, reversal, load(active, kinds[index]), by_byte
                )
        _add_bytes(counts, UP, by_byte[UP])
        _add_bytes(counts, UNLIKE, by_byte[UNLIKE])
    if shift:
        _gather(counts, shift)


@circuit
def _count_cell(
    spins: Memory, cell: Bits, strides: list[Bits], reversal: Bits, active: Bits, by_byte: list[Bits]
) -> Any:
    up, unlike = by_byte
    spin = spins[cell]
    for stride in strides:
        unlike += ((spin ^ spins[cell + stride]) & active).count_by_byte()
    return up + ((spin ^ reversal) & active).count_by_byte(), unlike


@circuit
def _count_up(spins: Memory, cell: Bits, reversal: Bits, lanes: Bits, by_byte: Bits) -> Bits:
    return by_byte + ((spins[cell] ^ reversal) & lanes).count_by_byte()


@circuit
def _add_bytes(counts: Memory, row: Bits, by_byte: Bits) -> None:
    counts.add_bytes(row, by_byte)


@inline
def _gather(counts: NDArray[np.int32], shift: int) -> None:
    """Turn counts by byte into counts by replica."""
    up = unlike = odd_up = 0
    for byte in range(np.uint64(VECTOR_BYTES)):
        up, unlike, odd_up = (
            up + counts[UP, byte],
            unlike + counts[UNLIKE, byte],
            odd_up + counts[ODD_UP, byte],
        )
        if (np.int64(byte) + 1) & ((1 << shift) - 1) == 0:
            replica = byte >> np.uint64(shift)
            counts[UP, replica], counts[UNLIKE, replica], counts[ODD_UP, replica] = up, unlike, odd_up
            up = unlike = odd_up = 0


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
