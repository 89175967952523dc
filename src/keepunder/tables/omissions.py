"""Whether a table of amounts leaves in doubt what happened at the times that have no row."""

import numpy as np

from keepunder.arrays import Ints
from keepunder.errors import DataError
from keepunder.tables import cadence
from keepunder.tables.logs import Log
from keepunder.tables.periods import SUM_OPTION, Roles
from keepunder.text import counted

_FEWEST_GAPS = 3  # fewer are accidents, however short the table
_HOLIDAYS = 0.07  # gaps for each row: exchanges close on 4% of their days, and shops on up to 6%
_SPARSE = 0.25  # the same for any one series among many, where luck has more room
_WRITTEN_ZEROS = 0.1  # for each absent row: a table with so many writes its zeros out


def omissions(log: Log, roles: Roles, refuse: bool) -> list[str]:
    """A note on the absent rows, or with `refuse` an error if they may well be zeros.

    Hours, weekdays and months that never have a row are closed, and not absent.
    """
    if len(log.repeats) or np.count_nonzero(~log.ends) <= _FEWEST_GAPS:
        return []
    if log.step is None or log.has_single_events:
        if not refuse:
            return []
        raise DataError(
            f"The times in {roles.time!r} are irregular, as in a log with a row for each sale. Add up "
            f"the rows with {SUM_OPTION}. If each row is a round, say so with --absent unknown."
        )
    counts = log.count_absent(log.step)
    if counts.sum() > max(20 * len(counts), 10**6):  # too many to list: nights hide at most five in six
        after, first = np.flatnonzero(counts), ""
        absent = int(counts.sum())
    else:
        gaps = log.absences(log.step, counts)
        after, absent = np.unique(gaps.after[~gaps.rested]), int((~gaps.rested).sum())
        first = f", from {cadence.show(gaps.seconds[~gaps.rested].min())} on" if absent else ""
    if not absent:
        return []
    if refuse and _is_sparse(log, after) and _count_zeros(log, roles) < _WRITTEN_ZEROS * absent:
        raise DataError(
            f"There is no row for {counted(absent, 'time')} in {roles.time!r}{first}. If nothing was "
            "sold then, pass --absent zero. If the figures are not known, pass --absent unknown."
        )
    return [f"passed over {counted(absent, 'time')} with no row{first} (see --absent)"]


def _is_sparse(log: Log, after: Ints) -> bool:
    rows = np.bincount(log.series)
    gaps = np.bincount(log.series[after], minlength=len(rows))
    is_sparse = (gaps >= _FEWEST_GAPS) & (gaps > _SPARSE * rows)
    return bool(is_sparse.any() or gaps.sum() >= max(_FEWEST_GAPS, _HOLIDAYS * rows.sum()))


def _count_zeros(log: Log, roles: Roles) -> int:
    """The rows in which nothing at all happened."""
    zeros = [log.table.column(name).legible_numbers() == 0 for name in roles.amounts]
    return int(np.logical_and.reduce(zeros).sum())
