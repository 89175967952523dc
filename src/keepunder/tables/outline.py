"""Telling the rows of data under a header from units, comments, totals and closing notes."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from keepunder.arrays import Flags, Ints
from keepunder.errors import DataError
from keepunder.tables import dates, numerals
from keepunder.tables.across import unpivoted
from keepunder.tables.column import TOTAL, Column, word_of
from keepunder.tables.header import HEAD_ROWS, Header, is_comment, is_date, is_label, is_value
from keepunder.tables.shapes import shape_of
from keepunder.tables.table import Table, distinct_names
from keepunder.text import counted, quoted

NOTE_ROWS = 30  # the closing notes are among this many last rows
_MOST_BREAKS = 200  # that are searched for a second table; a file with more is merely double-spaced
_PROSE = re.compile(r":| .+ |^[-=*_`]{3}|^[*#]\W*\w\w+ ")
_SUBHEADER = re.compile(r"\(\D*\)|\[\D*\]|[-=:]{3,}|date(time)?|units?", re.IGNORECASE)


def trimmed(header: Header, columns: list[Column], places: Ints, unit: str, origin: str) -> Table:
    """The table under a header, less its empty rows and columns, its notes and a saved row index."""
    page = _Page(header.names, columns, lambda row: f"{unit} {places[row]} of {origin}")
    rows = page.data_rows()
    if not len(rows):
        raise DataError(f"There are no rows of data in {origin}.")
    page.refuse_second_table(rows)
    page.refuse_totals(rows)
    if len(rows) < len(places):
        columns = [Column(column.cells[rows], column.spelling) for column in columns]
    named: dict[str, Column] = {}
    for at, name in enumerate(distinct_names(page.header)):
        filled = ~page.empty[at][rows]
        if at >= len(header.names) and filled.any():
            raise too_many_cells(page.where(rows[filled.argmax()]))
        is_unnamed = re.fullmatch(r"(Unnamed: \d+)?", page.header[at])
        if not (is_unnamed and (not filled.any() or (not named and _is_row_index(columns[at])))):
            named[name] = columns[at]
    if not named:
        raise DataError(f"There are no named columns in {origin}. Add a first row that names them.")
    notes = [f"skipped {counted(header.titles, unit)} above the header"] if header.titles else []
    notes += [f"skipped {what} ({_cited(places[at], unit)})" for what, at in page.skipped.items() if len(at)]
    return unpivoted(Table(named, places[rows], unit, origin, notes))


def _cited(places: Ints, unit: str) -> str:
    return f"{unit} {places[0]}" + (f" and {len(places) - 1:,} more" if len(places) > 1 else "")


def too_many_cells(place: str) -> DataError:
    return DataError(
        f"There are more cells in {place} than names in the header. "
        "Put quotes around a value that holds the separator, or name the extra column. "
        "If the file holds several tables, keep one."
    )


class _Page:
    """Everything under the header."""

    def __init__(self, header: Sequence[str], columns: list[Column], where: Callable[[int], str]) -> None:
        self.header = [*header, *[""] * (len(columns) - len(header))]
        self.columns = columns
        self.where = where
        self.empty = [column.empty for column in columns]
        self.blank: Flags = np.logical_and.reduce(self.empty)
        self.asides = self._asides()
        self.skipped: dict[str, Ints] = {}  # the rows that hold something other than data, by kind

    def cells(self, row: int | np.integer) -> dict[int, str]:
        return {
            at: word_of(column.cells[row])
            for at, column in enumerate(self.columns)
            if not self.empty[at][row]
        }

    def data_rows(self) -> Ints:
        rows = np.flatnonzero(~self.blank & ~self.asides)
        start, stop = self._subheaders(rows), self._notes_start(rows)
        self.skipped = {
            "units or rules under the header": rows[:start],
            "comments or repeated headers": np.flatnonzero(self.asides),
            "closing notes": rows[max(start, stop) :],
        }
        rows = rows[start:stop]
        if len(rows) > 2 and (live := [end for end in (0, -1) if self._is_live_quote(rows[end])]):
            self.skipped["a live quote, with a time but no date"] = rows[live]
            rows = np.delete(rows, live)
        if len(rows) and sum(map(bool, self.header)) == 1 and sum(not e[rows].all() for e in self.empty) == 1:
            # In a lone column an empty row is a missing value, unless the whole file is double-spaced.
            is_double_spaced = len(rows) > 2 and (np.diff(rows) == 2).all()
            if not is_double_spaced:
                return np.union1d(rows, np.flatnonzero(self.blank[: rows[-1]]))
        return rows

    def refuse_second_table(self, rows: Ints) -> None:
        """A title or another header amid the data, after an empty row or before the header comes again."""
        inner = rows[1:-1]
        for row in inner[self.blank[inner - 1] | self.asides[inner + 1]][:_MOST_BREAKS]:
            cells, below = self.cells(row), self.cells(row + 1)
            labels = [word for at, word in cells.items() if is_label(word) and self._holds_values(at)]
            if not labels or any(map(is_value, cells.values())):
                continue
            over_header = bool(below) and all(map(is_label, below.values()))
            if len(labels) > 1 or over_header or _PROSE.search(labels[0]):
                raise DataError(
                    f"The file holds several tables: another begins in {self.where(row)}, with "
                    f"{quoted(labels[0])}. Keep the one that you want, and delete the others."
                )

    def refuse_totals(self, rows: Ints) -> None:
        for row in rows[:-4:-1].tolist() + rows[:1].tolist():
            for at, word in self.cells(row).items():
                if (
                    TOTAL.fullmatch(word)
                    and self._is_unique(at, word)
                    and self._labels_a_total(at, row, rows)
                ):
                    raise self._totals_error(row, f"is marked {quoted(word)}")
        if self._adds_up(rows):
            raise self._totals_error(rows[-1], "is the sum of the rows above it")

    def _totals_error(self, row: int, evidence: str) -> DataError:
        return DataError(f"A totals row is not data, and {self.where(row)} {evidence}. Delete the row.")

    def _labels_a_total(self, at: int, row: int, rows: Ints) -> bool:
        """In a column of remarks, "average" is only a remark."""
        return at == min(self.cells(row)) and (self._holds_values(at) or row == rows[-1])

    def _adds_up(self, rows: Ints) -> bool:
        sums = []
        for at, word in self.cells(rows[-1]).items():
            if is_date(word):
                return False
            if numerals.numeral(shape_of(word)):
                values = self.columns[at].legible_numbers()[rows]
                above = values[:-1][np.isfinite(values[:-1])] / len(rows)  # a mean cannot overflow
                if not np.isclose(above.sum(), values[-1] / len(rows), rtol=1e-6, atol=0):
                    return False
                sums.append(np.count_nonzero(above) >= 5 and above.min() >= 0)
        return any(sums)

    def _asides(self) -> Flags:
        """Comment lines, and the header again where exports were joined end to end."""
        asides = np.zeros(len(self.blank), bool)
        at = next((at for at, name in enumerate(self.header) if name), 0)
        if self.columns[at].is_text:
            codes, _, words = self.columns[at].coded
            for row in np.flatnonzero(((words == self.header[at]) | (words.astype("U1") == "#"))[codes]):
                cells = self.cells(row)
                is_header = cells == {at: name for at, name in enumerate(self.header) if name}
                asides[row] = is_header or is_comment(list(cells.values()))
        return asides

    def _is_live_quote(self, row: int) -> bool:
        """An exchange's export may have today's unfinished row, with a time of day in place of its date."""
        cells = self.cells(row)
        clocks = (at for at, word in cells.items() if dates.clock(shape_of(word)))
        return any(self.columns[at].looks_like_dates for at in clocks) and not any(
            map(is_date, cells.values())
        )

    def _subheaders(self, rows: Ints) -> int:
        """How many rows under the header give units, or rule it off, in place of values."""
        for count, row in enumerate(rows[:3]):
            cells = self.cells(row)
            if any(map(is_value, cells.values())):
                return count
            labels = [word for at, word in cells.items() if self._holds_values(at) and is_label(word)]
            # One word alone could be a mistyped value, but not in a row that lacks a date as well.
            lacks_date = any(c.looks_like_dates and at not in cells for at, c in enumerate(self.columns))
            if not lacks_date and len(labels) < 2 and not any(map(_SUBHEADER.fullmatch, labels)):
                return count
        return 0

    def _notes_start(self, rows: Ints) -> int:
        """Where the closing notes begin. A mistyped last value must not pass for one."""
        start = len(rows)
        for position in range(len(rows) - 1, max(0, len(rows) - 1 - NOTE_ROWS), -1):
            cells = self.cells(rows[position])
            at, word = next(iter(cells.items()))
            has_values = any(map(is_value, cells.values()))
            if not is_label(word) or word[0].isdigit() or (TOTAL.fullmatch(word) and has_values):
                break
            if not self._holds_values(at) and (has_values or not self._is_unique(at, word)):
                break
            is_set_apart = self.blank[rows[position] - 1]
            is_prose = bool(_PROSE.search(word))
            # Notes with a value in them are such as "Rows:, 120" and, after a gap, "Exported, 2024-01-31".
            is_detail = word.endswith(":") or (is_set_apart and not re.search(r"\d", word))
            if is_detail or (not has_values and (is_prose or is_set_apart)):
                start = position
        return start

    def _holds_values(self, at: int) -> bool:
        words = [word for cell in self.columns[at].cells[:HEAD_ROWS] if (word := word_of(cell))]
        return 2 * sum(map(is_value, words)) >= sum(not numerals.is_missing(word) for word in words)

    def _is_unique(self, at: int, word: str) -> bool:
        return np.count_nonzero(self.columns[at].words == word) == 1


def _is_row_index(column: Column) -> bool:
    """Whether an unnamed first column only numbers the rows, as pandas and R do when they save a table."""
    if not column.is_numeric:
        return False
    values = column.legible_numbers()
    is_count = (values == np.round(values)).all() and len(np.unique(values)) == len(values)
    return bool(is_count and values.min() >= 0 and np.isnat(column.readings(serials=False)[0]).any())
