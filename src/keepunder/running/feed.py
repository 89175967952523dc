"""Turns users' rows into the history's arrays, whether they come as a table or one at a time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keepunder.arrays import Floats, Ints, ints
from keepunder.clock import calendar_groups, seconds_of
from keepunder.engine.layout import Layout
from keepunder.errors import DataError, SettingError
from keepunder.problems.base import Problem, Where
from keepunder.problems.selling import Selling
from keepunder.running.roles import group_column
from keepunder.running.spelling import PLAIN, read_number, spelling_of, too_large
from keepunder.tables import Table
from keepunder.tables.column import Spelling, word_of
from keepunder.tables.sizes import LARGEST, MAX_GROUPS
from keepunder.text import folded

_SCALARS = (float, int, str)

Mark = tuple[list[int], list[float]]


class Feed:
    """Remembers what it needs to read later rows as it read the earlier ones."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self.problem = problem
        self.layout = layout
        self.time = layout.time  # a later table may have one where a live agent had none
        self.codes: dict[str, dict[str, int]] = {name: {} for name in layout.categories}
        self.groups: dict[str, int] = {}
        self.spellings: dict[str, Spelling] = {}  # of the columns of numbers, in the last table
        self.carry = np.full(len(layout.targets), np.nan)
        self.retired = [layout.targets.index(name) for name in layout.retired]
        self._known = (*layout.known, *layout.forecasts)
        carried = [*map(folded, problem.carried)] if isinstance(problem, Selling) else []
        self._needed = {name for name in self._known if folded(name) not in carried}

    def mark(self) -> Mark:
        return [len(self.groups), *map(len, self.codes.values())], self.carry.tolist()

    def rewind(self, mark: Mark) -> None:
        """Forget the rows that were read since the mark."""
        counts, self.carry[:] = mark
        for codes, count in zip((self.groups, *self.codes.values()), counts, strict=True):
            while len(codes) > count:
                codes.popitem()

    def needs_known(self, table: Table) -> bool:
        return bool(self._needed or group_column(self.problem, table.names))

    def times(self, table: Table) -> Floats:
        return seconds_of(table.times(self.time)) if self.time and len(table) else np.full(len(table), np.nan)

    def announce(self, table: Table, rows: Ints, times: Floats) -> tuple[Floats, Ints]:
        """Some cells' known columns and groups. Each cell has its row, and those that follow, or -1."""
        own, layout = rows[:, 0], self.layout

        def where(cell: int) -> str:
            return table.where(own[cell])

        ahead = self._columns(table, layout.known, rows)
        parts = ahead[:, 0], self._columns(table, layout.forecasts, own), *ahead.swapaxes(0, 1)[1:]
        known = self._checked(np.hstack((*parts, np.full((len(own), len(layout.position)), np.nan))), where)
        if not self.problem.per:
            return known, ints(len(own))
        per = group_column(self.problem, table.names)
        return known, self._groups(times, table.texts(per)[own] if per else None, where)

    def announce_one(self, known: Mapping[str, Any], seconds: float, where: Where) -> tuple[Floats, int]:
        """A cell's known columns, as a block of one row, and its group."""
        per, later = self.problem.per and group_column(self.problem, known), []
        if not known.keys() >= self._needed:
            absent = next(name for name in self._known if name in self._needed - known.keys())
            raise DataError(
                f"{where(0)}: known has no {absent!r}. If its value is not known, give it as None."
            )
        if self.layout.foresight > 1:
            known, *rounds = _round_by_round(known, self.layout.foresight)
        cells = self._cells(known, self._known)
        if self.layout.foresight > 1:
            later = [self._cell(each.get(name), name) for each in rounds for name in self.layout.known]
        if self.layout.position:
            later += self._cells(known, self.layout.position)
        block = self._checked(np.array([cells + later], float), where)
        if not self.problem.per:
            return block, 0
        return block, self._groups(np.array([seconds]), [known.get(per)] if per else None, where).item()

    def values(
        self, table: Table, rows: Ints, targets: Floats, known: Floats, names: Sequence[str]
    ) -> Floats:
        """What the cells in those rows revealed. `names` are the targets', for messages."""
        layout = replace(self.layout, targets=tuple(names)) if self.problem.separate_targets else self.layout
        past = self._columns(table, layout.past, rows)
        self.spellings |= {name: spelling_of(table, name) for name in names if name in table.names}
        values = self._values(targets, past, known, lambda cell: table.where(rows[cell]), layout)
        return np.require(values, float, ["C_CONTIGUOUS", "WRITEABLE"])

    def values_of_one(
        self, outcome: Any, past: Mapping[str, Any], known: Floats, where: Where, names: Sequence[str]
    ) -> Floats:
        if isinstance(outcome, _SCALARS):
            outcome = [outcome]
        elif hasattr(outcome, "keys"):
            outcome = by_name(outcome, "the outcome")
            present = [name for name in names if name in outcome]
            if len(present) < len(names) and not 0 < len(present) == len(outcome):
                absent = next(name for name in names if name not in present)
                raise DataError(
                    f"{where(0)}: the outcome has no {absent!r}; its names must be among {', '.join(names)}"
                )
            outcome = [outcome.get(name) for name in names]
        elif outcome is None:
            outcome = [None] * len(names)
        elif not (isinstance(outcome, list) or np.ndim(outcome)):
            outcome = [outcome]
        if len(outcome) != len(names):
            raise DataError(
                f"{where(0)}: expected a value for each of {', '.join(names)}, but got {len(outcome)}"
            )
        if past and (strangers := past.keys() - self.layout.past):
            name, listed = min(strangers), ", ".join(self.layout.past) or "it has none"
            raise DataError(f"{name!r} is not one of this agent's past columns: {listed}")
        targets = np.array([[*map(self._target, outcome, names)]], float)
        return self._values(targets, [self._cells(past, self.layout.past)], known, where, self.layout)

    def _values(
        self, targets: Floats, past: ArrayLike, known: Floats, where: Where, layout: Layout
    ) -> Floats:
        prepared = self.problem.prepare(targets, known, layout, self.carry, where)
        return np.concatenate((prepared, past), axis=1) if self.layout.past else prepared

    def _checked(self, known: Floats, where: Where) -> Floats:
        if known.size:
            self.problem.check_known(known, self.layout, where)
        return known

    def _groups(self, times: Floats, labels: Any, where: Where) -> Ints:
        per = str(self.problem.per)
        if labels is None and np.count_nonzero(np.isnan(times)):
            raise SettingError(f"--per {per} needs each round's time, or a column of that name")
        groups = _coded(calendar_groups(times, per.lower()) if labels is None else labels, self.groups)
        if np.count_nonzero(empty := np.isnan(groups)):
            raise DataError(f"{where(int(empty.argmax()))}: {per} is empty, so the round has no group")
        if len(self.groups) > MAX_GROUPS:
            raise DataError(f"--per {per} makes {len(self.groups):,} groups, and the limit is {MAX_GROUPS:,}")
        return groups.astype(np.int64)

    def _columns(self, table: Table, names: Sequence[str], rows: Ints) -> Floats:
        """The cells of those rows, with the columns along one more axis. Row -1 is empty."""
        cells = np.empty((*rows.shape, len(names)))
        for i, name in enumerate(names):
            if name in self.codes:
                labels = np.r_[table.texts(name), None][rows.ravel()]
                cells[..., i] = _coded(labels, self.codes[name]).reshape(rows.shape)
            else:
                cells[..., i] = np.r_[moderate(table.numbers(name), name, table.where), np.nan][rows]
                self.spellings[name] = spelling_of(table, name)
        return cells

    def _cells(self, given: Mapping[str, Any], names: Sequence[str]) -> list[float]:
        cells = [*map(given.get, names)]
        for i, cell in enumerate(cells):  # most are plain numbers, and are spared a call
            if type(cell) is not float or not -LARGEST <= cell <= LARGEST or names[i] in self.codes:
                cells[i] = self._cell(cell, names[i])
        return cells  # type: ignore[return-value]

    def _cell(self, value: Any, name: str) -> float:
        if name in self.codes:
            return _code(value, self.codes[name])
        return read_number(value, name, self.spellings.get(name, PLAIN))

    def _target(self, value: Any, name: str) -> float:
        try:
            value = self.problem.read_outcome(value)
        except DataError as error:
            raise DataError(f"{name} cannot be {value!r}: {error}") from None
        return read_number(value, name, self.spellings.get(name, PLAIN))


