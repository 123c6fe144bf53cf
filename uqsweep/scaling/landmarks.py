"""Where curves cross, peak or pass a level. Each gives the rows of β, which are NaN if there is none."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from uqsweep.models.base import Floats
from uqsweep.scaling.curves import BINDER, Curves, with_spread

SIGNIFICANT = 4  # standard errors; a curve has many places at which to stray by chance
STEEP = 3  # standard errors by which the slopes of two curves must differ at one place
ROUNDING = 1e-9  # two exact Binder cumulants that lie closer than this may differ by rounding alone
NOWHERE = np.array([np.nan])  # it broadcasts against any rows


@np.errstate(divide="ignore", invalid="ignore")  # a flat curve gives NaN
def _zero(function: Callable[[float], tuple[Floats, Floats]], beta: float, tolerance: float) -> Floats:
    """Newton's method on the rows of a function and its slope. The other rows follow row 0 linearly."""
    for _ in range(10):  # it mostly takes three steps
        value, slope = function(beta)
        rows = beta - value / slope[0]
        if not abs(rows[0] - beta) > tolerance:
            return rows
        beta = rows[0]
    return NOWHERE


def _gap(large: Floats, small: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The difference of two curves, and where it is clearly not 0."""
    gap, error = with_spread(large - small)
    return gap, np.abs(gap) > SIGNIFICANT * error + ROUNDING


def _swap(gap: Floats) -> tuple[int | None, int | None]:
    """The last negative and the first positive entry that follow the most negative one."""
    below, above = np.flatnonzero(gap < 0), np.flatnonzero(gap > 0)
    above = above[above > np.argmin(gap)] if len(below) else above
    below = below[below < above[0]] if len(above) else below
    return below[-1] if len(below) else None, above[0] if len(above) else None


def bracket(curves: Sequence[Curves]) -> tuple[float, float]:
    """The given values of β between which the Binder cumulants swap their order. An open end is 0 or ∞.

    At each β the largest sizes that clearly differ decide. No curve needs to reach from one β to the next.
    """
    beta = np.unique(np.concatenate([each.given for each in curves]))
    gaps = np.zeros(len(beta))
    for small, large in combinations([each.at(beta)[BINDER] for each in curves], 2):
        gap, is_clear = _gap(large, small)
        gaps[is_clear] = gap[is_clear]
    below, above = _swap(gaps)
    return 0.0 if below is None else beta[below], np.inf if above is None else beta[above]


def crossing(small: Curves, large: Curves, name: str = BINDER) -> Floats:
    """Where the larger size's curve rises from clearly below the other's to clearly above it.

    Those of a glass hardly part on the cold side. But shared samples give precise slopes, so for averages it
    is enough to rise above the other with a slope that is clearly greater.
    """
    gap, is_clear = _gap(large.on_grid[name], small.rows(name, large.grid))
    below, above = _swap(np.where(is_clear, gap, 0))
    needs_slope = below is not None and above is None and large.model.is_averaged
    if needs_slope:
        above = _swap(np.where(is_clear | (gap > 0), gap, 0))[1]
    if below is None or above is None:
        return NOWHERE
    between = slice(below, above + 1)
    ends, start = large.grid[between], np.nanargmin(np.abs(gap[between]))

    def difference(beta: float) -> tuple[Floats, Floats]:
        value, slope, _ = np.subtract(large.derivatives(name, beta), small.derivatives(name, beta))
        return value, slope

    rows = _zero(difference, ends[start], large.step)
    if not ends[0] <= rows[0] <= ends[-1]:
        return NOWHERE
    slope, error = with_spread(difference(rows[0])[1])
    return NOWHERE if needs_slope and not slope > STEEP * error else rows


def peak(curves: Curves, name: str) -> Floats:
    """Where an observable is largest, if it rises before that and falls after, by two standard errors."""
    rise, error = with_spread(np.diff(curves.on_grid[name]))
    top = np.argmax(np.nan_to_num(curves.on_grid[name][0], nan=-np.inf))
    if not ((rise > 2 * error)[:top].any() and (rise < -2 * error)[top:].any()):
        return NOWHERE
    rows = _zero(lambda beta: curves.derivatives(name, beta)[1:], curves.grid[top], curves.step)
    return rows if curves.grid[top - 1] <= rows[0] <= curves.grid[top + 1] else NOWHERE


def where_binder_is(curves: Curves, level: float, near: float) -> Floats:
    """Where the Binder cumulant equals `level`, by a search from β = `near`."""

    def excess(beta: float) -> tuple[Floats, Floats]:
        value, slope, _ = curves.derivatives(BINDER, beta)
        return value - level, slope

    return _zero(excess, near, curves.step)
