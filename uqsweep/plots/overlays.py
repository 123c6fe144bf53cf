"""Finding the points of one study that belong in the panel of another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.analysis.view import View
from uqsweep.errors import InputError
from uqsweep.plots.curves import Curve
from uqsweep.plots.labels import PARAMETERS, ROLES, parameter
from uqsweep.plots.slicing import along, each

TOLERANCE = 1e-9  # β from a temperature, or a scaled parameter, is rounded


def shared(host: View, overlays: Sequence[View], x: str) -> View:
    """The host without the slices where it meets no overlay."""
    for overlay in overlays:
        if x not in overlay.source.coords or not overlay.fields[x].dims:
            raise InputError(f"{overlay.name} has no {x} to be drawn against; choose another --x", "overlay")
    for name in (*PARAMETERS, "size"):
        if name not in host.fields or (dim := along(host, name)) == along(host, x):
            continue
        if any(name not in overlay.fields for overlay in overlays) or (
            name == "size" and "pair" not in host.sizes
        ):
            continue
        theirs = np.concatenate(
            [overlay.labels(key).ravel() for overlay in overlays for key in _forms(overlay, name)]
        )
        ours = np.concatenate([host.labels(key).reshape(-1, host.sizes[dim]) for key in _forms(host, name)])
        host = host.isel(**{dim: _near(ours, theirs).any(0)})
        if not host.sizes[dim]:
            names = " or ".join(overlay.name for overlay in overlays)
            raise InputError(f"{host.name} has no value of {name} in common with {names}", "overlay")
    return host


def matching(overlay: View, panel: View, x: str, role: str = "model") -> View | None:
    """The overlay at the parameters of a panel's model, within the range of its horizontal axis."""
    for name in PARAMETERS:
        theirs, ours = overlay.labels(parameter(overlay, name)), panel.labels(parameter(panel, name, role))
        if along(panel, name) == along(panel, x) and (np.ptp(ours) > 0 or ours.size == 1):
            found = _between(theirs, ours)
        elif along(panel, name) == along(panel, x):
            return None
        else:
            found = _near(theirs, ours)
            found &= found.cumsum() == 1
        overlay = overlay.isel(**{along(overlay, name): found})
    if "budget" in overlay.sizes and "budget" in panel.sizes and x != "budget":
        overlay = overlay.isel(budget=_near(overlay.labels("budget"), panel.labels("budget")))
    return overlay if all(overlay.sizes.values()) else None


def spanned(band: View, view: View, x: str) -> NDArray[np.bool_]:
    """Where along `x` a band meets the range of a view, at the grid's parameters or at either side's."""
    name = "beta" if x == "temperature" else x
    ours = np.concatenate(
        [band.labels(key).reshape(-1, band.sizes[along(band, x)]) for key in _forms(band, name)]
    )
    return np.asarray(_between(ours, view.labels(parameter(view, name))).any(0))


def placed(overlay: View, panel: View, x: str, names: Sequence[str], role: str = "model") -> Curve:
    """An overlay's curve. If the panel's model has 1.6 β, its point at 1.6 β is drawn at β."""
    name = "beta" if x == "temperature" else x
    if name not in PARAMETERS:
        return Curve(overlay, x, names)
    key = parameter(overlay, name)
    ours, grid = panel.labels(parameter(panel, name, role)).ravel(), panel.labels(name).ravel()
    if key == name and (ours == grid).all():
        return Curve(overlay, x, names)
    curve, order = Curve(overlay, key, names), np.argsort(ours)
    curve.x = np.interp(curve.x, ours[order], grid[order])
    if x == "temperature":
        curve.x = 1 / np.where(curve.x > 0, curve.x, np.nan)
    return curve


def by_size(overlay: View, x: str) -> Sequence[View]:
    return [overlay] if along(overlay, x) == "size" else each(overlay, "size")


def _forms(view: View, name: str) -> set[str]:
    return {name, *(parameter(view, name, role) for role in ROLES)}


def _between(values: NDArray[Any], ends: NDArray[Any]) -> NDArray[np.bool_]:
    return ((ends.min() <= values) & (values <= ends.max())) | _near(values, ends)


def _near(values: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.bool_]:
    targets = np.unique(targets)
    above = targets.searchsorted(values).clip(max=len(targets) - 1)
    neighbours = targets[[above, (above - 1).clip(min=0)]]
    return np.isclose(values, neighbours, rtol=TOLERANCE, atol=1e-15).any(0)
