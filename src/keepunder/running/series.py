"""Finds the series of a table: each target, and each name in a long table."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keepunder.arrays import Ints
from keepunder.engine.cells import positions
from keepunder.engine.layout import Layout, Series
from keepunder.errors import DataError
from keepunder.problems.base import Problem
from keepunder.running.positions import Positions, read_positions
from keepunder.running.roles import layouts
from keepunder.tables import Table, as_table
from keepunder.text import folded


class Part(NamedTuple):
    """Some series, and the rows that they stand in."""

    series: list[Series]
    places: list[Ints]  # for each series, its rows of the table, not yet in the order of time
    layout: Layout  # with the targets of the first series
    table: Table
    positions: Positions = {}  # noqa: RUF012 (it is never changed)

    def only(self, chosen: Sequence[int]) -> "Part":
        """Those of the series, without the rows and the targets of the others."""
        if list(chosen) == list(range(len(self.series))):
            return self
        series, places = [self.series[i] for i in chosen], [self.places[i] for i in chosen]
        kept, moved = np.unique(np.concatenate(places), return_inverse=True)
        others = self.targets - {name for each in series for name in each.targets}
        table = self.table.only(name for name in self.table.names if name not in others)
        return Part(
            series,
            np.split(moved, np.cumsum(list(map(len, places)))[:-1]),
            dataclasses.replace(self.layout, targets=series[0].targets),
            table if len(kept) == len(table) else table.take(kept),
            {each.key: self.positions[each.key] for each in series if self.positions},
        )

    @property
    def targets(self) -> set[str]:
        return {name for each in self.series for name in each.targets}


def find_series(problem: Problem, table: Table) -> Part:
    """They come in the order in which the table first names them."""
    if not len(table):
        raise DataError("the data has no rows")
    found = layouts(problem, table)
    if problem.by and problem.pivots and len(found[0].targets) == 1:
        return find_series(problem.replace(by=None, target=()), _widened(problem, found[0], table))
    table = problem.arrange(table, found[0].targets)
    rows = _labelled(problem, table)
    series = [series_of(problem, each.targets, labels, len(found) == 1) for labels in rows for each in found]
    if len({each.key for each in series}) < len(series):
        name = next(each.name for each in series if sum(other.key == each.key for other in series) > 1)
        raise DataError(f"Two series would both be called {name!r}. Rename one of them.")
    stated = read_positions(problem, series, found[0], table)
    return Part(series, [places for places in rows.values() for _ in found], found[0], table, stated)


def series_of(problem: Problem, targets: tuple[str, ...], labels: tuple[str, ...], alone: bool) -> Series:
    """`alone` tells whether there are no other targets.

    The key is the series' name in a long table, then on a line of its own the target, if targets are apart.
    """
    if label := "/".join(labels):
        name: str | None = label if alone else f"{label}/{targets[0]}"
    else:
        name = targets[0] if problem.names_series or not alone else None
    return Series(f"{label}\n{folded(targets[0]) if problem.separate_targets else ''}", name, targets, labels)


def target_of(key: str) -> str:
    return key.rpartition("\n")[2]


def _labelled(problem: Problem, table: Table) -> dict[tuple[str, ...], Ints]:
    """The rows of each combination of the keys."""
    codes, columns = np.zeros(len(table), np.int64), []
    for name in problem.by:
        own, words = table.labels(name)
        codes = pd.factorize(codes * len(words) + own)[0]
        columns.append((own, words))
    rows = positions(codes, int(codes.max()) + 1)
    return {tuple(words[own[places[0]]] for own, words in columns): places for places in rows}


def _widened(problem: Problem, layout: Layout, table: Table) -> Table:
    """A column for each name, and a row for each time."""
    if not layout.time:
        raise DataError(f"a long table needs a time column to line up the names in {','.join(problem.by)!r}")
    columns = {}
    for labels, places in _labelled(problem, table).items():
        name, rows = "/".join(labels), table.take(places)
        columns[name] = pd.Series(problem.read_target(rows, layout.targets[0]), rows.times(layout.time))
        if (repeats := columns[name].index.duplicated()).any():
            raise DataError(f"{rows.where(int(repeats.argmax()))}: {name} has this time already")
    return as_table(pd.DataFrame(columns).sort_index().rename_axis(layout.time))
