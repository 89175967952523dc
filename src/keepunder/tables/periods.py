"""From a log of sales to a row for each period: `--sum` and `--absent`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keepunder.arrays import Flags, Floats, Ints
from keepunder.errors import DataError
from keepunder.tables import cadence
from keepunder.tables.cadence import DAY, HOUR, WEEK
from keepunder.tables.column import Column, Spelling
from keepunder.tables.logs import Earlier, Log, Step
from keepunder.tables.table import Table
from keepunder.text import counted

SUM_OPTION = "--sum hour, day, week or month"
_STEPS = {"hour": Step(HOUR), "day": Step(DAY), "week": Step(WEEK), "month": Step(1, in_months=True)}
_MONDAY = 4 * DAY  # 1970 began on a Thursday
_TELLING = 7  # events that usually fall in a stretch of time: luck leaves it empty once in a thousand


class Roles(NamedTuple):
    """The columns that are in use. The others are dropped."""

    time: str
    keys: Sequence[str]
    amounts: Sequence[str]  # add up, and are zero where nothing happened
    known: Sequence[str] = ()  # are seen before the amounts, so an empty cell must not give a zero away
    others: Sequence[str] = ()
    forecasts: Sequence[str] = ()  # are known, and add up


def summed(
    table: Table, roles: Roles, period: str, absent: str = "zero", earlier: Earlier | None = None
) -> Table:
    """A row for each series and period, dated by its start. Other columns keep the period's first cell."""
    log = _log_of(table, roles)
    starts = _starts(log.seconds, period)
    firsts = np.flatnonzero((np.diff(starts, prepend=np.nan) != 0) | np.roll(log.ends, 1))
    amounts = _amounts(log, roles)
    cut = _cut_short(log.seconds[_has_outcome(amounts)], period)
    made = {roles.time: cadence.times_of(starts[firsts])}
    for name, values in amounts.items():
        is_given = np.logical_or.reduceat(~np.isnan(values), firsts)
        made[name] = np.where(is_given, np.add.reduceat(np.nan_to_num(values), firsts), np.nan)
    made |= {name: np.add.reduceat(table.numbers(name)[log.rows], firsts) for name in roles.forecasts}
    note = f"added up {counted(len(table), 'row')} by {period}"
    sums = _rebuilt(table, roles, log.rows[firsts], made).noting(note)
    sums = _with_absent_rows(_log_of(sums, roles, earlier), roles, _STEPS[period], absent, skip_closed=False)
    if cut and earlier and cut[0] <= earlier.seconds.max(initial=-np.inf):  # the state has it whole
        sums = sums.take(cadence.seconds_of(sums.times(roles.time)) != cut.pop(0))
    if not cut:
        return sums
    is_cut = np.isin(cadence.seconds_of(sums.times(roles.time)), cut)
    made = {name: np.where(is_cut, np.nan, sums.numbers(name)) for name in roles.amounts}
    which = " and ".join(map(cadence.show, cut))
    return _rebuilt(sums, roles, slice(None), made).noting(f"left out the incomplete {period} of {which}")


def filled(table: Table, roles: Roles, absent: str, earlier: Earlier | None = None) -> Table:
    """A row for each absent time, in which the amounts are "zero" or "unknown". Closed days get none."""
    log = _log_of(table, roles, earlier)
    if log.step and not len(log.repeats) and not log.has_single_events:
        return _with_absent_rows(log, roles, log.step, absent, skip_closed=True)
    if absent == "unknown":
        return table.noting("took each row as a round, at whatever time it came")
    raise DataError(
        f"--absent zero needs one row for each period, and the times in {roles.time!r} are "
        f"{'repeated' if len(log.repeats) else 'irregular'}. Add up the rows with {SUM_OPTION}."
    )


def _log_of(table: Table, roles: Roles, earlier: Earlier | None = None) -> Log:
    table.times(roles.time)  # which names any cell that is not one
    return Log(table, roles.time, roles.keys, earlier)


def _amounts(log: Log, roles: Roles) -> dict[str, Floats]:
    return {name: np.append(log.table.numbers(name), np.nan)[log.rows] for name in roles.amounts}


def _has_outcome(amounts: dict[str, Floats]) -> Flags:
    return ~np.logical_and.reduce([np.isnan(values) for values in amounts.values()])


