"""Experts that take the latest rounds at the same place in the season, and after the same label."""

import math
from collections.abc import Sequence

import numpy as np

from keepunder.arrays import Ints, Rows, grown, ints
from keepunder.engine.history import History
from keepunder.engine.samples import Samples, blank_samples
from keepunder.jit import kernel
from keepunder.matchers.view import View

PLACES = 96  # in a season: for a day, its quarters of an hour
PATIENCE = 4  # rounds looked at for each one wanted, where most outcomes are missing


class Moments:
    """A point is the sine and cosine of the season's phase, and a number that is positive after an incident.

    Without a season all rounds are at one place, which leaves the latest that followed the same label.
    """

    def __init__(self, counts: Sequence[int]) -> None:
        self.experts = [f"{count} rounds at like times" for count in counts]
        self._counts, self._lists = np.array(counts, np.int64), ints(len(counts))
        self._latest = ints(PLACES, 2, fill=-1)
        self._earlier: Rows = np.zeros(0, np.int32)  # for each round, the last one like it

    def match(self, view: View, history: History) -> Samples:
        self._earlier = grown(self._earlier, view.stop)
        samples = blank_samples(
            view.start, view.stop, view.table, self._lists, self._counts[-1], view.context
        )
        _match(self._counts, self._latest, self._earlier, view, history, samples)
        return samples


@kernel
def _match(counts: Ints, latest: Ints, earlier: Rows, view: View, history: History, samples: Samples) -> None:
    for t in range(view.start, view.stop):
        place = round(math.atan2(view.points[0, t], view.points[1, t]) / math.tau * PLACES) % PLACES
        after_incident = int(view.points[2, t] > 0)
        earlier[t], latest[place, after_incident] = latest[place, after_incident], t
        rows, size, row = samples.rows[t - view.start], 0, earlier[t]
        for _ in range(PATIENCE * len(rows) + history.delay):
            if row < 0 or size == len(rows):
                break
            rows[size] = row
            size += history.scored_at[row] <= t
            row = earlier[row]
        for expert, count in enumerate(counts):
            samples.sizes[t - view.start, expert] = min(size, count)
