"""The periods in which limits hold: those of the calendar, or any N rounds in a row."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, grown
from keepunder.jit import compiled, kernel
from keepunder.limits import CALENDAR

WHOLE_RUN, WINDOW, DAY, WEEK, MONTH, QUARTER, YEAR = range(7)
DAY_SECONDS = 86_400
MONTH_DAYS = 146_097 / 4_800  # the Gregorian calendar's mean
COVERED = 0.75  # of its usual rounds: holidays and short months leave a period more, and gaps leave fewer


@compiled
class Period(NamedTuple):
    """Calendar periods are numbered from 1970, on the user's clock. A week begins on Monday."""

    unit: int
    rounds: int  # of a window; else 1

    def on_calendar(self) -> bool:
        return self.unit >= DAY

    def months(self) -> int:
        return 1 if self.unit == MONTH else 3 if self.unit == QUARTER else 12

    def number(self, seconds: float) -> int:
        day = int(np.floor(seconds / DAY_SECONDS))
        if self.unit <= WEEK:
            return day if self.unit == DAY else (day + 3) // 7  # 1970 began on a Thursday
        month = int(np.floor(day / MONTH_DAYS)) + 1
        while _first_day(month) > day:
            month -= 1
        return month // self.months()

    def start(self, number: int) -> float:
        if self.unit <= WEEK:
            return float(DAY_SECONDS * (number if self.unit == DAY else 7 * number - 3))
        return float(DAY_SECONDS * _first_day(number * self.months()))

    def length(self, number: int) -> float:
        return self.start(number + 1) - self.start(number)

    def passed(self, seconds: float) -> float:
        """The share of its period that lies before this time."""
        number = self.number(seconds)
        return (seconds - self.start(number)) / self.length(number)


def period_of(every: str | int | None) -> Period:
    if isinstance(every, str):
        return Period(DAY + CALENDAR.index(every), 1)
    return Period(WINDOW, every) if every else Period(WHOLE_RUN, 1)


@kernel
def _first_day(month: int) -> int:
    """Days from 1970 to a month's start. In years that begin in March, five months always have 153 days."""
    year, since_march = divmod(12 * 1970 + month - 2, 12)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * since_march + 2) // 5 - 719_468


@compiled
class Pace(NamedTuple):
    """How many rounds each account has had scored in a given time, and so how many a period will have."""

    scored: Floats
    since: Floats  # the time of the first of them

    def add(self, account: int, seconds: float) -> None:
        self.scored[account] += 1
        self.since[account] = np.fmin(self.since[account], seconds)

    def rounds_in(self, account: int, length: float, seconds: float) -> float:
        """The rounds to expect in so many seconds, as judged at that time. NaN while there is no telling."""
        elapsed = seconds - self.since[account]
        return self.scored[account] * length / elapsed if elapsed > 0 else np.nan

    def fewest(self, account: int, period: Period, seconds: float) -> float:
        """With fewer rounds than this, the period that begins now will have been covered only in part."""
        length = period.length(period.number(seconds))
        if not seconds - self.since[account] >= min(length, 7 * DAY_SECONDS):  # no night or weekend seen yet
            return 0.0
        return np.floor(COVERED * self.rounds_in(account, length, seconds))


def new_pace(accounts: int = 0) -> Pace:
    return Pace(np.zeros(accounts), np.full(accounts, np.nan))


def pace_with_room(pace: Pace, accounts: int) -> Pace:
    return Pace(grown(pace.scored, accounts), grown(pace.since, accounts, np.nan))
