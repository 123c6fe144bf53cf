"""The robustness study: the worst case over a neighbourhood of one model."""

from collections.abc import Mapping

import numpy as np

from uqsweep.information.gibbs import relative_entropy
from uqsweep.studies.bands import RobustBand
from uqsweep.studies.base import Floats, Points
from uqsweep.studies.exact_band import ExactBand


class Robustness(RobustBand, ExactBand):
    def seconds(self, points: Points) -> Floats:
        ends = self.within.ends(self.model.parameters(points)) if self.within else []
        return sum((self.state_seconds("baseline", end) for end in ends), super().seconds(points))

    def batch(self, points: Points) -> Mapping[str, Floats]:
        parameters = self.model.parameters(points)
        baseline = self.measure(self.model, parameters, [self.observable])
        if self.within is None:
            rate, error = points["budget"], np.zeros_like(points["budget"])
        else:
            ends = [self.measure(self.model, end, baseline.couplings) for end in self.within.ends(parameters)]
            rate, error = np.max([relative_entropy(end, baseline) for end in ends], axis=0)
        return self.band(baseline, baseline.cumulant(self.observable), rate, error)
