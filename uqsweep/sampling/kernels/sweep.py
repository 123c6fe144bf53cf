"""The bit-sliced Metropolis sweep of one batch of replicas."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.sampling.kernels.acceptance import Rule, flips
from uqsweep.sampling.kernels.bernoulli import draw_verdicts
from uqsweep.sampling.kernels.generator import (
    WORDS_PER_DRAW,
    draw_into,
    load_streams,
    reverses,
    store_streams,
)
from uqsweep.sampling.kernels.layout import Layout
from uqsweep.sampling.kernels.tile_sums import ODD_UP, UNLIKE, UP, count, take_snapshot
from uqsweep.sampling.kernels.vectors import (
    VECTOR_BYTES,
    Bits,
    Memory,
    circuit,
    count_bits,
    load,
    repeat,
    store,
    total,
)


@kernel
def sweep_batch(
    spins: NDArray[np.uint64],
    reversed_: NDArray[np.uint8],
    generator: NDArray[np.uint64],
    reserves: NDArray[np.uint64],
    layout: Layout,
    rule: Rule,
    reversing: bool,
    first: int,
    magnetization: NDArray[np.int64],
    bonds: NDArray[np.int64],
    order: NDArray[np.float64],
    snapshot_sweeps: NDArray[np.int64],
    snapshots: NDArray[np.uint64],
) -> int:
    """Advance the replicas from `first` on that share `spins`, fill their columns, and count the flips.

    `reversed_` is a vector of the lanes whose spins are the opposite of what `spins` holds: a reversal of
    a whole replica changes only that. If `order` has a component, that is the Néel sum.
    """
    n_spins, width, strides, cells, kinds, active, _, cell_edges, copies, filled, copy_edges, _, _ = layout
    shift = count_bits(width // 8 - 1)  # from a byte to its replica
    changes, signs, B = rule
    replicas = min(VECTOR_BYTES >> shift, magnetization.shape[1] - first)
    counts = np.empty((3, VECTOR_BYTES), np.int32)
    staggered, snapshot = order.shape[1] > 0, 0
    scratch = np.empty((2, VECTOR_BYTES), np.uint8)
    random = np.empty(VECTOR_BYTES, np.uint64)
    reversals = np.empty(VECTOR_BYTES, np.uint8)
    for byte in range(VECTOR_BYTES):
        reversals[byte] = 255 if byte < replicas << shift else 0
    wanted = load(reversals, 0)  # the last batch may have lanes to spare

    streams = load_streams(generator)
    spent, reserve = _load_reserve(reserves, signs)
    flipped = repeat(0)
    for row in range(len(copies)):  # a new state has no ghosts yet
        _copy(spins, copies, filled, row)

    for sweep in range(len(magnetization)):
        reversal = load(reversed_, 0)
        for phase in range(2):
            for index in range(cell_edges[phase], cell_edges[phase + 1]):
                verdicts, damped, streams, reserve, spent = draw_verdicts(streams, changes, reserve, spent)
                lanes = load(active, kinds[index])
                flip = _update(spins, cells[index], lanes, strides, reversal, signs, verdicts, damped)
                flipped = _add_count(flipped, flip, wanted)
            for row in range(copy_edges[phase], copy_edges[phase + 1]):
                _copy(spins, copies, filled, row)

        count(spins, layout, reversal, staggered, shift, counts)

        # Reverse whole replicas by the heat-bath rule, since local flips don't leave a well.
        if not reversing:
            store(reversals, 0, repeat(0))
        elif B == 0:
            streams = draw_into(random, 0, streams)
            _toss_bytes(reversals, random)
        else:
            for index in range((replicas + WORDS_PER_DRAW - 1) // WORDS_PER_DRAW):
                streams = draw_into(random, index, streams)
            for replica in range(replicas):
                reversals[replica] = 255 * reverses(B, 2 * counts[UP, replica] - n_spins, random[replica])
        for replica in range(replicas):
            column = np.uint64(first + replica)
            M = 2 * counts[UP, replica] - n_spins
            magnetization[sweep, column] = -M if reversals[replica] else M
            bonds[sweep, column] = len(strides) * n_spins - 2 * counts[UNLIKE, replica]
        if staggered:
            for replica in range(replicas):
                neel = np.int32(2 * counts[UP, replica] - 4 * counts[ODD_UP, replica])
                order[sweep, 0, np.uint64(first + replica)] = -neel if reversals[replica] else neel
        if shift:
            for byte in range(VECTOR_BYTES - 1, 0, -1):
                reversals[byte] = reversals[byte >> shift]
        _reverse(reversed_, reversals, wanted)

        if snapshot < len(snapshot_sweeps) and snapshot_sweeps[snapshot] == sweep:
            take_snapshot(spins, layout, reversed_, shift, first, replicas, scratch, snapshots, snapshot)
            snapshot += 1

    store_streams(generator, streams)
    _store_reserve(reserves, spent, reserve)
    return total(flipped)


@circuit
def _update(
    spins: Memory,
    cell: Bits,
    active: Bits,
    strides: list[Bits],
    reversal: Bits,
    signs: list[Bits],
    verdicts: list[Bits],
    damped: Bits,
) -> Bits:
    neighbours = [spins[other] for stride in strides for other in (cell - stride, cell + stride)]
    spin = spins[cell]
    flip = flips(spin, neighbours, reversal, signs, verdicts, damped) & active
    spins[cell] = spin ^ flip
    return flip


@circuit
def _add_count(counts: Bits, bits: Bits, wanted: Bits) -> Bits:
    return counts + (bits & wanted).count_by_word()


@circuit
def _copy(spins: Memory, copies: Memory, filled: Memory, row: Bits) -> None:
    start = row * 7
    target = copies.word(start)
    ghost = spins[target]
    for route in (1, 4):
        source, rotation, lanes = (copies.word(start + route + column) for column in range(3))
        ghost = filled[lanes].choose(spins.vector_from(source).rotate(rotation), ghost)
    spins[target] = ghost


@circuit
def _toss_bytes(reversals: Memory, random: Memory) -> None:
    """Set each byte to all ones or all zeros."""
    lowest = random[0] & 0x0101010101010101
    reversals[0] = (lowest << 8) - lowest


@circuit
def _reverse(reversed_: Memory, reversals: Memory, wanted: Bits) -> None:
    reversed_[0] ^= reversals[0] & wanted


@circuit
def _load_reserve(memory: Memory, signs: list[Bits]) -> Any:
    return memory[0], [memory[1 + index] for index in range(len(signs))]


@circuit
def _store_reserve(memory: Memory, spent: Bits, reserve: list[Bits]) -> None:
    for index, bits in enumerate([spent, *reserve]):
        memory[index] = bits
