"""CSV and its relatives. The first lines reveal the dialect, and pandas' C parser reads the rest."""

import csv
import io
import re
import warnings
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
from keepunder.tables.dialect import find_separator, first_rows, records, usual_decimal
from keepunder.tables.header import is_date, is_label, read_header
from keepunder.tables.shapes import shape_of
from keepunder.tables.table import Table
from keepunder.text import decoded

_NO_MARK = "\x1e"  # a decimal mark that no text holds: numbers with points or commas then stay text
_ALWAYS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)  # and it warns if asked to be
_USUAL_MISSING = ["", "NA", "N/A", "#N/A", "null", "NULL", "-", "."]


def read_delimited(raw: bytes, origin: str, spelling: Spelling) -> Table:
    text = _as_utf8(raw, origin)
    sizes.check_shape(text.count(b"\n"), 1, origin)
    try:
        separator = find_separator(text, spelling)
        head, ends = first_rows(text, separator)
        header = read_header(head, lambda at: f"line {ends[at]} of {origin}", origin)
        sample = head[header.stop :]
        spelling = replace(spelling, usual_decimal=usual_decimal(sample, separator), aligned=separator == "|")
        body = _Body(text, separator, ends[header.stop - 1], origin)
        cells = body.cells(header.names, sample, spelling.decimal or spelling.usual_decimal or _NO_MARK)
        lines = body.lines(len(cells[0]))
    except csv.Error as error:
        raise DataError(f"Cannot read {origin} as a table ({error}). Look for a quote left open.") from None
    return outline.trimmed(header, [Column(column, spelling) for column in cells], lines, "line", origin)


def _as_utf8(raw: bytes, origin: str) -> bytes:
    """The text with plain line ends."""
    if (content := decoded(raw)) is None:
        raise DataError(f"Cannot read {origin} as text. Save it as CSV in UTF-8, as xlsx or as parquet.")
    text = content.encode().replace(b"\r\n", b"\n")
    return re.sub(rb"\r+\n|\r", b"\n", text) if b"\r" in text else text


class _Body:
    """The lines under the header."""

    def __init__(self, text: bytes, separator: str, header_line: int, origin: str) -> None:
        self.text, self.separator, self.header_line, self.origin = text, separator, header_line, origin
        stream = io.BytesIO(text)
        self.start = sum(map(len, islice(stream, header_line)))
        self.line_count = text.count(b"\n", self.start) + (self.start < len(text) and text[-1:] != b"\n")

    def cells(self, header: list[str], sample: list[list[str]], decimal: str) -> list[NDArray[Any]]:
        """Columns of plain numbers as numbers, and all others as the text that the file has."""
        last_lines = self.text[max(self.start, len(self.text) - 4096) :].split(b"\n")  # notes may be wider
        widths = [1 + line.count(self.separator.encode()) for line in last_lines]
        width = max(*widths, *map(len, [header, *sample]))
        sizes.check_shape(self.line_count, width, self.origin)
        numeric = {at for row in sample for at, cell in enumerate(row) if numerals.numeral(shape_of(cell))}
        missing = {at: _USUAL_MISSING if at in numeric else [""] for at in range(width)}
        # As objects, equal names and dates share one string. pandas' own type of text would copy each.
        worded = {at for row in sample for at, cell in enumerate(row) if is_label(cell) or is_date(cell)}
        kinds = dict.fromkeys(worded - numeric, object)
        frame = self._parse(
            width, decimal=decimal, na_values=missing, dtype=kinds, **self._precision(decimal)
        )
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
        ends = [0, *(end for _, end in records(self.text[self.start :], self.separator))]
        return self.header_line + 1 + np.resize(ends, rows)

    def _precision(self, decimal: str) -> dict[str, str]:
        """Ask pandas for its exact reading of floats, which is several times slower, only where it matters.

        Its quick one divides the digits by a power of ten. Up to 15 digits and with no exponent, a float
        holds both exactly, so the quotient is correctly rounded (Clinger, 1990).
        """
        if _ALWAYS_EXACT:
            return {}
        shapes = self.text.translate(bytes.maketrans(f"012345678{decimal}E".encode(), b"9999999999e"))
        is_hard = any(shapes.find(shape, self.start) >= 0 for shape in (b"9" * 17, b"9e"))
        return {"float_precision": "round_trip"} if is_hard else {}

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
        first_row = self.separator.encode() * (width - 1) + b"\n"
        stream = io.BytesIO(first_row + memoryview(self.text)[self.start :])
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
        for row, end in records(self.text[self.start :], self.separator):
            if len(row) > width:
                return outline.too_many_cells(f"line {start} of {self.origin}")
            last_start, start = start, self.header_line + end + 1
        if "EOF inside string" in str(error):
            return DataError(f"A quote opens in line {last_start} of {self.origin} and is never closed.")
        return DataError(f"Cannot read {self.origin} as a table: {str(error).strip()}")
