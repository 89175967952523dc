"""CSV and its relatives. The first lines reveal the dialect, and pandas' C parser reads the rest."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keepunder.arrays import Ints
from keepunder.errors import DataError
from keepunder.tables import numerals, outline, sizes
from keepunder.tables.column import Column, Spelling
from keepunder.tables.shapes import shape_of
from keepunder.tables.table import Table
from keepunder.text import decoded

_LONE_COLUMN = "\x1f"  # a separator that no text holds
_NO_MARK = "\x1e"  # likewise, a decimal mark: numbers with points or commas then stay text
_SEPARATORS = ("\t", ";", "|", ",")
# Before 3.1, pandas rounds floats correctly only on request. Since then it always does, and warns if asked.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
_SAMPLE_CELLS = 20_000
_USUAL_MISSING = ["", "NA", "N/A", "#N/A", "null", "NULL", "-"]


def read_delimited(raw: bytes, origin: str, spelling: Spelling) -> Table:
    text = _as_utf8(raw, origin)
    sizes.check_shape(text.count(b"\n"), 1, origin)
    try:
        separator = _separator(text, spelling)
        head, ends = _head(text, separator)
        at = outline.find_header(head)
        if at is None:
            raise DataError(f"There is nothing in {origin}: it is empty.")
        header, sample = head[at], head[at + 1 :]
        outline.check_header(header, f"line {ends[at]} of {origin}")
        spelling = replace(spelling, usual_decimal=_usual_decimal(sample, separator))
        body = _Body(text, separator, ends[at], origin)
        cells = body.cells(header, sample, spelling.decimal or spelling.usual_decimal or _NO_MARK)
        lines = body.lines(len(cells[0]))
    except csv.Error as error:
        raise DataError(f"Cannot read {origin} as a table ({error}). Look for a quote left open.") from None
    return outline.trimmed(header, [Column(column, spelling) for column in cells], lines, "line", origin)


def _as_utf8(raw: bytes, origin: str) -> bytes:
    """The text with plain line ends."""
    if (content := decoded(raw)) is None:
        raise DataError(f"Cannot read {origin} as text. Save it as CSV in UTF-8, as xlsx or as parquet.")
    text = content.encode()
    return re.sub(rb"\r+\n|\r", b"\n", text) if b"\r" in text else text


def _records(text: bytes, separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the line on which the row ends."""
    reader = csv.reader(map(bytes.decode, io.BytesIO(text)), delimiter=separator, skipinitialspace=True)
    return (([cell.strip() for cell in row], reader.line_num) for row in reader)


