"""The real shelf, as the user states it: what is on hand and what is due, for each item."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import seconds_of, show
from keepunder.engine.layout import Layout, Series
from keepunder.errors import DataError
from keepunder.problems.base import Problem
from keepunder.problems.replenish import Replenish
from keepunder.running.feed import moderate
from keepunder.tables import Table, as_table
from keepunder.text import counted, folded, listed


class Position(NamedTuple):
    time: float  # NaN for the round to come
    cells: list[float]  # as in `Layout.position`


Positions = Mapping[str, Sequence[Position]]  # by the series' key


def read_positions(problem: Problem, series: Sequence[Series], layout: Layout, data: Table) -> Positions:
    """Every item must be in both files. One that was left out would be ordered for a made-up shelf."""
    if not isinstance(problem, Replenish) or problem.position is None:
        return {}
    table = as_table(problem.position)
    lead = problem.lead_time
    longest = int(np.fmax.reduce(data.numbers(lead), initial=0)) if isinstance(lead, str) else lead or 0
    names = _names(problem, series, table)
    _require(table, layout.position[: 1 + longest], f"with a lead time of {longest}")
    cells = np.column_stack([_quantities(table, name) for name in layout.position])
    clock = next((name for name in (layout.time, "time") if name and _has(table, name)), None)
    if clock and not layout.time:
        raise DataError("The position has a time, and the sales have none. Leave it out.")
    times = seconds_of(table.times(clock)) if clock else np.full(len(table), np.nan)

    keys = {str(each.name): each.key for each in series}
    if unknown := [*dict.fromkeys(name for name in names if name not in keys)]:
        raise DataError(
            f"The position has {counted(len(unknown), 'item')} that the sales have not: {listed(unknown)}. "
            "Give a new item a row with its sales empty, and one that sold nothing a 0, or use --absent zero."
        )
    if missing := sorted(keys.keys() - names):
        raise DataError(
            f"The position lacks {counted(len(missing), 'item')} of the sales: {listed(missing)}. "
            "Give each a line, with 0 if there is no stock."
        )
    positions: dict[str, list[Position]] = {}
    for row, (name, time) in enumerate(zip(names, times.tolist(), strict=True)):
        own = positions.setdefault(keys[name], [])
        if own and (not clock or any(each.time == time for each in own)):
            raise DataError(f"{table.where(row)}: the position has {name} twice")
        own.append(Position(time, cells[row].tolist()))
    return positions


def rounds_of(
    name: str | None, stated: Sequence[Position], times: Floats, played: Floats
) -> dict[int, list[float]]:
    """One series' positions, by round: the first at or after each one's time, or else the round to come.

    `times` are those of all its rounds that have sales, and `played` has the positions of the first of them.
    """
    rounds = {}
    for time, cells in sorted(stated):
        row = int(np.searchsorted(np.fmax.accumulate(times), time)) if not np.isnan(time) else len(times)
        if row >= len(played):
            rounds[row] = cells
        elif not np.array_equal(played[row], cells):
            raise DataError(
                f"The position of {name} is for {show(time)}, which the state has played with another shelf. "
                "Give today's, or leave out its time."
            )
    return rounds


def _names(problem: Problem, series: Sequence[Series], table: Table) -> list[str]:
    """Of each line's series. Several targets are told apart by a column `series`, as in the decisions."""
    several_targets = len({each.targets for each in series}) > 1
    if not (keys := ["series"] if several_targets else problem.by):
        return [str(series[0].name)] * len(table)
    _require(table, keys, "to name its items")
    columns = [words[codes] for codes, words in map(table.labels, keys)]
    return [*map("/".join, zip(*columns, strict=True))]


def _quantities(table: Table, name: str) -> Floats:
    """An empty cell means that nothing is due, but stock on hand must be stated."""
    if not _has(table, name):
        return np.zeros(len(table))
    numbers = moderate(table.numbers(name), name, table.where)
    if (is_wrong := ~(numbers >= 0) if name == "on_hand" else numbers < 0).any():
        row = int(is_wrong.argmax())
        fault = "is empty" if np.isnan(numbers[row]) else f"is {numbers[row]:g}, and stock cannot be negative"
        raise DataError(f"In the position, {table.where(row)}: {name} {fault}")
    return np.nan_to_num(numbers)


def _require(table: Table, names: Sequence[str], reason: str) -> None:
    if missing := [name for name in names if not _has(table, name)]:
        raise DataError(f"The position has no column {missing[0]!r}. It needs {listed(names)}, {reason}.")


def _has(table: Table, name: str) -> bool:
    return folded(name) in map(folded, table.names)
