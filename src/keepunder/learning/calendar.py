"""Where a round falls in the day, the week, the year and the series' own seasons."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.jit import compiled, fill, kernel
from keepunder.learning.seasons import find_periods

DAY = 86_400.0
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
MONTH = YEAR / 12

LONGEST = 100_000  # rounds in a season
SEASONS = 3  # the day, the week, and one of the series' own
WEEKDAYS = 4 * SEASONS  # `Calendar.encode` writes two waves for each season, then the weekdays from here,
DATES = WEEKDAYS + 7  # then two waves for the year and one for the month
CALENDAR_WIDTH = DATES + 6


@compiled
class Calendar(NamedTuple):
    """Seasons that follow the clock keep their place across gaps and daylight saving. Others count rounds."""

    step: float  # the usual seconds from one round to the next; 0 without a time column
    periods: Ints  # each season's length in rounds; 0 for a place that is not taken
    durations: Floats  # its length in seconds; 0 if it counts rounds

    def has_weekdays(self) -> bool:
        return 0 < self.step < WEEK / 2

    def has_dates(self) -> bool:
        """Faster series seldom last for a year, and slower ones have the year as a season."""
        return DAY / 100 < self.step < WEEK / 2

    def time(self, history: History, row: int) -> float:
        """The row's time. A row that has none is taken to follow the last one at the usual pace."""
        for back in range(min(row + 1, 64)):
            if not np.isnan(history.times[row - back]):
                return history.times[row - back] + back * self.step
        return row * self.step

    def phase(self, history: History, row: int, season: int) -> int:
        """The row's place in the season, from 0 to its period less one."""
        period, duration = self.periods[season], self.durations[season]
        if duration == 0:
            return row % max(period, 1)
        return math.floor(self.time(history, row) / duration * period + 0.26) % period  # months are uneven

    def earlier(self, history: History, row: int, season: int, cycles: int) -> int:
        """The row that many cycles of the season before this one, or a negative number if there is none."""
        guess = row - cycles * self.periods[season]
        if self.durations[season] == 0:
            return guess
        wanted = self.time(history, row) - cycles * self.durations[season]
        if guess >= 0 and abs(history.times[guess] - wanted) <= self.step / 2:
            return guess
        found = _first_after(history.times[:row], wanted - self.step / 2)
        return found if found < row and history.times[found] <= wanted + self.step / 2 else -1

    def encode(self, history: History, row: int, out: Floats) -> None:
        """Write `CALENDAR_WIDTH` numbers. Those that mean nothing at this time step are 0."""
        fill(out, 0.0)
        for season in range(SEASONS):
            if self.periods[season] > 0:
                _waves(
                    self.phase(history, row, season) / self.periods[season], out[4 * season : 4 * season + 4]
                )
        time = self.time(history, row)
        if self.has_weekdays():
            out[WEEKDAYS + weekday(time)] = 1.0
        if self.has_dates():
            _waves(time / YEAR, out[DATES : DATES + 4])
            _waves(time / MONTH, out[DATES + 4 : DATES + 6])


def places_in_use(calendar: Calendar) -> list[int]:
    """The places at which `Calendar.encode` may write something other than 0."""
    in_use = np.repeat(
        [*(calendar.periods > 0), calendar.has_weekdays(), calendar.has_dates()],
        [4] * SEASONS + [7, 6],
    )
    return np.flatnonzero(in_use).tolist()


@kernel
def weekday(time: float) -> int:
    """Monday is 0."""
    return (math.floor(time / DAY) + 3) % 7


@kernel
def _waves(turns: float, out: Floats) -> None:
    sine, cosine = math.sin(2 * math.pi * turns), math.cos(2 * math.pi * turns)
    out[0], out[1] = sine, cosine
    if len(out) > 2:
        out[2], out[3] = 2 * sine * cosine, cosine * cosine - sine * sine


@kernel
def _first_after(times: Floats, time: float) -> int:
    low, high = 0, len(times)
    while low < high:
        middle = (low + high) // 2
        if times[middle] > time:
            high = middle
        else:
            low = middle + 1
    return low


def blank_calendar() -> Calendar:
    return Calendar(0.0, ints(SEASONS), np.zeros(SEASONS))


def learn_calendar(times: Floats, series: Floats, seasons: tuple[int, ...], before: Calendar) -> Calendar:
    """Take the user's `seasons`, or else the clock's and then those that the series shows."""
    gaps = np.diff(times)
    gaps = np.sort(gaps[gaps > 0])
    step = float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 0.0
    if abs(step - before.step) < 0.15 * before.step:  # jitter, or months of unequal length
        step = before.step
    clock = _clock_seasons(step)
    periods = list(dict.fromkeys([*seasons, *clock]))[:SEASONS]
    if not seasons:
        favoured = before.periods.tolist()
        found = find_periods(series, periods, min(2, SEASONS - len(periods)), favoured)
        periods += sorted(found, key=lambda period: (*favoured, period).index(period))
    if len(clock) == len(periods) == SEASONS - 1:
        periods.append(2 * periods[0])  # a spare place is well spent on the day before yesterday
    periods += [0] * (SEASONS - len(periods))
    return Calendar(step, np.array(periods), np.array([clock.get(period, 0.0) for period in periods]))


def _clock_seasons(step: float) -> dict[int, float]:
    """The day and the week, or for slower series the year: their lengths in rounds and in seconds."""
    if step == 0:
        return {}
    durations = (DAY, WEEK) if step < WEEK / 2 else (YEAR,)
    return {round(duration / step): duration for duration in durations if 1.5 < duration / step < LONGEST}
