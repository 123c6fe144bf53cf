"""Which dimensions of a study become a figure's axes, its curves, and separate figures."""

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.analysis.view import View
from uqsweep.errors import InputError, unknown

AXES = ("beta", "temperature", "h", "J", "budget", "size", "n_spins")  # in order of preference
FEWEST_MAP_VALUES = 8  # along each side
MOST_FIGURES = 12  # of one sort, before slices are left out


def along(view: View, x: str) -> str:
    """The dimension that a coordinate runs along."""
    return view.fields[x].dims[-1]


def horizontal(view: View, x: str | None) -> str:
    """The coordinate asked for, or else the longest axis. Where two make a map, β or T goes across."""
    usable = [name for name in AXES if name in view.source.coords and view.fields[name].dims]
    if x is not None and x not in usable:
        raise InputError(f"{view.name}: {unknown('axis', x, usable)}", "x")
    dims = [name for name in usable if name in view.sizes]
    return x or max(dims, key=lambda dim: _worth(view, dim))


def vertical(view: View, x: str) -> str | None:
    """The second axis of a map, if there is one."""
    long = [dim for dim in AXES[:5] if view.sizes.get(dim, 0) >= FEWEST_MAP_VALUES]
    if along(view, x) not in long:
        return None
    return max((dim for dim in long if dim != along(view, x)), key=view.sizes.__getitem__, default=None)


def _worth(view: View, dim: str) -> tuple[bool, int]:
    length = view.sizes[dim]
    return dim in AXES[:2] and length >= FEWEST_MAP_VALUES, length


def evenly(length: int, count: int) -> NDArray[np.intp]:
    """At most `count` positions, with the first and the last."""
    return np.unique(np.linspace(0, length - 1, min(length, count)).round().astype(np.intp))


def thinned(view: View, dim: str, count: int) -> View:
    if view.sizes[dim] > count:
        warnings.warn(
            f"{view.name}: curves show {count} of {view.sizes[dim]:,} values of {dim}; choose with {dim}=...",
            stacklevel=2,
        )
    return view.isel(**{dim: evenly(view.sizes[dim], count)})


def slices(view: View, *kept: str | None) -> Iterator[tuple[list[str], View]]:
    """The view at each value of the dimensions that are not `kept`, with words like h=0.1 to name it."""
    dims = [dim for dim, length in view.sizes.items() if length > 1 and dim not in kept]
    for dim in sorted(dims, key=view.sizes.__getitem__, reverse=True):
        if math.prod(view.sizes[each] for each in dims) > MOST_FIGURES:
            view = thinned(view, dim, 3)
    for place in itertools.product(*(range(view.sizes[dim]) for dim in dims)):
        part = view.isel(**dict(zip(dims, place, strict=True)))
        yield [f"{dim}={value(part, dim):.10g}" for dim in dims], part


def each(view: View, dim: str | None) -> Sequence[View]:
    """The view at each value of a dimension, or whole if it has none such."""
    return [view.isel(**{dim: i}) for i in range(view.sizes[dim])] if dim and dim in view.sizes else [view]


def value(view: View, name: str, default: Any = None) -> Any:
    """A coordinate that is the same throughout the view, and otherwise `default`."""
    if name not in view.source.coords:
        return default
    labels = view.labels(name)
    return labels.ravel()[:1].tolist()[0] if labels.size and (labels == labels.flat[0]).all() else default
