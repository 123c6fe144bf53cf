"""Edges or fields as a user listed them, whatever they came in."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqsweep.errors import InputError

MAX_ROWS = 25 * 10**6  # and sites. It lets 10⁷ edges be listed in both directions
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)

Names = NDArray[Any]  # of nodes: all integers, or all text


class Rows(NamedTuple):
    names: Names  # all different
    nodes: NDArray[np.intp]  # places in `names`: two columns for edges, and one for fields
    values: NDArray[np.float64]  # weights or fields
    source: str = ""  # a file's name
    lines: NDArray[np.int32] | None = None  # of each row in that file
    remarks: tuple[str, ...] = ()

    def fault(self, row: Any, reason: str) -> InputError:
        return InputError(
            reason if self.lines is None else f"{self.source}, line {self.lines[row]}: {reason}"
        )

    def nodes_of(self, row: Any) -> str:
        return ", ".join(map(repr, self.names[self.nodes[row]].tolist()))

    def earlier(self, row: Any) -> str:
        return "" if self.lines is None else f" on line {self.lines[row]}"


def check_count(count: int, what: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} {what}")


def indexed(nodes: NDArray[Any]) -> tuple[Names, NDArray[np.intp]]:
    """The names among integers or text, and the place of each entry. 7, "7" and "7.0" are one node."""
    places, names = pd.factorize(nodes.ravel())
    if names.dtype == object:
        spelled = np.array([_spelling(str(name).strip()) for name in names], object)
        merged, names = pd.factorize(spelled)
        places = merged[places]
        if all(isinstance(name, int) and abs(name) < 2**63 for name in names):
            names = names.astype(np.int64)
        else:
            names = as_text(names)
    return names, places.reshape(nodes.shape)


def _spelling(name: str) -> int | str:
    if NUMBER.fullmatch(name) and len(name) < 100 and (number := Decimal(name)) == int(number):
        return int(number)
    return unicodedata.normalize("NFC", name)


def as_text(names: Names) -> Names:
    return np.array(list(map(str, names.tolist())), object)


def united(first: Names, second: Names) -> tuple[Names, NDArray[np.intp], NDArray[np.intp]]:
    """The names of both in ascending order, and the places that those of each have there."""
    alike = (first, second) if first.dtype == second.dtype else (as_text(first), as_text(second))
    places, names = pd.factorize(np.concatenate(alike), sort=True)
    return names, places[: len(first)], places[len(first) :]


def first_row(rows: Rows, is_meant: Callable[[Any], Any]) -> int | None:
    """The first row that has a node with such a name."""
    meant = np.array([bool(is_meant(name)) for name in rows.names], bool)
    return int(meant[rows.nodes].any(axis=1).argmax()) if meant.any() else None
