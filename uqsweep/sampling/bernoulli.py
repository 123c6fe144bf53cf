"""512 independent random bits at once, each 1 with a given probability that is exact to 2⁻⁶⁴.

Toss a coin until it shows heads, on toss j, and take the j-th binary digit of p: that bit is 1 with
probability p. Each lane tosses its own coins, and the same tosses give a *verdict* for each of several
probabilities. After TOSSES tosses, about two lanes in 512 have seen no heads. They take the verdicts of a
*reserve*, which was drawn for all lanes from the later digits. No lane of the reserve is used twice: it is
drawn again when one would be.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from uqsweep.sampling.generator import load_streams, step, store_streams
from uqsweep.sampling.vectors import WORDS, Bits, Memory, circuit, repeat, store

TOSSES = 8
_DAMPING_TOSSES = 4
DAMPING = 1 - 2.0**-_DAMPING_TOSSES  # the chance of heads in so many tosses: a verdict that costs nothing
_DIGITS = 64
_RESERVE_TOSSES = 4  # between two looks at whether any lane is undecided


def binary_digits(thresholds: Sequence[int]) -> NDArray[np.int64]:
    """The digits of each threshold / 2⁶⁴, by digit and threshold, as words of equal bits."""
    return (np.array(thresholds, np.uint64).view(np.int64) << np.arange(_DIGITS)[:, None]) >> 63


@register_jitable
def fill_bernoulli(
    generator: NDArray[np.uint64], digits: NDArray[np.int64], words: NDArray[np.int64]
) -> None:
    """Fill `words` with the verdicts on one probability."""
    streams, reserve, spent = load_streams(generator), (repeat(0),), repeat(-1)
    for index in range(len(words) // WORDS):
        verdicts, _, streams, reserve, spent = draw_verdicts(streams, digits, reserve, spent)
        store(words, index, verdicts[0])
    store_streams(generator, streams)


@register_jitable(forceinline=True)
def draw_verdicts(streams: Any, digits: NDArray[np.int64], reserve: Any, spent: Any) -> Any:
    """The verdicts on `digits` and on DAMPING, then the new generator, reserve and spent lanes."""
    streams, verdicts, damped, undecided, clash, spent = _toss(streams, digits, reserve, spent)
    if clash:
        open_lanes = repeat(-1)
        for digit in range(TOSSES, _DIGITS, _RESERVE_TOSSES):
            streams, reserve, open_lanes, any_open = _toss_on(streams, digits, digit, reserve, open_lanes)
            if not any_open:
                break
        verdicts, reserve = _replace(undecided, verdicts, reserve, open_lanes)
        spent = undecided
    return verdicts, damped, streams, reserve, spent


@circuit
def _toss(streams: list[Bits], digits: Memory, reserve: list[Bits], spent: Bits) -> Any:
    # From the last toss to the first, so that earlier heads override later ones.
    verdicts, tosses = reserve, []
    for digit in reversed(range(TOSSES)):
        streams, heads = step(streams)
        first = digit * len(reserve)
        verdicts = [heads.choose(digits.word(first + index), each) for index, each in enumerate(verdicts)]
        tosses.append(heads)
    damped = reduce(or_, tosses[:_DAMPING_TOSSES])
    undecided = ~reduce(or_, tosses[_DAMPING_TOSSES:], damped)
    return streams, verdicts, damped, undecided, (undecided & spent).any(), undecided | spent


@circuit
def _toss_on(streams: list[Bits], digits: Memory, digit: Bits, reserve: list[Bits], open_lanes: Bits) -> Any:
    first = digit * len(reserve)
    for _ in range(_RESERVE_TOSSES):
        reserve = [open_lanes.choose(digits.word(first + index), each) for index, each in enumerate(reserve)]
        streams, heads = step(streams)
        open_lanes &= ~heads
        first += len(reserve)
    return streams, reserve, open_lanes, open_lanes.any()


@circuit
def _replace(undecided: Bits, verdicts: list[Bits], reserve: list[Bits], open_lanes: Bits) -> Any:
    reserve = [each & ~open_lanes for each in reserve]
    return [undecided.choose(new, old) for new, old in zip(reserve, verdicts, strict=True)], reserve
