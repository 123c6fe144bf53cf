"""Figures of any stored variable, and the default ones of exact and simulated studies."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from xarray import Dataset

from uqsweep.analysis.results import name_of
from uqsweep.analysis.studied import study_of
from uqsweep.analysis.subsets import SIZED_AXES
from uqsweep.models.lattice import GRAPH
from uqsweep.models.orders import OVERLAP, UNIFORM
from uqsweep.plots import labels, matching, style
from uqsweep.plots.charts import Chart
from uqsweep.plots.curves import draw_curve, has, label_x, read_curve, spans_decades
from uqsweep.plots.maps import draw_maps, read_planes
from uqsweep.plots.orders import by_order, orders_in, title_words
from uqsweep.plots.slicing import along, each, horizontal, slices, thinned, value, vertical

MOST_CURVES = 10
_PROFILES = ("correlation", "distribution")  # the default figures along an inner axis
Trace = tuple[Dataset, dict[str, Any]]  # a curve and its look


def charts(
    data: Dataset,
    x: str | None,
    names: Sequence[str],
    overlays: Sequence[Dataset] = (),
    words: Sequence[str] = (),
) -> Iterator[Chart]:
    """Figures along the grid, and then those of variables that have an axis of their own."""
    inner = {
        dim: [name for name in names or _PROFILES if name in data and dim in data[name].dims]
        for dim in SIZED_AXES
    }
    # At one distance, a correlation is a number like any other.
    inner = {dim: own for dim, own in inner.items() if own and data.sizes[dim] > 1}
    others = [name for name in names if not any(name in own for own in inner.values())]
    if x not in inner and (others or not names):
        yield from _along_the_grid(_reduced(data, others), x, others, overlays, words)
    for dim, own in inner.items():
        if x == dim or x not in inner:
            yield from _curves(_reduced(data, own), dim, own, overlays, words)


def _reduced(data: Dataset, names: Sequence[str]) -> Dataset:
    """Without the inner axes that none of these variables has."""
    needed = {dim for name in names for dim in data[name].dims}
    return data.drop_dims(set(data.dims) - set(data.status.dims) - needed)


def _along_the_grid(
    data: Dataset, x: str | None, names: Sequence[str], overlays: Sequence[Dataset], words: Sequence[str]
) -> Iterator[Chart]:
    """For each variable a map, if two axes are long, and curves."""
    x = horizontal(data, x)
    data = matching.shared(data, overlays, x)
    mapped = [] if overlays or not vertical(data, x) else names or _defaults(data, mapped=True)
    for place, plane in read_planes(data, x, mapped) if mapped else ():
        for name in mapped:
            for which, order, (part,) in by_order(data, [plane], name):
                if has(part, name):
                    part = part.assign_attrs(title=labels.with_words(part.attrs["title"], title_words(order)))
                    draw = partial(draw_maps, part, {_quantity(data, name, order): part[name]})
                    yield Chart("_".join([*words, name, "map", *place, *which]), draw)
    yield from _curves(data, x, names, overlays, words)


def _curves(
    data: Dataset, x: str, names: Sequence[str], overlays: Sequence[Dataset], words: Sequence[str]
) -> Iterator[Chart]:
    """By size, or else by the longest other axis. Along an inner axis, that one comes first."""
    varying = [str(dim) for dim, length in data.sizes.items() if length > 1 and dim != along(data, x)]
    by_size, mapped = "size" in varying and x not in SIZED_AXES, bool(vertical(data, x))
    series = "size" if by_size else max(varying, key=data.sizes.__getitem__, default=None)
    if series and data.sizes[series] > MOST_CURVES:
        data = thinned(data, series, 7 if series == "size" else 5)
    for place, part in slices(data, along(data, x), series):
        drawn = names or _defaults(part, mapped=mapped)
        traces = _traces(part, x, drawn, series, overlays)
        curves, looks = [curve for curve, _ in traces], [look for _, look in traces]
        for name in drawn:
            if not names and name == "order_square" and any(has(each, drawn[0]) for each in curves):
                continue  # it only stands in for the first
            if not names and name == "correlation_length":
                name, curves = f"{name}_over_size", [_with_length_over_size(curve) for curve in curves]
            for which, order, own in by_order(data, curves, name):
                if any(has(curve, name) for curve in own if name_of(curve) == name_of(data)):
                    draw = partial(_draw_curves, part, x, name, list(zip(own, looks, strict=True)), order)
                    yield Chart("_".join([*words, name, *place, *which]), draw)


def _defaults(data: Dataset, *, mapped: bool) -> list[str]:
    """Uniform order is shown as |m|, or as m where a field or an infinite volume fixes its sign."""
    has_field = labels.parameter(data, "h").any() or _has_site_fields(data)
    if set(orders_in(data)) - {UNIFORM}:
        of_order, binder = ["order_parameter", "order_susceptibility"], "order_binder"
        beside = ["magnetization"] if has_field else []
    else:
        prefix = "abs_" if labels.is_finite(data) and not has_field else ""
        of_order, binder, beside = [f"{prefix}magnetization", f"{prefix}susceptibility"], "binder", []
    # ⟨O²⟩ stands in where a finite system is too large for the exact ⟨O⟩.
    stand_in = ["order_square"] if labels.is_finite(data) and "converged" not in data else []
    asked = "correlation_length" in data and "correlation_length" in getattr(study_of(data), "measure", ())
    more = [] if mapped else ["energy", binder, *["correlation_length"] * asked, *stand_in]
    return [name for name in (*of_order, "specific_heat", *beside, *more) if name in data]


def _has_site_fields(data: Dataset) -> bool:
    is_graph = value(data, "lattice", "") == GRAPH and "definitions" in data.attrs
    return is_graph and study_of(data).model.graph.has_fields  # type: ignore[attr-defined]


def _with_length_over_size(curve: Dataset) -> Dataset:
    """ξ/L, whose curves cross at a critical point."""
    if "correlation_length" not in curve or "size" not in curve.coords:
        return curve
    ends = [end for end in ("", "_err") if f"correlation_length{end}" in curve]
    return curve.assign(
        {
            f"correlation_length_over_size{end}": curve[f"correlation_length{end}"] / curve["size"]
            for end in ends
        }
    )


def _quantity(data: Dataset, name: str, order: str) -> str:
    name = name.replace("_by_sample", "")  # the other axis or the title names the sample
    if order == OVERLAP and name in style.OF_THE_OVERLAP:
        return style.OF_THE_OVERLAP[name]
    stored = name.removesuffix("_over_size") if name not in data else name
    return style.axis_label(
        name, data[stored].attrs.get("long_name", "") + (" over size" if stored != name else "")
    )


def _traces(
    data: Dataset, x: str, names: Sequence[str], series: str | None, overlays: Sequence[Dataset]
) -> list[Trace]:
    """The study's curves, then those of its overlays. A colour is a value of the series, or else a size."""
    lines = each(data, series)
    curves = {name_of(data): [read_curve(line, x, names) for line in lines]}
    for overlay in overlays:
        known = [name for name in names if name in overlay]
        overlay = _reduced(overlay, known)
        curves[name_of(overlay)] = [
            matching.placed(part, line, x, known)
            for line in (lines[:1] if series == "size" else lines)
            if known and (match := matching.within_panel(overlay, line, x)) is not None
            for part in matching.by_size(match, x)
        ]
        if not curves[name_of(overlay)]:
            warnings.warn(
                f"{name_of(overlay)} has nothing to add to a figure of {name_of(data)}", stacklevel=2
            )

    def key(curve: Dataset) -> str:
        """The same for values that differ by rounding alone, such as β and 1/T."""
        return f"{value(curve, series or 'size', np.inf):.9g}"

    keys = sorted({key(curve) for study in curves.values() for curve in study} - {"inf"}, key=float)
    colours = dict(zip(keys, style.colours(len(keys)), strict=True))
    estimated = ["converged" in study for study in (data, *overlays)]
    traces = []
    for number, study in enumerate(curves.values()):
        alike = estimated[:number].count(estimated[number])  # earlier studies that would look the same
        for curve in study:
            rank = keys.index(key(curve)) if key(curve) in keys else 0
            # Exact curves often coincide, as at ±h, and then only their dashes show both.
            dash = alike if overlays or estimated[number] else rank
            look = {
                "color": colours.get(key(curve), style.BLACK if overlays else style.BLUE),
                "marker": style.MARKERS[(rank + alike) % len(style.MARKERS)],
                "linestyle": style.DASHES[dash % len(style.DASHES)],
                "label": _label(curve, data, series, overlaid=bool(overlays)),
            }
            traces.append((curve, look))
    return traces


