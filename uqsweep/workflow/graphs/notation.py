"""Numbers as files spell them: with a decimal point or comma, and either minus sign."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqsweep.workflow.graphs.rows import NUMBER
from uqsweep.workflow.graphs.tables import DECIMAL_COMMA, TextTable

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def is_number(cell: str) -> bool:
    return not cell[:1].isalpha() and bool(
        NUMBER.fullmatch(cell.replace("−", "-")) or DECIMAL_COMMA.fullmatch(cell)
    )


class Notation:
    """Reads a column of numbers. Commas are decimal where one can't separate thousands, and no point is."""

    def __init__(self, table: TextTable, what: str) -> None:
        self.table, self.what = table, what
        self.first_comma: tuple[Any, str] | None = None  # its line and its cell
        self.has_decimal_comma = self.has_point = False

    def numbers(self, column: "pd.Series[Any]") -> NDArray[np.float64]:
        if (lacking := column.isna()).any():
            raise self.table.fault(lacking.idxmax(), f"the {self.what} is missing; give one in every row")
        cells = column.to_numpy()
        text = "".join(cells)
        self.has_point |= "." in text
        if "_" not in text:  # which Python would take for a separator of digits
            with suppress(ValueError):
                return cells.astype(float)
        return np.fromiter(map(self._number, column.index, cells), float, len(cells))

    def _number(self, line: int, typed: str) -> float:
        cell = typed.strip().replace("−", "-")
        if DECIMAL_COMMA.fullmatch(cell):
            self.first_comma = self.first_comma or (line, cell)
            self.has_decimal_comma = self.has_decimal_comma or not _THOUSANDS.fullmatch(cell)
            return float(cell.replace(",", "."))
        if not NUMBER.fullmatch(cell):
            raise self.table.fault(line, f"the {self.what} {typed[:80]!r} is no number")
        return float(cell)

    def check(self) -> None:
        if self.first_comma and (self.has_point or not self.has_decimal_comma):
            line, cell = self.first_comma
            reason = (
                f"the comma in {cell!r} may be decimal or separate thousands; write decimals with a point"
            )
            raise self.table.fault(line, reason)
