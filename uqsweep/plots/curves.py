"""Values along one axis: curves where they are exact, and points with error bars where they are estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, ScalarFormatter
from numpy.typing import NDArray
from xarray import DataArray, Dataset, broadcast

from uqsweep.analysis.studied import study_of
from uqsweep.analysis.subsets import load, results_in, without_gaps
from uqsweep.plots import labels, style
from uqsweep.plots.slicing import along, evenly
from uqsweep.store.format import NOT_REQUESTED, has_values

MOST_READ = 10**6
STRETCHES = 1500  # of a long curve: a few for each pixel that a panel is wide
FEW_POINTS, MANY_POINTS = 8, 60  # a curve of few has markers, and one of many has small ones and no margin


def read_points(data: Dataset, axes: Sequence[str], names: Sequence[str], most: int) -> Dataset:
    """The requested points of `data`, in which only the coordinates `axes` vary, at `most` values of each.

    They are in memory, with a dimension for each axis. The attribute `unfinished` says if any lack values.
    """
    dims = [along(data, axis) for axis in axes]
    finite = {
        dim: np.flatnonzero(np.isfinite(data[axis].values)) for dim, axis in zip(dims, axes, strict=True)
    }
    points = load(data.isel({dim: evenly(at, most) for dim, at in finite.items()}), names)
    points = points.squeeze([dim for dim, length in points.sizes.items() if length == 1 and dim not in dims])
    if any(
        dim not in points.status.dims for dim in dims
    ):  # an inner axis, along which the flags are the same
        points = without_gaps(points)
        points = points.assign(broadcast(points)[0])
    requested, finished = points.status != NOT_REQUESTED, has_values(points.status)
    points.attrs["unfinished"] = bool((requested & ~finished).any())
    for name in results_in(points):
        if points[name].dtype == bool:
            points[name] = points[name].where(finished & points.get("selected", True))
    used = {dim: requested.any([other for other in dims if other != dim]).values for dim in dims}
    return points.isel(used).transpose(*dims, ...)


def read_curve(data: Dataset, x: str, names: Sequence[str]) -> Dataset:
    """Points to draw at their coordinate `abscissa`. Values that are not finite are NaN."""
    curve, dim = read_points(data, [x], names, MOST_READ), along(data, x)
    curve = curve.assign({name: curve[name].where(np.isfinite) for name in results_in(curve)})
    curve = curve.assign_coords(abscissa=curve[x].astype(float))
    if (length := curve.sizes[dim]) <= 4 * STRETCHES:
        return curve
    # The extremes of every stretch are enough to draw, and no peak is lost.
    width = -(-length // STRETCHES)
    starts = np.arange(0, length, width)
    kept = [starts, np.array([length - 1])]
    for name in results_in(curve):
        stretches = np.pad(curve[name].values, (0, -length % width), "edge").reshape(-1, width)
        kept += [starts + np.nan_to_num(sign * stretches, nan=-np.inf).argmax(1) for sign in (1, -1)]
    return curve.isel({dim: np.unique(np.concatenate(kept))})


def has(points: Dataset, name: str) -> bool:
    return name in points and bool(np.isfinite(points[name].values).any())


def draw_curve(ax: Axes, curve: Dataset, values: DataArray, *, joined: bool = True, **look: Any) -> None:
    """`look` holds Matplotlib's color and label, and may hold a marker, a linestyle and a linewidth."""
    x, y, marker = curve.abscissa.values, values.values, look.pop("marker", "o")
    if "converged" not in curve:
        # A point with no finished neighbour would not show in a line.
        present = np.pad(np.isfinite(y), 1)
        marked = present[1:-1] & ((~present[:-2] & ~present[2:]) | (len(y) < FEW_POINTS))
        marked |= look.get("linestyle") == "none"
        ax.plot(x, y, marker=marker if marked.any() else "", markevery=marked, markersize=3, **look)
        if f"{values.name}_err" in curve and study_of(curve).is_random:  # a mean over samples
            error = curve[f"{values.name}_err"].values
            ax.fill_between(x, y - error, y + error, color=look["color"], alpha=0.2, linewidth=0)
            ax.vlines(x[marked], (y - error)[marked], (y + error)[marked], look["color"], linewidth=0.9)
        return
    if joined:
        ax.plot(x, y, color=look["color"], linewidth=0.7, linestyle=look.get("linestyle", "-"))
    error = curve.get(f"{values.name}_err", np.nan * values).values
    dots = {"fmt": marker, "color": look["color"], "elinewidth": 0.9, "zorder": 3}
    dots["markersize"] = 3.5 if len(y) < MANY_POINTS else 2
    good, poor = ((curve.converged.values == flag) & np.isfinite(y) for flag in (True, False))
    ax.errorbar(x[good], y[good], error[good], label=look.get("label"), **dots)
    if poor.any():
        ax.errorbar(x[poor], y[poor], error[poor], markerfacecolor="white", **dots)
        ax.plot([], [], "o", color=style.GREY, markerfacecolor="white", label=style.UNCONVERGED)


def is_geometric(values: NDArray[Any]) -> bool:
    """Whether an axis covers a factor of 30, and its median lies in the middle half of a logarithmic scale
    but in the first quarter of a linear one."""
    low, median, high = np.quantile(values, [0, 0.5, 1], method="higher")
    if len(values) < 3 or low <= 0 or high < 30 * low:
        return False
    return bool(0.25 < np.log(median / low) / np.log(high / low) < 0.75 and median < high / 4)


def spans_decades(values: NDArray[Any]) -> bool:
    """Whether none is negative, and half of the positive ones lie in the lowest 2% of a linear axis."""
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    return bool(positive.size and values.min() >= 0 and np.median(positive) < 0.02 * positive.max())


def label_x(ax: Axes, data: Dataset, x: str) -> None:
    """The horizontal axis spans the whole selection, so that a partial store shows what is missing."""
    values, is_size = data[x].values[np.isfinite(data[x].values)], along(data, x) == "size"
    ax.set_xlabel(labels.axis(data, x))
    if is_geometric(values) or (is_size and values.max() >= 4 * values.min()):
        ax.set_xscale("log")
        if is_size and len(values) <= FEW_POINTS and values.max() < 1e5:  # each has room for its label
            ax.set_xticks(np.unique(values))
            ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
            ax.tick_params(axis="x", which="minor", length=0)
    ax.update_datalim([(values.min(), 0), (values.max(), 0)], updatey=False)
    ax.margins(x=0 if len(values) >= MANY_POINTS else 0.03)
