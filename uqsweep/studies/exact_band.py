"""The exact method, as far as the bounds and robustness studies share it."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.information.gibbs import Gibbs
from uqsweep.information.solver import Cumulant, bound, linearized_width
from uqsweep.models.base import BOND, MAGNETIZATION
from uqsweep.models.hamiltonian import Parameters
from uqsweep.solutions.base import Family
from uqsweep.solutions.infinite.square import InfiniteSquare, corner_seconds
from uqsweep.studies.bands import Band
from uqsweep.studies.base import Axes, Floats, Points, Values, Variable
from uqsweep.studies.settings import blaming
from uqsweep.studies.solved import SolvedStudy

_BATCH = 12288  # points whose working arrays stay in the CPU's cache
_STEPS = 10  # evaluations of the tilted baseline, for its variance and both ends of a band


class ExactBand(Band, SolvedStudy):
    def variables(self) -> Mapping[str, Variable]:
        error = Variable(
            "numerical error of the relative entropy",
            "covers the errors of r and of the baseline's pressure; the bounds add it to r",
        )
        mean_error = Variable("numerical error of the means", "an estimate for each mean, beyond rounding")
        return {**super().variables(), "relative_entropy_error": error, "mean_error": mean_error}

    def families(self) -> list[Family]:
        return [self.family("baseline", [self.observable]), *super().families()]

    def check(self, axes: Axes) -> None:
        super().check(axes)
        self.check_solutions(axes, 'method = "sampled" simulates it at a finite size')
        baseline = self.sides()["baseline"].model
        with blaming("observable", f"{baseline} can't be tilted by {self.observable!r}: "):
            self.family("baseline", [self.observable])

    def seconds(self, points: Points) -> Floats:
        total = self.search_seconds(points)
        for role, side in self.sides().items():
            total += self.family(role).state_seconds(Parameters.of(side.parameters(points)))
        return total

    def search_seconds(self, points: Points) -> Floats:
        """The estimated CPU time of the baseline's variance and both ends of a band."""
        family, side = self.family("baseline", [self.observable]), self.sides()["baseline"]
        total = np.full(len(points["beta"]), _STEPS * (family.seconds() + 1e-8))
        if not isinstance(family, InfiniteSquare):
            return total
        # The cost lies in the tilts that come near a critical point: weights fitted to timings.
        own = side.parameters(points)
        couplings = side.couplings(own)
        B, K = couplings[MAGNETIZATION], own["beta"] * own["J"]
        if self.observable == MAGNETIZATION:
            return total + 2 * corner_seconds(B, K) + corner_seconds(0, K)
        if BOND in couplings:
            return total + (B != 0) * 4 * corner_seconds(B, K)
        # Without a field, the lower end tilts a mean field about as far as the antiferromagnet.
        mirrored = corner_seconds(B, -np.abs(K)) / (1 + (30 * own["beta"] * own["h"]) ** 2)
        return total + (B != 0) * (3e-3 + 6 * mirrored)

    def remarks(self, points: Points, values: Mapping[str, NDArray[Any]]) -> Mapping[str, int]:
        rate, error = values["relative_entropy_rate"], values["relative_entropy_error"]
        mean, rough = values["baseline_mean"], values["mean_error"] > 1e-8
        blurred = (error > 0.01 * rate) & (np.minimum(values["upper"] - mean, mean - values["lower"]) > 1e-4)
        concerns = {
            "the band may be wider than the exact one, since relative_entropy_error is over 1% of r": blurred,
            "a mean is less accurate than 1e-8, as happens near a critical point; see mean_error": rough,
        }
        return {message: int(where.sum()) for message, where in concerns.items() if where.any()}

    def compute(self, points: Points) -> Values:
        names, length = list(self.variables()), len(points["beta"])
        # Having freed one array this large, malloc keeps the batches' memory and pages it in only once.
        values = dict(zip(names, np.empty((len(names), length)), strict=True))
        for start in range(0, length, _BATCH):
            part = slice(start, start + _BATCH)
            batch = self.batch(
                {name: np.ascontiguousarray(each[part], float) for name, each in points.items()}
            )
            for name, each in values.items():
                each[part] = batch[name]
        return values

    @abstractmethod
    def batch(self, points: Points) -> Mapping[str, Floats]:
        """Every variable, at no more than `_BATCH` points."""

    def measure(self, role: str, parameters: Points, wanted: Collection[str]) -> Gibbs:
        side = self.sides()[role]
        gibbs = Gibbs(self.family(role), side.couplings(parameters), wanted, side.sign)
        side.require_finite(gibbs.state.pressure, parameters)
        return gibbs

    def band(self, baseline: Gibbs, cumulant: Cumulant, rate: Floats, error: Floats) -> dict[str, Floats]:
        """The variables that follow from the baseline, a relative entropy per site and its error."""
        mean, variance = baseline.state.means[self.observable], np.asarray(cumulant.variance)
        budget, width = rate + error, linearized_width(variance, rate)
        return {
            "baseline_mean": mean,
            "baseline_variance": variance,
            "relative_entropy_rate": rate,
            "relative_entropy_error": error + (budget > 0) * np.asarray(cumulant.error),
            "mean_error": np.full_like(mean, baseline.state.mean_error),
            **bound(cumulant, budget)._asdict(),
            "linearized_lower": mean - width,
            "linearized_upper": mean + width,
        }
