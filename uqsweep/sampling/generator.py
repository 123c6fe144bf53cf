"""Eight streams of the SFC64 generator in one vector, and probabilities that are the same on every CPU."""

from collections.abc import Sequence
from decimal import Context, Decimal
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from uqsweep.sampling.vectors import WORDS, Bits, Memory, circuit

EXACT = Context(prec=25)
_NEGLIGIBLE = 48  # exp(−48) is below the resolution of a 64-bit random number


def seed_streams(source: np.random.Generator, count: int) -> NDArray[np.uint64]:
    """The states of `count` vector generators."""
    return source.bit_generator.random_raw((count, 4, WORDS))


def step(streams: Sequence[Bits]) -> tuple[list[Bits], Bits]:
    """The next state and 512 random bits, for use inside a circuit."""
    a, b, c, counter = streams
    bits = a + b + counter
    return [b ^ (b >> 11), c + (c << 3), c.rotate(24) + bits, counter + 1], bits


@circuit
def load_streams(memory: Memory) -> list[Bits]:
    return [memory[index] for index in range(4)]


@circuit
def store_streams(memory: Memory, streams: list[Bits]) -> None:
    for index, bits in enumerate(streams):
        memory[index] = bits


@circuit
def draw_into(memory: Memory, index: Bits, streams: list[Bits]) -> list[Bits]:
    streams, memory[index] = step(streams)
    return streams


@register_jitable
def fill_uniform(generator: NDArray[np.uint64], words: NDArray[np.uint64]) -> None:
    streams = load_streams(generator)
    for index in range(words.size // WORDS):
        streams = draw_into(words, index, streams)
    store_streams(generator, streams)


def boltzmann_threshold(cost: Decimal) -> int:
    """2⁶⁴ exp(−cost), rounded down, for cost ≥ 0. The last bit of the C library's `exp` varies by CPU."""
    return int(EXACT.multiply(EXACT.exp(cost.copy_negate()), 2**64)) if cost < _NEGLIGIBLE else 0


@register_jitable
def boltzmann_factor(cost: float) -> float:
    """exp(−cost) for cost ≥ 0 to 1e-13, from IEEE arithmetic alone; for factors too many to tabulate."""
    x = min(cost, _NEGLIGIBLE) / 256
    factor = 1.0
    for order in range(11, 0, -1):
        factor = 1.0 - x * (1.0 / order) * factor
    for _ in range(8):
        factor *= factor
    return factor if cost < _NEGLIGIBLE else 0.0


@register_jitable(error_model="numpy")
def reverses(gain: float, random: Any) -> bool:
    """The heat-bath decision on a reversal of spins that adds `gain` to the log weight, from a random word."""
    factor = boltzmann_factor(abs(gain))
    uniform = np.int64(random >> np.uint64(11)) * 2.0**-53
    return (uniform * (1.0 + factor) < factor) == (gain < 0)
