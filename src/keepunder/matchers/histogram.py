"""The paper's experts: each takes the past rounds whose windows fell in the same cells as the latest one.

Expert (k, h) cuts each coordinate's range into 2**h equal cells, so the partitions are nested, and looks at
the last k points. The range is learnt by the doubling trick: when a point falls outside, it doubles toward
that point, and every past round is filed again. One more expert has the one-cell partition.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows, grown, ints
from keepunder.engine.history import History
from keepunder.engine.samples import Samples, blank_samples
from keepunder.jit import add_scaled, compiled, fill, kernel
from keepunder.jit.chance import stirred
from keepunder.matchers.recent import WHOLE
from keepunder.matchers.view import View

NO_WINDOW = 0  # the key of a window that reaches back before the first point, and of a vacant slot
FIRST_SLOTS = 1024  # of the hash table: a power of two
FULL = 0.75  # beyond this load, linear probing gets slow


@compiled
class Grid(NamedTuple):
    windows: Ints  # for each expert
    resolutions: Ints
    lows: Floats  # for each coordinate; NaN until it is seen
    widths: Floats

    def cover(self, view: View, t: int) -> bool:
        """Widen the range to hold round `t`'s point. Tell whether any cell moved."""
        moved = False
        for i, value in enumerate(view.points[:, t]):
            if np.isnan(self.lows[i]):
                self.lows[i] = value
            while value < self.lows[i] or value > self.lows[i] + self.widths[i]:
                step = self.widths[i] if self.widths[i] else abs(value - self.lows[i])
                self.lows[i] -= step if value < self.lows[i] else 0.0
                self.widths[i] += step
                moved = True
        return moved

    def key(self, view: View, t: int, expert: int) -> int:
        """A 64-bit hash of the expert and the cells of its window in round `t`."""
        cells, key = 1 << self.resolutions[expert], stirred(expert + 1)
        if t + 1 < self.windows[expert]:
            return NO_WINDOW
        for i in range(len(self.lows)):
            for value in view.points[i, t + 1 - self.windows[expert] : t + 1]:
                if np.isnan(value):
                    return NO_WINDOW
                place = (value - self.lows[i]) / self.widths[i] if self.widths[i] else 0.0
                key = stirred(key + min(int(place * cells), cells - 1))
        return key


@compiled
class Files(NamedTuple):
    """A hash table from a key to the rounds filed under it: as a linked list, or pooled in one sum."""

    keys: Ints
    sizes: Rows
    latest: Rows
    sums: Floats  # slot x term; no terms unless samples are pooled
    earlier: Rows  # expert x round: the round filed before it under the same key
    taken: Ints  # one number: the slots in use
    filed: Ints  # one number: the settled rounds that have been filed

    def slot(self, key: int) -> int:
        at = key & (len(self.keys) - 1)
        while self.keys[at] != key and self.keys[at] != NO_WINDOW:
            at = (at + 1) & (len(self.keys) - 1)
        return at

    def file(self, key: int, expert: int, row: int, terms: Floats) -> None:
        slot = self.slot(key)
        if self.keys[slot] == NO_WINDOW:
            self.keys[slot], self.sizes[slot] = key, 0
            fill(self.sums[slot], 0.0)
            self.taken[0] += 1
        self.sizes[slot] += 1
        if self.sums.shape[1]:
            add_scaled(1.0, terms, self.sums[slot])
        else:
            self.earlier[expert, row], self.latest[slot] = self.latest[slot], row

    def clear(self) -> None:
        for slot in range(len(self.keys)):
            self.keys[slot] = NO_WINDOW
        self.taken[0] = self.filed[0] = 0


