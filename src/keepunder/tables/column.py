"""One column's cells, and what they mean as numbers, text or times."""

import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keepunder.arrays import Flags, Floats, Ints
from keepunder.tables import dates, numerals
from keepunder.tables.dates import Times
from keepunder.tables.shapes import Words, by_shape, shape_of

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
    unit: str | None = None  # that follows each number: "" for none, and None until the column is studied
    aligned: bool = False  # whether spaces only line the cells up, so that a padded dash is like any other


class Coded(NamedTuple):
    """A dictionary encoding."""

    codes: Ints  # for each row, which of the distinct cells it has
    cells: NDArray[Any]
    words: Words  # those cells as stripped text

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.cells))


class Column:
    def __init__(self, cells: NDArray[Any], spelling: Spelling) -> None:
        """`cells` holds numbers, booleans or times, or else objects: text, or a mixture of all these."""
        self.cells = cells
        self.spelling = spelling

    @property
    def is_text(self) -> bool:
        return self.cells.dtype == object

    @cached_property
    def coded(self) -> Coded:
        """A long table repeats its names and dates, so each distinct cell is studied only once."""
        if self.is_text and pd.api.types.infer_dtype(self.cells) != "string":  # where True would equal 1
            codes, distinct = np.arange(len(self.cells)), self.cells
        else:
            codes, distinct = pd.factorize(self.cells, use_na_sentinel=False)
        cells = distinct.astype(object)
        # Most cells are plain, and are spared a call.
        words = [x.strip() if type(x) is str and x.isascii() else word_of(x) for x in cells.tolist()]
        return Coded(codes, cells, np.fromiter(words, object, len(words)))

    @property
    def words(self) -> Words:
        """The cells as stripped text, "" where empty."""
        return self.coded.words[self.coded.codes]

    def codes(self) -> Ints:
        """A number for each row, in order of first appearance, that is the same where the words are."""
        return pd.factorize(self.coded.words)[0][self.coded.codes]

    def word(self, row: int | np.integer) -> str:
        return self.coded.words[self.coded.codes[row]]

    @property
    def empty(self) -> Flags:
        return (self.coded.words == "")[self.coded.codes] if self.is_text else pd.isna(self.cells)

    @cached_property
    def is_numeric(self) -> bool:
        if not self.is_text:
            return self.cells.dtype.kind != "M"
        return not self.looks_like_dates and numerals.mostly_numbers(self._numerals, self.coded.counts)

    @cached_property
    def looks_like_dates(self) -> bool:
        if not self.is_text:
            return self.cells.dtype.kind == "M"
        spread = map(word_of, self.cells[:: 1 + len(self.cells) // _PEEK])
        filled = [word for word in spread if not numerals.is_missing(word)]
        return bool(filled) and 2 * sum(bool(dates.stamp(shape_of(word))) for word in filled) >= len(filled)

    @cached_property
    def unit(self) -> str:
        """What follows each of the numbers, as in "22 ms"."""
        if self.spelling.unit is not None or not self.is_text or self.looks_like_dates:
            return self.spelling.unit or ""
        return numerals.column_unit(self.coded.words, self.coded.counts)

    def count_zero_dashes(self) -> int:
        return int(self.coded.counts[self._zero_dashes].sum()) if self.is_text else 0

    def numbers(self, refuse_nan_text: bool = False) -> Floats:
        if self.cells.dtype.kind == "M":
            raise BadCell(0, "is a date, not a number.")
        values = self._numbers_from_text() if self.is_text else self.cells.astype(np.float64)
        if np.isinf(values).any():
            raise BadCell(np.isinf(values).argmax(), "is not a finite number.")
        if refuse_nan_text and self.is_text:
            for row in np.flatnonzero(np.isnan(values) & ~self.empty):
                if self.word(row).lower() == "nan":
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
        part.is_numeric = self.is_numeric
        if self.looks_like_dates:
            part._readings = [times[rows] for times in self._readings]
        return part

    def emptied(self, rows: Flags) -> "Column":
        cells = pd.Series(self.cells, dtype=self.cells.dtype).mask(rows).to_numpy()
        return Column(cells, self._settled_spelling if self.is_text else self.spelling)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("coded", "_numerals")}

    @cached_property
    def _readings(self) -> list[Times]:
        if not self.is_text:
            return [self.cells]
        return [times[self.coded.codes] for times in dates.read_times(self.coded.words, self.spelling.dates)]

    @cached_property
    def _settled_spelling(self) -> Spelling:
        spelling = replace(self.spelling, unit=self.unit)
        if spelling.decimal or not self.is_numeric:
            return spelling
        typed = ~self._stored_numbers()
        proved = numerals.column_mark(self._numerals[typed], self.coded.counts[typed])
        return replace(spelling, decimal=proved or spelling.usual_decimal)

    @cached_property
    def _numerals(self) -> Words:
        """The distinct words without their unit, and with 0 for the dashes that mean it."""
        words = self.coded.words.copy()
        if unit := self.unit:
            words[:] = [word.removesuffix(unit).rstrip() or word for word in words]
        words[self._zero_dashes] = "0"
        return words

    @cached_property
    def _zero_dashes(self) -> Flags:
        """Which distinct cells are zeros in a spreadsheet's accounting format. A bare dash is missing."""
        zeros = np.zeros(len(self.coded.cells), bool)
        for shape, rows in by_shape(self.coded.words):
            if shape == "-" and not self.spelling.aligned:
                zeros[rows] = [cell[-1].isspace() for cell in self.coded.cells[rows]]
            else:
                zeros[rows] = numerals.is_currency_dash(shape)
        return zeros

    def _stored_numbers(self) -> Flags:
        """Where a spreadsheet or a data frame holds a true number among text. It has no spelling to doubt."""
        cells = self.coded.cells.tolist()
        return np.array([type(x) is not str and isinstance(x, Number) for x in cells], bool)

    def _read_numbers(self) -> tuple[Floats, Flags]:
        values, unread = numerals.read_numbers(self._numerals, self._settled_spelling.decimal)
        stored = self._stored_numbers()
        values[stored] = numerals.read_numbers(self._numerals[stored], ".")[0]
        return values[self.coded.codes], (unread & ~(stored & ~np.isnan(values)))[self.coded.codes]

    def _numbers_from_text(self) -> Floats:
        values, unread = self._read_numbers()
        if not unread.any():
            return values
        shapes = ((row, shape_of(self._numerals[self.coded.codes[row]])) for row in np.flatnonzero(unread))
        for row, shape in shapes:
            if numerals.unit_of(shape):
                complaint = "is not a number. A unit is read only where the whole column has the same one."
                raise BadCell(row, complaint)
            if not numerals.numeral(shape):
                complaint = "is not a number. Correct it, or leave the cell empty if it is missing."
                raise self._refusal(row, complaint)
        complaint = "may have a decimal mark or a thousands mark. Say which with --decimal . or --decimal ,"
        if mark := self._settled_spelling.decimal:
            complaint = f"is not a number with '{mark}' as the decimal mark. Correct it, or set --decimal."
        raise BadCell(unread.argmax(), complaint)

    def _refusal(self, row: int | np.integer, complaint: str) -> BadCell:
        if TOTAL.fullmatch(self.word(row)):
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
