"""The cells of a text file, a block of lines at a time, so that its text is never all in memory."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import fsspec
import pandas as pd

from uqsweep.errors import InputError
from uqsweep.workflow.graphs.rows import NUMBER, check_count

BLOCK = 2**23  # characters
MAX_BYTES = 4 * 10**9
SAMPLE = 200  # rows, from which the separator is told
SPACES = r"\s+"

_QUOTED = r'"[^"\n]*"'
# A whole line, or its end: after a number, or where a space follows the mark. So "Site #2" is a name.
_COMMENT = re.compile(
    rf"({_QUOTED})|^[ \t]*(?:#|%|//).*|(?<=\d)[ \t]+[#%].*|(?<=[\d \t,;])[#%](?:[ \t].*)?$", re.MULTILINE
)
# networkx.write_edgelist ends a row with the edge's attributes, and writes a grid's nodes as tuples.
_ATTRIBUTES = re.compile(r"\{(?:.*?['\"]weight['\"]: (?:np\.\w+\()?([^,})\n]*))?.*\}")
_TUPLE = re.compile(rf"({_QUOTED})|(?<![^\s,;])(\(.*?\))(?![^\s,;])")
DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")


class Line(NamedTuple):
    number: int
    cells: list[str]


class TextTable:
    """Rows that name one or two nodes, without comments and blank lines."""

    def __init__(self, path: Path, name: str, n_nodes: int) -> None:
        self.path, self.name = path, name
        self._check_size()
        sample = dict(islice(self._lines(), SAMPLE))
        self.separator = _separator([line.strip(" ") for line in sample.values()], n_nodes)
        self.head = [Line(number, self._cells(number, line)) for number, line in sample.items()]

    def fault(self, line: Any, reason: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {reason}")

    def blocks(self, after: int, width: int, node_columns: list[int]) -> Iterator[pd.DataFrame]:
        """The rows after a line, by line. A block's nodes are all whole numbers, or text as the rest is."""
        others = {column: object for column in range(width) if column not in node_columns}
        is_numbered = True
        for start, block in self._blocks():
            skipped = max(after - start + 1, 0)
            text = "".join(block.split("\n", skipped)[skipped:])
            if is_numbered:
                frame = self._parsed(text, start + skipped, width, others)
                is_numbered = all(_is_whole(frame[column]) for column in node_columns)
            yield frame if is_numbered else self._parsed(text, start + skipped, width, object)

    def _parsed(self, text: str, start: int, width: int, types: Any) -> pd.DataFrame:
        """A first row of zeros fixes the width, with a column to spare for a separator that ends a row."""
        zeros = (" " if self.separator == SPACES else self.separator).join("0" * (width + 1))
        try:
            frame = pd.read_csv(
                io.BytesIO(f"{zeros}\n{text}".encode()),
                sep=self.separator,
                header=None,
                dtype=types,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )[1:]
        except pd.errors.ParserError:
            raise self._ragged(text, start, width) from None
        if len(frame) != text.count("\n") or frame.pop(width).notna().any():
            raise self._ragged(text, start, width)
        frame.index += start - 1
        return frame.dropna(how="all")

    def _ragged(self, text: str, start: int, width: int) -> InputError:
        for number, line in enumerate(text.split("\n"), start):
            if (count := len(self._cells(number, line))) > width:
                hint = "; write decimals with a point, not a comma" * (self.separator == ",")
                return self.fault(
                    number, f"{line[:80]!r} has {count} columns, and the first row {width}{hint}"
                )
        return self.fault(start, "from here on, the rows don't have the same columns")

    def _cells(self, number: int, line: str) -> list[str]:
        if line.count('"') % 2:
            raise self.fault(number, "a quotation mark is not closed")
        if self.separator == SPACES:
            return [cell.strip('"') for cell in re.findall(rf"{_QUOTED}|\S+", line)]
        row = next(csv.reader([line[:10_000]], delimiter=self.separator, skipinitialspace=True))
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def _lines(self) -> Iterator[tuple[int, str]]:
        for start, text in self._blocks():
            for number, line in enumerate(io.StringIO(text), start):
                if line.strip(' \t\n,;"'):
                    yield number, line.rstrip("\n")

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """Whole lines, and the number of the first."""
        start = 1
        with self._opened() as file:
            while text := file.read(BLOCK) + file.readline():
                yield start, _plain(text if text.endswith("\n") else text + "\n")
                start += text.count("\n")

    def _check_size(self) -> None:
        lines = size = 0
        with self._opened() as file:
            while text := file.read(BLOCK):
                if "\0" in text:
                    raise UnicodeError
                lines, size = lines + text.count("\n"), size + len(text)
                check_count(lines, "lines")
                if max(size, self.path.stat().st_size) > MAX_BYTES:
                    raise InputError(f"{self.name} is past the limit of {MAX_BYTES / 1e9:g} GB")

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        try:
            files = fsspec.filesystem("file")
            with files.open(str(self.path), "rt", compression="infer", encoding="utf-8-sig") as file:
                yield file
        except UnicodeError:
            raise InputError(f"{self.name} is not UTF-8 text; save it as CSV with that encoding") from None
        except InputError:
            raise
        except Exception as error:  # each kind of compression has errors of its own
            raise InputError(f"{self.name} can't be read: {getattr(error, 'strerror', 0) or error}") from None


def _plain(text: str) -> str:
    """Without comments, and with the cells that networkx writes as those of any table."""
    if "\xa0" in text:
        text = text.replace("\xa0", " ")
    if any(mark in text for mark in ("#", "%", "//")):
        text = _COMMENT.sub(r"\1", text)
    if "{" in text:
        text = _ATTRIBUTES.sub(_weight_among, text)
    if "(" in text:
        text = _TUPLE.sub(lambda found: found[1] or f'"{found[2]}"', text)
    return text


def _weight_among(attributes: re.Match[str]) -> str:
    """Without a weight, another number may be meant for one. The cell then stays, and is refused."""
    return attributes[1] or (f'"{attributes[0]}"' if re.search(r": (np\.|-?\d)", attributes[0]) else "1")


def _separator(lines: list[str], n_nodes: int) -> str:
    """That of most rows. Tabs count as spaces where the two are mixed, or where they align columns."""
    lines = [re.sub(_QUOTED, "_", line) for line in lines]

    def in_most(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in lines) > len(lines)

    if in_most(";"):
        return ";"
    if in_most(r"[^,]\t") and not in_most(r",\t"):
        cells = [cell.split() for line in lines for cell in line.split("\t")]
        mixed = any(len(words) > 1 and all(map(NUMBER.fullmatch, words)) for words in cells)
        return SPACES if mixed or len({line.rstrip().count("\t") for line in lines}) > 1 else "\t"
    spaced = re.compile(rf"([^\s,]+\s+){{{n_nodes}}}{DECIMAL_COMMA.pattern}")
    is_decimal = all(spaced.fullmatch(line) and " ," not in line for line in lines if "," in line)
    return "," if in_most(",") and not is_decimal else SPACES


def _is_whole(column: "pd.Series[Any]") -> bool:
    """Beside a blank line, pandas reads integers as floats. Those of 15 digits are exact."""
    if column.dtype.kind != "f":
        return column.dtype.kind == "i"
    return bool(((column % 1 == 0) & (column.abs() < 1e15)).all())
