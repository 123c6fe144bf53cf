"""The solution that a user's model supplies, with the derivatives that it lacks."""

from collections.abc import Sequence

import numpy as np

from uqsweep.errors import InputError
from uqsweep.models.base import BOND, MAGNETIZATION, ROUNDING, Couplings, Floats
from uqsweep.models.hamiltonian import Parameters
from uqsweep.models.lattice import Lattice
from uqsweep.models.user import Adapter
from uqsweep.solutions.base import Edge, Equilibrium, Family
from uqsweep.solutions.law_of_m import LawOfM, gaussian


class UserFamily(Family):
    def __init__(self, model: Adapter, lattice: Lattice) -> None:
        super().__init__(lattice)
        self.model, self.name, self.user, self.statistics = model, model.name, model.user, model.statistics

    def state(self, couplings: Couplings, wanted: Sequence[str], phase: int = 1) -> Equilibrium:
        given = {name: each.copy() for name, each in couplings.items()}
        if MAGNETIZATION in given:  # a field too weak to matter selects the phase
            given[MAGNETIZATION][given[MAGNETIZATION] == 0] = phase * 1e-300
        pressure, means = self.user.solve(given)
        if missing := set(self.statistics) - set(means):
            raise InputError(f"{self.name}.solve returns no mean of {min(missing)!r}")
        size = self.rounding(couplings) / ROUNDING
        return Equilibrium(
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

    def law_of_m(self, couplings: Couplings, m: Floats, variance: Floats) -> LawOfM:
        return gaussian(m, variance, magnetized=np.abs(m) > self.user.accuracy)

    def entropy(self, couplings: Couplings, of_gibbs: Floats) -> Floats:
        """A user's pressure may have any additive constant."""
        return of_gibbs

    def why_missing(self, observable: str) -> str:
        if observable in ("energy", "specific_heat", "entropy"):
            return "the model's couplings are not proportional to β"
        return f"the model has no statistic {BOND if observable == BOND else MAGNETIZATION!r}"

    def edges(self, couplings: Couplings, statistic: str) -> tuple[Edge, Edge]:
        low, high = self.user.ranges[statistic]
        return Edge(low), Edge(high)

    def norm(self, statistic: str) -> float:
        return max(map(abs, self.user.ranges[statistic]))

    def seconds(self) -> float:
        return self.user.seconds

    def verify(self, probes: Parameters) -> None:
        """Refuse a solution that fails at these β, h and J, or whose means contradict its pressure."""
        try:
            self._compare_slopes(self.model.couplings(*probes.main))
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
