"""The critical point and its exponents, from the curves of several sizes.

At β_c the Binder cumulant U tends to its critical value (Binder, Z. Phys. B 43, 119, 1981). The exponents are
measured where each size's U equals one common value, so they do not inherit the error of β_c, and much of the
noise cancels. There N⟨O²⟩ grows as L^(γ/ν), and dU/dβ as L^(1/ν). This is scaling "at fixed phenomenological
coupling" (see Parisen Toldin, Phys. Rev. E 84, 025703, 2011).
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from uqsweep.errors import InputError
from uqsweep.scaling.corrections import (
    LEAST_SIZES,
    LOG_SLOPE,
    LOG_SQUARE,
    Ansatz,
    Fit,
    SizeValues,
    extrapolate,
)
from uqsweep.scaling.curves import BINDER, ORDERED_BINDER, RELATIVE_LENGTH, Curves, disordered_binder
from uqsweep.scaling.landmarks import crossing, where_binder_is

WORST_MISFIT = 3  # χ² per value. Of 9 values, chance gives that once in 700 times
CLEAR = 2.5  # standard errors by which a slope, or 1/ν, must exceed 0 for its logarithm or inverse to serve
ESTIMATES = {
    "beta_c": "critical inverse temperature",
    "temperature_c": "critical temperature",
    "nu": "exponent ν of the correlation length",
    "gamma_over_nu": "exponent γ/ν of the susceptibility",
    "beta_over_nu": "exponent β/ν of the order parameter",
    "binder_c": "critical Binder cumulant",
    "omega": "exponent ω of the leading correction",
}


class CriticalPoint(NamedTuple):
    estimates: dict[str, tuple[float, float]]  # value and error
    measured: list[SizeValues]  # of the sizes that reach the critical point
    fit: Fit  # the final one
    misfit: float  # its χ² per value


class OutOfReach(InputError):
    """The data are too thin near the transition. `landmarks.bracket` says where more are needed."""


def _place(beta: float) -> str:
    return f"β = {beta:.5g} (T = {1 / beta:.5g})"


def _crossing_names(curves: Sequence[Curves]) -> list[str]:
    """The curves that place β_c. In a field ξ is that of connected correlations, and ξ/L peaks."""
    model = curves[0].model
    has_length = all(np.isfinite(each.on_grid.get(RELATIVE_LENGTH, np.nan)).any() for each in curves)
    return [RELATIVE_LENGTH, BINDER] if has_length and not model.has_random_field else [BINDER]


def _first_guess(curves: Sequence[Curves], names: Sequence[str]) -> float:
    """The crossing of the largest sizes that clearly have one."""
    for name, index in product(names, reversed(range(len(curves) - 1))):
        for large in reversed(curves[index + 1 :]):
            if np.isfinite(beta := crossing(curves[index], large, name)[0]):
                return float(beta)
    raise OutOfReach(
        f"the Binder cumulants of sizes {[each.size for each in curves]} have no clear crossing within "
        "reach of the data"
    )


def _measure(curves: Sequence[Curves], beta: float, names: Sequence[str]) -> list[SizeValues]:
    """What the fit needs, from each size that reaches β, and the cumulant that the largest has there."""
    measured: list[SizeValues] = []
    level = np.nan
    for each in reversed(curves):
        binder, binder_slope, _ = each.derivatives(BINDER, beta)
        if np.isnan(level) and np.isfinite(binder_slope[0]):
            level = binder[0]
        matched = where_binder_is(each, level, beta)
        square = each.following("order_square", matched)[0] * each.lattice.n_spins
        slope = each.following(BINDER, matched)[1]
        # To first order, the error of a logarithm is the relative error.
        rows, slopes = [binder, square / square[0], slope / slope[0]], [binder_slope[0], 0, 0]
        if RELATIVE_LENGTH in names:
            ratio, ratio_slope, _ = each.derivatives(RELATIVE_LENGTH, beta)
            rows, slopes = [*rows, ratio], [*slopes, ratio_slope[0]]
        if np.isnan([slope[0], *slopes]).any():
            continue
        values = np.array(rows)[:, 0]
        deviations = rows - values[:, None]
        covariance = deviations @ deviations.T / deviations.shape[1]
        if slope[0] < 0 or CLEAR * np.sqrt(covariance[LOG_SLOPE, LOG_SLOPE]) > 1:
            raise OutOfReach(f"the Binder cumulant's slope at size {each.size} is lost in noise")
        values[[LOG_SQUARE, LOG_SLOPE]] = np.log([square[0], slope[0]])
        measured.insert(0, SizeValues(each.size, values, covariance, np.array(slopes)))
    if len(measured) < LEAST_SIZES:
        missing = sorted({each.size for each in curves} - {each.size for each in measured})
        raise OutOfReach(
            f"scaling needs {LEAST_SIZES} sizes near {_place(beta)}, and the data of sizes {missing} do "
            "not reach there"
        )
    return measured


def _held_in_fit(held: Mapping[str, float], dimension: int) -> dict[str, float]:
    """The values held, as unknowns of the fit. Both γ/ν and β/ν say how O shrinks with L."""
    unknowns = {name: held[name] for name in ("binder_c", "gamma_over_nu") if name in held}
    if "beta_c" in held:
        unknowns["shift"] = 0.0
    if "nu" in held:
        unknowns["inverse_nu"] = 1 / held["nu"]
    if "beta_over_nu" in held:
        implied = dimension - 2 * held["beta_over_nu"]
        if abs(unknowns.setdefault("gamma_over_nu", implied) - implied) > 0.01:  # typed to two decimals
            raise InputError(f"the values held contradict γ/ν + 2β/ν = {dimension}; hold only one of the two")
    return unknowns


def critical_point(curves: Sequence[Curves], held: Mapping[str, float]) -> CriticalPoint:
    """Fit `curves`, which are in order of size, with some of the estimates `held`."""
    if len(curves) < LEAST_SIZES:
        raise InputError(f"scaling needs {LEAST_SIZES} sizes or more, not {[each.size for each in curves]}")
    dimension = len(curves[0].lattice.shape)  # the power of the size in the number of spins
    model, names = curves[0].model, _crossing_names(curves)
    if model.has_random_field and "gamma_over_nu" in held:
        raise InputError("with a random field the fit does not measure γ/ν: hold beta_over_nu")
    unknowns, ansatz = _held_in_fit(held, dimension), Ansatz.of(model, lines=2 + len(names))
    beta = held["beta_c"] if "beta_c" in held else _first_guess(curves, names)
    for _ in range(5):  # the fit is linear about the trial β, which it mostly moves once or not at all
        measured = _measure(curves, beta, names)
        fit = extrapolate(measured, unknowns, held.get("omega"), ansatz)
        beta += fit.values["shift"]
        if abs(fit.values["shift"]) <= fit.errors["shift"]:
            break
    else:
        raise OutOfReach(f"the fit does not settle near {_place(beta)}, and may need more sizes")

    found = {name: (float(fit.values[name]), float(fit.errors[name])) for name in fit.values}
    (inverse, inverse_error), (gamma, gamma_error) = found["inverse_nu"], found["gamma_over_nu"]
    # Only noise can make 1/ν exceed the dimension, which is its value at a first-order transition.
    # The small 1/ν of a glass is seldom clear of 0, and its β_c is wanted all the same.
    least = (1 if model.is_averaged else CLEAR) * inverse_error
    if "nu" not in held and not least < inverse < dimension:
        more = "add samples" if model.is_averaged else "run longer"
        raise InputError(f"sizes {fit.sizes} do not determine ν: add larger sizes, {more}, or hold nu")
    estimates = {
        "beta_c": (beta, found["shift"][1]),
        "nu": (1 / inverse, 1 / (inverse - inverse_error) - 1 / inverse),  # the longer side of its interval
        "gamma_over_nu": (gamma, gamma_error),
        "beta_over_nu": ((dimension - gamma) / 2, gamma_error / 2),
        "binder_c": found["binder_c"],
        "omega": found["omega"],
    }
    if model.has_random_field:  # N⟨O²⟩ is then the disconnected susceptibility, which grows faster
        estimates["gamma_over_nu"] = np.nan, np.nan
    misfit, binder = fit.chi_square / (ansatz.lines * len(fit.sizes)), fit.values["binder_c"]
    # Disorder brings U* close to 2/3, in two dimensions or with a random field, and noise may carry it past.
    greatest = ORDERED_BINDER + model.is_averaged * CLEAR * fit.errors["binder_c"]
    if misfit > WORST_MISFIT or not disordered_binder(model.order) < binder < greatest:
        cause = f"χ² is {misfit:.3g} per value" if misfit > WORST_MISFIT else f"U* = {binder:.3g}"
        remedy = f"check the {' and '.join(held)} held" if held else "add larger sizes"
        raise InputError(f"the data do not follow finite-size scaling ({cause}): {remedy}")
    estimates |= {name: (float(value), 0.0) for name, value in held.items()}
    estimates["temperature_c"] = 1 / beta, estimates["beta_c"][1] / beta**2
    return CriticalPoint(estimates, measured, fit, misfit)
