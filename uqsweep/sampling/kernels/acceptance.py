"""The Metropolis rule on 512 spins at once, with an independent decision for each.

A flip that raises the energy by ΔE is accepted with probability DAMPING · min(1, exp(−βΔE)). Without the
damping, a fixed visiting order is not ergodic.
"""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqsweep.sampling.kernels.bernoulli import DAMPING, digit_changes
from uqsweep.sampling.kernels.generator import EXACT, boltzmann_threshold
from uqsweep.sampling.kernels.vectors import Bits


class Rule(NamedTuple):
    """A spin's class is its number of up neighbours; at B = 0, of unsatisfied bonds, if under half."""

    changes: NDArray[np.int64]  # the digits of each class's uphill probability
    # One such word per class: at B = 0 whether K < 0, else whether the neighbours and field favour spin up.
    signs: tuple[int, ...]
    B: float


def make_rule(K: float, B: float, neighbours: int) -> Rule:
    if B == 0:
        fields = [EXACT.multiply(Decimal(abs(K)), total) for total in range(neighbours, 0, -2)]
        signs = (-(K < 0),) * len(fields)
    else:
        totals = range(-neighbours, neighbours + 1, 2)
        fields = [EXACT.fma(Decimal(K), total, Decimal(B)) for total in totals]
        signs = tuple(-(field > 0) for field in fields)
    undamped = [boltzmann_threshold(EXACT.multiply(field.copy_abs(), 2)) for field in fields]
    numerator, denominator = DAMPING.as_integer_ratio()
    return Rule(digit_changes([each * numerator // denominator for each in undamped]), signs, float(B))


def make_border_rule(K: float, B: float, neighbours: int) -> Rule:
    """For sites that may lack neighbours, and count them by `twice`."""
    return make_rule(K / 2, B, 2 * neighbours)


def twice(neighbour: Bits, present: Bits) -> list[Bits]:
    """Two spins at half the coupling act as one neighbour. Where that is absent, they are opposite."""
    return [neighbour & present, neighbour | ~present]


def flips(
    spin: Bits, neighbours: list[Bits], reversal: Bits, signs: list[Bits], verdicts: list[Bits], damped: Bits
) -> Bits:
    """The lanes that flip, given the verdicts on uphill flips and on the others. For use inside a circuit."""
    if other_classes := len(neighbours) + 1 - len(signs):  # B = 0
        satisfied = spin ^ signs[0]
        unsatisfied = _count(neighbours, satisfied)
        return _select(unsatisfied, [*verdicts, *[damped] * other_classes])
    count = _count(neighbours, reversal)
    favoured = _select(count, [sign.repeated() for sign in signs])
    return (spin ^ reversal ^ favoured).choose(damped, _select(count, verdicts))


def _count(terms: list[Bits], inverted: Bits | int = 0) -> list[Bits]:
    """The binary digits of each lane's sum, lowest first. In the `inverted` lanes it counts the zeros.

    To invert the three inputs of an adder is to invert its two outputs, which takes fewer steps.
    """
    ones, carries = terms[0], []
    for a, b in zip(terms[1::2], terms[2::2], strict=False):
        carries.append(((a & b) | (ones & (a | b))) ^ inverted)
        ones = ones ^ a ^ b
    ones ^= inverted
    if len(terms) % 2 == 0:
        last = terms[-1] ^ inverted
        carries.append(ones & last)
        ones ^= last
    return [ones, *(_count(carries) if carries else [])]


def _select(number: list[Bits], options: list[Bits]) -> Bits:
    """In each lane, the option with that lane's number."""
    if all(option is options[0] for option in options):
        return options[0]
    half = 1 << (len(number) - 1)
    low = _select(number[:-1], options[:half])
    return number[-1].choose(_select(number[:-1], options[half:]), low) if options[half:] else low
