"""The bit-sliced Metropolis sweep of one batch of replicas."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.sampling.kernels.acceptance import Rule, flips, twice
from uqsweep.sampling.kernels.bernoulli import draw_verdicts
from uqsweep.sampling.kernels.generator import (
    WORDS_PER_DRAW,
    draw_into,
    load_streams,
    reverses,
    store_streams,
)
from uqsweep.sampling.kernels.layout import LANES_BIT, SOURCE_BIT, Layout, Sublattices
from uqsweep.sampling.kernels.samples import Snapshots
from uqsweep.sampling.kernels.tile_sums import UNLIKE, UP, count, offsets_from, record_order, take_snapshot
from uqsweep.sampling.kernels.vectors import (
    VECTOR_BYTES,
    Bits,
    Memory,
    align_stack,
    circuit,
    count_bits,
    inline,
    load,
    repeat,
    store,
    total,
)


class Border(NamedTuple):
    """What the cells at a free boundary need."""

    present: NDArray[np.uint64]
    rule: Rule
    reserves: NDArray[np.uint64]


@kernel
def sweep_batch(
    spins: NDArray[np.uint64],
    reversed_: NDArray[np.uint8],
    generator: NDArray[np.uint64],
    reserves: NDArray[np.uint64],
    layout: Layout,
    rule: Rule,
    border: Border | None,
    sublattices: Sublattices | None,
    reversing: bool,
    first: int,
    magnetization: NDArray[np.int64],
    bonds: NDArray[Any],
    order: NDArray[np.float64],
    snapshots: Snapshots | None,
) -> int:
    """Advance the replicas from `first` on that share `spins`, fill their columns, and count the flips.

    `reversed_` is a vector of the lanes whose spins are the opposite of what `spins` holds: a reversal of
    a whole replica changes only that. No code is compiled for an argument that is None.
    """
    align_stack(0)
    cells, kinds, cell_edges, active = layout.cells, layout.kinds, layout.cell_edges, layout.active
    copies, filled, copy_edges = layout.copies, layout.filled, layout.copy_edges
    n_spins, sites, offsets = layout.n_spins, layout.sites, layout.offsets
    changes, signs, B = rule
    shift = count_bits(layout.width // 8 - 1)  # from a byte to its replica
    replicas = min(VECTOR_BYTES >> shift, magnetization.shape[1] - first)
    counts = np.empty((UP + (1 if sublattices is None else len(sublattices.sizes)), VECTOR_BYTES), np.int32)
    snapshot = 0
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
        for phase in range(len(sites)):
            steps, _ = offsets_from(offsets, sites[phase], layout.neighbours, layout.own_bonds)
            indices = range(cell_edges[phase], cell_edges[phase + 1])
            if border is not None and 2 * phase >= len(sites):
                streams, flipped = _visit_border(
                    spins, cells, kinds, active, indices, steps, border, reversal, wanted, streams, flipped
                )
            else:
                for index in indices:
                    verdicts, damped, streams, reserve, spent = draw_verdicts(
                        streams, changes, reserve, spent
                    )
                    cell, lanes = cells[index], load(active, kinds[index])
                    neighbours = _neighbours(spins, cell, steps)
                    flip = _update(spins, cell, lanes, neighbours, reversal, signs, verdicts, damped)
                    flipped = _add_count(flipped, flip, wanted)
            for row in range(copy_edges[phase], copy_edges[phase + 1]):
                _copy(spins, copies, filled, row)

        count(spins, layout, border, sublattices, reversal, shift, counts)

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
            bonds[sweep, column] = layout.n_bonds - 2 * counts[UNLIKE, replica]
        if sublattices is not None:
            record_order(counts, sublattices, reversals, first, replicas, magnetization, order, sweep)
        if shift:
            for byte in range(VECTOR_BYTES - 1, 0, -1):
                reversals[byte] = reversals[byte >> shift]
        _reverse(reversed_, reversals, wanted)

        if snapshots is not None and snapshot < len(snapshots.after) and snapshots.after[snapshot] == sweep:
            take_snapshot(
                spins, layout, reversed_, shift, first, replicas, scratch, snapshots.words, snapshot
            )
            snapshot += 1

    store_streams(generator, streams)
    _store_reserve(reserves, spent, reserve)
    return total(flipped)


@inline
def _visit_border(
    spins: NDArray[np.uint64],
    cells: NDArray[np.uint32],
    kinds: NDArray[np.uint32],
    active: NDArray[np.uint64],
    indices: range,
    steps: Any,
    border: Border,
    reversal: Any,
    wanted: Any,
    streams: Any,
    flipped: Any,
) -> Any:
    """Update one phase of the border. Returns the new `streams` and `flipped`."""
    present, (changes, signs, _), reserves = border
    spent, reserve = _load_reserve(reserves, signs)
    for index in indices:
        verdicts, damped, streams, reserve, spent = draw_verdicts(streams, changes, reserve, spent)
        cell, kind = cells[index], kinds[index]
        neighbours = _border_neighbours(spins, cell, steps, present, kind)
        flip = _update(spins, cell, load(active, kind), neighbours, reversal, signs, verdicts, damped)
        flipped = _add_count(flipped, flip, wanted)
    _store_reserve(reserves, spent, reserve)
    return streams, flipped


@circuit
def _neighbours(spins: Memory, cell: Bits, offsets: list[Bits]) -> list[Bits]:
    return [spins[cell + offset] for offset in offsets]


@circuit
def _border_neighbours(
    spins: Memory, cell: Bits, offsets: list[Bits], present: Memory, kind: Bits
) -> list[Bits]:
    pairs = (
        twice(spins[cell + offset], present[kind * len(offsets) + n]) for n, offset in enumerate(offsets)
    )
    return [each for pair in pairs for each in pair]


@circuit
def _update(
    spins: Memory,
    cell: Bits,
    active: Bits,
    neighbours: list[Bits],
    reversal: Bits,
    signs: list[Bits],
    verdicts: list[Bits],
    damped: Bits,
) -> Bits:
    spin = spins[cell]
    flip = flips(spin, neighbours, reversal, signs, verdicts, damped) & active
    spins[cell] = spin ^ flip
    return flip


@circuit
def _add_count(counts: Bits, bits: Bits, wanted: Bits) -> Bits:
    return counts + (bits & wanted).count_by_word()


@circuit
def _copy(spins: Memory, copies: Memory, filled: Memory, row: Bits) -> None:
    start = row * 3
    target = copies.word(start)
    ghost = spins[target]
    for route in copies.word(start + 1), copies.word(start + 2):
        source, lanes = (route >> SOURCE_BIT) & ((1 << (LANES_BIT - SOURCE_BIT)) - 1), route >> LANES_BIT
        ghost = filled[lanes].choose(spins.vector_from(source).rotate(route), ghost)  # modulo 64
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
