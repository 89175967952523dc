"""How long a round is, and in which rounds the portfolio may trade."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.clock import DAY
from keepunder.engine.history import History
from keepunder.engine.periods import Period, period_of
from keepunder.jit import compiled

WEEK = 5  # trading days
TRADING_DAYS = {"week": WEEK, "month": 21}  # these serve where rounds have no times
DAILY = (DAY / 2, 5 * DAY)  # rounds this far apart are trading days, whatever holidays lie between them


@compiled
class Schedule(NamedTuple):
    period: Period  # it may trade in the first round of each calendar period,
    every: int  # or else after this many rounds
    traded_at: Ints  # these three are one number each: the latest round that could trade, or -1,
    spacing: Ints  # the rounds from the one before it,
    rounds: Ints  # and how many have been decided
    shortest: Floats  # one number: the least time between two of them
    weeks_a_round: Floats  # one number

    def begin(self, t: int, history: History) -> bool:
        """Take the round that is to be decided, and tell whether it may trade."""
        times, last = history.times, self.traded_at[0]
        if self.rounds[0] and times[t] > times[t - 1]:
            self.shortest[0] = min(self.shortest[0], times[t] - times[t - 1])
            interval = (times[t] - times[t - self.rounds[0]]) / self.rounds[0]
            if not np.isnan(interval):
                daily = DAILY[0] <= self.shortest[0] < DAILY[1]
                self.weeks_a_round[0] = 1 / WEEK if daily else interval / (7 * DAY)
        self.rounds[0] += 1
        if last < 0 or not self.period.on_calendar() or np.isnan(times[t] - times[last]):
            due = last < 0 or t - last >= self.every
        else:
            due = self.period.number(times[t]) != self.period.number(times[last])
        if due:
            self.traded_at[0], self.spacing[0] = t, t - last if last >= 0 else 1
        return due

    def trades(self, t: int) -> bool:
        return self.traded_at[0] == t

    def rounds_between_trades(self) -> int:
        return self.spacing[0]


def new_schedule(rebalance: str | int) -> Schedule:
    rounds = TRADING_DAYS[rebalance] if isinstance(rebalance, str) else rebalance
    weeks_a_round = np.full(1, 1 / WEEK)
    return Schedule(
        period_of(rebalance),
        rounds,
        ints(1, fill=-1),
        ints(1, fill=1),
        ints(1),
        np.full(1, np.inf),
        weeks_a_round,
    )
