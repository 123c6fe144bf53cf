"""The part of a study that a selection asks for, as a lazy Dataset, and reading it into memory."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from uqsweep.analysis.blocks import blocks, is_sparse
from uqsweep.analysis.conditions import Values
from uqsweep.analysis.results import name_of
from uqsweep.analysis.selection import Selection, listed, pick
from uqsweep.errors import InputError, unknown
from uqsweep.store.format import NOT_REQUESTED, has_values
from uqsweep.store.lazy import Region, blank, is_result, lazy_variable

MAX_BYTES = 2**31
MARKS = ("status", "selected")  # variables that say which points count, and hold no results
SIZED_AXES = ("distance", "value", "sample", "run")  # inner axes of which a point fills only its own part

Test = Callable[[Values], Any]  # whether each point passes


def select(data: xr.Dataset, selection: Selection) -> xr.Dataset:
    """A study, cut down by what concerns one axis alone. No dimension is dropped, and no value is read.

    Whatever must be decided point by point becomes the variable `selected`.
    """
    known = list(map(str, data.variables))
    for name in sorted(selection.names.difference(known)):
        raise InputError(f"{name_of(data)}: {unknown('coordinate or variable', name, known)}")
    asked: list[tuple[set[str], Test]] = [(each.names, each.holds) for each in selection.conditions]
    asked += [({name}, _pick_test(data, name, typed)) for name, typed in selection.picks.items()]

    kept = {dim: np.ones(length, bool) for dim, length in data.sizes.items()}
    needed, tests = set(), []
    for names, test in asked:
        dims = {dim for name in names for dim in data[name].dims} or {data.status.dims[0]}
        if len(dims) == 1 and names.issubset(data.coords):
            kept[dims.pop()] &= test({name: data[name].values for name in names})
        else:
            needed |= names
            tests.append(test)
    data = _keep(data, kept)
    return data.assign(selected=_selected(data, needed, tests)) if tests else data


def _pick_test(data: xr.Dataset, name: str, typed: Any) -> Test:
    """Values of a coordinate, and meanings of a flag, must exist. Those of another variable need not."""
    words = np.array(list(meanings(data[name]).values()), object)
    if name not in data.coords and not words.size:
        return lambda values: pick(name, typed, values[name], on_grid=False)
    known = words if words.size else data[name].values
    chosen = known[pick(name, typed, known)]
    return lambda values: np.isin(values[name], chosen)


def meanings(variable: xr.DataArray | xr.Variable) -> dict[int, str]:
    """The word for each code of a CF flag variable, such as `status`. Other variables have none."""
    codes, words = np.ravel(variable.attrs.get("flag_values", ())), variable.attrs.get("flag_meanings", "")
    return dict(zip(codes.tolist(), words.split(), strict=False))


def _keep(data: xr.Dataset, kept: Mapping[Hashable, NDArray[np.bool_]]) -> xr.Dataset:
    """Consecutive positions are taken as a slice, which Zarr reads several times faster."""
    region: Region = {dim: np.flatnonzero(each) for dim, each in kept.items()}
    for dim, at in region.items():
        if len(at) and at[-1] - at[0] == len(at) - 1:
            region[dim] = slice(at[0], at[-1] + 1)
    return data.isel(region)


def _selected(data: xr.Dataset, names: set[str], tests: list[Test]) -> xr.Variable:
    """Only a requested point passes the tests, and only a finished one passes a test of its values."""
    inputs = {name: data[name].variable for name in (*MARKS, *sorted(names)) if name in data}
    sizes = {dim: length for each in inputs.values() for dim, length in each.sizes.items()}
    tests_values = bool(names.intersection(results_in(data)))

    def passes(region: Region) -> Any:
        parts = {name: each.isel(region, missing_dims="ignore") for name, each in inputs.items()}
        values = {name: part.set_dims(list(sizes)).values for name, part in parts.items()}
        passed = has_values(values["status"]) if tests_values else values["status"] != NOT_REQUESTED
        for name in names:
            if words := meanings(inputs[name]):
                values[name] = np.select([values[name] == code for code in words], list(words.values()), "")
        for test in tests:
            passed = passed & test(values)
        return passed & values.get("selected", True)

    attrs = {"long_name": "whether the point meets the conditions"}
    like = xr.Variable(tuple(sizes), np.broadcast_to(False, tuple(sizes.values())), attrs)
    selected = lazy_variable(passes, like, bool)
    selected[(slice(0),) * selected.ndim].load()  # a condition that makes no sense is refused at once
    return selected


def trimmed(data: xr.Dataset) -> xr.Dataset:
    """Without the slices in which no point is selected."""
    if "selected" not in data:
        return data
    used = {dim: np.zeros(length, bool) for dim, length in data.selected.sizes.items()}
    for block in blocks(data):
        passed = data.variables["selected"].isel(block).load()
        for dim in used:
            used[dim][block.get(dim, slice(None))] |= passed.any([d for d in used if d != dim]).values
    return _keep(data, used)


def results_in(data: xr.Dataset) -> list[str]:
    return [str(name) for name in data.data_vars if name not in MARKS]


def is_of_the_order(data: xr.Dataset, name: str) -> bool:
    """Whether a variable's meaning depends on the point's `order`. Only a study with samples has overlaps."""
    of_the_overlap = ("correlation", "distribution") if "samples_done" in data else ()
    return name.startswith(("order_", "correlation_length", *of_the_overlap))


def sample_counts(data: xr.Dataset) -> list[int]:
    """The least and the greatest number of samples among the points that average some, if they differ."""
    counts: set[int] = set()
    for block in blocks(only(data, ["samples_done"])) if "samples_done" in data else ():
        done = data["samples_done"].isel(block).values
        counts.update(np.unique(done[done > 1]).astype(int).tolist())
    return sorted({min(counts), max(counts)}) if counts else []


def with_errors(data: xr.Dataset, asked: str | Sequence[str] | None) -> list[str]:
    """The variables that were asked for, each with its error, `order` and `converged`. By default all."""
    known, names = results_in(data), listed(asked)
    for name in names:
        if name not in data.variables:
            raise InputError(f"{name_of(data)}: {unknown('variable', name, known)}")
    wanted = [each for name in names for each in (name, f"{name}_err")]
    needs_order = any(is_of_the_order(data, name) for name in names)
    wanted = [*wanted, *["order"] * needs_order, "converged"] if names else known
    return [name for name in dict.fromkeys(wanted) if name in known]


def only(data: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """These variables, after the marks, and with every coordinate."""
    return data[[*(name for name in MARKS if name in data), *names, *data.coords]]


def load(data: xr.Dataset, asked: str | Sequence[str] | None = None) -> xr.Dataset:
    """The variables that were asked for, in memory. They are NaN at a point that is not selected."""
    data = only(data, with_errors(data, asked))
    if data.nbytes > MAX_BYTES:
        raise InputError(
            f"{name_of(data)}: {data.nbytes / 1e9:.1f} GB is past the limit of {MAX_BYTES / 1e9:.1f} GB; "
            "select less, name fewer variables, or use open() or export()"
        )
    # The marks come first, so they promise no value that a run has yet to write.
    data = _requested_only(data).compute() if is_sparse(data) else data.compute()
    for name in results_in(data) if "selected" in data else ():
        variable, selected = data.variables[name], data.variables["selected"]
        if variable.dtype.kind in "fb":
            passed = selected.any(list({*selected.dims} - {*variable.dims})).set_dims(variable.dims)
            variable.values = np.where(passed.values, variable.values, blank(variable))
    return data


def without_gaps(data: xr.Dataset) -> xr.Dataset:
    """Loaded values, without the distances, values of m and samples that belong only to other sizes."""
    for dim in SIZED_AXES:
        names = [name for name in results_in(data) if dim in data[name].dims]
        if names and (kept := data.dropna(dim, how="all", subset=names)).sizes[dim]:
            data = kept
    return data


def _requested_only(data: xr.Dataset) -> xr.Dataset:
    """With the results in memory, read from the requested part of the grid alone."""
    parts, read = list(blocks(data)), {}
    for name, variable in data.variables.items():
        if name in MARKS or is_result(variable, data.variables["status"]):
            fill = NOT_REQUESTED if name == "status" else blank(variable)
            read[name] = variable.copy(deep=False, data=np.full(variable.shape, fill, variable.dtype))
            for block in parts:
                read[name][block] = variable.isel(block).values
    return data.assign(read)
