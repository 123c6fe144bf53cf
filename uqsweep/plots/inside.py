"""Other studies, drawn inside a band."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from uqsweep.analysis.view import View
from uqsweep.errors import InputError
from uqsweep.plots import labels, overlays, style
from uqsweep.plots.curves import Curve
from uqsweep.plots.slicing import along, each, slices, thinned, value

COLOURS = (style.VERMILION, style.GREEN, style.ORANGE, style.PURPLE, style.SKY, style.GREY)


class Guest(NamedTuple):
    curve: Curve
    name: str
    sign: int
    look: dict[str, Any]


def guests(others: Sequence[View], panel: View, x: str) -> list[Guest]:
    """What the overlays hold at a band's parameters. Each label has a colour and a marker of its own."""
    found = [
        guest
        for overlay in others
        for guest in (_ends if "lower" in overlay.fields else _means)(overlay, panel, x)
        if guest.curve.has(guest.name)
    ]
    series = list(dict.fromkeys(guest.look["label"] for guest in found))
    for guest in found:
        at = series.index(guest.look["label"])
        guest.look.update(color=COLOURS[at % len(COLOURS)], marker=style.MARKERS[at % len(style.MARKERS)])
    return found


def _means(overlay: View, panel: View, x: str) -> Iterator[Guest]:
    """An exact or simulated model, at the parameters of the side that it is."""
    line, name = each(panel, "pair")[0], value(panel, "observable")
    if name not in overlay.fields:
        raise InputError(f"{overlay.name} has no {name} to draw in the band of {panel.name}", "overlay")
    sides = [role for role in ("alternative", "baseline") if f"{role}_model" in panel.fields]
    same = [role for role in sides if value(line, f"{role}_model") == value(overlay, "model")]
    matches = ((role, overlays.matching(overlay, line, x, role)) for role in same or sides[:1])
    role, match = next(((role, match) for role, match in matches if match), ("", None))
    if match is None:
        return
    if "size" in match.sizes and along(panel, x) != "size":
        if size := value(panel, "size"):
            match = match.isel(size=match.labels("size") == size)
        match = thinned(match, "size", len(COLOURS))

    # The band is of one phase. A finite system at h = 0 mixes both, and only |m| shows its order.
    mixed = "size" in match.sizes and "size" not in panel.sizes and value(overlay, "model") != "ising_1d"
    folded = mixed and name == "magnetization" and value(match, labels.parameter(match, "h")) == 0
    phases = {value(pair, f"{role}_phase") for pair in each(panel, "pair")} if folded else {"+"}
    name = "abs_magnetization" if folded else name
    sign = {"+": "", "-": "-", "+-": r"\pm"}["".join(sorted(phases))]
    words = [
        f"${sign}{style.SYMBOLS.get(name, '')}$",
        "simulated" if "converged" in match.fields else "exact",
    ]
    words += [labels.model(match)] if not same else [role] if role != sides[0] else []
    words += labels.own_values(line, role, labels.departures(line)) if role != sides[0] else []
    for part in overlays.by_size(match, x):
        curve = overlays.placed(part, line, x, [name], role)
        label = ", ".join([*words, *([labels.setting(part, "size")] if value(part, "size") else [])])
        for phase in phases:
            yield Guest(curve, name, 1 if phase == "+" else -1, {"label": label, "linestyle": "-."})


def _ends(overlay: View, panel: View, x: str) -> Iterator[Guest]:
    """Another band's ends."""
    if (theirs := value(overlay, "observable")) != value(panel, "observable"):
        raise InputError(f"{overlay.name} bounds another observable, {theirs}", "overlay")
    if (match := overlays.matching(overlay, panel, x)) is None:
        return
    if (
        "size" in match.sizes
        and (size := value(panel, "size")) in match.labels("size")
        and along(panel, x) != "size"
    ):
        match = match.isel(size=match.labels("size") == size)
    for pair in each(match, "pair"):
        for _, part in slices(pair, along(pair, x)):
            words = [f"bounds of {style.literal(overlay.name)}"]
            words += [style.literal(value(part, "pair"))] if match.sizes.get("pair", 1) > 1 else []
            words += [labels.setting(part, dim) for dim in ("size", "budget") if value(part, dim) is not None]
            curve = Curve(part, x, ["lower", "upper"])
            for name in ("lower", "upper"):
                yield Guest(curve, name, 1, {"label": ", ".join(words), "linestyle": "-.", "linewidth": 1.1})
