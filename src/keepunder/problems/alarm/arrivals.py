"""How many rounds a period has, and how many of them are still to come."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, grown
from keepunder.engine.periods import WINDOW, Pace, Period, new_pace, pace_with_room
from keepunder.jit import compiled, total

PARTS = 48  # of a period, for its profile of arrivals: a day's half hours


@compiled
class Arrivals(NamedTuple):
    period: Period
    pace: Pace  # of the rounds decided
    profile: Floats  # the rounds of all accounts in each part of the period: nights may have none
    latest: Floats  # for each account: the time of its last round that had one

    def note(self, account: int, seconds: float) -> None:
        if self.period.on_calendar() and not np.isnan(seconds):
            self.pace.add(account, seconds)
            self.profile[int(self.period.passed(seconds) * PARTS)] += 1
            self.latest[account] = seconds

    def usual(self, account: int) -> float:
        """The rounds in a period. They are endless if there are no periods, or while there is no telling."""
        if not self.period.on_calendar():
            return self.period.rounds if self.period.unit == WINDOW else np.inf
        seconds = self.latest[account]
        rounds = self.pace.rounds_in(account, self.period.length(self.period.number(seconds)), seconds)
        return np.inf if np.isnan(rounds) else rounds

    def to_come(self, account: int) -> float:
        """The rounds left in a calendar period, with the one just noted."""
        if not self.period.on_calendar() or self.usual(account) == np.inf:
            return np.inf
        seconds = self.latest[account]
        passed = self.period.passed(seconds)
        share, part = 1 - passed, int(passed * PARTS)
        if seconds - self.pace.since[account] > self.period.length(self.period.number(seconds)):
            later = total(self.profile[part + 1 :]) + (part + 1 - passed * PARTS) * self.profile[part]
            share = later / total(self.profile)
        return max(share * self.usual(account), 1.0)


def new_arrivals(period: Period) -> Arrivals:
    return Arrivals(period, new_pace(), np.zeros(PARTS), np.zeros(0))


def arrivals_with_room(arrivals: Arrivals, accounts: int) -> Arrivals:
    pace = pace_with_room(arrivals.pace, accounts)
    return arrivals._replace(pace=pace, latest=grown(arrivals.latest, accounts))
