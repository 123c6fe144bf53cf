"""Words for what a panel shows: its models, its fixed parameters and its axes."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from uqsweep.analysis.view import View
from uqsweep.plots import style
from uqsweep.plots.slicing import along, each, value

PARAMETERS = ("beta", "h", "J")
ROLES = ("model", "alternative", "baseline")
MODELS = {"curie_weiss": "Curie–Weiss"} | {
    f"{name}_{d}d": f"{d}-d {words}"
    for name, words in (
        ("ising", "Ising"),
        ("mean_field", "mean field"),
        ("bragg_williams", "Bragg–Williams"),
    )
    for d in (1, 2, 3)
}
AXIS_NAMES = {
    "beta": "inverse temperature",
    "h": "field",
    "J": "coupling",
    "size": "lattice side",
    "n_spins": "number of spins",
    "budget": "relative entropy budget",
}


def axis(view: View, name: str) -> str:
    name = _counted(view, name)
    return style.axis_label(name, AXIS_NAMES.get(name, ""))


def quantity(view: View, name: str) -> str:
    return style.axis_label(name, view.fields[name].attrs.get("long_name", "").replace(" of |m|", ""))


def observable(view: View, *, short: bool = False) -> str:
    """What a band bounds."""
    name = value(view, "observable", "")
    if short and name in style.SYMBOLS:
        return f"${style.SYMBOLS[name]}$"
    return style.axis_label(name, "bond sum per site" if name == "bond" else "")


def setting(view: View, name: str) -> str:
    """Such as L = 16."""
    return style.equation(_counted(view, name), value(view, name))


def model(view: View, role: str = "model") -> str:
    name = value(view, role if role == "model" else f"{role}_model", "")
    return MODELS.get(name) or style.literal(name)


def models(view: View) -> str:
    """The model, or the alternative and its baseline, with any parameters of their own."""
    sides = []
    for role in ROLES:
        if name := model(view, role):
            own = ", ".join(own_values(view, role, departures(view)))
            sides.append(f"{name} ({own})" if own else name)
    return " from ".join(sides)


def parameter(view: View, name: str, role: str = "model") -> str:
    """The coordinate that holds a model's own β, h or J."""
    return f"{role}_{name}" if f"{role}_{name}" in view.source.coords else name


def departures(view: View) -> list[str]:
    """The parameters in which one of the view's models differs from the grid."""
    return [
        name
        for name in PARAMETERS
        if any((view.labels(parameter(view, name, role)) != view.labels(name)).any() for role in ROLES)
    ]


def own_values(view: View, role: str, names: Sequence[str]) -> list[str]:
    """A model's parameters, as numbers or as formulas of the axis. Where one is the axis, it goes unsaid."""
    found = []
    for name in names:
        symbol = style.SYMBOLS[name]
        own, grid = view.labels(parameter(view, name, role)).ravel(), view.labels(name).ravel()
        if np.ptp(own) == 0:
            found.append(style.equation(name, own[0]))
        elif (own != grid).any():
            if abs((scale := (own[-1] - own[0]) / (grid[-1] - grid[0])) - 1) > 1e-9:
                found.append(rf"${symbol} \to {style.number(scale)}\,{symbol}$")
            else:
                found.append(rf"${symbol} \to {symbol} {own[0] - grid[0]:+.6g}$")
    return found


def title(views: Sequence[View], axes: Collection[str], first: Sequence[str], *, sized: bool = True) -> str:
    """The parameters that a panel's models share. Below them stands the closure of any mean field."""
    view = views[0]
    phases = {
        value(pair, key)
        for pair in each(view, "pair")
        for key in ("phase", "baseline_phase", "alternative_phase")
    }
    if "-" in phases and "size" not in view.sizes:
        first = [*first, "phases $+$ and $-$" if "+" in phases else "phase $-$"]
    omit = [*departures(view), *["size"] * (not sized)]
    hidden = {along(view, name) for name in axes} | {*omit, *["temperature"] * ("beta" in omit), "pair"}
    fixed = [setting(view, dim) for dim, length in view.sizes.items() if length == 1 and dim not in hidden]
    names = ("closure", "baseline_closure", "alternative_closure")
    closures = dict.fromkeys(value(part, name, "none") for part in views for name in names)
    lines = [",  ".join([*first, *fixed])]
    if style.length(lines[0]) > 58:
        lines = [",  ".join(first), ",  ".join(fixed)]
    return "\n".join(filter(None, [*lines, *(_closure(text) for text in closures if text != "none")]))


def _closure(text: str) -> str:
    formula, _, source = text.partition(") (")
    if not formula.startswith("m = tanh β(") or set(formula) & set("$\\{}^_"):
        return style.literal(text)
    return (
        "$" + formula.replace("tanh β", r"\tanh\beta") + f")$  ({style.literal(re.split('[,)]', source)[0])})"
    )


def _counted(view: View, name: str) -> str:
    """A size is N where it counts the spins."""
    counts = name == "size" and (view.labels("n_spins") == view.labels("size")).all()
    return "n_spins" if counts else name
