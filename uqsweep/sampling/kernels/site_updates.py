"""The Metropolis rule on the 64 replicas of one site, with an independent decision for each.

A flip is accepted with probability p = DAMPING · min(1, exp(−βΔE)), as in `acceptance.py`. Each lane compares
a random byte with the first eight binary digits of p. One in 256 ties, and then compares a random word with
the rest. Sites of one colour don't interact, so their ties wait for the end of a block.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.sampling.kernels.bernoulli import DAMPING
from uqsweep.sampling.kernels.chances import Chances
from uqsweep.sampling.kernels.generator import WORDS_PER_DRAW, draw, draw_into
from uqsweep.sampling.kernels.lanes import BYTE, FLOAT32, FLOAT64, INT32, PAGE, WORD_LANES, Lanes
from uqsweep.sampling.kernels.schedule import BLOCK, SUMMED, TOGETHER, Schedule
from uqsweep.sampling.kernels.vectors import Bits, Memory, aligned, circuit, inline, lowest_bit
from uqsweep.sampling.kernels.words import Words

# Taylor's series of 2^x, which for |x| ≤ 1/2 is then as accurate as a float32.
_POWER_OF_TWO = [math.prod(0.6931471805599453 / n for n in range(1, order + 1)) for order in range(8)]
_LOG2_E = 1.4426950408889634
_ROUNDS = 1.5 * 2**23  # added to a float32, it leaves the nearest whole number in the last bits


class Ties(NamedTuple):
    """Work space for the sites of a block in which some lane has tied."""

    sites: NDArray[np.int64]
    lanes: NDArray[np.int64]
    entries: NDArray[np.uint8]  # by lane, if the site has a table
    rests: NDArray[np.float32]  # if it has none. Until a site is decided, its row holds −βΔE / log 2
    exponent: NDArray[np.float32]  # that of an up spin, over its local field
    random: Words

    @classmethod
    def empty(cls) -> "Ties":
        sites, lanes = np.empty((2, BLOCK + 1), np.int64)
        entries, rests = (aligned(np.empty((BLOCK + 1, WORD_LANES), kind)) for kind in (np.uint8, np.float32))
        return cls(sites, lanes, entries, rests, np.empty(1, np.float32), np.empty(WORDS_PER_DRAW, np.uint64))


@inline
def update_sites(
    words: Words, schedule: Schedule, chances: Chances, rung: int, beta: float, ties: Ties, streams: Any
) -> Any:
    """Try every site once, at one of the temperatures. Returns the generator's new state."""
    blocks, visits, kinds, (starts, neighbours, _, _) = schedule
    couplings, coupling_of, masks = chances.couplings, chances.coupling_of, chances.masks
    ties.exponent[0] = -2 * _LOG2_E * beta
    for block in range(len(blocks)):
        kind, start, end, tied = blocks[block, 0], blocks[block, 1], blocks[block, 2], 0
        if kind == SUMMED:
            for visit in range(start, end):
                site = visits[np.uint64(visit)]
                fields = _numbers(chances.local_fields, site)
                for entry in range(np.uint64(starts[site]), np.uint64(starts[site + np.uint32(1)])):
                    fields = _add_field(fields, words[neighbours[entry]], couplings, coupling_of[entry])
                _keep_exponents(words, site, fields, ties, visit - start)
            for visit in range(start, end):  # a loop of its own, so that several sites' steps overlap
                streams, tied = _decide_by_field(
                    words, visits[np.uint64(visit)], visit - start, ties, tied, streams
                )
        else:
            slots, pages = kinds.slots[kind], (kinds.entries[kind] + PAGE - 1) // PAGE
            steps, leading = kinds.steps[kind], chances.leading[rung, kind]
            for first in range(start, end, TOGETHER * slots):
                entries = _first_entries(chances.all_down, kind, visits, first)
                for slot in range(slots):
                    entries = _add_steps(entries, words, visits, masks, first, steps, slot)
                limits = _look_up(entries, leading)
                for page in range(1, pages):
                    limits = _look_further(entries, leading, page, limits)
                streams, tied = _decide_by_table(words, visits, first, entries, limits, ties, tied, streams)

        used = 0
        for tie in range(tied):
            lanes, flips = ties.lanes[tie], 0
            while lanes:
                if used % WORDS_PER_DRAW == 0:
                    streams = draw_into(ties.random, 0, streams)
                uniform = np.int64(ties.random[used & (WORDS_PER_DRAW - 1)] >> np.uint64(1)) * 2.0**-63
                lane = np.uint64(lowest_bit(lanes))
                rest = (
                    ties.rests[tie, lane]
                    if kind == SUMMED
                    else chances.rest[rung, kind, ties.entries[tie, lane]]
                )
                flips |= int(uniform < rest) << lowest_bit(lanes)
                lanes, used = lanes & (lanes - 1), used + 1
            words[np.uint64(ties.sites[tie])] ^= np.uint64(flips)
    return streams


