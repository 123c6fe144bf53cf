"""The classical inequalities beside the goal-oriented bound."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from uqsweep.analysis.view import View
from uqsweep.plots import style
from uqsweep.plots.curves import Curve, label_x
from uqsweep.plots.slicing import value

COLOURS = (style.SKY, style.VERMILION, style.ORANGE, style.GREEN, style.PURPLE, style.BLACK, style.GREY)
HEADROOM = 300  # times the goal-oriented bound, or 1; some inequalities grow exponentially


def stored(view: View) -> list[str]:
    """The inequalities that a study was asked for."""
    stems = [name.removesuffix("_upper") for name in view.variables() if name.endswith("_upper")]
    return [stem for stem in stems if not stem.endswith(("tilt", "linearized", "conservative"))]


def variables(view: View, stems: Sequence[str]) -> list[str]:
    ends = [f"{stem}_{end}" for stem in stems for end in ("lower", "upper")]
    return ["baseline_mean", "alternative_mean", "lower", "upper", *ends]


def title(view: View, name: str) -> str:
    """An inequality's name, from that of either end."""
    words = view.fields[name].attrs.get("long_name", name)
    short = words.replace(" upper", "").replace(" lower", "")
    return style.literal(short.removesuffix(" bound") if short != words else words)


def draw(curve: Curve, x: str, stems: Sequence[str], heading: str, ax: Axes) -> None:
    """How far each inequality lets the alternative's mean lie from the baseline's."""
    view, mean = curve.view, curve["baseline_mean"]
    for prefix in ("", *(f"{stem}_" for stem in stems)):
        curve.values[f"{prefix}reach"] = np.maximum(
            curve[f"{prefix}upper"] - mean, mean - curve[f"{prefix}lower"]
        )
    curve.values["shift"] = np.abs(curve["alternative_mean"] - mean)
    largest = np.nanmax(curve["reach"])
    ceiling = HEADROOM * max(largest, 1)

    for stem, colour, dash in zip(stems, COLOURS, (*style.DASHES[1:], "-"), strict=False):
        # An infinite bound leaves through the top of the panel.
        reach = np.fmin(curve[f"{stem}_reach"], 1e6 * ceiling)
        curve.values[f"{stem}_reach"] = np.where(np.isnan(mean), np.nan, reach)
        look = {"color": colour, "linestyle": dash, "linewidth": 1.2, "label": title(view, f"{stem}_upper")}
        curve.draw(ax, f"{stem}_reach", look)
    curve.draw(ax, "reach", {"color": style.BLUE, "linewidth": 2.4, "label": "goal-oriented bound"})
    curve.draw(ax, "shift", {"color": style.BLACK, "linewidth": 0.8, "label": "true difference"})
    label_x(ax, view, x)
    if largest > 0:
        ax.set_yscale("log", nonpositive="mask")
        least = np.nanmin(np.where(curve["reach"] > 0, curve["reach"], np.nan))
        floor = max(np.nanmin(curve["shift"]), least / 30, largest * 1e-6)
        ax.set_ylim(floor / 1.6, min(ax.get_ylim()[1], ceiling))
    if value(view, "observable") == "magnetization" and (top := ax.get_ylim()[1]) > 1:
        ax.set_ylim(ax.get_ylim())
        useless = (1 + np.abs(mean)).clip(max=top)
        ax.fill_between(curve.x, useless, top, color="0.93", linewidth=0, zorder=0, label="excludes nothing")
    symbol = {"magnetization": "m", "bond": "b"}.get(value(view, "observable"), "f")
    ax.set_ylabel(rf"bound on $|\mathrm{{E}}_Q\,{symbol} - \mathrm{{E}}_P\,{symbol}|$")
    ax.set_title(heading)
    style.legend(ax, below=True)
