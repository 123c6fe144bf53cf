"""The critical point and its exponents, from the curves of several sizes.

At β_c the Binder cumulant U tends to its critical value (Binder, Z. Phys. B 43, 119, 1981). The exponents are
measured where each size's U equals one common value, so they do not inherit the error of β_c, and much of the
noise cancels. There N⟨O²⟩ grows as L^(γ/ν), and dU/dβ as L^(1/ν). This is scaling "at fixed phenomenological
coupling" (see Parisen Toldin, Phys. Rev. E 84, 025703, 2011).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uqsweep.errors import InputError
from uqsweep.scaling.corrections import LEAST_SIZES, LOG_SLOPE, Ansatz, Fit, SizeValues, extrapolate
from uqsweep.scaling.curves import BINDER, ORDERED_BINDER, Curves, disordered_binder
from uqsweep.scaling.landmarks import crossing, where_binder_is

WORST_MISFIT = 3  # χ² per value. Of 9 values, chance gives that once in 700 times
CLEAR = 2.5  # standard errors by which a slope, or 1/ν, must exceed 0 for its logarithm or inverse to serve


class CriticalPoint(NamedTuple):
    estimates: dict[str, tuple[float, float]]  # value and error
    measured: list[SizeValues]  # of the sizes that reach the critical point
    fit: Fit  # the final one
    misfit: float  # its χ² per value


class OutOfReach(InputError):
    """The data are too thin near the transition. `landmarks.bracket` says where more are needed."""


def _place(beta: float) -> str:
    return f"β = {beta:.5g} (T = {1 / beta:.5g})"


def _first_guess(curves: Sequence[Curves]) -> float:
    """The crossing of the largest sizes that clearly have one."""
    for index in reversed(range(len(curves) - 1)):
        for large in reversed(curves[index + 1 :]):
            if np.isfinite(beta := crossing(curves[index], large)[0]):
                return float(beta)
    raise OutOfReach(
        f"the Binder cumulants of sizes {[each.size for each in curves]} have no clear crossing within "
        "reach of the data"
    )


def _measure(curves: Sequence[Curves], beta: float) -> list[SizeValues]:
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
        if np.isnan(slope[0]):
            continue
        # To first order, the error of a logarithm is the relative error.
        deviations = np.array([binder - binder[0], square / square[0] - 1, slope / slope[0] - 1])
        covariance = deviations @ deviations.T / deviations.shape[1]
        if slope[0] < 0 or CLEAR * np.sqrt(covariance[LOG_SLOPE, LOG_SLOPE]) > 1:
            raise OutOfReach(f"the Binder cumulant's slope at size {each.size} is lost in noise")
        values = np.array([binder[0], np.log(square[0]), np.log(slope[0])])
        measured.insert(0, SizeValues(each.size, values, covariance, binder_slope[0]))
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
    unknowns = _held_in_fit(held, dimension)
    beta = held["beta_c"] if "beta_c" in held else _first_guess(curves)
    for _ in range(5):  # the fit is linear about the trial β, which it mostly moves once or not at all
        measured = _measure(curves, beta)
        fit = extrapolate(measured, unknowns, held.get("omega"), Ansatz.of(curves[0].lattice))
        beta += fit.values["shift"]
        if abs(fit.values["shift"]) <= fit.errors["shift"]:
            break
    else:
        raise OutOfReach(f"the fit does not settle near {_place(beta)}, and may need more sizes")

    found = {name: (float(fit.values[name]), float(fit.errors[name])) for name in fit.values}
    (inverse, inverse_error), (gamma, gamma_error) = found["inverse_nu"], found["gamma_over_nu"]
    # Only noise can make 1/ν exceed the dimension, which is its value at a first-order transition.
    if "nu" not in held and not CLEAR * inverse_error < inverse < dimension:
        raise InputError(f"sizes {fit.sizes} do not determine ν: add larger sizes, run longer, or hold nu")
    estimates = {
        "beta_c": (beta, found["shift"][1]),
        "nu": (1 / inverse, 1 / (inverse - inverse_error) - 1 / inverse),  # the longer side of its interval
        "gamma_over_nu": (gamma, gamma_error),
        "beta_over_nu": ((dimension - gamma) / 2, gamma_error / 2),
        "binder_c": found["binder_c"],
        "omega": found["omega"],
    }
    misfit, binder = fit.chi_square / (3 * len(fit.sizes)), fit.values["binder_c"]
    if misfit > WORST_MISFIT or not disordered_binder(curves[0].model.order) < binder < ORDERED_BINDER:
        cause = f"χ² is {misfit:.3g} per value" if misfit > WORST_MISFIT else f"U* = {binder:.3g}"
        remedy = f"check the {' and '.join(held)} held" if held else "add larger sizes"
        raise InputError(f"the data do not follow finite-size scaling ({cause}): {remedy}")
    estimates |= {name: (float(value), 0.0) for name, value in held.items()}
    estimates["temperature_c"] = 1 / beta, estimates["beta_c"][1] / beta**2
    return CriticalPoint(estimates, measured, fit, misfit)
