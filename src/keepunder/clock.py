"""Times as the history keeps them, in seconds on the user's own clock, and the time of the next round."""

import contextlib
import datetime
from typing import Any

import numpy as np
import pandas as pd

from keepunder.arrays import Floats
from keepunder.errors import DataError
from keepunder.tables import as_table

HOUR, DAY = 3_600, 86_400
_WEEKDAYS = np.array(["Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday"], object)
_HOURS = np.array([f"{hour:02}:00" for hour in range(24)], object)


def seconds_of(times: Any) -> Floats:
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")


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


def times_of(seconds: Floats) -> Any:
    return (seconds * 1e6).round().astype("datetime64[us]")


def show(seconds: float) -> str:
    return str(pd.Timestamp(times_of(np.array([seconds]))[0])).removesuffix(" 00:00:00")


def calendar_groups(seconds: Floats, per: str) -> Any:
    labels, unit = (_HOURS, HOUR) if per == "hour" else (_WEEKDAYS, DAY)  # 1970 began on a Thursday
    return labels[(seconds // unit).astype(np.int64) % len(labels)]


def next_time(seconds: Floats) -> float:
    """A guess at the next round's time, which follows the last rounds in months and in idle weekdays."""
    recent = seconds[-60:]
    if len(recent) < 2 or np.isnan(recent).any():
        return np.nan
    step = float(np.quantile(np.diff(recent), 0.5, method="lower"))
    if step >= 28 * DAY and abs((months := round(step / (30.44 * DAY))) * 30.44 * DAY - step) < 3 * DAY:
        days = pd.DatetimeIndex(times_of(recent))
        if days.is_month_end.all():
            return seconds_at(days[-1] + pd.offsets.MonthEnd(months))
        if len(set(np.diff(recent))) > 1:  # else every four weeks, say
            return seconds_at(days[-1] + pd.DateOffset(months=months))
    following = recent[-1] + step
    if step == DAY and recent[-1] - recent[0] >= 7 * DAY:
        while following // DAY % 7 not in recent // DAY % 7:
            following += DAY
    return float(following)
