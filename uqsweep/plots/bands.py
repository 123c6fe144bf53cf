"""Figures of bounds and robustness studies: the band around the baseline, and maps of it."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from uqsweep.analysis.view import View
from uqsweep.plots import inequalities, labels, overlays, style
from uqsweep.plots.charts import Chart, Request
from uqsweep.plots.curves import Curve, label_x, progress
from uqsweep.plots.inside import Guest, guests
from uqsweep.plots.maps import Map
from uqsweep.plots.observables import variable_charts
from uqsweep.plots.slicing import along, each, horizontal, slices, thinned, value, vertical

MEANS = ("baseline_mean", "alternative_mean")
ENDS = ("lower", "upper")
CONSERVATIVE = ("conservative_lower", "conservative_upper")
LINEARIZED = ("linearized_lower", "linearized_upper")
MOST_BUDGETS = 4


def charts(request: Request) -> Iterator[Chart]:
    """Variables in the observable's units share a panel. Any other has its own."""
    view = request.view
    x = horizontal(view, request.x)
    if request.overlays:
        view = overlays.shared(view, request.overlays, x)
    asked = [name for name in request.variables if _is_level(name)]
    others = tuple(name for name in request.variables if name not in asked)
    for words, group in _groups(view):
        if asked or not others:
            yield from _band_charts(replace(request, view=group, x=x, variables=tuple(asked)), words)
        for pair in each(group, "pair") if others else ():
            own = [value(pair, "pair")] if words or group.sizes.get("pair", 1) > 1 else []
            yield from variable_charts(Request(pair, x, others), own)


def _is_level(name: str) -> bool:
    return name in MEANS or (name.endswith(("lower", "upper")) and not name.startswith("tilt"))


def _groups(view: View) -> Iterator[tuple[list[str], View]]:
    """Pairs that differ only in their phases share a panel."""
    names = [
        k for k, f in view.source.coords.items() if "pair" in f.dims and not k.endswith(("pair", "phase"))
    ]
    groups: dict[tuple[Any, ...], list[int]] = {}
    for place, pair in enumerate(each(view, "pair")):
        key = tuple(str(a.tolist()) if a.dtype == object else a.tobytes() for a in map(pair.labels, names))
        groups.setdefault(key, []).append(place)
    for places in groups.values():
        group = view.isel(pair=places) if "pair" in view.sizes else view
        yield (group.labels("pair").tolist() if len(groups) > 1 else []), group


def _band_charts(request: Request, words: Sequence[str]) -> Iterator[Chart]:
    view, x = request.view, horizontal(request.view, request.x)
    if (y := vertical(view, x)) and not request.overlays:
        for pair in each(view, "pair"):
            own = [value(pair, "pair")] if view.sizes.get("pair", 1) > 1 else words
            yield from _map_charts(replace(request, view=pair), x, y, own)

    nested = "budget" if x != "budget" and "budget" in view.sizes else None
    if nested:
        view = thinned(view, nested, MOST_BUDGETS)
    names = [name for name in request.variables or (*MEANS, *ENDS, *CONSERVATIVE) if name in view.fields]
    uncluttered = not (request.variables or request.overlays or "converged" in view.fields)
    if uncluttered and view.sizes.get("pair", 1) == view.sizes.get(nested or "", 1) == 1:
        names += LINEARIZED
    for place, part in slices(view, along(view, x), "pair", nested):
        lines = [line for pair in each(part, "pair") for line in each(pair, nested)]
        named = [style.literal(word) for word in words]
        if not request.variables and not request.overlays and (compared := inequalities.stored(view)):
            curve = Curve(lines[0], x, inequalities.variables(view, compared))
            if curve.has("upper"):
                title = labels.title([lines[0]], [x], [*named, labels.models(lines[0]), *progress([curve])])
                draw = partial(inequalities.draw, curve, x, compared, title)
                yield Chart("_".join([*words, "inequalities", *place]), draw)
        curves = [Curve(line, x, names) for line in lines]
        if not any(curve.has(name) for curve in curves for name in names):
            continue
        inside = guests(request.overlays, part, x)
        if request.overlays and not inside:
            warnings.warn(
                f"{view.name}: no overlaid point lies in {' '.join([*words, *place]) or 'the band'}",
                stacklevel=2,
            )
        draw = partial(_draw_band, part, x, curves, inside, named)
        yield Chart("_".join([*words, "band", *place]), draw)


def _draw_band(
    view: View, x: str, curves: list[Curve], inside: list[Guest], named: list[str], ax: Axes
) -> None:
    budgets = 1 if x == "budget" else view.sizes.get("budget", 1)
    shades = np.linspace(0.5, 0.1, budgets) if budgets > 1 else [0.18]
    for number, curve in reversed(list(enumerate(curves))):
        label = labels.setting(curve.view, "budget") if budgets > 1 else _scope(view)
        _draw_ends(ax, curve, label, shades[number % budgets])
    for curve in curves[::budgets]:
        _draw_means(ax, curve, style.BLACK if inside else style.VERMILION)
    for guest in inside:
        guest.curve.draw(ax, guest.name, guest.look, sign=guest.sign, joined=False)
    label_x(ax, view, x)
    if inside:
        ax.margins(x=0.02)
    _draw_estimates(ax, curves)
    ax.set_ylabel(labels.observable(view))
    views = [view, *(guest.curve.view for guest in inside)]
    unnamed = (
        []
        if all(name in curves[0].values for name in MEANS if name in view.fields)
        else [labels.models(curves[0].view)]
    )
    ax.set_title(labels.title(views, [x], [*named, *unnamed, *progress(curves)]))
    style.legend(ax, below=True)


