"""Crossings and peaks. Their rows follow from the curves' rows by linear response."""

import numpy as np

from uqsweep.analysis.scaling.curves import Curves, error, root
from uqsweep.sampling.records import Floats

SIGNIFICANT = 4  # standard errors; a curve has many places at which to stray by chance
NOWHERE = np.full((2, 2), np.nan)


def _with_errors(*quantities: Floats) -> Floats:
    return np.array([(rows[0], error(rows)) for rows in quantities])


def crossing(small: Curves, large: Curves) -> Floats:
    """[[β, error], [U, error]] where the larger size's Binder cumulant clearly rises through the other's."""

    def gap(beta: Floats) -> Floats:
        return large.at(beta)["binder"] - small.at(beta)["binder"]

    rows = gap(large.grid)
    margin = SIGNIFICANT * error(rows) + 1e-6
    above = np.flatnonzero(rows[0] > margin)
    below = np.flatnonzero(rows[0] < -margin)
    if not len(below) or not len(above := above[above > below[np.argmin(rows[0, below])]]):
        return NOWHERE
    beta = root(lambda beta: gap(beta)[0], large.grid[below[below < above[0]][-1]], large.grid[above[0]])
    if np.isnan(beta):
        return NOWHERE
    first, second = small.around(beta), large.around(beta)
    shift = (first.value["binder"] - second.value["binder"]) / (
        second.slope["binder"] - first.slope["binder"]
    )[0]
    return _with_errors(beta + shift, first.value["binder"] + first.slope["binder"][0] * shift)


def peak(curves: Curves, name: str) -> Floats:
    """[[β, error], [height, error]] of a variable's highest point, if the curve falls on both sides of it."""
    heights = curves.on_grid[name][0]
    top = int(np.argmax(np.nan_to_num(heights, nan=-np.inf)))
    if top in (0, len(heights) - 1) or np.isnan(heights[top - 1 : top + 2]).any():
        return NOWHERE

    def fall(beta: Floats) -> Floats:
        return (curves.at(beta - curves.step)[name] - curves.at(beta + curves.step)[name])[0]

    beta = root(fall, curves.grid[top - 1], curves.grid[top + 1])
    if np.isnan(beta):
        return NOWHERE
    there = curves.around(beta)
    return _with_errors(beta - there.slope[name] / there.curvature[name][0], there.value[name])


def where_binder_is(curves: Curves, level: float, near: float) -> float:
    """The β nearest to `near` at which the Binder cumulant rises through `level`, or NaN."""
    excess = curves.on_grid["binder"][0] - level
    if not len(rises := np.flatnonzero((excess[:-1] <= 0) & (excess[1:] > 0))):
        return np.nan
    first = rises[np.argmin(np.abs(curves.grid[rises] - near))]
    return root(lambda beta: curves.at(beta)["binder"][0] - level, *curves.grid[first : first + 2])
