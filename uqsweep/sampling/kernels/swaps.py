"""Parallel tempering: neighbouring temperatures of a ladder swap their configurations, lane by lane.

A swap is accepted with probability min(1, exp(Δβ ΔE)) (Hukushima and Nemoto, 1996). The even pairs try and
then the odd ones, so a configuration keeps its direction until a swap fails.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.sampling.kernels.exchanges import NO_EXCHANGES, Exchanges
from uqsweep.sampling.kernels.generator import WORDS_PER_DRAW, boltzmann_factor, draw_into
from uqsweep.sampling.kernels.lanes import WORD_LANES
from uqsweep.sampling.kernels.starts import SamplerState
from uqsweep.sampling.kernels.vectors import count_bits, inline
from uqsweep.sampling.kernels.words import Words

WAS_HOT, WAS_COLD = range(2)  # a configuration has been on the hottest rung, and since then on the coldest


class Ladder(NamedTuple):
    """Its rungs go from hot to cold. The last four fields are part of a sampler's state."""

    betas: Floats  # which multiply the Hamiltonian
    slots: NDArray[np.int64]  # by rung: its place among those that are recorded, or −1
    energies: Floats  # work space, by rung and lane
    random: Words  # work space
    exchanges: Exchanges  # of spins, which all rungs try
    labels: Words  # by rung: the lanes that WAS_HOT, and that WAS_COLD
    flips: NDArray[np.int64]  # by rung, since the start
    swaps: NDArray[np.int64]  # by rung: with the next, in all lanes
    round_trips: NDArray[np.int64]  # by lane: of all its configurations, from hot to cold and back

    @classmethod
    def of(
        cls,
        betas: Floats,
        recorded: NDArray[np.bool_],
        state: SamplerState,
        exchanges: Exchanges = NO_EXCHANGES,
    ) -> "Ladder":
        slots = np.where(recorded, np.cumsum(recorded) - 1, -1)
        work = np.zeros((len(betas), WORD_LANES)), np.empty(WORD_LANES, np.uint64)
        counters = state["labels"], state["flips"], state["swaps"], state["round_trips"]
        return cls(betas, slots, *work, exchanges, *counters)


def ladder_state(rungs: int) -> SamplerState:
    return {
        "labels": np.zeros((rungs, 2), np.uint64),
        "flips": np.zeros(rungs, np.int64),
        "swaps": np.zeros(rungs, np.int64),
        "round_trips": np.zeros(WORD_LANES, np.int64),
    }


@inline
def swap_rungs(configurations: Words, length: int, ladder: Ladder, streams: Any) -> Any:
    """Try every pair once. A row of `configurations` has `length` words, with a bit for each lane."""
    rungs = len(ladder.betas)
    for parity in range(min(rungs, 2)):  # a lone rung makes a round trip in every sweep
        for rung in range(parity, rungs - 1, 2):
            streams, lanes = _choose_swaps(ladder, rung, streams)
            ladder.swaps[rung] += count_bits(lanes)
            _exchange(configurations[rung], configurations[rung + 1], length, np.uint64(lanes))
            _exchange(ladder.labels[rung], ladder.labels[rung + 1], 2, np.uint64(lanes))
        _count_round_trips(ladder)
    return streams


@inline
def _choose_swaps(ladder: Ladder, rung: int, streams: Any) -> Any:
    """The lanes that swap between this rung and the next. Their energies are swapped too."""
    random, step = ladder.random, ladder.betas[rung + 1] - ladder.betas[rung]
    for index in range(WORD_LANES // WORDS_PER_DRAW):
        streams = draw_into(random, index, streams)
    warm, cold, lanes = ladder.energies[rung], ladder.energies[rung + 1], 0
    for lane in range(WORD_LANES):
        uniform = np.int64(random[lane] >> np.uint64(11)) * 2.0**-53
        lanes |= int(uniform < boltzmann_factor(max(step * (warm[lane] - cold[lane]), 0.0))) << lane
    for lane in range(WORD_LANES):
        swapped, first, second = lanes >> lane & 1, warm[lane], cold[lane]
        warm[lane], cold[lane] = second if swapped else first, first if swapped else second
    return streams, lanes


@inline
def _exchange(first: Words, second: Words, length: int, lanes: np.uint64) -> None:
    for index in range(length):
        changed = (first[index] ^ second[index]) & lanes
        first[index] ^= changed
        second[index] ^= changed


@inline
def _count_round_trips(ladder: Ladder) -> None:
    hottest, coldest = ladder.labels[0], ladder.labels[len(ladder.betas) - 1]
    coldest[WAS_COLD] |= coldest[WAS_HOT]
    returned = np.int64(hottest[WAS_COLD])
    for lane in range(WORD_LANES):
        ladder.round_trips[lane] += returned >> lane & 1
    hottest[WAS_HOT], hottest[WAS_COLD] = ~np.uint64(0), 0
