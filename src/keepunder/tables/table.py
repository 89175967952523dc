"""Named columns that remember where each row came from."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keepunder.arrays import Floats, Ints
from keepunder.errors import DataError
from keepunder.tables import chronology
from keepunder.tables.column import BadCell, Column, word_of
from keepunder.tables.dates import Times
from keepunder.tables.shapes import Words, groups
from keepunder.text import folded, listed, quoted


class Table:
    """A table from `read_table` or `as_table`. A column is interpreted only when it is asked for."""

    def __init__(
        self,
        columns: dict[str, Column],
        places: Ints,
        unit: str = "row",
        origin: str = "",
        notes: Sequence[str] = (),
    ) -> None:
        self._columns = columns
        self._places = places  # each row's number in its source
        self._unit = unit
        self._origin = origin
        self.notes = tuple(notes)  # what the reader skipped or changed, each a clause

    def __len__(self) -> int:
        return len(self._places)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {listed(self.names)}>"

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @property
    def origin(self) -> str:
        """The file's name, or nothing for data in memory."""
        return self._origin

    def column(self, name: str) -> Column:
        return self._columns[self.find(name)]

    def where(self, row: int) -> str:
        """A row's place in its source, for messages: "line 17 of sales.csv"."""
        return f"{self._unit} {self._places[row]}" + (f" of {self._origin}" if self._origin else "")

    def find(self, name: str) -> str:
        """The table's own spelling of a name given in any letter case, with spaces or underscores."""
        if name in self._columns:
            return name
        key = _folded(name)
        matches = [own for own in self._columns if _folded(own) == key]
        matches = matches or [own for own in self._columns if re.sub(r"_\(\d+\)$", "", _folded(own)) == key]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise DataError(
                f"Several columns of {self._title} are called {name!r}. Choose from {listed(matches)}."
            )
        spellings = {_folded(own): own for own in self._columns}
        nearest = [spellings[near] for near in difflib.get_close_matches(key, spellings)]
        hint = f"Did you mean {' or '.join(map(repr, nearest))}? " if nearest else ""
        raise DataError(f"There is no column {name!r} in {self._title}. {hint}It has {listed(self.names)}.")

    def select(self, patterns: Sequence[str], exclude: Collection[str] = ()) -> list[str]:
        """The columns that names and `*` patterns pick, each once. A pattern takes none of `exclude`."""
        excluded = {name if name in self._columns else self.find(name) for name in exclude if name}
        chosen = []
        for pattern in patterns:
            if "*" not in str(pattern) or pattern in self._columns:
                chosen.append(self.find(pattern))
                continue
            wanted = re.compile(".*".join(map(re.escape, re.split(r"\*+", _folded(pattern)))))
            free = [name for name in self._columns if name not in excluded]
            matches = [name for name in free if wanted.fullmatch(_folded(name))]
            if not matches:
                others = f"The columns not yet in use are {listed(free)}." if free else "All are in use."
                raise DataError(f"No column of {self._title} matches {pattern!r}. {others}")
            chosen += matches
        return list(dict.fromkeys(chosen))

    def whole_names(self, parts: Sequence[str]) -> tuple[str, ...]:
        """A comma list's parts, joined again wherever they spell a column's name that has commas."""
        split = {tuple(map(_folded, name.split(","))): name for name in self._columns if "," in name}
        for pieces, name in sorted(split.items(), key=lambda entry: -len(entry[0])):
            for at in reversed(range(len(parts))):
                if tuple(map(_folded, parts[at : at + len(pieces)])) == pieces:
                    parts = (*parts[:at], name, *parts[at + len(pieces) :])
        return tuple(parts)

    def is_numeric(self, name: str) -> bool:
        """Whether most cells are numbers. If the others are not just missing, `numbers` names the first."""
        return self._columns[self.find(name)].is_numeric

    def numbers(self, name: str, refuse_nan_text: bool = False) -> Floats:
        """Finite numbers, and NaN where a cell is missing."""
        with self._reading(name) as column:
            return column.numbers(refuse_nan_text) if len(self) else np.empty(0)

    def texts(self, name: str) -> Words:
        """Stripped text, and None where a cell is empty."""
        words = self.column(name).words
        words[words == ""] = None
        return words

    def labels(self, name: str) -> tuple[Ints, Words]:
        """A column that names series: each row's number, and the names in order of first appearance."""
        with self._reading(name) as column:
            if column.empty.any():
                raise BadCell(column.empty.argmax(), "names no series. With --by, every row needs one.")
            return column.codes(), pd.unique(column.coded.words)

    def time_column(self, name: str | None = None) -> str | None:
        """The named column, or else the one that holds dates, if any does."""
        if name is not None:
            return self.find(name)
        return chronology.find_time_column(self._columns) if len(self) else None

    def times(self, name: str) -> Times:
        """Local clock times, in microseconds."""
        with self._reading(name) as column:
            return chronology.with_time_of_day(column.times(), self._columns)

    def legible_times(self, name: str) -> Times:
        """The same, with NaT for each cell that `times` would refuse."""
        return chronology.with_time_of_day(self.column(name).readings(True)[0], self._columns)

    def in_time_order(self, time_name: str | None) -> "Table":
        """Oldest row first. Shuffled rows are sorted, unless repeated times leave their order in doubt."""
        if time_name is None:
            return self
        with self._reading(time_name):
            order = chronology.time_order(self.times(time_name))
        return self if isinstance(order, slice) and order.step is None else self.take(order)

    def split(self, by: str) -> dict[str, "Table"]:
        """The series of a long table, in order of first appearance."""
        codes, names = self.labels(by)
        return {key: self.take(rows) for key, rows in groups(names[codes])}

    def take(self, rows: ArrayLike | slice) -> "Table":
        """The rows that indices, a mask or a slice pick."""
        picked = rows if isinstance(rows, slice) else np.asarray(rows, None if np.size(rows) else np.int64)
        columns = {name: column.take(picked) for name, column in self._columns.items()}
        return Table(columns, self._places[picked], self._unit, self._origin, self.notes)

    def only(self, names: Iterable[str]) -> "Table":
        """The columns of those exact names."""
        return self.with_columns({name: self._columns[name] for name in names})

    def with_columns(self, columns: dict[str, Column], *notes: str) -> "Table":
        """The same rows with these columns in place of its own, and with more notes."""
        return Table(columns, self._places, self._unit, self._origin, (*self.notes, *notes))

    def noting(self, *notes: str) -> "Table":
        return self.with_columns(self._columns, *notes)

    @property
    def _title(self) -> str:
        return self._origin or "the data"

    @contextmanager
    def _reading(self, name: str) -> Iterator[Column]:
        name = self.find(name)
        try:
            yield self._columns[name]
        except BadCell as bad:
            word = self._columns[name].word(bad.row)
            cell = quoted(word) if word else "an empty cell"
            raise DataError(f"In {self.where(bad.row)}, column {name!r}: {cell} {bad.complaint}") from None


def distinct_names(headers: Sequence[str]) -> list[str]:
    """Headers as names: an empty one becomes "column 3", and twins become "x (1)" and "x (2)"."""
    names = [
        " ".join(word_of(header).split()) or f"column {place}" for place, header in enumerate(headers, 1)
    ]
    counts, taken = Counter(names), set(names)
    copies: Counter[str] = Counter()
    for place, name in enumerate(names):
        while counts[name] > 1 and names[place] in taken:
            copies[name] += 1
            names[place] = f"{name} ({copies[name]})"
        taken.add(names[place])
    return names


def _folded(name: str) -> str:
    return folded(word_of(name))