def _with_absent_rows(log: Log, roles: Roles, step: Step, absent: str, skip_closed: bool) -> Table:
    """They run from each series' first row to the table's last outcome, and never into the rounds to come."""
    table, amounts, is_own = log.table, _amounts(log, roles), log.rows >= 0
    last = log.seconds[_has_outcome(amounts)].max(initial=-np.inf)
    gaps = log.absences(step, log.count_absent(step, last if absent == "zero" else -np.inf))
    is_closed, is_unplayed = gaps.closed & skip_closed, log.ends | np.roll(is_own, -1)
    wanted = ~is_closed & is_unplayed[gaps.after]
    wanted &= gaps.seconds <= last + (0 if step.in_months else step.length / 2)
    before, seconds = gaps.after[wanted], gaps.seconds[wanted]
    places = np.cumsum(is_own)[before]

    def merged(own: NDArray[Any], added: Any) -> NDArray[Any]:
        return np.insert(own[is_own], places, added)

    made = {name: merged(each, 0.0 if absent == "zero" else np.nan) for name, each in amounts.items()}
    made[roles.time] = cadence.times_of(merged(log.seconds, seconds))
    series, labels = merged(log.series, log.series[before]), np.array(log.labels, object)
    made |= {key: labels[series, at] for at, key in enumerate(roles.keys)}
    result = _rebuilt(table, roles, merged(log.rows, log.rows[before].clip(min=0)), made)
    columns = {name: result.column(name) for name in result.names}
    known = (*roles.known, *roles.forecasts)
    for name in [name for name in (*known, *roles.others) if name not in made and len(places)]:
        lenders = _lenders(log, name, log.series[before], seconds) if name in known else None
        if lenders is not None:
            columns[name] = table.column(name).take(merged(log.rows, lenders))
        elif name in known and absent == "zero":
            raise DataError(
                f"{name!r} is known beforehand, but has no value for the times with no row, such as "
                f"{cadence.show(seconds[0])}, and its absence would give their zero away. "
                "Give those times rows of their own, or leave the column out."
            )
        else:
            columns[name] = columns[name].emptied(merged(~is_own, True))
    notes = [f"took {counted(len(places), 'absent row')} as {absent}"] if len(places) else []
    notes += ["added no rows for the hours or days that never have one"] if is_closed.any() else []
    return result.with_columns(columns, *notes)


def _lenders(log: Log, name: str, series: Ints, seconds: Floats) -> Ints | None:
    """The rows that have the absent rows' cells, if the column depends on the time or the series alone."""
    is_own = log.rows >= 0
    rows = log.rows[is_own]
    codes = log.table.column(name).codes()[rows]
    for present, absent in (log.series[is_own], series), (log.seconds[is_own], seconds):
        distinct, firsts, which = np.unique(present, return_index=True, return_inverse=True)
        if (
            len(distinct) < len(present)
            and (codes == codes[firsts][which]).all()
            and np.isin(absent, distinct).all()
        ):
            return rows[firsts[np.searchsorted(distinct, absent)]]
    return None


def _rebuilt(table: Table, roles: Roles, rows: Ints | slice, made: dict[str, NDArray[Any]]) -> Table:
    used = {roles.time, *roles.keys, *roles.amounts, *roles.known, *roles.others, *roles.forecasts}
    names = [name for name in table.names if name in used]
    kept = table.only(name for name in names if name not in made).take(rows)
    return kept.with_columns(
        {name: Column(made[name], Spelling()) if name in made else kept.column(name) for name in names}
    )


def _starts(seconds: Floats, period: str) -> Floats:
    if _STEPS[period].in_months:
        return cadence.seconds_of(cadence.months_of(seconds).astype("datetime64[M]"))
    return seconds - (seconds - _MONDAY) % _STEPS[period].length


def _cut_short(seconds: Floats, period: str) -> list[float]:
    """The starts of the first and last periods, if the log begins or ends partway through them.

    A week or month is cut if it lacks a day of the week that usually has rows. An hour or a day is cut if
    it lacks a stretch that usually has several.
    """
    starts = _starts(seconds, period)
    count = len(pd.unique(starts))
    if count < 2:
        return []
    first, last = seconds.min(), seconds.max()
    if period in ("hour", "day"):
        phases = seconds - starts
        lacking = phases < first - starts.min(), phases > last - starts.max()
        is_cut = [each.sum() >= _TELLING * (count - 1) for each in lacking]
    else:
        days = np.unique(seconds // DAY)
        if len(days) < 2 * count:  # these are sums already, or too few to tell
            return []
        around = np.r_[days[0] - 31 : days[0]], np.r_[days[-1] + 1 : days[-1] + 32]
        is_cut = [
            ((_starts(each * DAY, period) == start) & np.isin(each % 7, days % 7)).any()
            for each, start in zip(around, (starts.min(), starts.max()), strict=True)
        ]
    return [start for start, cut in zip((starts.min(), starts.max()), is_cut, strict=True) if cut]
