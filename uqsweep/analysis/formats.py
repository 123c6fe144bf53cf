"""Rows as text: a table to read, and CSV or JSON at full precision."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from uqsweep.analysis.conditions import is_text
from uqsweep.analysis.notation import plain, with_error
from uqsweep.analysis.rows import Rows
from uqsweep.text import printable

# Text that a spreadsheet would take for a formula, a number or a date.
ACTIVE = re.compile(r"\s*(=|@|[+-].)|[\s.]*\d[\d\s.,:/eE%+-]*$")


def csv_text(rows: Rows) -> Iterator[bytes]:
    """NaN, and the values of a point that is not done, are empty."""

    def spell(_: str, values: NDArray[Any]) -> list[bytes]:
        if is_text(values):
            return list(map(_csv_cell, values.tolist()))
        return _numbers(values, nan=b"", infinity=b"inf", minus_infinity=b"-inf")

    header = b",".join(map(_csv_cell, rows.columns)) + b"\n"
    for batch in rows.batches(spell, b""):
        yield header + b"\n".join(map(b",".join, zip(*batch.values(), strict=True))) + b"\n"
        header = b""
    yield header


def json_text(rows: Rows) -> Iterator[bytes]:
    """A list of records. JSON has no such numbers, so NaN is null and infinity is the text "Infinity"."""

    def spell(_: str, values: NDArray[Any]) -> list[bytes]:
        if is_text(values):
            return [json.dumps(text).encode() for text in values.tolist()]
        return _numbers(values, nan=b"null", infinity=b'"Infinity"', minus_infinity=b'"-Infinity"')

    keys = (json.dumps(name).replace("%", "%%") for name in rows.columns)
    record = ("{" + ", ".join(f"{key}: %b" for key in keys) + "}").encode()
    opening = b"[\n"
    for batch in rows.batches(spell, b"null"):
        yield opening + b",\n".join(map(record.__mod__, zip(*batch.values(), strict=True)))
        opening = b",\n"
    yield b"\n]\n" if rows.counts else b"[]\n"


def table_text(rows: Rows) -> Iterator[bytes]:
    """Each value with its error, as 0.4407(2). A single point is listed downwards."""
    values = [name for name in rows.variables if name.removesuffix("_err") not in {*rows.variables} - {name}]
    coords = [name for name in rows.coords if name in (*rows.dims, *rows.named)]
    names = [*coords, *values, "status"]
    widths = list(map(len, names))
    batches = rows.batches(lambda _, column: column.tolist(), None)
    for number, batch in enumerate(batches):
        columns = [_column(name, batch, exact=name in coords) for name in names]
        if number == 0 and len(columns[0]) == 1 and max(rows.view.sizes[dim] for dim in rows.dims) == 1:
            lines = aligned([(name, cell) for name, (cell,) in zip(names, columns, strict=True)])
        else:
            widths = [max(width, *map(len, cells)) for width, cells in zip(widths, columns, strict=True)]
            template = "  ".join(f"%{width}s" for width in widths)
            header = [tuple(names)] * (number == 0)
            lines = list(map(template.__mod__, itertools.chain(header, zip(*columns, strict=True))))
        yield ("\n".join(lines) + "\n").encode()


WRITERS: dict[str, Callable[[Rows], Iterator[bytes]]] = {
    "table": table_text,
    "csv": csv_text,
    "json": json_text,
}


def aligned(pairs: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(name) for name, _ in pairs), default=0)
    return [f"{name:{width}}  {text}".rstrip() for name, text in pairs]


def _numbers(values: NDArray[Any], *, nan: bytes, infinity: bytes, minus_infinity: bytes) -> list[bytes]:
    """The shortest decimals that read back exactly. Pydantic finds them many times faster than `repr`."""
    text = to_json(values.tolist())[1:-1]
    if not np.isfinite(values).all():
        text = text.replace(b"-Infinity", b"<").replace(b"Infinity", infinity)
        text = text.replace(b"<", minus_infinity).replace(b"NaN", nan)
    return text.split(b",")


def _csv_cell(text: str) -> bytes:
    text = printable(text)
    if ACTIVE.match(text):
        text = "'" + text
    if set(text) & set(',;"'):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()


def _column(name: str, batch: dict[str, list[Any]], *, exact: bool) -> list[str]:
    if errors := batch.get(f"{name}_err"):
        return ["-" if v is None else with_error(v, e) for v, e in zip(batch[name], errors, strict=True)]
    known = {value: _cell(value, exact) for value in set(batch[name])}
    return list(map(known.__getitem__, batch[name]))


def _cell(value: Any, exact: bool) -> str:
    if isinstance(value, float):
        return f"{value:.12g}" if exact else plain(value)
    return "-" if value is None else str(value).lower() if isinstance(value, bool) else printable(str(value))
