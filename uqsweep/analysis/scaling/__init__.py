"""Finite-size scaling of `simulate` and `exact` studies."""

import math
import os
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from uqsweep.analysis.scaling.critical import ENOUGH_SIZES, critical_point
from uqsweep.analysis.scaling.loading import curves_of, load_plane, unfinished
from uqsweep.analysis.scaling.report import report
from uqsweep.analysis.selection import Selection
from uqsweep.analysis.sources import Origin, Results
from uqsweep.analysis.view import View
from uqsweep.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

# The open interval in which each value may be held.
RANGES = {
    "beta_c": (0, math.inf),
    "nu": (0.05, 20),
    "gamma_over_nu": (0, 10),
    "beta_over_nu": (0, 10),
    "binder_c": (0, 2 / 3),
    "omega": (0.05, 20),
}


def fss(
    store: Origin,
    study: str,
    *words: str,
    where: str | Sequence[str] = (),
    beta_c: float | None = None,
    nu: float | None = None,
    gamma_over_nu: float | None = None,
    beta_over_nu: float | None = None,
    binder_c: float | None = None,
    omega: float | None = None,
    **picks: Any,
) -> "xr.Dataset":
    """The critical point and exponents, with Binder crossings, peaks, continuous curves and their collapse.

    Points are selected as in `query`, such as `size=slice(16, None)`. A value that is given is held fixed.
    Raises InputError, with the cause, if the data can't support an answer.
    """
    given = dict(zip(RANGES, (beta_c, nu, gamma_over_nu, beta_over_nu, binder_c, omega), strict=True))
    held = {name: _checked(name, value) for name, value in given.items() if value is not None}
    selection = Selection.parse([*words, *([where] if isinstance(where, str) else where)], picks)
    view = View.of(Results(store).study(study), selection)
    try:
        data = load_plane(view)
        curves = curves_of(data, store if isinstance(store, str | os.PathLike) else None, study)
        found = critical_point(curves, held)
    except InputError as error:
        raise InputError(f"{study}: {error}") from None

    result, notes = report(curves, found), []
    if pending := unfinished(data):
        notes.append(f"{pending:,} points are not computed yet")
    if left_out := sorted(set(data["size"].values.tolist()) - {each.size for each in found.curves}):
        notes.append(f"left out, with no Binder cumulant near the critical point: sizes {left_out}")
    if len(found.curves) < ENOUGH_SIZES:
        notes.append(
            f"{len(found.curves)} sizes say little about corrections to scaling; more would narrow the errors"
        )
    labels = {"study": study, "kind": view.kind, "model": data["model"].item(), "J": data["J"].item()}
    return result.assign_attrs(labels, held=" ".join(held), notes="\n".join(notes))


def _checked(name: str, value: Any) -> float:
    low, high = RANGES[name]
    if not (isinstance(value, Real) and low < float(value) < high):
        raise InputError(f"must be a number between {low:g} and {high:.4g}, not {value!r}", name)
    return float(value)
