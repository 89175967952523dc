"""Which column tells the time, and in which order the rows happened."""

import re
from collections.abc import Mapping
from itertools import chain

import numpy as np

from keepunder.arrays import Ints
from keepunder.tables import dates
from keepunder.tables.column import BadCell, Column, word_of
from keepunder.tables.dates import Times
from keepunder.tables.shapes import shape_of

_DATE_WORDS = {"date", "dates", "datetime", "datum", "fecha", "day", "ds", "dt", "yyyymmdd"}
_TIME_WORDS = _DATE_WORDS | {"time", "timestamp", "ts", "zeit", "period", "week", "month", "yyyymm", "year"}
_UNNAMED = re.compile(r"column \d+")  # with no header, which is how pandas and R save an index
_HOUR = np.timedelta64(1, "h")
_FEW_EMPTY = 0.05  # so few are slips, which should be reported and not make another column the time


def find_time_column(columns: Mapping[str, Column]) -> str | None:
    """The fullest column of dates, preferring one whose header says so. Bare numbers need that, or none."""
    ranked = sorted(columns, key=_rank_of_name)
    dated = {
        name: columns[name].empty.mean()
        for name in ranked
        if columns[name].looks_like_dates and not np.isnat(columns[name].readings(False)[0]).all()
    }
    if dated:
        return min(dated, key=lambda name: (dated[name] > _FEW_EMPTY, _rank_of_name(name), dated[name]))
    counting = (name for name in ranked if _counts_time(name, columns[name]))
    unnamed = (name for name in columns if _UNNAMED.fullmatch(name) and _is_calendar(columns[name]))
    return next(chain(counting, unnamed), None)


def with_time_of_day(times: Times, columns: Mapping[str, Column]) -> Times:
    """Dates joined with a column of clock times, where a table keeps the two apart."""
    for name, column in columns.items():
        is_clock = name.lower() in ("time", "hour", "zeit", "uhrzeit", "heure", "hora") and column.is_text
        if is_clock and len(times) and dates.clock(shape_of(word_of(column.cells[0]))):
            clocks = dates.read_clocks(column.words)
            if not np.isnat(clocks).any() and (times == times.astype("datetime64[D]")).all():
                return times + clocks
    return times


def time_order(times: Times) -> Ints | slice:
    """The rows from oldest to newest. Rows that share a time keep their order in the flow of the file."""
    for direction in (slice(None), slice(None, None, -1)):
        if not len(_steps_back(times[direction])):
            return direction
    order = np.argsort(times, kind="stable")
    repeats = np.flatnonzero(np.diff(times[order]) == np.timedelta64(0, "s"))
    if len(repeats):
        raise BadCell(
            order[repeats[0] + 1],
            "appears twice, and the rows are not in order of time. If the table holds several series, name "
            "the column that tells them apart with --by. Otherwise sort the rows.",
        )
    return order


def _steps_back(times: Times) -> Ints:
    """The rows that are earlier than the row before, except where summer time ends."""
    rows = np.flatnonzero(times[1:] < times[:-1]) + 1
    after, before = times[rows], times[rows - 1]
    hour = (after - after.astype("datetime64[D]")) // _HOUR
    # Clocks go back by an hour, at night, once a year, and then show times that they have shown before.
    clocks_changed = (before - after < _HOUR) & ((hour <= 3) | (hour == 23))
    clocks_changed &= (after.astype("datetime64[h]") == before.astype("datetime64[h]")) & (after >= times[:1])
    clocks_changed &= 2 * (before - after) >= _HOUR
    clocks_changed[1:] &= np.diff(after) > np.timedelta64(100, "D")
    return rows[~clocks_changed]


def _rank_of_name(name: str) -> tuple[bool, bool]:
    return name.lower() not in _TIME_WORDS, not _words(name) & _TIME_WORDS


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}


def _is_calendar(column: Column) -> bool:
    """Whether numbers such as 202401 are dates that run one way, but for a few slips."""
    times = column.readings(serials=False)[0]
    dated = times[~np.isnat(times)]
    is_ordered = (dated[1:] > dated[:-1]).all() or (dated[1:] < dated[:-1]).all()
    return bool(is_ordered and len(dated) >= max(2, (1 - _FEW_EMPTY) * len(times)))


def _counts_time(name: str, column: Column) -> bool:
    words = _words(name)
    # "sales_per_day" and "response_time" are quantities, whatever their size.
    if not (words and words <= _TIME_WORDS | {"unix", "epoch", "utc", "id", "key"}) and "date" not in words:
        return False
    if not column.is_numeric:
        return False
    # Under "time", a count of seconds could pass for a spreadsheet's days, so these must be plausible ones.
    values = column.legible_numbers()
    serials = bool(words & _DATE_WORDS) or not ((values < 30_000) | (values > 55_000)).any()
    times = column.readings(serials)[0]
    if np.isnat(times).mean() > 0.1 or (values < 1000).mean() > 0.01:  # a counter starts small
        return False
    # Years that repeat are one part of a date, or a feature.
    return bool((times != times.astype("datetime64[Y]")).any()) or len(np.unique(times)) == len(times)
