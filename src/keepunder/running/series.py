"""Cuts a table into the series that are decided apart: each target, and each name in a long table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keepunder.arrays import Ints
from keepunder.engine.layout import Layout
from keepunder.errors import DataError
from keepunder.problems.base import Problem
from keepunder.running.roles import layouts
from keepunder.tables import Table, as_table
from keepunder.tables.dates import Times
from keepunder.tables.shapes import Words
from keepunder.text import folded


class Series(NamedTuple):
    key: str  # in a saved state; unlike the name, it stays the same when other series appear
    name: str | None
    layout: Layout
    table: Table  # not yet in the order of time

    def rows(self, problem: Problem) -> Table:
        """Oldest first."""
        if self.layout.time:
            _refuse_long_table(problem, self.layout, self.table)
        return self.table.in_time_order(self.layout.time)


def find_series(problem: Problem, table: Table) -> list[Series]:
    if not len(table):
        raise DataError("the data has no rows")
    found = layouts(problem, table)
    if problem.by and problem.pivots and len(found[0].targets) == 1:
        return find_series(problem.replace(by=None, target=()), _widened(problem, found[0], table))
    targets = {name for layout in found for name in layout.targets}
    shared = [name for name in table.names if name not in targets]
    parts = table.split(problem.by) if problem.by else {"": table}
    return [
        _series_of(problem, layout, rows.only([*shared, *layout.targets]), label, alone=len(found) == 1)
        for label, rows in parts.items()
        for layout in found
    ]


def _widened(problem: Problem, layout: Layout, table: Table) -> Table:
    """A column for each name, and a row for each time."""
    if not layout.time:
        raise DataError(f"a long table needs a time column to line up the names in {problem.by!r}")
    columns = {}
    for name, rows in table.split(str(problem.by)).items():
        columns[name] = pd.Series(problem.read_target(rows, layout.targets[0]), rows.times(layout.time))
        if (repeats := columns[name].index.duplicated()).any():
            raise DataError(f"{rows.where(int(repeats.argmax()))}: {name} has this time already")
    return as_table(pd.DataFrame(columns).sort_index().rename_axis(layout.time))


def _series_of(problem: Problem, layout: Layout, table: Table, label: str, alone: bool) -> Series:
    """`label` is its name in a long table, and `alone` tells whether there are no other targets."""
    target = layout.targets[0]
    if label:
        name: str | None = label if alone else f"{label}/{target}"
    else:
        name = target if problem.names_series or not alone else None
    return Series(key_of(problem, layout, label), name, layout, table)


def key_of(problem: Problem, layout: Layout, label: str = "") -> str:
    """The series' label in a long table, then on a line of its own the target, if targets are kept apart."""
    target = folded(layout.targets[0]) if problem.separate_targets else ""
    return f"{label}\n{target}"


def target_of(key: str) -> str:
    return key.rpartition("\n")[2]


def _refuse_long_table(problem: Problem, layout: Layout, table: Table) -> None:
    """Several series, read as one, would each be forecast from the others' last values."""
    times = table.times(str(layout.time))
    _, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    repeated = times[counts[moments] > 1]
    if 2 * len(repeated) <= len(table) or _is_a_clock_change(repeated, counts):
        return
    labels = [
        name
        for name in table.names
        if name not in (layout.time, *layout.targets)
        and _tells_apart(table.texts(name), moments, counts.max())
    ]
    used = {name.casefold() for name in (*layout.known, problem.per or "")}
    if any(name.casefold() in used for name in labels) or (problem.time and not labels):
        return
    label = next((name for name in labels if not table.is_numeric(name)), labels[0] if labels else None)
    way_out = f"add {label} to --known" if label else f"confirm that with --time {layout.time}"
    raise DataError(
        f"Most times in {layout.time!r} are repeated, as in a table of several series. Name the column that "
        f"tells them apart with --by {label or 'COL'}. If it is one series, {way_out}."
    )


def _is_a_clock_change(repeated: Times, counts: Ints) -> bool:
    """Whether one hour of one night is shown twice, which may be most of a short table."""
    hours = np.unique(repeated.astype("datetime64[h]"))
    return counts.max() == 2 and len(hours) == 1 and hours[0].astype(int) % 24 in (1, 2, 3, 23)


def _tells_apart(cells: Words, moments: Ints, most_at_once: int) -> bool:
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return len(distinct) <= 2 * most_at_once and len(np.unique(moments * len(distinct) + codes)) == len(codes)
