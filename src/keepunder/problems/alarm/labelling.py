"""Tells whether labels come only for the rounds that had an alarm.

Where labels go missing regardless of the alarm, the labelled rounds are a fair sample, and the limits are
kept on them alone. Where only alarms are looked into, every labelled quiet round is a false alarm, so that
figure is 100% whatever is done. The rounds without a label must then be estimated.

The test is Page's CUSUM of a log likelihood ratio: alarms are labelled nine times in ten, against no more
often than other rounds. It needs alarms, which may need its verdict. So a streak of rounds with neither an
alarm nor a label also counts, if chance could not have given it.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, grown
from keepunder.jit import clip, compiled

CONVINCED = 12.0  # a log likelihood ratio that chance reaches once in 160,000 tries
LABELLED = 0.9  # the share of alarms that are taken to get a label
RECENT = 30.0  # rounds without an alarm, over which their share with no label is followed
SHORTEST_STREAK = 40  # so that a short gap in well-kept labels is no verdict


@compiled
class Labelling(NamedTuple):
    """For each account."""

    evidence: Floats
    lately_missing: Floats  # the share of the recent rounds without an alarm that got no label
    streak: Floats  # such rounds in a row, with no unlabelled alarm among them
    missing: Floats  # before the streak: the rounds that got no label,
    settled: Floats  # and all of them

    def note(self, account: int, alarm: bool, labelled: bool) -> None:
        if alarm:
            missing = clip(self.lately_missing[account], 0.5, 0.99)
            ratio = LABELLED / (1 - missing) if labelled else (1 - LABELLED) / missing
            evidence = clip(self.evidence[account] + math.log(ratio), 0.0, 2 * CONVINCED)
            self.evidence[account] = evidence if self.lately_missing[account] > 0.5 else 0.0
        else:
            self.lately_missing[account] += (1 - labelled - self.lately_missing[account]) / RECENT
        if alarm != labelled:
            self.missing[account] += self.streak[account] + alarm
            self.settled[account] += self.streak[account] + 1
            self.streak[account] = 0
        elif not alarm:
            self.streak[account] += 1

    def is_selective(self, account: int) -> bool:
        usually_missing = (self.missing[account] + 1) / (self.settled[account] + 2)
        streak = self.streak[account]
        if streak >= SHORTEST_STREAK and -streak * math.log(usually_missing) > CONVINCED:
            return True
        return self.evidence[account] > CONVINCED and self.lately_missing[account] > 0.5


def new_labelling() -> Labelling:
    return Labelling(*(np.zeros(0) for _ in Labelling._fields))


def labelling_with_room(labelling: Labelling, accounts: int) -> Labelling:
    return Labelling(*(grown(array, accounts) for array in labelling))
