"""Gives each of the user's columns its role: target, known, past, forecast, time or group."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keepunder.engine.layout import Layout
from keepunder.errors import DataError, SettingError
from keepunder.problems.base import Problem
from keepunder.problems.selling import Selling
from keepunder.running.spelling import is_category
from keepunder.tables import Table
from keepunder.tables.sizes import check_inputs
from keepunder.text import folded

CALENDAR_GROUPS = ("hour", "weekday")


def layouts(problem: Problem, table: Table) -> list[Layout]:
    """Give the table's columns their roles: a layout for each target. A column named nowhere is ignored."""
    time, per = table.time_column(problem.time), group_column(problem, table.names)
    structure = [*([time] if time else []), *map(table.find, problem.by)]
    named_known = _named(table, (*problem.known, *problem.forecast, *problem.needs))
    named = [*named_known, *_named(table, problem.past), *_named(table, [per] if per else [])]
    flags = _named(table, _in_stock(problem))
    named += flags
    targets = problem.find_targets(table, named_known, [*structure, *named])
    if leaked := set(targets) & {*named_known, *structure, per and table.find(per)}:
        raise SettingError(f"{min(leaked)!r} is a target, so it cannot be known before the decision")
    taken = [*structure, *targets]
    # A column that fits both a past pattern and another is past: the mistake to avoid is to see it early.
    past = [
        name for name in table.select(problem.past, exclude=[*taken, *named_known]) if name not in targets
    ]
    past = [*(name for name in past if name not in flags), *flags]
    if flags and (flags[0] in targets or not table.is_numeric(flags[0])):
        raise DataError(
            f"--in-stock must name a column of true and false, or 1 and 0, which {flags[0]!r} is not"
        )
    forecasts = table.select(problem.forecast, exclude=[*taken, *past, *_named(table, problem.known)])
    known = table.select(problem.known, exclude=[*taken, *past, *forecasts])
    known += [name for name in _named(table, problem.needs) if name not in known]
    if both := set(past) & {*known, *forecasts, per and table.find(per)}:
        raise SettingError(f"{min(both)!r} is named as past, but is also needed before the outcome")
    known = [name for name in known if name not in (*forecasts, time)]
    categories = tuple(name for name in (*known, *past) if not table.is_numeric(name))
    check_inputs(len(known) + len(forecasts) + len(past), 1 if problem.separate_targets else len(targets))
    series = [[target] for target in targets] if problem.separate_targets else [targets]
    return _layouts(problem, series, tuple(past), tuple(known), tuple(forecasts), categories, time)


def live_layouts(problem: Problem, known: Mapping[str, Any], timed: bool) -> list[Layout]:
    """Those of an agent that starts from nothing: its known columns are those of its first decision."""
    per = group_column(problem, known)
    flags = _in_stock(problem)
    past = (*(name for name in problem.past if name not in flags), *flags)
    taken = (*problem.forecast, *problem.target, *past, *_position(problem), *problem.by, problem.time, per)
    names = tuple(problem.known) or tuple(name for name in known if name not in taken)
    names += tuple(name for name in problem.needs if name not in (*names, *problem.forecast))
    targets = problem.find_targets(None, names, ())
    if any("*" in name for name in (*targets, *names, *problem.past, *problem.forecast)):
        raise SettingError("an agent needs a table to find the columns of a pattern: start it with replay()")
    categories = tuple(name for name in names if _is_text(known.get(name)) and name not in problem.needs)
    time = (problem.time or "time") if timed else None
    series = [[target] for target in targets] if problem.separate_targets else [targets]
    return _layouts(problem, series, past, names, tuple(problem.forecast), categories, time)


def _layouts(problem: Problem, series: Sequence[Sequence[str]], *roles: Any) -> list[Layout]:
    """Series are one panel if they share their limits, or if the job can learn from them together."""
    panel = problem.overall or (problem.pools and (bool(problem.by) or len(series) > 1))
    past, *others = roles
    shared: tuple[Any, ...] = (
        (*past, *problem.past_columns(series[0])),
        *others,
        tuple(problem.season),
        problem.foresight,
        panel,
    )
    return [replace(Layout(tuple(targets), *shared), position=_position(problem)) for targets in series]


def _in_stock(problem: Problem) -> list[str]:
    """That column is the last of the past ones."""
    return [problem.in_stock] if isinstance(problem, Selling) and problem.in_stock else []


def _position(problem: Problem) -> tuple[str, ...]:
    return problem.position_columns if isinstance(problem, Selling) else ()


def _is_text(cell: Any) -> bool:
    return is_category(cell[0] if isinstance(cell, list | tuple) and cell else cell)


def _named(table: Table, patterns: Sequence[str]) -> list[str]:
    return [table.find(name) for name in patterns if "*" not in name]


def group_column(problem: Problem, columns: Collection[str]) -> str | None:
    """The column that `--per` names, or None if there are no groups or they come from the clock."""
    is_calendar = problem.per and problem.per.lower() in CALENDAR_GROUPS
    is_column = problem.per and folded(problem.per) in map(folded, columns)
    return None if is_calendar and not is_column else problem.per
