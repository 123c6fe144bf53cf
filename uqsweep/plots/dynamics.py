"""Figures of a dynamics study: the finite chain beside its limit, and where a second well parts them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from uqsweep.analysis.view import View
from uqsweep.errors import InputError
from uqsweep.plots import style
from uqsweep.plots.charts import Chart, Request
from uqsweep.plots.curves import spans_decades
from uqsweep.plots.observables import variable_charts

if TYPE_CHECKING:
    from xarray import Dataset

MOST_POINTS, MOST_SIZES = 6, 4
SIZE_LABEL = "number of spins $n$"
LIMIT: dict[str, Any] = {"color": style.BLACK, "linestyle": "--", "linewidth": 1.0}


def charts(request: Request) -> Iterator[Chart]:
    if request.overlays:
        raise InputError("the figures of a dynamics study take no overlay", "overlay")
    view = request.view
    if own_axes := [dim for dim in view.dims() if dim not in view.fields["status"].dims]:
        raise InputError(f"a figure's condition must hold for whole points, not vary with {own_axes[0]}")
    if not request.variables and not request.x:
        yield from _default_charts(view)
        return
    for name in request.variables or _VARIABLES_ALONG.get(request.x or "", ("spectral_gap", "variance")):
        inner = [dim for dim in view.fields[name].dims if dim not in view.dims()]
        if name.endswith("_err") and name.removesuffix("_err") in request.variables:
            continue
        if inner and request.x in (None, inner[-1]):
            if points := [point for point in _points(view) if point[name].notnull().any()]:
                yield _side_by_side(name, _PANELS.get(name, partial(_along, name, inner[-1])), points)
        else:
            own = replace(view, indices={dim: view.indices[dim] for dim in view.dims([name])})
            yield from variable_charts(Request(own, request.x, (name,)))


def _default_charts(view: View) -> Iterator[Chart]:
    if not (points := _points(view)):
        return
    if view.sizes["size"] > 1:
        if single := [point for point in points if not _has_second_well(point)]:
            yield Chart("convergence", partial(_convergence, single), 3)
        if double := [point for point in points if _has_second_well(point)]:
            yield Chart("metastability", partial(_metastability, double), 3)
        yield _side_by_side("drift_error", _drift_error, points)
    yield _side_by_side("autocorrelation", _autocorrelation, points)
    yield _side_by_side("tails", _tails, points)
    if simulated := [point for point in points if point.path.notnull().any()]:
        yield _side_by_side("paths", _paths, simulated)
    # A long axis is wasted on six points.
    longest = max((dim for dim in view.dims() if dim != "size"), key=view.sizes.__getitem__)
    if view.sizes[longest] > MOST_POINTS:
        yield from charts(Request(view, longest, ("spectral_gap", "variance")))


def _points(view: View) -> list["Dataset"]:
    """Finished points of (β, h, J), each over all sizes. Of too many, a few from every regime."""
    dims = [dim for dim in view.dims() if dim != "size"]
    summary = view.load(["m0", "ou_rate", "barrier"]).transpose("size", *dims, ...)
    done, smooth, double = (
        summary[name].notnull().any("size").values for name in ("m0", "ou_rate", "barrier")
    )
    regimes = [np.flatnonzero(done & (smooth == a) & (double == b)) for a in (0, 1) for b in (0, 1)]
    chosen: list[int] = []
    for left, places in enumerate(sorted(regimes, key=len)):
        chosen += _spaced(places.tolist(), (MOST_POINTS - len(chosen)) // (len(regimes) - left))
    indices = (dict(zip(dims, np.unravel_index(each, done.shape), strict=True)) for each in sorted(chosen))
    return [view.isel(**at).load().squeeze(dims) for at in indices]


def _spaced(items: Sequence[int], most: int) -> list[int]:
    """Evenly spread, and with the last one."""
    return [items[round(at)] for at in np.linspace(len(items) - 1, 0, min(most, len(items)))[::-1]]


def _side_by_side(name: str, panel: Callable[["Dataset", Axes], None], points: Sequence["Dataset"]) -> Chart:
    def draw(*axes: Axes) -> None:
        for point, ax in zip(points, axes, strict=True):
            panel(point, ax)
            ax.set_title(", ".join(filter(None, [_label(point), ax.get_title()])))

    return Chart(name, draw, len(points))


def _has_second_well(point: "Dataset") -> bool:
    return bool(point.barrier.notnull().any())


def _label(point: "Dataset") -> str:
    names = [next(name for name in point.status.coords if name in ("beta", "temperature")), "h", "J"]
    text = ", ".join(
        style.equation(name, point[name].item()) for name in names if name != "J" or point.J != 1
    )
    critical = point.ou_rate.isnull().all() and not _has_second_well(point)
    return text + " (critical)" * bool(critical)


def _lines(points: Sequence["Dataset"]) -> Iterator[tuple["Dataset", dict[str, Any]]]:
    for point, colour, marker in zip(points, style.COLOURS, style.MARKERS, strict=False):
        yield point.dropna("size", subset=["m0"]), {"color": colour, "marker": marker, "label": _label(point)}


def _sizes(point: "Dataset") -> Iterator[tuple["Dataset", dict[str, Any]]]:
    """A few sizes from the smallest to the largest, with simulated ones before others."""
    done, simulated = (np.flatnonzero(each).tolist() for each in (point.m0.notnull(), point.sweeps_done > 0))
    chosen = sorted(
        {*_spaced(simulated or done, MOST_SIZES - bool(simulated and simulated[-1] != done[-1])), done[-1]}
    )
    for at, colour in zip(chosen, style.COLOURS, strict=False):
        yield point.isel(size=at), {"color": colour, "label": _size_label(point["size"][at].item())}


def _size_label(n: int) -> str:
    power = math.log10(n)
    return f"$n = 10^{{{power:.0f}}}$" if power >= 4 and power % 1 == 0 else f"$n = {n}$"


def _log_y(ax: Axes, label: str) -> None:
    """A logarithmic axis, unless nothing on it is positive."""
    ax.set_ylabel(label)
    if any((np.asarray(line.get_ydata(), float) > 0).any() for line in ax.lines):
        ax.set_yscale("log", nonpositive="mask")


def _convergence(points: Sequence["Dataset"], gaps: Axes, gap_errors: Axes, variance_errors: Axes) -> None:
    for point, look in _lines(points):
        n, gap = point["size"], point.spectral_gap * point.sweeps_per_unit_time
        gaps.plot(n, gap, **look)
        gaps.axhline(point.limit_gap[0].item(), **LIMIT | {"color": look["color"]})
        for ax, ratio in (
            (gap_errors, gap / point.limit_gap),
            (variance_errors, point.variance / point.limit_variance),
        ):
            ax.plot(n, abs(ratio - 1).where(abs(ratio - 1) > 1e-10), **look)
    gaps.set(ylabel="spectral gap per unit time", title="dashed: the gap of the limiting diffusion")
    _log_y(gap_errors, r"$\left|\mathrm{gap}\,/\,\mathrm{limit} - 1\right|$")
    _log_y(variance_errors, r"$\left|\mathrm{Var}\,\eta\,/\,\mathrm{limit} - 1\right|$")
    for ax in (gaps, gap_errors, variance_errors):
        ax.set(xscale="log", xlabel=SIZE_LABEL)
    style.legend(gap_errors)


def _metastability(points: Sequence["Dataset"], gaps: Axes, exponents: Axes, variances: Axes) -> None:
    for point, look in _lines(points):
        n, limit = point["size"], LIMIT | {"color": look["color"]}
        gaps.plot(n, point.spectral_gap, **look)
        gaps.plot(n, point.ou_rate, **limit)
        exponents.plot(n, -point.log_spectral_gap / n, **look)
        exponents.plot(n, point.barrier, **limit)
        variances.plot(n, point.variance, **look)
        variances.plot(n, point.ou_variance, **limit)
    _log_y(gaps, r"spectral gap $n\,(1 - \lambda_2)$")
    gaps.set(ylim=(max(gaps.get_ylim()[0], 1e-12), 10))
    exponents.set(ylabel=r"$-\ln(\mathrm{gap})\,/\,n$", title="dashed: the barrier")
    _log_y(variances, r"$\mathrm{Var}\,\eta$")
    if any(point.ou_rate.notnull().any() for point in points):
        gaps.set_title(r"dashed: the Ornstein-Uhlenbeck rate $2\ell$")
        variances.set_title(r"dashed: the Ornstein-Uhlenbeck variance $\sigma^2/4\ell$")
    for ax in (gaps, exponents, variances):
        ax.set(xscale="log", xlabel=SIZE_LABEL)
    style.legend(exponents)


def _drift_error(point: "Dataset", ax: Axes) -> None:
    chosen = _spaced(range(point.sizes["delta"]), len(style.COLOURS))
    for at, colour, marker in zip(chosen, style.COLOURS, style.MARKERS, strict=False):
        errors = point.drift_error.isel(delta=at)
        label = rf"$\delta = {style.number(errors.delta.item())}$"
        ax.plot(point["size"], errors.where(errors > 1e-10), color=colour, marker=marker, label=label)
    ax.set(xscale="log", xlabel=SIZE_LABEL)
    _log_y(ax, r"largest drift error over $\left|\eta\right| \leq n^\delta$")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.2)


def _autocorrelation(point: "Dataset", ax: Axes) -> None:
    for (one, look), marker in zip(_sizes(point), style.MARKERS, strict=False):
        steps = one["size"] * one.sweeps_per_unit_time
        lag = np.rint(one.lag * steps) / steps
        ax.plot(lag, one.exact_autocorrelation, **look)
        if one.autocorrelation.notnull().any():
            dots = {"fmt": marker, "color": look["color"], "markersize": 3, "elinewidth": 0.7}
            ax.errorbar(lag, one.autocorrelation, one.autocorrelation_err, **dots)
    if one.limit_autocorrelation.notnull().any():
        ax.plot(one.lag, one.limit_autocorrelation, label=r"$n \to \infty$", zorder=5, **LIMIT)
    ax.set(xlabel=f"lag {_time_unit(one)}", ylabel=r"autocorrelation of $\eta$")
    style.legend(
        ax, title="lines: exact\npoints: simulated" if point.autocorrelation.notnull().any() else None
    )


def _tails(point: "Dataset", ax: Axes) -> None:
    for (one, look), marker in zip(_sizes(point), style.MARKERS, strict=False):
        ax.plot(one.threshold, one.exact_tail, marker=marker, markersize=3, **look)
    ax.plot(one.threshold, one.tail_bound, label="Chatterjee's bound", **LIMIT)
    _log_y(ax, r"$P\,(\left|m - \tanh \beta(Jm + h)\right| \geq \beta \left|J\right|/n + t/\sqrt{n})$")
    ax.set(
        xlabel="threshold $t$",
        ylim=(max(ax.get_ylim()[0], 1e-6 * one.tail_bound.min().item() ** 2, 1e-300), 5),
    )
    style.legend(ax)


def _paths(point: "Dataset", ax: Axes) -> None:
    one = point.isel(size=np.flatnonzero(point.path.notnull().any(["replica", "time"]))[-1])
    for path, colour in zip(one.path.transpose("replica", "time"), style.COLOURS, strict=False):
        ax.plot(one.time, path, color=colour, linewidth=0.8)
    if not math.isnan(reach := 2 * math.sqrt(one.limit_variance.item())):
        ax.axhspan(-reach, reach, color="0.92", zorder=0, label=r"$\pm 2$ standard deviations of the limit")
        ax.margins(y=0.2)
        ax.legend(loc="upper right")
    scaled = r"n^{1/4}\, m" if one.sweeps_per_unit_time > 1 else r"\sqrt{n}\,(m - m_0)"
    ax.margins(x=0)
    ax.set(
        xlabel=f"time {_time_unit(one)}", ylabel=rf"$\eta = {scaled}$", title=_size_label(one["size"].item())
    )


def _along(name: str, axis: str, point: "Dataset", ax: Axes) -> None:
    for (one, look), marker in zip(_sizes(point), style.MARKERS, strict=False):
        ax.plot(one[axis], one[name], marker=marker, markersize=3, **look)
    ax.set(xlabel=point[axis].attrs["long_name"], ylabel=point[name].attrs["long_name"])
    if spans_decades(point[name].values.ravel()):
        ax.set_yscale("log", nonpositive="mask")
    style.legend(ax)


def _time_unit(one: "Dataset") -> str:
    return r"($\sqrt{n}$ sweeps)" if one.sweeps_per_unit_time > 1 else "(sweeps)"


_PANELS: dict[str, Callable[["Dataset", Axes], None]] = {
    "autocorrelation": _autocorrelation,
    "exact_autocorrelation": _autocorrelation,
    "exact_tail": _tails,
    "path": _paths,
}
_VARIABLES_ALONG = {
    "lag": ("exact_autocorrelation",),
    "threshold": ("exact_tail",),
    "delta": ("log_outside_window", "iota", "drift_error", "diffusion_error"),
    "time": ("path",),
}