def _decide(words: Memory, site: Bits, limits: Lanes, random: Bits, ties: list[Memory], tied: Bits) -> Bits:
    """Flip the lanes whose random byte is below the limit. Returns the new number of sites with a tie."""
    bytes_ = Lanes.of(random, BYTE)
    words.set_word(site, words.word(site) ^ bytes_.compare("<", limits))
    equal = bytes_.compare("==", limits)
    sites, lanes, *_ = ties
    sites.set_word(tied, site)
    lanes.set_word(tied, equal)
    return tied + equal.any()


@circuit
def _first_entries(all_down: Memory, kind: Bits, visits: Memory, first: Bits) -> list[Lanes]:
    if all_down.ndim == 1:
        return [Lanes.repeat(all_down, BYTE, kind)] * TOGETHER
    return [Lanes.load(all_down, BYTE, visits.index(first + each)) for each in range(TOGETHER)]


@circuit
def _add_steps(
    entries: list[Bits],
    words: Memory,
    visits: Memory,
    masks: Memory | None,
    first: Bits,
    steps: Memory,
    slot: Bits,
) -> Any:
    step, following = Lanes.repeat(steps, BYTE, slot), []
    for each, entry in enumerate(entries):
        visit = first + slot * TOGETHER + each
        up = words.word(visits.index(visit))
        if masks is not None:
            up = (up ^ masks.word(visit * 2 + 1)) & masks.word(visit * 2)
        following.append((step + entry).where(up, Lanes.of(entry)))
    return following


@circuit
def _look_up(entries: list[Bits], leading: Memory) -> list[Lanes]:
    return [Lanes.of(each).look_up(leading, 0) for each in entries]


@circuit
def _look_further(entries: list[Bits], leading: Memory, page: Bits, limits: list[Bits]) -> list[Lanes]:
    return [
        each.from_on(page * PAGE, each.look_up(leading, page), Lanes.of(earlier))
        for each, earlier in zip(map(Lanes.of, entries), limits, strict=True)
    ]


@circuit
def _decide_by_table(
    words: Memory,
    visits: Memory,
    first: Bits,
    entries: list[Bits],
    limits: list[Bits],
    ties: list[Memory],
    tied: Bits,
    streams: Any,
) -> Any:
    streams, random = draw(streams, TOGETHER)
    _, _, tied_entries, *_ = ties
    sites = [visits.index(first + each) for each in range(TOGETHER)]
    for each, site in enumerate(sites):
        Lanes.of(entries[each]).store(tied_entries, tied)
        tied = _decide(words, site, Lanes.of(limits[each]), random[each], ties, tied)
    return streams, tied


def _row(numbers: Memory, index: Bits) -> Lanes:
    """A float64 for all lanes, or with disorder a float32 for each."""
    return Lanes.repeat(numbers, FLOAT64, index) if numbers.ndim == 1 else Lanes.load(numbers, FLOAT32, index)


_numbers = circuit(_row)


@circuit
def _add_field(fields: Bits, up: Bits, couplings: Memory, index: Bits) -> Lanes:
    return (_row(couplings, index) + fields).where(up, Lanes.of(fields))


@circuit
def _keep_exponents(words: Memory, site: Bits, fields: Bits, ties: list[Memory], row: Bits) -> None:
    _, _, _, rests, exponent, _ = ties
    if_up = Lanes.of(fields).to(FLOAT32) * Lanes.repeat(exponent, FLOAT32, 0)
    if_up.where(words.word(site), -if_up).clip(-80, 0).store(rests, row)


@circuit
def _decide_by_field(
    words: Memory, site: Bits, row: Bits, ties: list[Memory], tied: Bits, streams: Any
) -> Any:
    streams, (random, _) = draw(streams, 2)
    _, _, _, rests, *_ = ties
    scaled = _power_of_two(Lanes.load(rests, FLOAT32, row)) * (256 * DAMPING)
    leading = scaled.to(INT32)
    (scaled - leading.to(FLOAT32)).store(rests, tied)
    return streams, _decide(words, site, leading.to(BYTE), random, ties, tied)


def _power_of_two(exponent: Lanes) -> Lanes:
    rounded = exponent + _ROUNDS
    fraction = exponent - (rounded - _ROUNDS)
    power = fraction * _POWER_OF_TWO[-1]
    for coefficient in _POWER_OF_TWO[-2:0:-1]:
        power = (power + coefficient) * fraction
    # The whole part is added to the float's own exponent, which starts at bit 23.
    return Lanes.of(Lanes.of(power + 1, INT32) + Lanes.of(rounded, INT32) * 2**23, FLOAT32)
