"""The outcomes that the guard presumes to be the worst, when the user has stated no worst case."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import compiled

LEAST, GREATEST = range(2)
FEWEST = 3  # outcomes: fewer say nothing of their range, so the safe decision is played
YOUNG = 20  # outcomes, until which a record is no accident: the next one beats it one time in ten or more
WIDENING = 4.0  # over n, the share of their range that n outcomes are widened by: half on each side, at eight
RECALL = 2_000.0  # rounds in which an extreme fades, about as the experts' memory of it does


@compiled
class Extremes(NamedTuple):
    """The first three have a row of the least outcomes, and one of the greatest."""

    records: Floats
    seconds: Floats  # the runners-up: what has happened only once is an accident, and is not guarded against
    presumed: Floats  # NaN while there is no telling
    counts: Floats

    def learn(self, outcomes: Floats) -> None:
        for column, value in enumerate(outcomes):
            if np.isnan(value):
                continue
            self.counts[column] += 1
            count = self.counts[column]
            self.admit(LEAST, column, value)
            self.admit(GREATEST, column, value)
            if count >= FEWEST:
                ends = self.records if count < YOUNG else self.seconds
                least, greatest = ends[LEAST, column], ends[GREATEST, column]
                margin = (greatest - least) * WIDENING / count if count < YOUNG else 0.0
                self.presumed[LEAST, column] = least - margin
                self.presumed[GREATEST, column] = greatest + margin

    def admit(self, end: int, column: int, value: float) -> None:
        side = 1 if end == GREATEST else -1
        record, second = self.records[end, column], self.seconds[end, column]
        if self.counts[column] == 1:
            record = second = value
        record, second = record + (value - record) / RECALL, second + (value - second) / RECALL
        runner_up = min(side * record, side * value)
        self.records[end, column] = side * max(side * record, side * value)
        self.seconds[end, column] = side * (
            runner_up if self.counts[column] == 2 else max(side * second, runner_up)
        )


def new_extremes(columns: int) -> Extremes:
    return Extremes(
        np.zeros((2, columns)), np.zeros((2, columns)), np.full((2, columns), np.nan), np.zeros(columns)
    )
