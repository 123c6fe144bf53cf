"""Reading a store: a directory, a zip file or a URL. Nothing is written, and nothing it names is imported."""

import json
import mmap
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uqsweep.errors import InputError, unknown
from uqsweep.store import frames
from uqsweep.store.files import Unreadable, file_reader
from uqsweep.store.format import records_key, root_attributes, study_attributes
from uqsweep.text import printable

if TYPE_CHECKING:
    import xarray as xr

Location = str | os.PathLike[str]


def open_store(store: Location) -> "xr.DataTree":
    """Open every study of a store, lazily: values are read when they are used.

    Parameters
    ----------
    store : str or path
        A store's directory, a zip file of one, or the URL of either.

    Returns
    -------
    xarray.DataTree
        A child for each study. At a point without values, numbers are NaN, so integers come as floats, and
        flags are False. Reading a chunk that is lost or damaged raises `InputError`, and so does reading
        after a run has changed the grid.

    Examples
    --------
    >>> study = {"kind": "exact", "model": "ising_1d", "beta": [0.5, 1.0]}
    >>> _ = uqsweep.run({"studies": {"chain": study}}, "chain.zarr", quiet=True)
    >>> round(uqsweep.open("chain.zarr")["chain"].energy.sel(beta=1).item(), 4)
    -0.7616
    """
    import xarray as xr

    reader = Reader(store)
    studies = {name: reader.dataset(name) for name in reader.studies}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=reader.root), **studies})


def read_records(store: Location, study: str) -> Iterator[dict[str, Any]]:
    """A study's finished records, oldest first."""
    reader = Reader(store)
    key = records_key(study, reader.attributes(study))
    data: Any
    if reader.directory and (path := reader.directory / key).is_file() and path.stat().st_size:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    else:
        data = reader.read(key) or b""
    for _, place in frames.scan(data):
        yield frames.unpack(data[place])


class Reader:
    """The files of a store, and its metadata as they were when it was opened."""

    def __init__(self, store: Location) -> None:
        self.store, self.remote = store, "://" in os.fspath(store)
        try:
            self.location = os.fspath(store if self.remote else Path(store).expanduser().absolute())
            self._read: Any = file_reader(self.location)
        except Exception as error:  # each file system has errors of its own
            raise InputError(f"{store}: can't be read as a store: {_reason(error)}") from None
        if (metadata := self.read("zarr.json")) is None:
            raise InputError(f"{store}: there is no store here")
        self.directory = None if self.remote or Path(self.location).is_file() else Path(self.location)
        try:
            root = json.loads(metadata)
            self.root = root_attributes(store, root)
            consolidated = root.get("consolidated_metadata")
            self.nodes: dict[str, Any] = consolidated["metadata"] if consolidated else self._listed_nodes()
            self.studies = study_attributes(self.root, self.nodes)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{store}: its zarr.json is damaged, or is not a uqsweep store's") from None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_read": None}  # another process opens the files for itself

    def attributes(self, study: str) -> dict[str, Any]:
        if study not in self.studies:
            raise InputError(printable(f"{self.store}: {unknown('study', study, self.studies)}"))
        return self.studies[study]

    def dataset(self, study: str) -> "xr.Dataset":
        """A study, lazily, and blank at the points that have no values."""
        from uqsweep.store.checked import open_study

        data = open_study(self, study)
        data.encoding["records"] = partial(read_records, self.location, study)  # for reweighting
        return data

    def has_changed(self, study: str) -> bool:
        """Whether a run has grown or replaced a study since the store was opened."""
        return Reader(self.location).attributes(study)["generation"] != self.attributes(study)["generation"]

    def read(self, key: str) -> bytes | None:
        """A file's contents, or None if there is no such file."""
        try:
            self._read = self._read or file_reader(self.location)
            return self._read(key)
        except (FileNotFoundError, NotADirectoryError, KeyError):
            return None
        except Exception as error:
            raise Unreadable(printable(f"{self.store}: {key} can't be read: {_reason(error)}")) from None

    def _listed_nodes(self) -> dict[str, Any]:
        """The metadata of a copy that was not consolidated."""
        if self.directory is None:
            raise InputError(f"{self.store}: its metadata are not consolidated, so it must be a directory")
        files = [*self.directory.glob("*/zarr.json"), *self.directory.glob("*/*/zarr.json")]
        if not files:
            raise ValueError
        return {f.parent.relative_to(self.directory).as_posix(): json.loads(f.read_bytes()) for f in files}


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