def _scope(view: View) -> str:
    for name in labels.PARAMETERS:
        if tolerance := value(view, f"within_{name}"):
            return f"bounds, for ${style.SYMBOLS[name]}$ within {100 * tolerance:g}%"
    return "bounds"


def _draw_ends(ax: Axes, curve: Curve, label: str, shade: float) -> None:
    """The band, inside a sampled one's conservative interval, and any other ends that were asked for."""
    left = [name for name in curve.values if _is_level(name) and name not in (*MEANS, *LINEARIZED)]
    if set(CONSERVATIVE) <= set(left):
        low, high = (curve[name] for name in CONSERVATIVE)
        words = f"conservative, {100 * value(curve.view, 'confidence'):g}% confidence"
        ax.fill_between(curve.x, low, high, color="0.75", lw=0, zorder=0.5, label=words)
        left = [name for name in left if name not in CONSERVATIVE]
    if set(ENDS) <= set(left):
        tint = 1 - shade * (1 - np.array(to_rgba(style.BLUE)))
        ax.fill_between(curve.x, curve["lower"], curve["upper"], color=tint, linewidth=0, label=label)
        if np.isfinite(curve["upper"]).sum() == 1:
            ax.vlines(curve.x, curve["lower"], curve["upper"], color=tint, linewidth=10, zorder=1)
        for name, marker in zip(ENDS, "^v", strict=True):
            curve.draw(ax, name, {"color": style.BLUE, "linewidth": 0.7, "marker": marker})
        left = [name for name in left if name not in ENDS]
    titles = [inequalities.title(curve.view, name) for name in left]
    for name, title in zip(left, titles, strict=True):
        at = list(dict.fromkeys(titles)).index(title)
        look = {"color": style.COLOURS[2:][at % 5], "linestyle": style.DASHES[at % len(style.DASHES)]}
        curve.draw(ax, name, look | {"label": title})


def _draw_means(ax: Axes, curve: Curve, colour: str) -> None:
    looks = {
        "baseline": {"color": style.BLUE, "linestyle": "--", "marker": "o", "zorder": 2.2},
        "alternative": {"color": colour, "marker": "s", "zorder": 2.1},
    }
    for role, look in looks.items():
        if curve.has(f"{role}_mean"):
            own = labels.own_values(curve.view, role, labels.departures(curve.view))
            label = ", ".join([f"{role}: {labels.model(curve.view, role)}", *own])
            curve.draw(ax, f"{role}_mean", look | {"label": label})


def _draw_estimates(ax: Axes, curves: Sequence[Curve]) -> None:
    """The linearized estimates may be wild, so they widen the panel only a little."""
    (low, high), alone = ax.get_ylim(), not ax.has_data()
    look = {"color": style.GREY, "linestyle": ":", "linewidth": 1.1, "label": "linearized (not a bound)"}
    for curve in curves:
        for name in filter(curve.has, LINEARIZED):
            curve.draw(ax, name, look)
    room = 0.35 * (high - low)
    if not alone and (ax.get_ylim()[0] < low - room or ax.get_ylim()[1] > high + room):
        ax.set_ylim(max(ax.get_ylim()[0], low - room), min(ax.get_ylim()[1], high + room))


def _map_charts(request: Request, x: str, y: str, words: Sequence[str]) -> Iterator[Chart]:
    view = request.view
    middle = MEANS["alternative_mean" in view.fields]
    for place, part in slices(view, along(view, x), y):
        plane = Map(part, x, y, request.variables or ("lower", middle, "upper"))
        title = labels.title([part], [x, y], [labels.models(part), *progress([plane])])
        if request.variables:
            for name in filter(plane.has, request.variables):
                yield Chart(
                    "_".join([*words, name, "map", *place]), partial(_draw_maps, plane, [name], title)
                )
        elif plane.has("lower") and plane.has("upper"):
            yield Chart("_".join([*words, "width", "map", *place]), partial(_draw_width, plane, title))
            draw = partial(_draw_maps, plane, ["lower", middle, "upper"], title)
            yield Chart("_".join([*words, "bounds", "map", *place]), draw, panels=3)


def _draw_width(plane: Map, title: str, ax: Axes) -> None:
    width = np.maximum(plane["upper"] - plane["lower"], 0)
    plane.draw(ax, width, f"width of the bounds on {labels.observable(plane.view, short=True)}")
    ax.set_title(title)


def _draw_maps(plane: Map, names: Sequence[str], title: str, *axes: Axes) -> None:
    scale = np.array([plane[name] for name in names])
    for ax, name in zip(axes, names, strict=True):
        words = style.literal(plane.view.fields[name].attrs.get("long_name", name))
        plane.draw(ax, plane[name], f"{labels.observable(plane.view, short=True)}, {words}", scale=scale)
    axes[len(axes) // 2].set_title(title)
