"""Squared distances from the latest window to every earlier one, for windows of several lengths.

Two windows that lie `lag` rounds apart differ by the sum of their points' differences, all at that same
lag. So each round costs one pass over the points, and the longer windows reuse the last few rounds' passes.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, grown
from keepunder.engine.history import History
from keepunder.jit import add_scaled, compiled, fill
from keepunder.matchers.view import View


@compiled
class Distances(NamedTuple):
    """Entry i of each array is for the round i + 1 before this one."""

    passes: Floats  # a ring of the last rounds' distances between single points
    windows: Floats  # between windows; infinite or NaN where there is none, or its outcome is unknown
    by_round: Floats  # scratch
    memory: int  # how many rounds back to look

    def begin(self, view: View, history: History, t: int) -> int:
        """Start round `t` with windows of no points. Return the number of earlier rounds within reach."""
        count = min(t, self.memory)
        squares, scored_at = self.by_round[:count], history.scored_at[t - count : t]
        fill(squares, 0.0)
        for coordinate, weight in enumerate(view.weights[t - view.start]):
            points, latest = view.points[coordinate, t - count : t], view.points[coordinate, t]
            for i in range(count):
                squares[i] += weight * (points[i] - latest) ** 2
        latest_pass = self.passes[t % len(self.passes)]
        for i in range(count):
            latest_pass[i] = squares[count - 1 - i]
            self.windows[i] = 0.0 if scored_at[count - 1 - i] <= t else np.inf
        return count

    def lengthen(self, t: int, length: int) -> None:
        """Add a point to the windows, which makes them this long."""
        count = min(t, self.memory)
        whole = max(0, min(t - length + 1, count))
        add_scaled(1.0, self.passes[(t - length + 1) % len(self.passes), :whole], self.windows)
        fill(self.windows[whole:count], np.inf)


def new_distances(longest: int, memory: int | None) -> Distances:
    return Distances(np.zeros((longest, 0)), np.zeros(0), np.zeros(0), memory or np.iinfo(np.int64).max)


def distances_with_room(distances: Distances, rounds: int) -> Distances:
    count = min(rounds, distances.memory)
    if len(distances.windows) >= count:
        return distances
    passes, windows, by_round = (grown(array, count, axis=array.ndim - 1) for array in distances[:3])
    return Distances(passes, windows, by_round, distances.memory)
