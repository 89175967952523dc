"""Times as the history keeps them, in seconds on the user's own clock, and the time of the next round."""

import contextlib
import datetime
from typing import Any

import numpy as np
import pandas as pd

from keepunder.arrays import Floats
from keepunder.errors import DataError
from keepunder.tables import as_table
from keepunder.tables.cadence import DAY, HOUR, following, seconds_of, show, times_of

__all__ = [
    "DAY",
    "HOUR",
    "TAIL",
    "calendar_groups",
    "next_time",
    "seconds_at",
    "seconds_of",
    "show",
    "times_of",
]

TAIL = 4_096  # rounds: two weeks of trading minutes, the least that shows a weekend twice
_WEEKDAYS = np.array(["Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday"], object)
_HOURS = np.array([f"{hour:02}:00" for hour in range(24)], object)


def seconds_at(when: Any) -> float:
    """Text and numbers are read as a table's cell would be, so that none is guessed at."""
    if not isinstance(when, pd.Timestamp):
        when = pd.Timestamp(when if isinstance(when, datetime.date | np.datetime64) else _read_time(when))
    return np.nan if when is pd.NaT else (when.tz_localize(None) if when.tzinfo else when).timestamp()


def _read_time(written: Any) -> Any:
    with contextlib.suppress(TypeError, ValueError):
        if not str(written).isdigit():
            return datetime.datetime.fromisoformat(written)
    try:
        return as_table({"time": [written]}).times("time")[0]
    except DataError:
        raise DataError(f"{written!r} is not one clear time. Write it like 2024-01-31 14:30.") from None


def period_name(seconds: float, unit: str) -> str:
    """Of the day, week, month, quarter or year in which the time lies."""
    day = times_of(np.array([seconds]))[0].astype("datetime64[D]")
    if unit == "week":
        return f"week of {day - np.timedelta64((day.astype(int) + 3) % 7, 'D')}"
    year, month, _ = str(day).split("-")
    names = {"month": f"{year}-{month}", "quarter": f"{year} Q{(int(month) + 2) // 3}", "year": year}
    return names.get(unit, str(day))


def calendar_groups(seconds: Floats, per: str) -> Any:
    labels, unit = (_HOURS, HOUR) if per == "hour" else (_WEEKDAYS, DAY)  # 1970 began on a Thursday
    return labels[(seconds // unit).astype(np.int64) % len(labels)]


def next_time(seconds: Floats) -> float:
    """A guess at the next round's time, by the calendar rule that the last `TAIL` rounds have followed."""
    recent = seconds[-TAIL:]
    if len(recent) < 2 or np.isnan(recent).any():
        return np.nan
    return following(recent)
