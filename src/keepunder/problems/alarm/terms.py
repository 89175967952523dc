"""What a round adds to each of an alarm's limits. With y the label, a the alarm and w the weight:

    limit          amount         base
    false alarms   a (1 - y)      1 - y
    alarm rate     a              1
    max alarms     a              1          (only the amounts count)
    precision      a (1 - y)      a
    recall         (1 - a) w y    w y

All are linear in y, so the chance of an incident in its place gives their expected values.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import compiled
from keepunder.problems.alarm import FALSE_ALARMS, MAX_ALARMS, PRECISION, RECALL, Alarm


@compiled
class Terms(NamedTuple):
    kinds: Ints  # for each limit
    weights: int  # their column among the known cells, or -1

    def weight(self, history: History, t: int) -> float:
        return history.known[t, self.weights] if self.weights >= 0 else 1.0

    def needs_label(self, limit: int) -> bool:
        return self.kinds[limit] == FALSE_ALARMS or not self.is_guarded(limit)

    def is_guarded(self, limit: int) -> bool:
        """Whether no alarm is sure to do the limit no harm, and to leave room for a later one."""
        return self.kinds[limit] <= MAX_ALARMS

    def seeks_silence(self) -> bool:
        """Under a floor on recall, the objective is the fewest alarms."""
        return self.kinds[-1] == RECALL

    def charge(self, limit: int, alarm: float, label: float, weight: float) -> tuple[float, float]:
        """The round's amount and base."""
        kind = self.kinds[limit]
        if kind == FALSE_ALARMS:
            return alarm * (1 - label), 1 - label
        if kind == PRECISION:
            return alarm * (1 - label), alarm
        if kind == RECALL:
            return (1 - alarm) * weight * label, weight * label
        return alarm, 1.0

    def realise(self, alarm: float, label: float, weight: float, amounts: Floats, bases: Floats) -> float:
        """Write what counts toward each limit, and return the loss. The label may be NaN."""
        for limit in range(len(self.kinds)):
            counts = not (np.isnan(label) and self.needs_label(limit))
            amounts[limit], bases[limit] = self.charge(limit, alarm, label, weight) if counts else (0.0, 0.0)
        return alarm if self.seeks_silence() else (1 - alarm) * weight * label


def terms_of(problem: Alarm, layout: Layout) -> Terms:
    return Terms(np.array(problem.kinds, np.int64), problem.weight_column(layout))
