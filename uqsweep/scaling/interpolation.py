"""Curves through values that are known only at the simulated β, such as ξ/L."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.interpolate import make_interp_spline

from uqsweep.models.base import Floats
from uqsweep.sampling.statistics.reweighting import RESAMPLES
from uqsweep.scaling.curves import Curves, SizedModel

PIECES = 16  # into which the grid cuts each interval


def drawn(values: Floats, errors: Floats, rng: np.random.Generator, correlation: float = 0) -> Floats:
    """Rows for values with Gaussian errors, of which any two have this correlation."""
    own, shared = rng.standard_normal((1 + RESAMPLES, len(values))), rng.standard_normal((1 + RESAMPLES, 1))
    noise = np.sqrt(1 - correlation) * own + np.sqrt(correlation) * shared
    noise[0] = 0
    return values + errors * noise


class InterpolatedCurves(Curves):
    """Splines through rows of values, at two or more rising β. The rows may be `drawn`, or any resamples.

    The error also holds that of the interpolation, in two parts: the gap to the spline of one degree less,
    and Lagrange's remainder for an exponential as steep as the data, since that gap may vanish by chance.
    """

    def __init__(
        self, model: SizedModel, beta: Floats, rows: Mapping[str, Floats], rng: np.random.Generator
    ) -> None:
        super().__init__(model, beta)
        self.grid = np.interp(np.arange(PIECES * (len(beta) - 1) + 1) / PIECES, np.arange(len(beta)), beta)
        self._rows, self._degree = rows, min(len(beta) - 1, 3)
        self._multipliers = rng.standard_normal((len(next(iter(rows.values()))), 2))
        self._multipliers[0] = 0

    def at(self, beta: Floats) -> dict[str, Floats]:
        beta = np.where((self.given[0] <= beta) & (beta <= self.given[-1]), beta, np.nan)
        found = {}
        for name, rows in self._rows.items():
            curves = make_interp_spline(self.given, rows, self._degree, axis=1)(beta)
            lower = make_interp_spline(self.given, rows[0], max(self._degree - 1, 1))(beta)
            found[name] = curves + self._multipliers @ [curves[0] - lower, self._remainder(rows[0], beta)]
        return found

    def _remainder(self, values: Floats, beta: Floats) -> Floats:
        """From the points nearest to each β: as many as one piece of the spline rests on."""
        count = self._degree + 1
        near = np.argsort(np.abs(beta[:, None] - self.given), axis=1)[:, :count]
        height = np.abs(values[near]).mean(axis=1)
        rate = np.ptp(values[near], axis=1) / np.ptp(self.given[near], axis=1) / height
        return (
            height * rate**count * np.prod(beta[:, None] - self.given[near], axis=1) / math.factorial(count)
        )