class Histogram:
    """With `pooled`, a sample is given as its mean row, at a cost that does not grow with the history.

    Otherwise it is listed, latest first: up to `most` rounds, out of the last `memory`. So once there are
    that many, the cost of a round stays the same.
    """

    def __init__(
        self,
        coordinates: int,
        windows: int,
        resolutions: int,
        *,
        pooled: bool = False,
        memory: int | None = None,
        most: int | None = None,
    ) -> None:
        grid = [(0, 0)] + [(k, h) for k in range(1, windows + 1) for h in range(1, resolutions + 1)]
        self.experts = [f"window {k}, {2**h} cells" if k else "whole history" for k, h in grid]
        lengths, depths = np.array(grid, np.int64).T.copy()
        self._grid = Grid(lengths, depths, np.full(coordinates, np.nan), np.zeros(coordinates))
        self._pooled = pooled
        self._memory, self._most = memory or WHOLE, most or memory or WHOLE
        self._lists = np.arange(len(grid))
        self._files = self._new_files(FIRST_SLOTS, 0, 0)

    def match(self, view: View, history: History) -> Samples:
        capacity = 1 if self._pooled else min(view.stop, self._most)
        samples = blank_samples(view.start, view.stop, view.table, self._lists, capacity, view.context)
        terms = view.table.shape[1] if self._pooled else 0
        if self._pooled:
            samples = samples._replace(table=np.empty((samples.sizes.size, terms)), pooled=True)
        elif self._files.earlier.shape[1] < view.stop:
            self._files = self._files._replace(earlier=grown(self._files.earlier, view.stop, axis=1))
        if self._files.sums.shape[1] != terms:
            self._files = self._new_files(len(self._files.keys), terms, 0)
        t = view.start
        while (t := _match(self._grid, self._files, view, history, t, self._memory, samples)) < view.stop:
            self._files = self._new_files(4 * len(self._files.keys), terms, self._files.earlier.shape[1])
        return samples

    def unpool(self) -> None:
        """List the samples' rows from now on. They stay whole, as pooled ones are, whatever the memory."""
        if self._pooled:
            self._pooled, self._memory, self._most = False, WHOLE, WHOLE
            self._files = self._new_files(FIRST_SLOTS, 0, 0)

    def _new_files(self, slots: int, terms: int, rounds: int) -> Files:
        sizes, latest = np.zeros(slots, np.int32), np.zeros(slots, np.int32)
        earlier = np.zeros((len(self.experts), rounds), np.int32)
        return Files(ints(slots), sizes, latest, np.zeros((slots, terms)), earlier, ints(1), ints(1))


@kernel
def _match(
    grid: Grid, files: Files, view: View, history: History, start: int, memory: int, samples: Samples
) -> int:
    """Match the rounds from `start` on. Return the first left undone, for which a larger table is needed."""
    experts = len(grid.windows)
    for t in range(start, view.stop):
        if grid.cover(view, t):
            files.clear()
        for place in history.newly_settled(files.filed, t):
            if files.taken[0] + experts > FULL * len(files.keys):
                return t
            row = history.settled[place]
            if not history.has_outcome(row):
                continue
            for expert in range(experts):
                key = grid.key(view, row, expert)
                if key != NO_WINDOW:
                    files.file(key, expert, row, view.table[row])
        for expert in range(experts):
            slot = files.slot(grid.key(view, t, expert))
            if files.keys[slot] != NO_WINDOW:
                _list(files, slot, expert, t - view.start, history, t - memory, samples)
    return view.stop


@kernel
def _list(
    files: Files, slot: int, expert: int, b: int, history: History, forgotten: int, samples: Samples
) -> None:
    size = samples.sizes[b, expert] = files.sizes[slot]
    rows = samples.rows[b, samples.starts[expert] :]
    if samples.pooled:
        rows[0] = b * len(samples.starts) + expert
        for term, total in enumerate(files.sums[slot]):
            samples.table[rows[0], term] = total / size
    else:
        size = min(size, samples.rows.shape[1] // len(samples.starts))
        earlier, row, count = files.earlier[expert], files.latest[slot], 0
        while count < size and history.scored_at[row] > forgotten:
            rows[count], row, count = row, earlier[row], count + 1
        samples.sizes[b, expert] = count
