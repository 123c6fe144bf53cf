"""Reading the TOML files that users write, and saying where a fault lies."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from uqsweep.errors import InputError
from uqsweep.studies.axes import LARGEST, MAX_LENGTH
from uqsweep.workflow.arrays import as_meant
from uqsweep.workflow.commas import check_numbers, check_spacing

MAX_BYTES = 4 * 10**6  # about a second of parsing
MAX_DEPTH = 32  # a workflow needs 7
GRAPH_KEYS = ("graph", "fields")  # of a model
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"holds an integer past the limit of {LARGEST:g}"

_STRING_OR_COMMENT = re.compile(r"""(?s:"{3}.*?"{3}|'{3}.*?'{3})|"(?:\\.|[^"\\\n])*+"|'[^'\n]*'|#.*""")
_DEEP_KEY = re.compile(rf"(?:\.[\w\t -]++){{{MAX_DEPTH}}}")  # tomllib takes quadratic memory for one


def read_toml(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    syntax = _STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else "_", text)
    if _DEEP_KEY.search(syntax):
        raise InputError(TOO_DEEP)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
        hint = "; write decimals with a point, not a comma" if re.search(r"\d,\d", line) else ""
        # Its repr shows a no-break space for what it is.
        raise InputError(f"is not valid TOML: {error}: {line[:200]!r}{hint}") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except ValueError:  # Python's own limit on the digits of an integer
        raise InputError(TOO_LARGE) from None
    check_spacing(syntax)
    return plain(table)


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; save it with that encoding") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"is past the limit of {MAX_BYTES / 1e6:g} MB; write long axes as ranges")
    return text


@contextmanager
def in_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@contextmanager
def at(*keys: str) -> Iterator[None]:
    """Put `keys` in front of the key of any fault found inside."""
    try:
        yield
    except (InputError, ValidationError) as error:
        fault = _first_fault(error) if isinstance(error, ValidationError) else error
        raise InputError(fault.reason, ".".join(filter(None, [*keys, fault.key]))) from None


def _first_fault(error: ValidationError) -> InputError:
    detail = error.errors()[0]
    keys = [part for part in detail["loc"] if isinstance(part, str) and part.isidentifier()]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.reason, ".".join(filter(None, [*keys, cause.key])))
    if detail["type"] == "missing":
        return InputError("is missing", ".".join(keys))
    return InputError(f"{detail['msg'].removeprefix('Input ')}, not {detail['input']!r}", ".".join(keys))


def as_table(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"expected a table, not {value!r}")
    return dict(value)


def plain(value: Any, keys: tuple[str, ...] = (), depth: int = 0) -> Any:
    """What a user gave, in the types that TOML has, and with arrays as the ranges that they stand for."""
    if len(keys) > 1 and keys[-1] in GRAPH_KEYS and keys[-2] in ("model", "baseline", "alternative"):
        return value  # data, which `workflow.graphs` reads as they are
    if depth > MAX_DEPTH:
        raise InputError(TOO_DEEP, ".".join(keys[:3]))
    if isinstance(value, int) and abs(value) > LARGEST:
        raise InputError(TOO_LARGE, ".".join(keys))
    if isinstance(value, Mapping):
        items = ((str(plain(key)), item) for key, item in value.items() if item is not None)
        return {key: plain(item, (*keys, key), depth + 1) for key, item in items}
    if isinstance(value, range) and value[MAX_LENGTH:]:
        raise InputError(f"is past the limit of {MAX_LENGTH:,} values on one axis", ".".join(keys))
    if isinstance(value, list | tuple | range):
        check_numbers(value, ".".join(keys))
        from_arrays = iter(plain(np.array([item for item in value if isinstance(item, np.floating)])))
        return [
            next(from_arrays) if isinstance(item, np.floating) else plain(item, keys, depth + 1)
            for item in value
        ]
    if not hasattr(value, "__array__"):
        return value
    array = np.asarray(value)
    if array.dtype.kind == "f":
        return as_meant(array.ravel()).reshape(array.shape).tolist()
    return array.tolist()
