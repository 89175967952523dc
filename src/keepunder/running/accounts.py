"""Numbers a panel's accounts: one for each series or for all, and within that one for each group."""

import re

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints
from keepunder.clock import seconds_at
from keepunder.errors import DataError, SettingError
from keepunder.problems.base import Problem
from keepunder.results.panel import EVERY_SERIES, Account, Era
from keepunder.running.roles import CALENDAR_GROUPS
from keepunder.tables.sizes import MAX_GROUPS


class Accounts(dict[Account, int]):
    """They are numbered as they first appear. The cells before `--start` are played in accounts apart."""

    def __init__(self, problem: Problem, timed: bool) -> None:
        self._overall = problem.overall
        self._first_row, self._first_time = _start(problem.start, timed)
        self._one_group = problem.steps > 1 and (problem.per or "hour").lower() not in CALENDAR_GROUPS
        self.since: dict[int, int] = {}  # for each series in turn, the round from which its limits count
        self._homes: dict[int, int] = {}

    def of_cell(self, series: int, group: int, row: int, seconds: float) -> int:
        self._check_home(series, group)
        era = Era.SUPERSEDED if row < self.since[series] else Era.COUNTED
        if row < self._first_row or seconds < self._first_time:
            era = Era.TEACHING
        return self.setdefault((EVERY_SERIES if self._overall else series, group, era), len(self))

    def of_cells(self, series: Ints, groups: Ints, rows: Ints, times: Floats) -> Ints:
        is_early = (rows < self._first_row) | (times < self._first_time)
        is_superseded = rows < np.array([*self.since.values()], np.int64)[series]
        kinds = pd.factorize((series * (MAX_GROUPS + 1) + groups) * 4 + 2 * is_superseded + is_early)[0]
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1))
        cells = zip(*(each[firsts].tolist() for each in (series, groups, rows, times)), strict=True)
        return np.array([self.of_cell(*cell) for cell in cells], np.int64)[kinds]

    def groups_of(self, accounts: Ints) -> Ints:
        return np.array([*(group for _, group, _ in self), 0])[accounts]

    def mark(self) -> tuple[int, int]:
        return len(self), len(self._homes)

    def rewind(self, mark: tuple[int, int]) -> None:
        while len(self) > mark[0]:
            self.popitem()
        while len(self._homes) > mark[1]:
            self._homes.popitem()

    def _check_home(self, series: int, group: int) -> None:
        """A forecast is charged when it is made, and the group of a row far ahead may not be known then."""
        if self._one_group and self._homes.setdefault(series, group) != group:
            raise DataError("With --horizon, the column of --per must stay the same within each series.")


def _start(start: str | None, timed: bool) -> tuple[int, float]:
    """The first row that counts, and the first time."""
    if start is None or re.fullmatch("[0-9]{1,7}", start):
        if timed and 1900 <= int(start or 0) <= 2100:
            raise SettingError(f"--start {start} could be a row or a year. Write a date: {start}-01-01.")
        return int(start or 0), -np.inf
    if not timed:
        raise SettingError(f"--start {start} needs a time column. Without one, give the number of a row.")
    try:
        return 0, seconds_at(start)
    except DataError as error:
        raise SettingError(f"--start: {error}") from None
