"""The data collapse, and how good it is."""

from itertools import pairwise

import numpy as np
import xarray as xr

from uqsweep.scaling.curves import BINDER, ORDERED_BINDER, disordered_binder

# What each scaling function is of. For a uniform order, the two names mean the same.
COLLAPSED = {
    "binder": BINDER,
    "abs_magnetization": "order_parameter",
    "abs_susceptibility": "order_susceptibility",
}


def with_collapse(result: xr.Dataset) -> xr.Dataset:
    """The result of `fss`, with its scaling functions and their quality."""
    beta, size = result["beta"], result["size"]
    factors = {
        "binder": xr.ones_like(size),
        "abs_magnetization": size ** result["beta_over_nu"],
        "abs_susceptibility": size ** -result["gamma_over_nu"] / beta,
    }
    result = result.assign_coords(scaled_beta=(beta / result["beta_c"] - 1) * size ** (1 / result["nu"]))
    for name, factor in factors.items():
        for twin in ("", "_err"):
            source = result[COLLAPSED[name] + twin]
            result[f"scaled_{name}{twin}"] = (source * factor).assign_attrs(
                long_name=f"{source.long_name}, scaled"
            )
    quality, spread, low, high = np.transpose([_gaps(result, f"scaled_{name}") for name in factors])
    result["collapse_from"] = "collapsed", low, {"long_name": "least scaled β at which gaps are judged"}
    result["collapse_to"] = "collapsed", high, {"long_name": "greatest scaled β at which gaps are judged"}
    result["collapse_quality"] = "collapsed", quality, {"long_name": "mean square gap, in standard errors"}
    result["collapse_spread"] = "collapsed", spread, {"long_name": "root mean square relative gap"}
    return result.assign_coords(collapsed=list(factors))


def _gaps(result: xr.Dataset, name: str) -> tuple[float, float, float, float]:
    """How far successive sizes lie apart, in standard errors and in relative terms, and from where to where.

    It is judged where the Binder cumulant has gone less than halfway from its critical value to either limit.
    """
    x, values, errors, binder = (result[each].values for each in ("scaled_beta", name, f"{name}_err", BINDER))
    level, disordered = result["binder_c"].item(), disordered_binder(result["order"].item())
    near = ((level + disordered) / 2 < binder) & (binder < (level + ORDERED_BINDER) / 2)
    gaps = np.full((3, *x.shape), np.nan)
    for small, large in pairwise(np.flatnonzero(result["used"].values)):
        known = np.isfinite(x[small])
        value, error = (
            np.interp(x[large], x[small, known], table[small, known], np.nan, np.nan)
            for table in (values, errors)
        )
        gaps[:, large] = values[large] - value, np.hypot(errors[large], error), values[large]
    if not (judged := near & np.isfinite(gaps[0])).any():
        return np.nan, np.nan, np.nan, np.nan
    gap, error, value = gaps[:, judged]
    quality = np.mean((gap / error) ** 2) if error.any() else np.nan  # exact values have no errors
    return quality, np.sqrt(np.mean((gap / value) ** 2)), x[judged].min(), x[judged].max()
