"""Times that a series repeats: it may be several series, or a log with a row for each sale."""

import numpy as np
import pandas as pd

from keepunder.arrays import Ints
from keepunder.clock import HOUR, seconds_of
from keepunder.engine.layout import Layout
from keepunder.errors import DataError
from keepunder.problems.base import Problem
from keepunder.tables import Table
from keepunder.tables.logs import is_clock_change
from keepunder.tables.periods import SUM_OPTION
from keepunder.tables.shapes import Words


def refuse_repeats(problem: Problem, layout: Layout, table: Table) -> None:
    """Several series, read as one, would each be forecast from the others' last values.

    The table has the rows of one series. A few repeats do no harm, unless the rows are sales.
    """
    times, moments, counts = np.unique(table.times(str(layout.time)), return_inverse=True, return_counts=True)
    repeated, is_log = np.flatnonzero(counts[moments] > 1), problem.counts_sales and not problem.absent
    if len(repeated) <= (0 if is_log else len(table) / 2):
        return
    if counts.max() == 2 and is_clock_change(seconds_of(times[counts > 1]) // HOUR):
        return
    labels = [
        name
        for name in table.names
        if name not in (layout.time, *layout.targets)
        and _tells_apart(table.texts(name), moments, counts.max())
    ]
    used = {name.casefold() for name in (*layout.known, problem.per or "")}
    is_one_series = (problem.time and not is_log) or (problem.has_cases and layout.known)
    is_confirmed = problem.absent or (is_one_series and not labels)
    if is_confirmed or any(name.casefold() in used for name in labels):
        return
    label = next((name for name in labels if not table.is_numeric(name)), labels[0] if labels else None)
    series = "/".join(str(table.texts(key)[0]) for key in problem.by)
    ways = [f"If each row is a single event, add them up with {SUM_OPTION}."] * problem.adds_up()
    if label or not problem.by:
        keys = ",".join([*problem.by, label or "COL"])
        ways.insert(
            0 if label else len(ways), f"If there are several series, tell them apart with --by {keys}."
        )
    confirm = "--absent unknown" if is_log else f"--time {layout.time}"
    ways.append(
        f"If each row is a round, {f'add {label} to --known' if label else f'confirm that with {confirm}'}."
    )
    raise DataError(
        f"Times in {layout.time!r} repeat{f' within the series {series!r}' if series else ''}, "
        f"first in {table.where(repeated[0])}. {' '.join(ways)}"
    )


def _tells_apart(cells: Words, moments: Ints, most_at_once: int) -> bool:
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return len(distinct) <= 2 * most_at_once and len(np.unique(moments * len(distinct) + codes)) == len(codes)
