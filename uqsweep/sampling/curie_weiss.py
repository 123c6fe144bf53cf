"""The random-site Metropolis chain of the Curie-Weiss model, as a walk of the number of up spins."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.jit import kernel
from uqsweep.sampling.bernoulli import DAMPING
from uqsweep.sampling.generator import (
    boltzmann_factor,
    fill_uniform,
    reverses,
    seed_streams,
)
from uqsweep.sampling.system import State, System
from uqsweep.sampling.vectors import inline

SECONDS_PER_STEP = 0.6e-9
_GROUP = 4  # replicas that step in turn, and share a generator
_STEPS_AT_ONCE = 128


class PlainChain:
    """Each step picks a spin at random and flips it with probability min(1, exp(−βΔE)). Nothing else."""

    damping = 1.0
    reversing = False

    def __init__(self, system: System) -> None:
        self.system = system

    @cached_property
    def _thresholds(self) -> NDArray[np.uint64]:
        return _tabulate(self.system.size, float(self.system.K), float(self.system.B), self.damping)

    def start_from(self, magnetization: NDArray[np.int64], seed: np.random.SeedSequence) -> State:
        """One replica for each starting value of Σσ."""
        up, odd = np.divmod(np.asarray(magnetization, np.int64) + self.system.size, 2)
        if odd.any() or up.min() < 0 or up.max() > self.system.size:
            raise ValueError(f"not a magnetization of {self.system.size} spins")
        source = np.random.Generator(np.random.SFC64(seed))
        return {"up": up, "generator": seed_streams(source, -(-len(up) // _GROUP))}

    def walk(self, state: State, magnetization: NDArray[np.int64], *, steps: int) -> int:
        """Advance `state` by `steps` steps per row of the (records, replicas) buffer, and fill it with Σσ.

        Returns the number of flips. Splitting a run into more calls changes no bit.
        """
        B = float(self.system.B)
        return _walk(
            state["up"], state["generator"], self._thresholds, steps, self.reversing, B, magnetization
        )


class CurieWeiss(PlainChain):
    """The sampler. Damping breaks the plain chain's period at β = 0; reversals carry it between the wells."""

    version = 1
    warm_up = 0
    damping = DAMPING
    reversing = True

    def __init__(self, system: System, replicas: int) -> None:
        super().__init__(system)
        self.replicas = replicas

    @property
    def seconds_per_sweep(self) -> float:
        return SECONDS_PER_STEP * (self.system.size + 10) * max(self.replicas, 4)

    @property
    def memory(self) -> int:
        return 16 * (self.system.size + 1) + 40 * self.replicas

    def start(self, seed: np.random.SeedSequence) -> State:
        size = self.system.size
        up = size - np.arange(self.replicas) * size // max(self.replicas - 1, 1)
        return self.start_from(2 * up - size, seed)

    def advance(self, state: State, magnetization: NDArray[np.int64], bonds: NDArray[np.int64]) -> int:
        bonds[...] = 0
        return self.walk(state, magnetization, steps=self.system.size)


@kernel
def _tabulate(size: int, K: float, B: float, damping: float) -> NDArray[np.uint64]:
    """By the number of up spins: it rises if a random word is below the first entry, and falls if above the second."""
    thresholds = np.empty((size + 1, 2), np.uint64)
    scale = damping * (2.0**64 - 2.0**11) / size
    thresholds[size, 0] = 0
    thresholds[0, 1] = ~np.uint64(0)
    for up in range(size):
        gain = 2 * K * (2 * up + 1 - size) / size + 2 * B  # of the step from `up` to `up + 1`
        factor = boltzmann_factor(abs(gain))
        rise = scale * (size - up) * (factor if gain < 0 else 1.0)
        fall = scale * (up + 1) * (factor if gain > 0 else 1.0)
        thresholds[up, 0] = np.uint64(min(rise, 2.0**64 - 2.0**11))
        thresholds[up + 1, 1] = ~np.uint64(min(fall, 2.0**64 - 2.0**11))
    return thresholds


@kernel
def _walk(
    up: NDArray[np.int64],
    generators: NDArray[np.uint64],
    thresholds: NDArray[np.uint64],
    steps: int,
    reversing: bool,
    B: float,
    magnetization: NDArray[np.int64],
) -> int:
    size = len(thresholds) - 1
    random = np.empty((_STEPS_AT_ONCE, _GROUP), np.uint64)
    flipped = 0
    for group in range(len(generators)):
        generator, counts = generators[group], up[group * _GROUP : (group + 1) * _GROUP]
        for record in range(len(magnetization)):
            for done in range(0, steps, _STEPS_AT_ONCE):
                block = min(_STEPS_AT_ONCE, steps - done)
                fill_uniform(generator, random, block * _GROUP)
                flipped += _step_group(counts, thresholds, random, block)
            if reversing:
                fill_uniform(generator, random, _GROUP)
            for replica, count in enumerate(counts):
                if reversing and reverses(B, 2 * count - size, random[0, replica]):
                    counts[replica] = size - count
                magnetization[record, group * _GROUP + replica] = 2 * counts[replica] - size
    return flipped


@inline
def _step_group(counts: Any, thresholds: Any, random: Any, steps: int) -> int:
    """Step four replicas in turn, so that their table look-ups overlap. The last stands in for missing ones."""
    last = len(counts) - 1
    second, third = min(1, last), min(2, last)
    a, b, c, d = (counts[0], 0), (counts[second], 0), (counts[third], 0), (counts[last], 0)
    for step in range(steps):
        a = _step(a, thresholds, random[step, 0])
        b = _step(b, thresholds, random[step, 1])
        c = _step(c, thresholds, random[step, 2])
        d = _step(d, thresholds, random[step, 3])
    counts[last], counts[third], counts[second], counts[0] = d[0], c[0], b[0], a[0]
    return a[1] + b[1] * (last > 0) + c[1] * (last > 1) + d[1] * (last > 2)


@inline
def _step(walker: tuple[int, int], thresholds: Any, random: np.uint64) -> tuple[int, int]:
    count, flips = walker
    rise, fall = random < thresholds[np.uint64(count), 0], random > thresholds[np.uint64(count), 1]
    return count + rise - fall, flips + rise + fall