def by_name(cells: Any, what: str) -> dict[str, Any]:
    """A live round's cells. Their names are text, as a table's are."""
    if cells is None:
        return {}
    if type(cells) is dict and {*map(type, cells)} <= {str}:
        return cells
    if not hasattr(cells, "keys"):
        raise DataError(f"{what} must map names to values, as in {{'price': 2.5}}, not {cells!r}")
    return {str(name): cells[name] for name in cells.keys()}  # noqa: SIM118 (a Series yields its values)


def _round_by_round(known: Mapping[str, Any], rounds: int) -> list[dict[str, Any]]:
    """A sequence gives a column's cells in the rounds to come, and a single value that of the first."""
    cells = {name: list(value) if np.ndim(value) == 1 else [value] for name, value in known.items()}
    return [{name: own[i] for name, own in cells.items() if i < len(own)} for i in range(rounds)]


def moderate(numbers: Floats, name: str, where: Where) -> Floats:
    if (huge := np.abs(numbers) > LARGEST).any():
        raise DataError(f"{where(int(huge.argmax()))}: {too_large(name, numbers[huge][0])}")
    return numbers


def _code(label: Any, codes: dict[str, int]) -> float:
    """Labels are numbered as they first appear, so no code depends on the future."""
    if not isinstance(label, Hashable):
        raise DataError(f"a category or group is one word or number, not {label!r}")
    return codes.setdefault(text, len(codes)) if (text := word_of(label)) else np.nan


def _coded(labels: Any, codes: dict[str, int]) -> Floats:
    places, distinct = ([0], labels) if len(labels) == 1 else pd.factorize(np.asarray(labels, object))
    return np.array([*(_code(label, codes) for label in distinct), np.nan], float)[places]
