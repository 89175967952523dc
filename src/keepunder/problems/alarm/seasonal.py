"""Experts that take the latest rounds at the same place in the season, and after the same label."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Ints, Rows, ints
from keepunder.engine.history import History
from keepunder.jit import compiled

PLACES = 96  # in a season: for a day, its quarters of an hour
PATIENCE = 4  # rounds looked at for each one wanted, where most outcomes are missing


@compiled
class SeasonalSamples(NamedTuple):
    """Without a season all rounds are at one place, which leaves the latest that followed the same label."""

    counts: Ints  # for each expert, rising
    latest: Ints  # place x last label: the last such round
    earlier: Rows  # for each round, the last one like it

    def note(self, t: int, sine: float, cosine: float, after_incident: bool) -> None:
        kind = round(math.atan2(sine, cosine) / math.tau * PLACES) % PLACES, int(after_incident)
        self.earlier[t], self.latest[kind] = self.latest[kind], t

    def match(self, t: int, history: History, rows: Rows, sizes: Ints) -> None:
        """Write the experts' nested samples for a round that has been noted."""
        size, row = 0, self.earlier[t]
        for _ in range(PATIENCE * len(rows) + history.delay):
            if row < 0 or size == len(rows):
                break
            rows[size] = row
            size += history.scored_at[row] <= t
            row = self.earlier[row]
        for expert, count in enumerate(self.counts):
            sizes[expert] = min(size, count)


def new_seasonal_samples(counts: Sequence[int]) -> SeasonalSamples:
    return SeasonalSamples(np.array(counts, np.int64), ints(PLACES, 2, fill=-1), np.zeros(0, np.int32))
