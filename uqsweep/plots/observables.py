"""Figures of any stored variable, and the default ones of exact and simulated studies."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from uqsweep.analysis.view import View
from uqsweep.plots import labels, overlays, style
from uqsweep.plots.charts import Chart, Request
from uqsweep.plots.curves import Curve, label_x, progress, spans_decades
from uqsweep.plots.maps import Map
from uqsweep.plots.slicing import along, each, horizontal, slices, thinned, value, vertical

MOST_CURVES = 10
Trace = tuple[Curve, dict[str, Any]]  # with its look


def charts(request: Request) -> Iterator[Chart]:
    view = request.view
    x = horizontal(view, request.x)
    if request.overlays:
        view = overlays.shared(view, request.overlays, x)
    names = request.variables or _defaults(view, mapped=bool(vertical(view, x)))
    return variable_charts(replace(request, view=view, x=x, variables=tuple(names)))


def _defaults(view: View, *, mapped: bool) -> list[str]:
    """A finite system at h = 0 has ⟨m⟩ = 0, and shows its order in |m|."""
    prefix = "abs_" if "size" in view.sizes and value(view, labels.parameter(view, "h")) == 0 else ""
    names = [f"{prefix}magnetization", f"{prefix}susceptibility", "specific_heat"]
    return [name for name in names + ["energy", "binder"] * (not mapped) if name in view.fields]


def variable_charts(request: Request, words: Sequence[str] = ()) -> Iterator[Chart]:
    """For each variable a map, if two axes are long, and curves by size or else by the next longest axis."""
    view, names = request.view, request.variables
    x = horizontal(view, request.x)
    if (y := vertical(view, x)) and not request.overlays:
        for place, part in slices(view, along(view, x), y):
            plane = Map(part, x, y, names)
            for name in filter(plane.has, names):
                yield Chart("_".join([*words, name, "map", *place]), partial(_draw_map, plane, name))

    varying = [dim for dim, length in view.sizes.items() if length > 1 and dim != along(view, x)]
    series = "size" if "size" in varying else max(varying, key=view.sizes.__getitem__, default=None)
    if series and view.sizes[series] > MOST_CURVES:
        view = thinned(view, series, 7 if series == "size" else 5)
    for place, part in slices(view, along(view, x), series):
        traces = _traces(part, x, series, request)
        for name in names:
            if any(curve.has(name) for curve, _ in traces if curve.view.source is view.source):
                draw = partial(_draw_curves, part, x, name, [t for t in traces if t[0].has(name)])
                yield Chart("_".join([*words, name, *place]), draw)


def _traces(view: View, x: str, series: str | None, request: Request) -> list[Trace]:
    """Curves of the same size, or else of the same value of the series, share a colour."""
    lines = each(view, series)
    curves = [Curve(line, x, request.variables) for line in lines]
    for overlay in request.overlays:
        names = [name for name in request.variables if name in overlay.fields]
        found = [
            overlays.placed(part, line, x, names)
            for line in (lines[:1] if series == "size" else lines)
            if names and (match := overlays.matching(overlay, line, x))
            for part in overlays.by_size(match, x)
        ]
        if not found:
            warnings.warn(f"{overlay.name} has nothing to add to a figure of {view.name}", stacklevel=2)
        curves += found

    keys = [float(f"{value(curve.view, series or 'size', np.inf):.9g}") for curve in curves]
    ranked = sorted({*keys} - {np.inf})
    colours = dict(zip(ranked, style.colours(len(ranked)), strict=True))
    sources = [view.source, *(overlay.source for overlay in request.overlays)]
    traces = []
    for curve, key in zip(curves, keys, strict=True):
        rank, number = ranked.index(key) if key in ranked else 0, sources.index(curve.view.source)
        alike = sum(("converged" in source.variables) == curve.estimated for source in sources[:number])
        # Exact curves often coincide, as at ±h, and then only their dashes show both.
        dash = alike if request.overlays or curve.estimated else rank
        look = {
            "color": colours.get(key, style.BLACK if request.overlays else style.BLUE),
            "marker": style.MARKERS[(rank + alike) % len(style.MARKERS)],
            "linestyle": style.DASHES[dash % len(style.DASHES)],
            "label": _label(curve.view, view, series, overlaid=bool(request.overlays)),
        }
        traces.append((curve, look))
    return traces


def _label(line: View, host: View, series: str | None, *, overlaid: bool) -> str | None:
    words = [labels.setting(line, series)] if series and series != "size" else []
    if overlaid:
        other = labels.model(line) != labels.model(host)
        words = [style.literal(line.name), *[labels.model(line)] * other, *words]
    if (overlaid or series == "size") and "size" not in line.sizes:
        words.append(r"$N \to \infty$")
    elif (overlaid or series == "size") and value(line, "size"):
        words.append(labels.setting(line, "size"))
    return ", ".join(words) or None


def _draw_curves(view: View, x: str, name: str, traces: Sequence[Trace], ax: Axes) -> None:
    curves = [curve for curve, _ in traces]
    overlaid = any(curve.view.source is not view.source for curve in curves)
    for curve, look in traces:
        curve.draw(ax, name, look, joined=all(other.estimated for other in curves))
    label_x(ax, view, x)
    values = np.concatenate([curve[name] for curve in curves])
    powers = ax.get_xscale() == "log" and np.nanmin(values) > 0 and np.nanmax(values) > 10 * np.nanmin(values)
    if spans_decades(values) or powers:
        ax.set_yscale("log", nonpositive="mask")
    ax.set_ylabel(labels.quantity(view, name))
    first = [labels.models(view), *progress(curves)]
    ax.set_title(labels.title([view, *(curve.view for curve in curves)], [x], first, sized=not overlaid))
    style.legend(ax, below=overlaid)


def _draw_map(plane: Map, name: str, ax: Axes) -> None:
    plane.draw(ax, plane[name], labels.quantity(plane.view, name))
    ax.set_title(
        labels.title([plane.view], [plane.x, plane.y], [labels.models(plane.view), *progress([plane])])
    )
