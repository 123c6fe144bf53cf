"""Reading a store: a directory, a zip file or a URL. Nothing is written, and nothing it names is imported."""

import json
import mmap
import os
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fsspec

from uqsweep.errors import InputError, unknown
from uqsweep.sweep import frames
from uqsweep.sweep.format import check_version, records_key

if TYPE_CHECKING:
    import xarray as xr

Location = str | os.PathLike[str]


def open_store(store: Location) -> "xr.DataTree":
    """Every study of a store, lazily: values are read when they are used."""
    import xarray as xr

    return xr.open_datatree(Reader(store).zarr_store, engine="zarr", consolidated=True, zarr_format=3)


def open_study(store: Location, study: str) -> "xr.Dataset":
    """One study of a store, lazily."""
    import xarray as xr

    reader = Reader(store)
    reader.attributes(study)
    return xr.open_dataset(reader.zarr_store, group=study, engine="zarr", consolidated=True, zarr_format=3)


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
    """The files and metadata of a store."""

    def __init__(self, store: Location) -> None:
        self.store = store
        self.directory: Path | None = None
        location = os.fspath(store)
        try:
            if location.lower().endswith(".zip") and not Path(location).is_dir():
                self.filesystem, self.prefix = _zip_root(location)
            elif "://" in location:
                self.filesystem, self.prefix = fsspec.url_to_fs(location.rstrip("/"))
            else:
                self.directory = Path(location).expanduser().absolute()
                self.filesystem, self.prefix = fsspec.filesystem("file"), str(self.directory)
            root = json.loads(self.filesystem.cat_file(f"{self.prefix}/zarr.json"))
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{store}: there is no store here") from None
        except Exception as error:  # each file system has errors of its own
            raise InputError(f"{store}: can't be read as a store: {error}") from None
        self.root: dict[str, Any] = root.get("attributes", {})
        check_version(store, self.root)
        self.nodes: dict[str, Any] = root["consolidated_metadata"]["metadata"]
        self.studies = [name for name, node in self.nodes.items() if "definitions" in node["attributes"]]

    def attributes(self, study: str) -> dict[str, Any]:
        if study not in self.studies:
            raise InputError(f"{self.store}: {unknown('study', study, self.studies)}")
        return self.nodes[study]["attributes"]

    def read(self, key: str) -> bytes | None:
        try:
            return self.filesystem.cat_file(f"{self.prefix}/{key}")
        except (FileNotFoundError, KeyError):
            return None

    def read_many(self, keys: list[str]) -> list[bytes | None]:
        """Over a network, the requests overlap."""
        if "://" not in os.fspath(self.store) or len(keys) < 2:
            return list(map(self.read, keys))
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self.read, keys))

    @property
    def zarr_store(self) -> Any:
        from zarr.storage import FsspecStore, LocalStore

        if self.directory:
            return LocalStore(self.directory, read_only=True)
        return FsspecStore.from_mapper(self.filesystem.get_mapper(self.prefix), read_only=True)


def _zip_root(location: str) -> tuple[Any, str]:
    """The store in a zip file, whether its directory or its contents were zipped."""
    file = fsspec.open(location, expand=False).open()
    names = zipfile.ZipFile(file).namelist()
    root = min((name for name in names if Path(name).name == "zarr.json"), key=len, default="")
    return fsspec.filesystem("zip", fo=file, skip_instance_cache=True), root.rpartition("/")[0]
