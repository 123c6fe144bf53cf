"""The results of finite-size scaling, as a Dataset."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from uqsweep.analysis.scaling import collapse
from uqsweep.analysis.scaling.critical import Critical
from uqsweep.analysis.scaling.curves import Curves
from uqsweep.analysis.scaling.landmarks import crossing, peak
from uqsweep.sampling.records import Floats
from uqsweep.studies.thermodynamics import OBSERVABLES

ESTIMATES = {
    "beta_c": "critical inverse temperature",
    "nu": "exponent ν of the correlation length",
    "gamma_over_nu": "exponent γ/ν of the susceptibility",
    "beta_over_nu": "exponent β/ν of the magnetization",
    "binder_c": "critical Binder cumulant",
    "omega": "exponent ω of the leading correction",
}
CURVES = ("binder", "abs_magnetization", "susceptibility", "abs_susceptibility", "specific_heat")
PEAKS = {"susceptibility_peak": "abs_susceptibility", "specific_heat_peak": "specific_heat"}
FITTED = {
    "binder": ("binder_at_beta_c", "Binder cumulant at β_c"),
    "square": ("matched_square", "N⟨m²⟩ at a common Binder cumulant"),
    "ratio_slope": ("matched_slope", "d(⟨|m|⟩²/⟨m²⟩)/dβ at a common Binder cumulant"),
}


def _padded(rows: Sequence[Floats]) -> Floats:
    """Arrays of unequal last axes, stacked along a new second-to-last one and filled up with NaN."""
    table = np.full((*rows[0].shape[:-1], len(rows), max(row.shape[-1] for row in rows)), np.nan)
    for index, row in enumerate(rows):
        table[..., index, : row.shape[-1]] = row
    return table


def report(curves: Sequence[Curves], found: Critical) -> xr.Dataset:
    variables: dict[str, Any] = {}

    def add(name: str, long_name: str, dims: tuple[str, ...], value_and_error: Any) -> None:
        variables[name] = dims, value_and_error[0], {"long_name": long_name}
        variables[f"{name}_err"] = dims, value_and_error[1], {"long_name": f"error of the {long_name}"}

    for name, long_name in ESTIMATES.items():
        add(name, long_name, (), found.estimates[name])
    variables["misfit"] = (), found.misfit, {"long_name": "χ² of the fit, per value; about 1 or less"}
    used = np.array([each in found.curves for each in curves])
    variables["used"] = "size", used, {"long_name": "whether the size reaches the critical point"}
    for key, (name, long_name) in FITTED.items():
        table = np.full((2, len(curves)), np.nan)
        table[:, used] = found.measured[key].T
        add(name, long_name, ("size",), table)

    crossings = np.array([crossing(*pair) for pair in pairwise(found.curves)]).T
    add("crossing_beta", "β at which the Binder cumulants cross", ("crossing",), crossings[:, 0])
    add("crossing_binder", "Binder cumulant at the crossing", ("crossing",), crossings[:, 1])
    for name, variable in PEAKS.items():
        peaks, what = np.array([peak(each, variable) for each in curves]).T, OBSERVABLES[variable].long_name
        add(f"{name}_beta", f"β of the largest {what}", ("size",), peaks[:, 0])
        add(name, f"largest {what}", ("size",), peaks[:, 1])

    critical = {name: value for name, (value, _) in found.estimates.items()}
    sizes, beta = np.array([each.size for each in curves]), _padded([each.grid for each in curves])
    plane = ("size", "point")
    for name in CURVES:
        table = _padded([each.on_grid[name] for each in curves])
        add(name, OBSERVABLES[name].long_name, plane, table)
        if name in collapse.COLLAPSED:
            scaled = table * collapse.factor(name, beta, sizes[:, None], critical)
            add(f"scaled_{name}", f"scaling function of the {OBSERVABLES[name].long_name}", plane, scaled)
    quality, spread = np.array([collapse.quality(found.curves, n, critical) for n in collapse.COLLAPSED]).T
    variables["collapse_quality"] = "collapsed", quality, {"long_name": "mean square gap, in standard errors"}
    variables["collapse_spread"] = "collapsed", spread, {"long_name": "root mean square relative gap"}

    coordinates = {
        "size": sizes,
        "n_spins": ("size", [each.n_spins for each in curves]),
        "beta": (plane, beta),
        "scaled_beta": (plane, collapse.scaled_beta(beta, sizes[:, None], critical)),
        "smaller_size": ("crossing", sizes[used][:-1]),
        "larger_size": ("crossing", sizes[used][1:]),
        "collapsed": list(collapse.COLLAPSED),
    }
    return xr.Dataset(variables, coordinates)
