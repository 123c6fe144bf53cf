"""The critical point and its exponents, from the curves of several sizes.

At β_c the Binder cumulant tends to its critical value. The exponents are measured where each size's cumulant
equals one common value (Hasenbusch, 1999), so they do not inherit the error of β_c, and much of the noise
cancels. There N⟨m²⟩ grows as L^(γ/ν), the ratio R = ⟨|m|⟩²/⟨m²⟩ tends to a constant, which shows the
corrections most clearly, and dR/dβ grows as L^(1/ν).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uqsweep.analysis.scaling.corrections import Series, extrapolate
from uqsweep.analysis.scaling.curves import Curves, correlation, error
from uqsweep.analysis.scaling.landmarks import crossing, where_binder_is
from uqsweep.errors import InputError
from uqsweep.sampling.records import Floats

LEAST_SIZES = 3
WORST_MISFIT = 3
ENOUGH_SIZES = 7  # to judge the corrections by
RATIO_SCALE = 0.1  # ratios of moments vary about this much, where logarithms vary by 1
Estimate = tuple[float, float]


class Critical(NamedTuple):
    estimates: dict[str, Estimate]
    curves: list[Curves]  # those that the fit used
    measured: dict[str, Floats]  # what it was given, as (sizes, [value, error])
    misfit: float  # χ² per datum


def _listed(curves: Sequence[Curves]) -> str:
    return ", ".join(str(each.size) for each in curves)


def _first_guess(curves: Sequence[Curves]) -> float:
    """The crossing of the largest sizes that clearly have one."""
    for index in range(len(curves) - 2, -1, -1):
        for large in curves[:index:-1]:
            if np.isfinite(beta := crossing(curves[index], large)[0, 0]):
                return float(beta)
    raise InputError(
        f"the Binder cumulants of sizes {_listed(curves)} have no clear crossing within reach of the data: "
        "widen the range of β, make its steps finer, or run longer"
    )


def _measure(curves: Curves, beta: float, level: float) -> dict[str, Floats] | None:
    """The rows of what the fit needs from one size, if it reaches that far."""
    matched = where_binder_is(curves, level, beta)
    if not (curves.reaches(beta) and np.isfinite(matched) and curves.reaches(matched)):
        return None
    here, (value, slope, curvature) = curves.around(beta), curves.around(matched)
    shift = (level - value["binder"]) / slope["binder"][0]
    return {
        "binder": here.value["binder"],
        "binder_slope": here.slope["binder"],
        "ratio": value["ratio"] + slope["ratio"][0] * shift,
        "square": value["square"] + slope["square"][0] * shift,
        "ratio_slope": slope["ratio"] + curvature["ratio"][0] * shift,
    }


class _Linear(NamedTuple):
    """Values that are a sum of parameters times columns. A parameter that is held has its value in `held`."""

    data: Floats
    columns: Mapping[str, Floats]
    scale: float = 1.0

    def series(self, held: Mapping[str, float]) -> Series:
        values = self.data[:, 0] - sum(
            held[name] * self.columns[name] for name in self.columns if name in held
        )
        free = [column for name, column in self.columns.items() if name not in held]
        return Series(values, self.data[:, 1], np.reshape(free, (len(free), len(values))).T, self.scale)


def _possible_omegas(sizes: Floats, square: Floats) -> Floats:
    """The susceptibility's regular part is a correction of exponent γ/ν, so ω is not much larger.

    A few sizes can pass slow corrections off as a shift of the estimates, so they must allow for slower ones.
    """
    roughly = np.polyfit(np.log(sizes), np.log(square), 1)[0]
    return np.geomspace(0.4 if len(sizes) >= ENOUGH_SIZES else 0.15, 1.2 * max(roughly, 0.4), 32)


def _fit(curves: Sequence[Curves], beta: float, fixed: Mapping[str, float]) -> Critical:
    """One fit, linear about `beta`."""
    reaching = [each for each in curves if each.reaches(beta)]
    level = float(reaching[-1].around(beta).value["binder"][0]) if reaching else np.nan
    found = {each: rows for each in reaching if (rows := _measure(each, beta, level))}
    if len(found) < LEAST_SIZES:
        missing = _listed([each for each in curves if each not in found])
        raise InputError(
            f"scaling needs {LEAST_SIZES} sizes near β = {beta:.5g}, and the data of sizes {missing} do not "
            "reach there: add values of β close to it"
        )
    sizes = np.array([each.size for each in found], float)
    measured = {
        name: np.array([(rows[name][0], error(rows[name])) for rows in found.values()])
        for name in next(iter(found.values()))
    }
    if not all(
        (3 * measured[name][:, 1] < measured[name][:, 0]).all() for name in ("binder_slope", "ratio_slope")
    ):
        raise InputError(f"the slopes of the cumulants at β = {beta:.5g} are lost in noise: run longer")

    def power_law(name: str, exponent: str) -> _Linear:
        value, spread = measured[name].T
        return _Linear(
            np.column_stack([np.log(value), spread / value]), {name: sizes**0, exponent: np.log(sizes)}
        )

    models = [
        _Linear(
            measured["binder"], {"binder_c": sizes**0, "shift": -measured["binder_slope"][:, 0]}, RATIO_SCALE
        ),
        _Linear(measured["ratio"], {"ratio": sizes**0}, RATIO_SCALE),
        power_law("square", "gamma_over_nu"),
        power_law("ratio_slope", "inverse_nu"),
    ]
    held = dict(fixed)
    if "beta_c" in fixed:
        held["shift"] = 0.0
    if "nu" in fixed:
        held["inverse_nu"] = 1 / fixed["nu"]
    order = ("binder", "ratio", "square", "ratio_slope")
    noise = np.array([correlation(np.array([rows[name] for name in order])) for rows in found.values()])
    omegas = (
        np.array([fixed["omega"]]) if "omega" in fixed else _possible_omegas(sizes, measured["square"][:, 0])
    )
    fit = extrapolate([model.series(held) for model in models], noise, sizes, omegas)
    free = [name for model in models for name in model.columns if name not in held]
    known = {name: (value, 0.0) for name, value in held.items()}
    known |= {name: (float(fit.parameters[i]), float(fit.errors[i])) for i, name in enumerate(free)}
    (shift, shift_err), (inverse, inverse_err) = known["shift"], known["inverse_nu"]
    if not inverse > 2 * inverse_err:
        raise InputError(f"sizes {_listed(list(found))} do not determine ν: add larger sizes, or run longer")
    estimates = {
        "beta_c": (beta + shift, shift_err),
        "nu": known.get("nu", (1 / inverse, inverse_err / inverse**2)),
        "gamma_over_nu": known["gamma_over_nu"],
        "binder_c": known["binder_c"],
        "omega": fit.omega,
    }
    return Critical(estimates, list(found), measured, fit.misfit)


def critical_point(curves: Sequence[Curves], fixed: Mapping[str, float]) -> Critical:
    """Fit `curves`, in order of size, holding the values in `fixed`."""
    if len(curves) < LEAST_SIZES:
        raise InputError(f"scaling needs {LEAST_SIZES} sizes or more, not only {_listed(curves) or 'none'}")
    dimension = round(np.log(curves[0].n_spins) / np.log(curves[0].size))
    held = f", with {' and '.join(fixed)} held" if fixed else ""
    fixed = dict(fixed)
    if "beta_over_nu" in fixed:
        implied = dimension - 2 * fixed["beta_over_nu"]
        if abs(fixed.setdefault("gamma_over_nu", implied) - implied) > 0.01:
            raise InputError(f"the values held contradict γ/ν + 2β/ν = {dimension}; hold only one of the two")
    beta = fixed["beta_c"] if "beta_c" in fixed else _first_guess(curves)
    for _ in range(4):
        found = _fit(curves, beta, fixed)
        before, (beta, spread) = beta, found.estimates["beta_c"]
        if abs(beta - before) <= 0.1 * spread:
            break
    if found.misfit > WORST_MISFIT:
        raise InputError(
            f"the data do not follow finite-size scaling{held} (χ² is {found.misfit:.3g} per value): "
            "leave out the smallest sizes, or check the values held"
        )
    if not 0 < (binder := found.estimates["binder_c"][0]) < 2 / 3:
        raise InputError(f"the critical Binder value comes out as {binder:.3g}{held}, which is impossible")
    # Both exponents describe how m shrinks with L.
    gamma, gamma_err = found.estimates["gamma_over_nu"]
    found.estimates["beta_over_nu"] = fixed.get("beta_over_nu", (dimension - gamma) / 2), gamma_err / 2
    return found
