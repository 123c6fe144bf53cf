"""Results as one file: NetCDF for any number of studies, or CSV or JSON for one."""

import math
import os
import secrets
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from uqsweep.analysis.conditions import is_text
from uqsweep.analysis.formats import WRITERS
from uqsweep.analysis.rows import Rows
from uqsweep.analysis.selection import Selection
from uqsweep.analysis.sources import Origin, Results
from uqsweep.analysis.view import View
from uqsweep.errors import InputError, RunError
from uqsweep.sweep.stored import Field

SUFFIXES = (".nc", ".csv", ".json")


def export(
    store: Origin,
    file: str | os.PathLike[str],
    study: str | None = None,
    *words: str,
    where: str | Sequence[str] = (),
    vars: str | Sequence[str] | None = None,
    overwrite: bool = False,
    **picks: Any,
) -> Path:
    """Write results to a file that ends in .nc, .csv or .json. It appears whole or not at all.

    NetCDF has a group for each study, as the store has. A study and a selection export a part.
    """
    path = Path(file).expanduser()
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{path}: the name must end in {', '.join(SUFFIXES)}")
    results = Results(store)
    study, words = results.split(study, words)
    selection = Selection.parse(words, picks | {"where": where})
    everything = suffix == ".nc" and study is None and not selection.names and not vars
    views = [
        View.of(s, selection) for s in (results.studies.values() if everything else [results.study(study)])
    ]
    with _whole_or_absent(path, overwrite) as partial:
        if suffix == ".nc":
            _write_netcdf(partial, results.attrs, [view.narrowed() for view in views], vars)
        else:
            rows = Rows(views[0], vars, selection.names)
            with partial.open("wb") as text:
                text.writelines(WRITERS[suffix[1:]](rows))
            for note in rows.notes():
                warnings.warn(note, stacklevel=2)
    return path


@contextmanager
def _whole_or_absent(path: Path, overwrite: bool) -> Iterator[Path]:
    """A hidden file beside `path`, which takes its name once it is complete."""

    def refuse_to_replace() -> None:
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} exists; choose another name, or replace it with --overwrite")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file, and is left alone")

    partial = path.with_name(f".uqsweep-{secrets.token_hex(4)}.partial")
    try:
        refuse_to_replace()
        partial.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}") from None
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        refuse_to_replace()
        partial.replace(path)
    except OSError as error:
        raise RunError(f"{path} was not written: {error.strerror or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def _write_netcdf(path: Path, attrs: Mapping[str, Any], views: list[View], variables: Any) -> None:
    import h5netcdf

    needed = sum(view.nbytes(view.variables(variables)) for view in views)
    if needed > (free := shutil.disk_usage(path).free):
        raise InputError(f"the file needs {needed / 1e9:.3g} GB, and its disk has {free / 1e9:.3g} GB free")
    # Through a Python file, a full disk is an ordinary error. HDF5's own driver may crash on one.
    with path.open("rb+") as raw, h5netcdf.File(raw, "w") as file:
        file.attrs.update({k: str(v) if isinstance(v, int) and v >= 2**63 else v for k, v in attrs.items()})
        for view in views:
            _write_study(file.create_group(view.name), view, view.variables(variables))


def _write_study(group: Any, view: View, names: list[str]) -> None:
    import h5py

    sizes, coords = view.sizes, view.source.coords
    if 0 in sizes.values():
        raise InputError(f"{view.name}: no point matches")
    group.dimensions = sizes
    group.attrs.update(view.source.attrs | {"coordinates": " ".join(k for k in coords if k not in sizes)})
    for name, (dims, _, attrs) in coords.items():
        values = view.labels(name)
        dtype = h5py.string_dtype() if is_text(values) else values.dtype
        group.create_variable(name, dims, dtype, data=np.asarray(values, dtype)).attrs.update(attrs)

    fields = {name: view.fields[name] for name in (*names, "status")}
    fields |= {"selected": view.selected} if view.tests.names else {}
    arrays = {name: _create(group, name, field, view) for name, field in fields.items()}
    for place, part in view.chunks():
        for name, values in part.masked(names).items():
            arrays[name][tuple(place.values())] = values.astype(np.int8) if values.dtype == bool else values


def _create(group: Any, name: str, field: Field, view: View) -> Any:
    dims, dtype, attrs = field
    chunks = tuple(min(view.sizes[dim], view.source.chunks.get(dim, math.inf)) for dim in dims)
    fill = np.nan if dtype.kind == "f" else None
    array = group.create_variable(
        name, dims, np.int8 if dtype.kind == "b" else dtype, fillvalue=fill, chunks=chunks
    )
    array.attrs.update({k: np.array(v, dtype) if k == "flag_values" else v for k, v in attrs.items()})
    if dtype.kind == "b":  # NetCDF has no booleans, and this is how xarray marks one
        array.attrs["dtype"] = "bool"
    return array