def _label(curve: Dataset, host: Dataset, series: str | None, *, overlaid: bool) -> str | None:
    words = [style.literal(name_of(curve))] if overlaid else []
    if labels.model(curve) != labels.model(host):
        words.append(labels.model(curve))
    words += labels.other_phase(curve, host)
    if series and series != "size":
        words.append(labels.setting(curve, series))
    if (overlaid or series == "size") and "size" not in curve.dims:
        if "size" in curve.coords:
            words.append(labels.setting(curve, "size"))
        elif not labels.is_finite(curve):
            words.append(r"$N \to \infty$")
    return ", ".join(words) or None


def _draw_curves(data: Dataset, x: str, name: str, traces: Sequence[Trace], order: str, ax: Axes) -> None:
    shown = [(curve, look) for curve, look in traces if has(curve, name)]
    curves = [curve for curve, _ in shown]
    overlaid = name_of(curves[-1]) != name_of(data)
    for curve, look in shown:
        if x == "sample":  # they have no order
            look = look | {"linestyle": "none"}
        draw_curve(ax, curve, curve[name], joined=all("converged" in other for other in curves), **look)
    drawn = np.concatenate([curve.abscissa.values for curve in curves])
    label_x(ax, data.sel({x: slice(drawn.min(), drawn.max())}) if x in SIZED_AXES else data, x)
    values = np.concatenate([curve[name].values for curve in curves])
    low, high = np.nanmin(values), np.nanmax(values)
    if spans_decades(values) or (ax.get_xscale() == "log" and 0 < 10 * low < high):  # perhaps a power law
        ax.set_yscale("log", nonpositive="mask")
    ax.set_ylabel(_quantity(data, name, order))
    if order == OVERLAP and x in style.OF_THE_OVERLAP:
        ax.set_xlabel(style.OF_THE_OVERLAP[x])
    unsaid = [x, "size"] if overlaid else [x]
    about = [labels.models(data), *title_words(order)]
    ax.set_title(labels.title(data, unsaid, about, [curve for curve, _ in traces]))
    style.legend(ax, below=overlaid)
