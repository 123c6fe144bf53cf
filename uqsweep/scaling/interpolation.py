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

    A spline passes over a β at which its rows are not all finite.
    """

    def __init__(
        self, model: SizedModel, beta: Floats, rows: Mapping[str, Floats], rng: np.random.Generator
    ) -> None:
        super().__init__(model, beta)
        self.grid = np.interp(np.arange(PIECES * (len(beta) - 1) + 1) / PIECES, np.arange(len(beta)), beta)
        self._splines = {name: _Spline(beta, each, rng) for name, each in rows.items()}

    def at(self, beta: Floats) -> dict[str, Floats]:
        return {name: spline.at(beta) for name, spline in self._splines.items()}

    def rows(self, name: str, beta: Floats) -> Floats:
        return self._splines[name].at(beta)


class _Spline:
    """Its error also holds that of the interpolation, in two parts: the gap to the spline of one degree less,
    and Lagrange's remainder for an exponential as steep as the data, since that gap may vanish by chance.
    """

    def __init__(self, beta: Floats, rows: Floats, rng: np.random.Generator) -> None:
        known = np.isfinite(rows).all(axis=0)
        self.given, self.values, self.degree = beta[known], rows[0, known], min(int(known.sum()) - 1, 3)
        self.multipliers = rng.standard_normal((len(rows), 2))
        self.multipliers[0] = 0
        if self.degree > 0:
            self.through_rows = make_interp_spline(self.given, rows[:, known], self.degree, axis=1)
            self.lower = make_interp_spline(self.given, self.values, max(self.degree - 1, 1))

    def at(self, beta: Floats) -> Floats:
        if self.degree < 1:
            return np.full((len(self.multipliers), len(beta)), np.nan)
        beta = np.where((self.given[0] <= beta) & (beta <= self.given[-1]), beta, np.nan)
        curves = self.through_rows(beta)
        return curves + self.multipliers @ [curves[0] - self.lower(beta), self._remainder(beta)]

    def _remainder(self, beta: Floats) -> Floats:
        """From the points around each β: as many as one piece of the spline rests on."""
        count = self.degree + 1
        first = np.clip(np.searchsorted(self.given, beta) - count // 2, 0, len(self.given) - count)
        near = first[:, None] + np.arange(count)
        values, given = self.values[near], self.given[near]
        height = np.abs(values).mean(axis=1)
        rate = np.ptp(values, axis=1) / np.ptp(given, axis=1) / np.where(height, height, 1)
        return height * rate**count * np.prod(beta[:, None] - given, axis=1) / math.factorial(count)
