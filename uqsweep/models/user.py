"""A user's own model, named in a workflow as "package.module:Name"."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from uqsweep.errors import InputError
from uqsweep.models.base import (
    MAGNETIZATION,
    ROUNDING,
    Couplings,
    Edge,
    Family,
    Floats,
    Lattice,
    Model,
    State,
)


class UserModel(ABC):
    """An exponential family at infinite volume, with log weight N Σ θ_s f_s over its statistics f_s.

    The names "magnetization" and "bond" mean what they do for the built-in models. Both methods receive
    arrays with one entry per point.
    """

    ranges: ClassVar[Mapping[str, tuple[float, float]]]  # the least and greatest value of each statistic
    spins: ClassVar[tuple[float, ...]] = (-1, 1)  # the values of one spin
    dimension: ClassVar[int | None] = None  # of the lattice, if there is one
    linear: ClassVar[bool] = False  # whether the couplings are linear in each of β, h and J
    accuracy: ClassVar[float] = 1e-14  # of the means, and of the pressure relative to the log weight's size
    seconds: ClassVar[float] = 2e-6  # the CPU time of `solve` at one point

    @abstractmethod
    def couplings(self, beta: Floats, h: Floats, J: Floats) -> Mapping[str, ArrayLike]:
        """θ_s for each statistic."""

    @abstractmethod
    def solve(self, couplings: Couplings) -> tuple[ArrayLike, Mapping[str, ArrayLike]]:
        """log Z / N on the counting measure, and the mean of each statistic, at couplings of any size."""


class Adapter(Model):
    """A `UserModel` behind the interface of the built-in ones."""

    def __init__(self, name: str, user: UserModel) -> None:
        self.name, self.user, self.statistics = name, user, tuple(user.ranges)
        self.spins, self.dimension, self.linear = tuple(sorted(user.spins)), user.dimension, user.linear

    def couplings(self, beta: Floats, h: Floats, J: Floats, phase: int = 1) -> Couplings:
        given = self.user.couplings(beta, h, J)
        if foreign := set(given) - set(self.statistics):
            raise InputError(f"{self.name} couples to {min(foreign)!r}, which is not in its `ranges`")
        return {name: np.full_like(beta, given.get(name, 0.0)) for name in self.statistics}


def load(name: str) -> Adapter:
    """Import the class, from the Python path or else the working directory."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = resolve_name(name)
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"can't import {name!r} ({type(error).__name__}: {error}); "
            "its module must be installed, on PYTHONPATH or in the working directory"
        ) from error
    if not (isinstance(found, type) and issubclass(found, UserModel)):
        raise InputError(f"{name} is not a subclass of uqsweep.models.user.UserModel")
    if missing := [*sorted(found.__abstractmethods__), *(() if hasattr(found, "ranges") else ["ranges"])]:
        raise InputError(f"{name} lacks {' and '.join(missing)}")
    for statistic, (low, high) in found.ranges.items():
        if not -math.inf < low < high < math.inf:
            raise InputError(f"{name}: the range of {statistic!r} must be finite and rising")
    return _adapted(name, found)


@cache
def _adapted(name: str, cls: type[UserModel]) -> Adapter:
    """One instance for each process, since making it may be costly."""
    return Adapter(name, cls())


class UserFamily(Family):
    def __init__(self, model: Adapter, lattice: Lattice, also: Collection[str] = ()) -> None:
        super().__init__(lattice)
        self.model, self.name, self.user, self.statistics = model, model.name, model.user, model.statistics
        if foreign := set(also) - set(self.statistics):
            raise InputError(f"{self.name} has no statistic {min(foreign)!r}")

    def state(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> State:
        given = {name: each.copy() for name, each in couplings.items()}
        if MAGNETIZATION in given:  # a field too weak to matter selects the phase
            given[MAGNETIZATION][given[MAGNETIZATION] == 0] = phase * 1e-300
        pressure, means = self.user.solve(given)
        if missing := set(self.statistics) - set(means):
            raise InputError(f"{self.name}.solve returns no mean of {min(missing)!r}")
        size = self.rounding(couplings) / ROUNDING
        return State(
            np.where(np.isfinite(pressure), pressure, np.nan),
            {name: np.full_like(size, means[name]) for name in self.statistics},
            self.user.accuracy * size,
            self.user.accuracy,
        )

    def covariance(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> Floats:
        return np.array([self._slopes(couplings, name, wanted, phase) for name in wanted])

    def _slopes(self, couplings: Couplings, statistic: str, wanted: Sequence[str], phase: int) -> Floats:
        """The derivatives of means in one coupling, by differences that lead away from zero coupling."""

        def means(shift: Floats | float) -> Floats:
            state = self.state({**couplings, statistic: start + shift}, wanted, phase)
            return np.array([state.means[name] for name in wanted])

        start = couplings[statistic]
        step, here = np.where(start == 0, phase, np.sign(start)) * 1e-5, means(0.0)
        for _ in range(4):  # shorten the step where the means change fast
            near = means(step)
            step, taken = step * 1e-4 / np.clip(3 * np.abs(near - here).max(axis=0), 1e-4, None), step
            if np.array_equal(step, taken):
                break
        step = (start + np.copysign(np.maximum(np.abs(step), 1e-13 * np.abs(start)), step)) - start
        return (4 * means(step) - 3 * here - means(2 * step)) / (2 * step)

    def edges(self, couplings: Couplings, statistic: str) -> tuple[Edge, Edge]:
        low, high = self.user.ranges[statistic]
        return Edge(low), Edge(high)

    def reach(self, statistic: str) -> float:
        return max(map(abs, self.user.ranges[statistic]))

    def seconds(self) -> float:
        return self.user.seconds

    def verify(self, parameters: Mapping[str, Floats]) -> None:
        """Refuse a solution that fails at these β, h and J, or whose means contradict its pressure."""
        try:
            self._compare_slopes(self.model.couplings(parameters["beta"], parameters["h"], parameters["J"]))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self.name} raised {type(error).__name__}: {error}") from error

    def _compare_slopes(self, couplings: Couplings) -> None:
        """By convexity, each mean lies between the slopes of the pressure's chords to the left and right."""
        state, step = self.state(couplings, self.statistics), 1e-4
        for name, mean in state.means.items():
            shifted = ({**couplings, name: couplings[name] + shift} for shift in (-step, step))
            left, right = ((self.state(each, []).pressure - state.pressure) / step for each in shifted)
            slack, (low, high) = 1e-7 + 4 * state.pressure_error / step, self.user.ranges[name]
            sound = (np.maximum(-left, low) - slack <= mean) & (mean <= np.minimum(right, high) + slack)
            if not sound.all():
                at = np.argmin(sound)
                slope = (right[at] - left[at]) / 2
                where = ", ".join(f"{key} {each[at]:g}" for key, each in couplings.items())
                raise InputError(
                    f"{self.name}: at the couplings {where}, the mean of {name!r} is {mean[at]:.6g}; "
                    f"it must lie in its range and equal the pressure's derivative, {slope:.6g}"
                )
