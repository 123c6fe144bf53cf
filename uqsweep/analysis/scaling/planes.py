"""An analysis of each value of the further axes in turn, and its results as one Dataset."""

from collections.abc import Callable
from typing import NamedTuple

import xarray as xr
from threadpoolctl import threadpool_limits

from uqsweep.analysis.scaling.loading import Plane, Source
from uqsweep.errors import InputError


class InTurn(NamedTuple):
    results: list[xr.Dataset]  # of the planes that have one
    axes: dict[str, list[float]]  # those along which the planes differ
    notes: list[str]

    def combined(self) -> xr.Dataset:
        """With a dimension for each of `axes`. A plane that has no result is NaN."""
        if not self.results:
            raise InputError("\n".join(self.notes))
        first, notes = self.results[0], "\n".join(self.notes)
        if not self.axes:
            return first.assign_attrs(notes=notes)
        counted = [dim for dim in first.dims if dim not in first.indexes]  # their lengths differ
        parts = [
            each.assign_coords({dim: range(each.sizes[dim]) for dim in counted}) for each in self.results
        ]
        blanks = {"used": False, "order": ""}
        stacked = xr.concat(
            parts,
            "plane",
            data_vars="all",
            coords="different",
            compat="equals",
            join="outer",
            fill_value=blanks,
            combine_attrs="drop_conflicts",
        )
        places = {name: ("plane", [each[name].item() for each in parts]) for name in self.axes}
        stacked = stacked.drop_vars(counted).assign_coords(places)
        if len(self.axes) == 1:
            whole = stacked.swap_dims(plane=next(iter(self.axes)))
        else:
            whole = stacked.set_index(plane=list(self.axes)).unstack("plane", fill_value=blanks)
        return (
            whole.reindex(self.axes, fill_value=blanks).transpose(*self.axes, ...).assign_attrs(notes=notes)
        )


@threadpool_limits.wrap(1)  # the matrices are too small to gain from threads
def in_turn(source: Source, analyse: Callable[[Plane], xr.Dataset]) -> InTurn:
    """A plane that is refused leaves a note, unless all are."""
    names = [name for plane in source.planes[:1] for name in plane.place]
    values = {name: sorted({plane.place[name] for plane in source.planes}) for name in names}
    axes = {name: each for name, each in values.items() if len(each) > 1}
    results, notes = [], []
    for plane in source.planes:
        try:
            results.append(_labelled(analyse(plane), plane))
            remarks = results[-1].attrs.get("notes", "").splitlines()
        except InputError as error:
            remarks = [error.reason]
        place = ", ".join(f"{name} = {plane.place[name]:g}" for name in axes)
        notes += [f"at {place}: {each}" if place else each for each in remarks]
    if not results and source.kind != "critical":  # there, that is an answer
        raise InputError("\n".join(notes), source.name)
    notes += [
        f"left out {count:,} of the grid's sets of parameters: {why}"
        for why, count in source.left_out.items()
    ]
    return InTurn(results, axes, notes)


def _labelled(result: xr.Dataset, plane: Plane) -> xr.Dataset:
    source = plane.source
    labels = {name: each.variable for name, each in plane.data.coords.items() if not each.dims}
    order = (), plane.curves[0].model.order, {"long_name": "order parameter"}
    attrs = {
        "study": source.name,
        "kind": source.kind,
        "model": source.study.model.model,
        "J": plane.couplings.J,
    }
    return result.assign_coords(labels | {"order": order}).assign_attrs(attrs, axis=source.thermal)
