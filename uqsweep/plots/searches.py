"""The runs that a `critical` study made at one point, against the temperature."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from xarray import Dataset

from uqsweep.analysis.subsets import load
from uqsweep.models.orders import ORDERS
from uqsweep.plots import labels, style
from uqsweep.plots.charts import Chart
from uqsweep.plots.orders import TITLES
from uqsweep.plots.scaling_panels import draw_limit
from uqsweep.plots.slicing import slices

RUN_PANELS = ("run_order_binder", "run_order_parameter", "run_specific_heat")
VERDICTS = ("no transition found", "continuous transition", "transition that looks first order")
_NEEDED = (
    "transition",
    "temperature_c",
    "order",
    "run_order",
    "run_size",
    "run_temperature",
    "run_converged",
)
LOWEST_BINDER = -1.0  # that is shown. That of a frozen run has no bound


def charts(data: Dataset, names: Sequence[str] = RUN_PANELS) -> Iterator[Chart]:
    for place, part in slices(data, "run"):
        point = load(part, [*_NEEDED, *names])
        point = point.squeeze(list(point.status.dims))
        if point["run_temperature"].notnull().any():
            yield Chart("_".join(["runs", *place]), partial(_draw, point, names), len(names))


def _draw(point: Dataset, names: Sequence[str], *axes: Axes) -> None:
    runs = point.isel(
        run=(point["run_temperature"].notnull() & (point["run_order"] == point["order"])).values
    )
    runs = runs.sortby("run_temperature")
    sizes = np.unique(runs["run_size"])
    symbol = "N" if point["model"] == "curie_weiss" else "L"
    for ax, name in zip(axes, names, strict=True):
        for size, colour in zip(sizes, style.colours(len(sizes)), strict=True):
            own = runs.isel(run=((runs["run_size"] == size) & runs["run_converged"]).values)
            error = own.get(f"{name}_err")
            look = {"color": colour, "markersize": 2.5, "linewidth": 0.7, "label": f"${symbol} = {size:.0f}$"}
            ax.errorbar(own["run_temperature"], own[name], error, fmt="o-", **look)
        if point["temperature_c"].notnull():
            draw_limit(ax, point, "temperature_c", "T_c", vertical=True)
            low, high = ax.get_xlim()
            ax.set_xlim(
                max(low, 0.6 * point["temperature_c"].item()), min(high, 1.5 * point["temperature_c"].item())
            )
        if name == "run_order_binder" and ax.get_ylim()[0] < LOWEST_BINDER:
            ax.set_ylim(LOWEST_BINDER, 0.75)
        label = style.axis_label(name.removeprefix("run_"), point[name].long_name)
        ax.set(xlabel=style.axis_label("temperature"), ylabel=label)
    style.legend(axes[-1])
    order = ORDERS[int(point["order"])]
    fixed = [
        labels.setting(point, str(name)) for name, each in point.coords.items() if each.dtype.kind == "f"
    ]
    words = [
        labels.model(point),
        *fixed,
        f"{TITLES.get(order, order)} order: {VERDICTS[int(point['transition'])]}",
    ]
    axes[len(axes) // 2].set_title(
        ",  ".join(words) if len(axes) > 1 else labels.with_words(words[0], words[1:])
    )
