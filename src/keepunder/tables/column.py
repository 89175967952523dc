"""One column's cells, and what they mean as numbers, text or times."""

import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keepunder.arrays import Flags, Floats, Ints
from keepunder.tables import dates, numerals
from keepunder.tables.dates import Times
from keepunder.tables.shapes import Words, shape_of

TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|sum|summe|gesamt\w*|average|avg|mean)\b[^\d]{0,30}", re.IGNORECASE
)
_UNSEEN = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")  # differences that no reader of a cell can see
_HOW_TO_DATE = "Write it like 2024-01-31 or 2024-01-31 14:30."
_PEEK = 50  # cells that tell whether a column is worth reading as dates


class BadCell(Exception):
    """A cell that cannot be read. The table knows where it is, and turns this into a DataError."""

    def __init__(self, row: int | np.integer, complaint: str) -> None:
        self.row, self.complaint = int(row), complaint


@dataclass(frozen=True)
class Spelling:
    """What is known of how a table writes its numbers and dates."""

    decimal: str | None = None  # as the user states it
    dates: str | None = None
    usual_decimal: str | None = None  # as the rest of the file suggests, for a column that proves nothing


class Column:
    def __init__(self, cells: NDArray[Any], spelling: Spelling) -> None:
        """`cells` holds numbers, booleans or times, or else objects: text, or a mixture of all these."""
        self.cells = cells
        self.spelling = spelling

    @property
    def is_text(self) -> bool:
        return self.cells.dtype == object

    @cached_property
    def words(self) -> Words:
        """The cells as stripped text, "" where empty."""
        if self.cells.dtype.kind == "M":
            return np.array([word_of(cell) for cell in self.cells.astype(object)], object)
        if self.is_text:
            # Most cells are plain, and are spared a call.
            words = [x.strip() if type(x) is str and x.isascii() else word_of(x) for x in self.cells.tolist()]
            return np.fromiter(words, object, len(words))
        distinct, codes = np.unique(self.cells, return_inverse=True)
        return np.array([word_of(cell) for cell in distinct.tolist()], object)[codes]

    @property
    def empty(self) -> Flags:
        return self.words == "" if self.is_text else pd.isna(self.cells)

    @cached_property
    def is_numeric(self) -> bool:
        return numerals.mostly_numbers(self.words) if self.is_text else self.cells.dtype.kind != "M"

    @cached_property
    def looks_like_dates(self) -> bool:
        if not self.is_text:
            return self.cells.dtype.kind == "M"
        spread = self.words[:: 1 + len(self.cells) // _PEEK]
        filled = [word for word in spread if not numerals.is_missing(word)]
        return bool(filled) and 2 * sum(bool(dates.stamp(shape_of(word))) for word in filled) >= len(filled)

    def numbers(self, refuse_nan_text: bool = False) -> Floats:
        if self.cells.dtype.kind == "M":
            raise BadCell(0, "is a date, not a number.")
        values = self._numbers_from_text() if self.is_text else self.cells.astype(np.float64)
        if np.isinf(values).any():
            raise BadCell(np.isinf(values).argmax(), "is not a finite number.")
        if refuse_nan_text and self.is_text:
            for row in np.flatnonzero(np.isnan(values)):
                if self.words[row].lower() == "nan":
                    raise BadCell(row, "is not a number. If the value is missing, leave the cell empty.")
        return values

    def times(self, serials: bool = True) -> Times:
        """The dates that the cells spell or count. Every row must have one."""
        times, *rivals = self.readings(serials)
        if np.isnat(times).any():
            row = int(np.isnat(times).argmax())
            order = f" in the order {self.spelling.dates} (--dates)" if self.spelling.dates else ""
            advice = "Every row needs one." if self.empty[row] else _HOW_TO_DATE
            raise self._refusal(row, f"is not a date{order}. {advice}")
        if rivals:
            row = int((times != rivals[0]).argmax())
            one, other = (reading[row].astype("datetime64[D]") for reading in (times, rivals[0]))
            raise BadCell(row, f"could be {one} or {other}. Give the order with --dates dmy, mdy or ymd.")
        return times.copy()

    def readings(self, serials: bool) -> list[Times]:
        """The column as times, NaT where a cell is none. There are several if the spelling is ambiguous."""
        if self.looks_like_dates:
            return self._readings
        counted = dates.times_from_numbers(self.legible_numbers(), serials)
        return [np.full(len(self.cells), "NaT", dates.UNIT) if counted is None else counted]

    def legible_numbers(self) -> Floats:
        """The numbers, with NaN for whatever is not one."""
        return self._read_numbers()[0] if self.is_text else self.cells.astype(np.float64)

    def take(self, rows: Ints | slice) -> "Column":
        """Some rows, read as the whole column is: a part alone may be ambiguous, or seem another kind."""
        if not self.is_text:
            return Column(self.cells[rows], self.spelling)
        part = Column(self.cells[rows], self._settled_spelling)
        part.looks_like_dates = self.looks_like_dates
        part.is_numeric = not self.looks_like_dates and self.is_numeric
        if self.looks_like_dates:
            part._readings = [times[rows] for times in self._readings]
        return part

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "words"}

    @cached_property
    def _readings(self) -> list[Times]:
        return dates.read_times(self.words, self.spelling.dates) if self.is_text else [self.cells]

    @cached_property
    def _settled_spelling(self) -> Spelling:
        if self.spelling.decimal or self.looks_like_dates or not self.is_numeric:
            return self.spelling
        proved = numerals.column_mark(self.words[~self._stored_numbers()])
        return replace(self.spelling, decimal=proved or self.spelling.usual_decimal)

    def _stored_numbers(self) -> Flags:
        """Where a spreadsheet or a data frame holds a true number among text. It has no spelling to doubt."""
        return np.array([type(x) is not str and isinstance(x, Number) for x in self.cells.tolist()], bool)

    def _read_numbers(self) -> tuple[Floats, Flags]:
        values, unread = numerals.read_numbers(self.words, self._settled_spelling.decimal)
        stored = self._stored_numbers()
        values[stored] = numerals.read_numbers(self.words[stored], ".")[0]
        return values, unread & ~(stored & (~np.isnan(values)))

    def _numbers_from_text(self) -> Floats:
        values, unread = self._read_numbers()
        if not unread.any():
            return values
        illegible = (row for row in np.flatnonzero(unread) if not numerals.numeral(shape_of(self.words[row])))
        if (row := next(illegible, None)) is not None:
            raise self._refusal(row, "is not a number. Correct it, or leave the cell empty if it is missing.")
        complaint = "may have a decimal mark or a thousands mark. Say which with --decimal . or --decimal ,"
        if mark := self._settled_spelling.decimal:
            complaint = f"is not a number with '{mark}' as the decimal mark. Correct it, or set --decimal."
        raise BadCell(unread.argmax(), complaint)

    def _refusal(self, row: int | np.integer, complaint: str) -> BadCell:
        if TOTAL.fullmatch(self.words[row]):
            complaint = "marks a totals row, which is not data. Delete the row."
        return BadCell(row, complaint)


def word_of(cell: object) -> str:
    """Any cell as text."""
    if isinstance(cell, str):
        return (cell if cell.isascii() else unicodedata.normalize("NFC", cell).translate(_UNSEEN)).strip()
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else repr(float(cell) + 0.0).removesuffix(".0")
    if isinstance(cell, datetime):
        return cell.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    return cell.isoformat() if isinstance(cell, date) else str(cell).strip()
