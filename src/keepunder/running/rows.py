"""Puts the rows of some series in order: each series oldest first, and then all of them round by round."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keepunder.arrays import Flags, Floats, Ints
from keepunder.engine.cells import positions, turns_in_runs
from keepunder.engine.layout import Layout
from keepunder.problems.base import Problem
from keepunder.running.feed import moderate
from keepunder.running.repeats import refuse_repeats
from keepunder.running.series import Part
from keepunder.tables import Table
from keepunder.tables.chronology import time_order


class Rows(NamedTuple):
    """A row for each cell. Those of one series stand together, oldest first."""

    table: Table
    targets: Floats
    series: Ints

    def take(self, chosen: Flags) -> "Rows":
        if chosen.all():
            return self
        return Rows(self.table.take(chosen), self.targets[chosen], self.series[chosen])

    @property
    def turns(self) -> Ints:
        """How many rows of its series come before each."""
        return turns_in_runs(np.diff(self.series, prepend=-1) != 0)

    def to_come(self) -> Flags:
        """The rows after a series' last outcome."""
        last = np.full(int(self.series.max(initial=0)) + 1, -1)
        filled = np.flatnonzero(~np.isnan(self.targets).all(axis=1))
        np.maximum.at(last, self.series[filled], filled)
        return np.arange(len(self.series)) > last[self.series]

    def with_following(self, chosen: Ints, count: int) -> Ints:
        """For each chosen row, that many rows of its series from it on; -1 past their end."""
        rows = chosen[:, None] + np.arange(count)
        return np.where(np.r_[self.series, [-1] * count][rows] == self.series[chosen, None], rows, -1)


def oldest_first(part: Part, numbers: Ints, problem: Problem, layout: Layout) -> Rows:
    """`numbers` are the series' own, and `layout` is the one that they were first read with."""
    places = list(part.places)
    if time := part.layout.time:
        times = part.table.times(time)
        for i, own in enumerate(places):
            if not (times[own[1:]] > times[own[:-1]]).all():
                table = part.table.take(own)
                refuse_repeats(problem, part.layout, table)
                table.in_time_order(time)  # for its message
                places[i] = own[time_order(times[own])]

    kinds, targets = pd.factorize(pd.Series([each.targets for each in part.series]))
    sizes, order = list(map(len, places)), np.concatenate(places)
    values = np.full((len(order), len(layout.targets)), np.nan)
    for names, cells in zip(targets, positions(np.repeat(kinds, sizes), len(targets)), strict=True):
        own_rows = _taken(part.table.only(names), order[cells])
        for column, name in enumerate(names if problem.separate_targets else layout.targets):
            if name not in layout.retired:
                values[cells, column] = moderate(problem.read_target(own_rows, name), name, own_rows.where)
    read = part.targets
    table = part.table.only(name for name in part.table.names if name not in read)
    return Rows(_taken(table, order), values, np.repeat(numbers, sizes))


def _taken(table: Table, rows: Ints) -> Table:
    return table if np.array_equal(rows, np.arange(len(table))) else table.take(rows)
