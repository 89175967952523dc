"""Plays a table of past data, round by round, as if it were arriving live."""

from typing import Any

from keepunder.engine.engine import Progress
from keepunder.errors import DataError
from keepunder.problems.base import Problem
from keepunder.run import Run
from keepunder.series import find_series
from keepunder.stream import Stream
from keepunder.tables import as_table


def replay(problem: Problem, data: Any, *, progress: Progress | None = None, **settings: Any) -> Run:
    """Decide each row of the data from the rows before it, and then the next, unseen round.

    The data may be a pandas, polars or Arrow table, a NumPy array, or the path of a file. Any of the
    problem's settings may be given here too. `progress` is called with the number of rounds just played.
    """
    problem, records = problem.replace(**settings), []
    for name, layout, table in find_series(problem, as_table(data)):
        stream = Stream([problem], layout, name)
        unseen = stream.play(table.in_time_order(layout.time), progress)
        if not stream.engine.rounds:
            raise DataError(f"no row has a value of {', '.join(layout.targets)}")
        stream.look_ahead(unseen)
        records += stream.records()
    return Run(records)
