"""Bounds from a cumulant generating function, or from the log partition function of an exponential family."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from uqsweep.errors import InputError
from uqsweep.information.inputs import TOLERANCE, as_budget, as_numbers
from uqsweep.information.result import Bound, Units, one_at_a_time, solve
from uqsweep.information.solver import Cumulant
from uqsweep.models.base import ROUNDING, Floats

Function = Callable[[float], float]
EVERYWHERE = (-math.inf, math.inf)


def cumulant_bound(
    cumulant: Function,
    *,
    budget: ArrayLike,
    mean: float | None = None,
    domain: tuple[float, float] = EVERYWHERE,
    extremes: tuple[float, float] = EVERYWHERE,
) -> Bound:
    """The bound on E_Q f for every Q with R(Q‖P) ≤ `budget`, from Λ(c) = log E_P exp(c f).

    `cumulant` takes one float. Where Λ is infinite, it may return inf or NaN, or raise an arithmetic or value
    error; otherwise state its open `domain`. `extremes` enclose f. Without `mean`, Λ is differentiated.
    """
    if not domain[0] < 0 < domain[1]:
        raise InputError(f"must have 0 inside it, which {domain} does not", "domain")
    if not abs(origin := float(cumulant(0.0))) <= TOLERANCE:
        raise InputError(f"a cumulant generating function is 0 at 0, but this is {origin}", "cumulant")
    spent = as_budget(None, budget)
    assert spent is not None
    rise = _guarded(lambda c: cumulant(c) - origin if domain[0] < c < domain[1] else math.inf)
    return _bound(rise, spent, mean, extremes, 2 * ROUNDING, "cumulant")


def exponential_family_bound(
    observable: ArrayLike,
    *,
    log_partition: Callable[[Any], float],
    baseline: ArrayLike,
    alternative: ArrayLike | None = None,
    budget: ArrayLike | None = None,
    gradient: Callable[[Any], ArrayLike] | None = None,
    extremes: tuple[float, float] = EVERYWHERE,
) -> Bound:
    """The bound on the mean of `observable` · t, for laws with the density exp(θ · t − F(θ)).

    `baseline` and `alternative` are values of θ, and `log_partition` is F, which marks its domain as in
    `cumulant_bound`. Without its `gradient`, F is differentiated, and the error of that widens the bound.
    """
    spent: Floats | float | None = as_budget(alternative, budget)
    theta = as_numbers(baseline, "baseline")
    direction = as_numbers(observable, "observable", theta.shape)
    F = _guarded(log_partition)

    def finite_at(point: Floats, name: str) -> float:
        if (value := F(point[()])) == math.inf:
            raise InputError(f"the log partition function is not finite at {point.tolist()}", name)
        return value

    def line(point: Floats, along: Floats) -> Function:
        start = F(point[()])
        return lambda c: F(point + c * along) - start

    def slope(point: Floats, along: Floats) -> tuple[float, float]:
        """The mean of along · t at `point`, and its error."""
        if gradient is None:
            return _expand(line(point, along), noise, "log_partition")[:2]
        terms = along * as_numbers(gradient(point[()]), "gradient", theta.shape)
        return float(terms.sum()), ROUNDING * float(np.abs(terms).sum())

    start = finite_at(theta, "baseline")
    noise, error, alternative_mean = 2 * ROUNDING * (1 + abs(start)), 0.0, math.nan
    if alternative is not None:
        other = as_numbers(alternative, "alternative", theta.shape)
        end = finite_at(other, "alternative")
        noise += 2 * ROUNDING * abs(end)
        work, error = slope(other, other - theta)
        if (spent := work + start - end) < -1e3 * (error + noise):
            culprit = "log_partition" if gradient is None else "gradient"
            raise InputError(f"it gives the relative entropy {spent:.3g}, which can't be negative", culprit)
        spent = max(spent, noise) if (other != theta).any() else 0.0
        alternative_mean = slope(other, direction)[0]
    assert spent is not None
    mean = slope(theta, direction)[0]
    found = _bound(line(theta, direction), spent, mean, extremes, noise + error, "log_partition")
    return found._replace(alternative_mean=alternative_mean)


def _guarded(function: Callable[[Any], float]) -> Callable[[Any], float]:
    """`function`, with inf outside its domain."""

    def guarded(argument: Any) -> float:
        try:
            with np.errstate(all="ignore"):
                value = np.asarray(function(argument))
        except (ArithmeticError, ValueError):
            return math.inf
        return float(value.item().real) if np.isfinite(value) and np.isreal(value) else math.inf

    return guarded


class _Expansion(NamedTuple):
    slope: float
    slope_error: float
    curvature: float
    scale: float  # a step over which the function bends noticeably


def _expand(rise: Function, noise: float, name: str) -> _Expansion:
    """Two derivatives at 0 of a convex function that is 0 there, by Richardson extrapolation."""
    step = 2.0**-40
    while step < 2.0**40 and abs(rise(2 * step) + rise(-2 * step)) < 0.1:
        if abs(rise(2 * step)) > 1e6:  # so nearly linear that its bending would be rounding
            break
        step *= 2
    steps = step / 2.0 ** np.arange(12)
    forward, backward = (np.array([rise(sign * each) for each in steps.tolist()]) for sign in (1, -1))
    if not np.isfinite(forward + backward).all():
        raise InputError("it must be finite on both sides of the point where it is expanded", name)
    noise += ROUNDING * np.abs(forward)
    if (forward + backward < -1e3 * noise).any():
        raise InputError("it is not convex", name)
    slope, error = _extrapolate((forward - backward) / (2 * steps), noise / steps)
    curvature, _ = _extrapolate((forward + backward) / steps**2, 4 * noise / steps**2)
    return _Expansion(slope, error, max(curvature, 0.0), step)


def _extrapolate(estimates: Floats, noise: Floats) -> tuple[float, float]:
    """The limit, and its error, of estimates whose errors are even in a step that halves each time."""
    candidates: list[tuple[float, float]] = []
    for order in range(1, 7):
        change = np.diff(estimates)
        estimates = estimates[1:] + change / (4**order - 1)
        candidates += zip((np.abs(change) + 2 * noise[order:]).tolist(), estimates.tolist(), strict=True)
    error, limit = min(candidates)
    return limit, error


def _bound(
    rise: Function,
    budget: Floats | float,
    mean: float | None,
    extremes: tuple[float, float],
    noise: float,
    name: str,
) -> Bound:
    expansion = _expand(rise, noise, name)
    mean = expansion.slope if mean is None else float(as_numbers(mean, "mean", ()))
    units = Units(mean, 1 / expansion.scale)
    slack = 10 * expansion.slope_error + 1e-6 * units.scale
    near = expansion.scale / 2**20
    if not -rise(-near) - noise - near * slack <= near * mean <= rise(near) + noise + near * slack:
        raise InputError(
            f"it has the slope {expansion.slope:.6g} where the mean is given as {mean:.6g}", name
        )
    if not extremes[0] - slack <= mean <= extremes[1] + slack:
        raise InputError(f"{extremes} does not enclose the mean, {mean:.6g}", "extremes")

    def centred(c: float) -> tuple[float]:
        tilt = c / units.scale
        value, chords = rise(tilt), (rise(part * tilt) / part for part in (0.5, 0.99))
        # Past a pole a formula may turn finite again, but it then fails to lie above its tangent and chords.
        convex = value >= max(tilt * mean, *chords) - abs(tilt) * slack - 1e3 * noise
        return (value - tilt * mean + ROUNDING * abs(value) if convex else math.inf,)

    variance = expansion.curvature / units.scale**2
    low, high = units.of(np.array(extremes))
    cumulant = Cumulant(
        at=one_at_a_time(centred), slopes=(0, 0), variance=variance, range=(low, high), error=noise
    )
    return solve(cumulant, budget, units=units, variance=variance, extremes=extremes)
