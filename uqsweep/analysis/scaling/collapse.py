"""The data collapse, and how good it is."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from uqsweep.analysis.scaling.curves import Curves
from uqsweep.sampling.records import Floats

COLLAPSED = ("binder", "abs_magnetization", "abs_susceptibility")


def scaled_beta(beta: Floats, size: Floats | int, critical: Mapping[str, float]) -> Floats:
    return (beta / critical["beta_c"] - 1) * size ** (1 / critical["nu"])


def factor(name: str, beta: Floats, size: Floats | int, critical: Mapping[str, float]) -> Floats:
    """What turns a variable into its scaling function. The susceptibility sheds its factor β."""
    if name == "abs_susceptibility":
        return size ** -critical["gamma_over_nu"] / beta
    return size ** (critical["beta_over_nu"] if name == "abs_magnetization" else 0.0) * np.ones_like(beta)


def quality(curves: Sequence[Curves], name: str, critical: Mapping[str, float]) -> tuple[float, float]:
    """How far successive sizes lie apart: the mean square in standard errors, and the relative spread.

    It is judged where the Binder cumulant has gone less than halfway from its critical value to either limit.
    """
    pieces = []
    for small, large in pairwise(curves):
        binder, level = large.on_grid["binder"][0], critical["binder_c"]
        near = (level / 2 < binder) & (binder < (level + 2 / 3) / 2)
        x = scaled_beta(large.grid[near], large.size, critical)
        value, spread = (large.on_grid[name] * factor(name, large.grid, large.size, critical))[:, near]
        other, other_spread = (
            np.interp(x, scaled_beta(small.grid, small.size, critical), row, np.nan, np.nan)
            for row in small.on_grid[name] * factor(name, small.grid, small.size, critical)
        )
        pieces.append([(value - other) / np.hypot(spread, other_spread).clip(1e-12), 1 - other / value])
    squares = np.concatenate(pieces, axis=1) ** 2
    if not (both := np.isfinite(squares[0])).any():
        return np.nan, np.nan
    return float(squares[0, both].mean()), float(np.sqrt(squares[1, both].mean()))