def _head(text: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    rows, ends, cells = [], [], 0
    for row, end in islice(_records(text, separator), outline.HEAD_ROWS):
        rows.append(row)
        ends.append(end)
        cells += len(row) - row.count("")
        if cells > _SAMPLE_CELLS and len(rows) >= 10:
            break
    return rows, ends


def _separator(text: bytes, spelling: Spelling) -> str:
    """The separator that leaves the most text inside numbers and dates."""
    heads = {}
    for separator in (*(s for s in _SEPARATORS if s.encode() in text[: 2**20]), _LONE_COLUMN):
        with suppress(csv.Error):  # under the wrong separator, a long line is one oversized cell
            heads[separator] = _head(text, separator)[0]
    shared = min(map(len, heads.values()), default=0)

    def merit(separator: str) -> tuple[int, int]:
        rows = heads[separator][:shared]
        in_values = sum(len(cell) for row in rows for cell in row if outline.is_value(cell))
        return in_values, sum(len(row) > 1 for row in rows) if separator != _LONE_COLUMN else shared // 2

    best = max(heads, key=merit, default=",")
    if "," in heads and best != "," and 2 * sum(len(row) > 1 for row in heads[best]) < shared:
        # Is 1,5 one number or two? It is two if the header has two names.
        at = outline.find_header(heads[best])
        if at is not None and at < shared and len(heads[","][at]) > 1 and spelling.decimal != ",":
            return ","
        return _LONE_COLUMN
    return best


def _usual_decimal(sample: list[list[str]], separator: str) -> str | None:
    cells = [cell for row in sample for cell in row]
    proved = numerals.decimal_marks(cells)
    if proved:
        return proved.pop() if len(proved) == 1 else None
    # Unproved, the point is still the mark of a plain CSV file, unless its numbers hold commas.
    has_commas = any("," in cell and numerals.numeral(shape_of(cell)) for cell in cells)
    return "." if separator in (",", _LONE_COLUMN) and not has_commas else None


class _Body:
    """The lines under the header."""

    def __init__(self, text: bytes, separator: str, header_line: int, origin: str) -> None:
        self.text, self.separator, self.header_line, self.origin = text, separator, header_line, origin
        stream = io.BytesIO(text)
        self.start = sum(map(len, islice(stream, header_line)))
        self.line_count = text.count(b"\n", self.start) + (self.start < len(text) and text[-1:] != b"\n")

    def cells(self, header: list[str], sample: list[list[str]], decimal: str) -> list[NDArray[Any]]:
        """Columns of plain numbers as numbers, and all others as the text that the file has."""
        notes = self.text[max(self.start, len(self.text) - 4096) :].split(b"\n")
        width = max(
            *map(len, [header, *sample]), *(1 + line.count(self.separator.encode()) for line in notes)
        )
        sizes.check_shape(self.line_count, width, self.origin)
        numeric = {at for row in sample for at, cell in enumerate(row) if numerals.numeral(shape_of(cell))}
        missing = {at: _USUAL_MISSING if at in numeric else [""] for at in range(width)}
        frame = self._parse(width, decimal=decimal, na_values=missing, **_EXACT)
        cells = [column.to_numpy() for _, column in frame.items()]
        if doubtful := self._misparsed(cells):
            for at, column in self._parse(width, usecols=doubtful, dtype=object, na_filter=False).items():
                words = column.to_numpy()
                if cells[at].dtype.kind not in "if" or re.search(r"\n0\d|\d{16}", "\n" + "\n".join(words)):
                    cells[at] = words
        return [column[1:] for column in cells]

    def lines(self, rows: int) -> Ints:
        """The line on which each row starts."""
        if rows == self.line_count:
            return self.header_line + 1 + np.arange(rows)
        ends = [0, *(end for _, end in _records(self.text[self.start :], self.separator))]
        return self.header_line + 1 + np.resize(ends, rows)

    def _misparsed(self, cells: list[NDArray[Any]]) -> list[int]:
        """Columns that may have lost something: text parsed in part as numbers, or codes such as 007."""
        mixed: list[int] = []
        whole: list[int] = []
        for at, column in enumerate(cells):
            if column.dtype == object:
                if pd.api.types.infer_dtype(column) not in ("string", "empty"):
                    mixed.append(at)
            elif column.dtype.kind == "f" and np.array_equal(column, np.round(column), equal_nan=True):
                (mixed if (np.abs(column) >= 2**53).any() else whole).append(at)
        return sorted(mixed + (whole if whole and self._has_leading_zeros() else []))

    def _has_leading_zeros(self) -> bool:
        end = re.escape(self.separator)
        # Several searches that each start with a literal are far quicker than one that starts with a class.
        patterns = (f'{start}0[0-9]+ *(?:[{end}"\n]|$)' for start in (end, "\n", '"', " "))
        return any(re.compile(pattern.encode()).search(self.text, self.start - 1) for pattern in patterns)

    def _parse(self, width: int, **options: Any) -> pd.DataFrame:
        # A first row of empty cells fixes the width, which pandas would otherwise take from the data.
        stream = io.BytesIO(
            b"".join([self.separator.encode() * (width - 1), b"\n", memoryview(self.text)[self.start :]])
        )
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(
                    stream,
                    sep=self.separator,
                    header=None,
                    names=range(width),
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    engine="c",
                    **options,
                )
        except (pd.errors.ParserError, OverflowError) as error:
            raise self._diagnosis(width, error) from None

    def _diagnosis(self, width: int, error: Exception) -> DataError:
        start = last_start = self.header_line + 1
        for row, end in _records(self.text[self.start :], self.separator):
            if len(row) > width:
                return outline.too_many_cells(f"line {start} of {self.origin}")
            last_start, start = start, self.header_line + end + 1
        if "EOF inside string" in str(error):
            return DataError(f"A quote opens in line {last_start} of {self.origin} and is never closed.")
        return DataError(f"Cannot read {self.origin} as a table: {str(error).strip()}")
