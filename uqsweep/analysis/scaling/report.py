"""The results of finite-size scaling, as a Dataset."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from uqsweep.analysis.scaling.collapse import with_collapse
from uqsweep.models.base import Floats
from uqsweep.scaling.corrections import CUMULANT, LOG_SLOPE, LOG_SQUARE, Fit
from uqsweep.scaling.critical import ESTIMATES, CriticalPoint
from uqsweep.scaling.curves import BINDER, RELATIVE_LENGTH, Curves, with_spread
from uqsweep.scaling.landmarks import crossing, peak

CURVES = (
    *(BINDER, "order_parameter", "order_susceptibility", "specific_heat"),
    *("binder", "abs_magnetization", "susceptibility", "abs_susceptibility"),
)
MATCHED = {"matched_square": ("N⟨O²⟩", LOG_SQUARE), "matched_slope": ("dU/dβ", LOG_SLOPE)}
PEAKS = {"susceptibility_peak": "order_susceptibility", "specific_heat_peak": "specific_heat"}
FITTED_SIZES = np.geomspace(1, 1e4, 120)  # in units of the smallest in the fit: enough to draw its limit


def with_twin(name: str, long_name: str, dims: Any, value_and_error: Any) -> dict[str, Any]:
    """A variable and its `_err`."""
    return {
        name: (dims, value_and_error[0], {"long_name": long_name}),
        f"{name}_err": (dims, value_and_error[1], {"long_name": f"error of the {long_name}"}),
    }


def _place(name: str, where: str, beta: Floats) -> dict[str, Any]:
    """Rows of β, as variables for β and for the temperature."""
    value, error = with_spread(beta)
    as_temperature = with_twin(
        f"{name}_temperature", f"temperature {where}", (), (1 / value, error / value**2)
    )
    return with_twin(f"{name}_beta", f"β {where}", (), (value, error)) | as_temperature


def _of_size(curves: Curves, point: CriticalPoint) -> xr.Dataset:
    binder = with_spread(curves.derivatives(BINDER, point.estimates["beta_c"][0])[0])
    variables = with_twin("binder_at_beta_c", "Binder cumulant at β_c", (), binder)
    measured = next((each for each in point.measured if each.size == curves.size), None)
    variables["used"] = (), measured is not None, {"long_name": "whether the size reaches the critical point"}
    for name, (what, index) in MATCHED.items():
        value = np.exp(measured.values[index]) if measured else np.nan
        error = value * np.sqrt(measured.covariance[index, index]) if measured else np.nan
        variables |= with_twin(name, f"{what} at a common Binder cumulant U", (), (value, error))
    for name, observable in PEAKS.items():
        beta, what = peak(curves, observable), curves.observables[observable].long_name
        variables |= _place(name, f"of the largest {what}", beta)
        variables |= with_twin(
            name, f"largest {what}", (), with_spread(curves.following(observable, beta)[0])
        )
    for name in CURVES:
        variables |= with_twin(
            name, curves.observables[name].long_name, "point", with_spread(curves.on_grid[name])
        )
    variables |= {"beta": ("point", curves.grid), "n_spins": curves.lattice.n_spins}
    return xr.Dataset(variables, {"size": curves.size, "point": np.arange(len(curves.grid))})


def _of_pair(small: Curves, large: Curves) -> xr.Dataset:
    beta = crossing(small, large)
    binder = with_spread(small.following(BINDER, beta)[0])
    variables = _place("crossing", "at which the Binder cumulants cross", beta)
    variables |= with_twin("crossing_binder", "Binder cumulant at the crossing", (), binder)
    return xr.Dataset(variables | {"smaller_size": small.size, "larger_size": large.size})


def _of_lengths(lengths: Sequence[Curves]) -> xr.Dataset:
    """ξ/L at the simulated β and between them, and where successive sizes cross."""
    sizes, pairs = [], []
    for each in lengths:
        variables = with_twin(
            RELATIVE_LENGTH, "ratio ξ/L", "xi_point", with_spread(each.on_grid[RELATIVE_LENGTH])
        )
        variables["xi_beta"] = "xi_point", each.grid, {"long_name": "β of ξ/L"}
        variables["xi_simulated_beta"] = (
            "xi_point",
            np.where(np.isin(each.grid, each.given), each.grid, np.nan),
            {"long_name": "β of ξ/L, where it was simulated"},
        )
        sizes.append(xr.Dataset(variables, {"size": each.size, "xi_point": np.arange(len(each.grid))}))
    for small, large in pairwise(lengths):
        beta = crossing(small, large, RELATIVE_LENGTH)
        ratio = with_spread(small.following(RELATIVE_LENGTH, beta)[0])
        variables = _place("xi_crossing", "at which the curves of ξ/L cross", beta)
        variables |= with_twin("xi_crossing_ratio", "ratio ξ/L at the crossing", (), ratio)
        pairs.append(xr.Dataset(variables | {"xi_smaller_size": small.size, "xi_larger_size": large.size}))
    result = (
        xr.concat(sizes, "size", join="outer").drop_vars("xi_point").merge(xr.concat(pairs, "xi_crossing"))
    )
    return result.set_coords(["xi_beta", "xi_simulated_beta", "xi_smaller_size", "xi_larger_size"])


def _of_fit(fit: Fit) -> xr.Dataset:
    sizes = fit.sizes[0] * FITTED_SIZES
    values = fit.at(sizes).T
    variables = {
        "fitted_binder": ("fitted", values[CUMULANT], {"long_name": "fitted Binder cumulant at β_c"})
    }
    for name, (what, index) in MATCHED.items():
        variables[f"fitted_{name}"] = (
            "fitted",
            np.exp(values[index]),
            {"long_name": f"fitted {what} at a common U"},
        )
    return xr.Dataset(variables, {"fitted_size": ("fitted", sizes)})


def report(curves: Sequence[Curves], point: CriticalPoint, lengths: Sequence[Curves] = ()) -> xr.Dataset:
    result = xr.concat([_of_size(each, point) for each in curves], "size", join="outer").drop_vars("point")
    used = [each for each, is_used in zip(curves, result["used"].values, strict=True) if is_used]
    result.update(xr.concat([_of_pair(*pair) for pair in pairwise(used)], "crossing"))
    for name, long_name in ESTIMATES.items():
        result.update(with_twin(name, long_name, (), point.estimates[name]))
    result["misfit"] = (), point.misfit, {"long_name": "χ² of the fit, per value; about 1 or less"}
    result["smallest_size"] = (), point.fit.sizes[0], {"long_name": "smallest size in the final fit"}
    result.update(_of_fit(point.fit))
    if len(lengths) > 1:
        result.update(_of_lengths(lengths))
    result = result.assign_coords(order=curves[0].model.order).assign_attrs(
        dimension=len(curves[0].lattice.shape)
    )
    return with_collapse(result.set_coords(["n_spins", "beta", "smaller_size", "larger_size"]))
