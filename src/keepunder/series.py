"""Cuts a table into the series that are decided apart: one for each target, or for each name in a long table."""

from typing import NamedTuple

from keepunder.engine.layout import Layout
from keepunder.errors import DataError
from keepunder.feed import layouts
from keepunder.problems.base import Problem
from keepunder.tables import Table


class Series(NamedTuple):
    name: str | None
    layout: Layout
    table: Table  # not yet in the order of time


def find_series(problem: Problem, table: Table) -> list[Series]:
    if not len(table):
        raise DataError("the data has no rows")
    found = layouts(problem, table)
    if problem.by:
        return [
            Series(key if len(found) == 1 else f"{key}/{layout.targets[0]}", layout, rows)
            for key, rows in table.split(problem.by).items()
            for layout in found
        ]
    named = problem.names_series or len(found) > 1
    return [Series(layout.targets[0] if named else None, layout, table) for layout in found]
