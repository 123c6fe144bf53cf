"""Tables for the terminal."""

from collections.abc import Sequence
from typing import Annotated, Literal

from cyclopts import Parameter

from uqsweep.text import printable

Format = Annotated[Literal["table", "json"], Parameter(help="How to print it.")]


def print_table(rows: Sequence[Sequence[str]], *, text_columns: int) -> None:
    """The first columns are aligned left, and the others right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        sides = enumerate(zip(row, widths, strict=True))
        print("  ".join(c.ljust(w) if i < text_columns else c.rjust(w) for i, (c, w) in sides).rstrip())
