"""Results as one file: NetCDF for any number of studies, or CSV or JSON for one."""

import os
import secrets
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uqsweep.analysis.formats import WRITERS
from uqsweep.analysis.rows import Rows
from uqsweep.analysis.selection import Selection
from uqsweep.analysis.sources import Origin, Results
from uqsweep.analysis.view import View
from uqsweep.errors import InputError, RunError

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
            from uqsweep.analysis.netcdf import write_netcdf

            write_netcdf(partial, results.attrs, [view.narrowed() for view in views], vars)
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
