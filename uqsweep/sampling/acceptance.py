"""The Metropolis rule on 512 spins at once, with an independent decision for each.

A flip that raises the energy by ΔE is accepted with probability DAMPING · min(1, exp(−βΔE)). Without the
damping, a fixed visiting order is not ergodic.

Toss a coin until it shows heads, on toss j, and take the j-th binary digit of p: that bit is 1 with
probability p. Each lane tosses its own coins, and the same tosses give a *verdict* for every class of
neighbourhood. After TOSSES tosses, about two lanes in 512 have seen no heads. They take the verdicts of a
*reserve*, which was drawn for all lanes from the later digits. No lane of the reserve is used twice: it is
drawn again when one would be.
"""

from decimal import Decimal
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from uqsweep.sampling.generator import EXACT, boltzmann_threshold, step
from uqsweep.sampling.vectors import Bits, Memory, circuit, repeat

_DAMPING_TOSSES = 4
DAMPING = 1 - 2.0**-_DAMPING_TOSSES  # the chance of heads in so many tosses
TOSSES = 8
_DIGITS = 64
_RESERVE_TOSSES = 4  # between two looks at whether any lane is undecided


class Rule(NamedTuple):
    """At B = 0, a spin's class is the number of its unsatisfied bonds, if under half; else of up neighbours."""

    digits: NDArray[np.int64]  # (digit, class) of the uphill probabilities, each as a word of equal bits
    # One such word per class: at B = 0 whether K < 0, else whether the neighbours and field favour spin up.
    signs: tuple[int, ...]


def make_rule(dimension: int, K: float, B: float) -> Rule:
    if B == 0:
        fields = [EXACT.multiply(Decimal(abs(K)), 2 * (dimension - count)) for count in range(dimension)]
        signs = (-(K < 0),) * dimension
    else:
        sums = range(-2 * dimension, 2 * dimension + 1, 2)
        fields = [EXACT.fma(Decimal(K), neighbours, Decimal(B)) for neighbours in sums]
        signs = tuple(-(field > 0) for field in fields)
    undamped = [boltzmann_threshold(EXACT.multiply(field.copy_abs(), 2)) for field in fields]
    thresholds = np.array([each - (each >> _DAMPING_TOSSES) for each in undamped], np.uint64).view(np.int64)
    return Rule((thresholds << np.arange(_DIGITS)[:, None]) >> 63, signs)


def flips(spin: Bits, neighbours: list[Bits], signs: list[Bits], verdicts: list[Bits], damped: Bits) -> Bits:
    """The lanes that flip, given the verdicts on uphill flips and on the others. For use inside a circuit."""
    if len(signs) < len(neighbours):
        satisfied = spin ^ signs[0]
        return _select(
            _count([each ^ satisfied for each in neighbours]), [*verdicts, *[damped] * (len(signs) + 1)]
        )
    count = _count(neighbours)
    favoured = _select(count, [sign.repeated() for sign in signs])
    return (spin ^ favoured).choose(damped, _select(count, verdicts))


def _count(terms: list[Bits]) -> list[Bits]:
    """The binary digits of each lane's sum, lowest first."""
    ones, carries = terms[0], []
    for a, b in zip(terms[1::2], terms[2::2], strict=False):
        carries.append((a & b) | (ones & (a | b)))
        ones = ones ^ a ^ b
    if len(terms) % 2 == 0:
        carries.append(ones & terms[-1])
        ones = ones ^ terms[-1]
    return [ones, *(_count(carries) if carries else [])]


def _select(number: list[Bits], options: list[Bits]) -> Bits:
    """In each lane, the option with that lane's number."""
    if all(option is options[0] for option in options):
        return options[0]
    half = 1 << (len(number) - 1)
    low = _select(number[:-1], options[:half])
    return number[-1].choose(_select(number[:-1], options[half:]), low) if options[half:] else low


@register_jitable(forceinline=True)
def draw_verdicts(streams: Any, digits: NDArray[np.int64], reserve: Any, spent: Any) -> Any:
    """The verdicts on uphill flips and on the others, then the new generator, reserve and spent lanes."""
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
