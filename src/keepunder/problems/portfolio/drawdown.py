"""How far wealth stands below its peak: that of the run, of the calendar period, or of the last N rounds."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.periods import WINDOW, Period
from keepunder.jit import compiled, fill


@compiled
class Peaks(NamedTuple):
    period: Period
    falls: Floats  # wealth over the peak; for a window, over the wealth at the start of each of its rounds
    latest: Ints  # one number: the last round recorded, or -1
    recorded: Ints  # one number: how many have been

    def starts_afresh(self, history: History, t: int) -> bool:
        last, times = self.latest[0], history.times
        if last < 0 or history.groups[t] != history.groups[last]:
            return True
        dated = self.period.on_calendar() and not np.isnan(times[t] - times[last])
        return dated and self.period.number(times[t]) > self.period.number(times[last])

    def kept(self, history: History, t: int) -> float:
        """The share of the peak that is left as round `t` begins."""
        kept = 1.0
        if not self.starts_afresh(history, t):
            for fall in self.falls:
                kept = min(kept, fall)
        return kept

    def record(self, history: History, t: int, growth: float) -> None:
        falls = self.falls
        if self.starts_afresh(history, t):
            fill(falls, 1.0)
        for i in range(len(falls)):
            falls[i] *= growth
        self.latest[0] = t
        self.recorded[0] += 1
        if self.period.unit == WINDOW:
            falls[self.recorded[0] % len(falls)] = 1.0
        else:
            falls[0] = min(falls[0], 1.0)


def new_peaks(period: Period) -> Peaks:
    return Peaks(period, np.ones(period.rounds), ints(1, fill=-1), ints(1))
