"""Readies a user's table for a problem: whole names, a row for each period, and a note of what is missing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from keepunder.arrays import Flags
from keepunder.engine.layout import Layout
from keepunder.errors import DataError, SettingError
from keepunder.problems.base import Problem
from keepunder.running.repeats import refuse_repeats
from keepunder.running.roles import group_column, layouts
from keepunder.state.snapshot import Snapshot
from keepunder.tables import Table
from keepunder.tables.logs import Earlier, Log
from keepunder.tables.omissions import omissions
from keepunder.tables.periods import Roles, filled, summed
from keepunder.tables.quotes import closing_prices
from keepunder.text import counted, listed

_COLUMN_LISTS = ("target", "known", "past", "forecast", "by")
_MOST_NAMED = 3  # columns or series, in a note
_STRAY_SERIES = 0.1  # a share so small is at fault by itself, and does not show what kind of table this is


def named(problem: Problem, table: Table) -> tuple[Problem, Table]:
    """The two in each other's terms. A comma list may have cut a name, and a ticker stands for its close."""
    whole = {name: table.whole_names(getattr(problem, name)) for name in _COLUMN_LISTS}
    problem = problem.replace(**{name: own for name, own in whole.items() if own != getattr(problem, name)})
    if problem.pivots and not problem.by and not (problem.target and _has(table, problem.target)):
        table = closing_prices(table)
    return problem, table


def in_periods(problem: Problem, table: Table, saved: Iterable[Snapshot] = ()) -> Table:
    """After `--sum` and `--absent`, which go on from the saved rounds. Its notes are then complete."""
    if not len(table):
        raise DataError("the data has no rows")
    found = layouts(problem, table)
    roles = _roles(problem, found, table)
    table = table.noting(*_cell_notes(table, roles), *_case_notes(table, roles.keys))
    if not (problem.sum or problem.absent):
        return _checked(problem, found[0], table, roles) if roles.time and problem.adds_up() else table
    if not roles.time:
        raise SettingError("--sum and --absent need a time column. Name it with --time.")
    if problem.sum:
        return summed(table, roles, problem.sum, problem.absent or "zero", _earlier(saved))
    return filled(table, roles, str(problem.absent), _earlier(saved))


def _has(table: Table, patterns: Sequence[str]) -> bool:
    try:
        return bool(table.select(patterns))
    except DataError:
        return False


def _roles(problem: Problem, found: Sequence[Layout], table: Table) -> Roles:
    layout, per = found[0], group_column(problem, table.names)
    targets = [name for each in found for name in each.targets]
    known = [*layout.known, *([table.find(per)] if per else [])]
    keys = [*map(table.find, problem.by)]
    past = [name for name in layout.past if name not in problem.past_columns(layout.targets)]
    return Roles(layout.time or "", keys, targets, known, past, layout.forecasts)


def _checked(problem: Problem, layout: Layout, table: Table, roles: Roles) -> Table:
    log = Log(table, roles.time, roles.keys)
    repeating = np.unique(log.series[log.repeats])
    if len(repeating) > _STRAY_SERIES * len(log.labels):
        refuse_repeats(problem, layout, table.take(np.sort(log.rows[log.series == repeating[0]])))
    return table.noting(*omissions(log, roles, refuse=problem.counts_sales))


def _earlier(saved: Iterable[Snapshot]) -> Earlier | None:
    """Each name's rounds, once, though it may have a series for each of several targets."""
    numbers: dict[tuple[str, ...], int] = {}
    series, seconds = [], []
    for snapshot in saved:
        own = [
            -1 if each.labels in numbers else numbers.setdefault(each.labels, len(numbers))
            for each in snapshot.facts.series
        ]
        cells, times = np.array(own, np.int64)[snapshot.cells["series"]], snapshot.cells["times"]
        kept = (cells >= 0) & ~np.isnan(times)
        series.append(cells[kept])
        seconds.append(times[kept])
    return Earlier(list(numbers), np.concatenate(series), np.concatenate(seconds)) if numbers else None


def _cell_notes(table: Table, roles: Roles) -> list[str]:
    used = dict.fromkeys([*roles.amounts, *roles.known, *roles.forecasts, *roles.others])
    columns = {name: table.column(name) for name in used}
    gaps = {
        name: np.isnan(column.legible_numbers()) if column.is_numeric else column.empty
        for name, column in columns.items()
    }
    is_past = _is_past(table, roles.time, ~np.logical_and.reduce([gaps[name] for name in roles.amounts]))
    missing = {name: int((each & is_past).sum()) for name, each in gaps.items()}
    zeros = {name: column.count_zero_dashes() for name, column in columns.items() if column.is_numeric}
    notes = [
        f"took {counted(sum(counts.values()), noun)} of "
        f"{listed([*filter(counts.get, counts)], _MOST_NAMED)} as {meaning}"
        for counts, noun, meaning in ((missing, "cell", "missing"), (zeros, "padded dash", "zero"))
        if any(counts.values())
    ]
    units = [f"read {name!r} in {column.unit}" for name, column in columns.items() if column.unit]
    return [*notes, *units[:_MOST_NAMED]]


def _is_past(table: Table, time: str, has_outcome: Flags) -> Flags:
    """The rows after the last outcome are rounds to come, and nothing is missing from them."""
    if not has_outcome.any():
        return ~has_outcome
    places = table.legible_times(time).astype(np.int64) if time else np.arange(len(table))
    return places <= places[has_outcome].max()


def _case_notes(table: Table, keys: Sequence[str]) -> list[str]:
    notes = []
    for key in keys:
        spellings = defaultdict(list)
        for name in table.labels(key)[1]:
            spellings[name.casefold()].append(name)
        if twins := [names for names in spellings.values() if len(names) > 1]:
            more = f", as with {len(twins) - 1:,} more of its names" if len(twins) > 1 else ""
            notes.append(
                f"kept {listed(twins[0], _MOST_NAMED)} in {key!r} apart, "
                f"though they differ only in letter case{more}"
            )
    return notes
