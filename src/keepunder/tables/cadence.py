"""Calendar rules, found from a series' own times: opening hours, working days, a day of each month.

Times are in seconds. Of the rules that could apply, the one that explains most of the recent times is taken.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints

HOUR, DAY, WEEK = 3_600, 86_400, 604_800
MONTH = 2_629_746  # on average
_RECENT_GAPS = 60  # enough for a steady median, and few enough to follow a change of pace
_RECENT_WEEKS = 8  # opening hours change with the seasons
_RECENT_MONTHS = 36  # in three years, any fixed day of the month falls on a weekend
_PLAIN_DAYS = 31  # the first rows of `_days_by_rule`


def seconds_of(times: Any) -> Floats:
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def times_of(seconds: Floats) -> Any:
    return (seconds * 1e6).round().astype("datetime64[us]")


def show(seconds: float) -> str:
    return str(pd.Timestamp(times_of(np.array([seconds]))[0])).removesuffix(" 00:00:00")


def following(times: Floats) -> float:
    """The time after these, of which there are at least two."""
    gaps = np.diff(times)
    latest = np.sort(gaps[-_RECENT_GAPS:])
    step = float(latest[(len(latest) - 1) // 2])
    if months := whole_months(np.array([step]))[0]:
        return _next_monthly(times[-_RECENT_MONTHS:], int(months), step)
    if step <= 0 or (gaps == step).all():
        return float(times[-1] + step)
    if abs(2 * step - MONTH) < 5 * DAY and len(times) > 3 and (latest % WEEK).any():  # twice a month
        return _next_monthly(times[-2::-2][::-1][-_RECENT_MONTHS:], 1, 2 * step)
    return (
        _next_in_week(times[times >= times[-1] - _RECENT_WEEKS * WEEK], step)
        if step < WEEK
        else float(times[-1] + step)
    )


def whole_months(gaps: Floats) -> Ints:
    """Each gap in months, or 0 if it is none. A rule such as "the third Friday" strays by up to five days."""
    months = np.rint(gaps / MONTH)
    return np.where(np.abs(gaps - months * MONTH) <= 5 * DAY, months, 0).astype(np.int64)


def months_of(times: Floats) -> Ints:
    """Counted from January 1970."""
    return (times // DAY).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def in_months(times: Floats, wanted: Ints) -> tuple[Floats, Ints]:
    """The times in other months by the rule that fits these best, and how many of them each rule fits."""
    days = _days_by_rule(np.concatenate([months_of(times), wanted]))
    fits = (days[:, : len(times)] == times // DAY).sum(axis=1)
    return days[fits.argmax(), len(times) :] * DAY + times[-1] % DAY, fits


def _next_monthly(times: Floats, months: int, step: float) -> float:
    (by_rule,), fits = in_months(times, months_of(times[-1:]) + months)
    gaps = np.diff(times)
    if fits[:_PLAIN_DAYS].max() < len(times):
        # Every four weeks is no monthly rule, and nor are a retailer's quarters of 4, 4 and 5 weeks.
        for cycle in (1, 3) if fits.max() < len(times) else (1,):
            if len(gaps) >= 2 * cycle - 1 and (gaps[cycle:] == gaps[:-cycle]).all():
                return float(times[-1] + gaps[-cycle])
    return float(by_rule if 2 * fits.max() >= len(times) and by_rule > times[-1] else times[-1] + step)


def _days_by_rule(months: Ints) -> NDArray[np.int64]:
    """Rule x month: the day that it picks, counted from 1970. Simpler rules come first, to win ties."""
    first, after = ((months + later).astype("datetime64[M]").astype("datetime64[D]") for later in (0, 1))
    last = after - np.timedelta64(1, "D")
    plain = np.minimum(first + np.arange(_PLAIN_DAYS)[::-1, None].astype("timedelta64[D]"), last)
    rules = [plain, np.busday_offset(plain, 0, "backward"), np.busday_offset(plain, 0, "forward")]
    for mask in (
        "1111100",
        *np.eye(7, dtype=int).tolist(),
    ):  # the nth working day, or the nth Monday and so on
        counts = np.arange(10 if isinstance(mask, str) else 4)[:, None]
        rules.append(np.busday_offset(first, counts, "forward", mask))
        rules.append(np.busday_offset(last, -counts, "backward", mask))
    return np.vstack(rules).astype(np.int64)


def _next_in_week(times: Floats, step: float) -> float:
    """The next open slot of the week, if that explains more of the times than a fixed step does."""
    hours = np.unique(times % DAY)
    if 4 * len(hours) > 3 * len(times):  # times of day hardly recur, so only whole days can be closed
        days = np.unique(times // DAY) * DAY
        is_daily = abs(step - DAY) < HOUR and len(days) > 1
        return _next_in_week(days, DAY) + times[-1] % DAY if is_daily else float(times[-1] + step)
    slots = _open_slots(times, hours)
    if not len(slots):
        return float(times[-1] + step)
    ahead = np.append(slots, slots[0] + WEEK)
    successors = times - times % WEEK + ahead[np.searchsorted(slots, times % WEEK, "right")]
    by_slot, by_step = (np.count_nonzero(guess[:-1] == times[1:]) for guess in (successors, times + step))
    return float(successors[-1] if by_slot > by_step else times[-1] + step)


def _open_slots(times: Floats, hours: Floats) -> Floats:
    """The moments of the week that had a row at least half of the times that they came round."""
    slots = (DAY * np.arange(7)[:, None] + hours).ravel()
    passes = (times[-1] - slots) // WEEK + (slots - times[0]) // WEEK + 1
    seen = np.bincount(np.searchsorted(slots, times % WEEK).clip(max=len(slots) - 1), minlength=len(slots))
    # One absence may be an outage, so a slot that came round only once goes by its whole day.
    day_is_open = seen.reshape(7, -1).any(axis=1) | ~passes.reshape(7, -1).all(axis=1)
    return slots[np.where(passes > 1, 2 * seen >= passes, day_is_open.repeat(len(hours)))]
