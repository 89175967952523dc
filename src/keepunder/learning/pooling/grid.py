"""Each series' values side by side, on an even grid of time, so that a gap does not shift its seasons."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Rows, each_grown, grown, ints
from keepunder.engine.history import History
from keepunder.jit import compiled, kernel

ABSENT = -1
JITTER = 0.15  # gaps that differ by less than this share are the same step, as months of unequal length are
SPARSEST, LONG_GAP = 8, 400  # a series may take so many slots a row, and one such gap; past that none widen
SPIKE = 3.0  # a lone value that stands out by so many times the largest recent change is cut back to one
NEW_REGIME, BREAK = 6, 8.0  # slots after a jump of so many times the largest change, the past is let go
RECENT = 64  # slots in a window: five years of months, or nine weeks of days


@compiled
class Pacing(NamedTuple):
    """Gives each cell its slot. It runs ahead, so a forecast may read only what it says of a cell."""

    slots: Rows  # for each cell: its slot in its series,
    steps: Floats  # and the usual seconds between that series' rows by then; 0 if there is no telling
    extents: Ints  # for each series: its slots so far,
    last_times: Floats
    usual: Floats  # and its commonest gap, by the majority vote of Boyer and Moore
    votes: Ints

    def gap_in_slots(self, series: int, gap: float) -> int:
        if not gap > 0:
            return 1
        if self.votes[series] == 0:
            self.usual[series] = gap
        self.votes[series] += 1 if abs(gap - self.usual[series]) < JITTER * gap else -1
        self.votes[series] = min(self.votes[series], RECENT)
        return max(round(min(gap / self.usual[series], 1e6)), 1) if self.votes[series] else 1


@kernel
def place_cells(pacing: Pacing, history: History, start: int, stop: int) -> None:
    for cell in range(start, stop):
        series, row, time = history.series[cell], history.rows[cell], history.times[cell]
        slots = pacing.gap_in_slots(series, time - pacing.last_times[series]) if row else 1
        pacing.extents[series] += slots if pacing.extents[series] + slots < SPARSEST * row + LONG_GAP else 1
        pacing.slots[cell], pacing.steps[cell] = pacing.extents[series] - 1, pacing.usual[series]
        pacing.last_times[series] = time


@compiled
class Grid(NamedTuple):
    """A series has the slots from its start on. Those up to its newest all have values."""

    starts: Ints  # for each series, and one more for the end
    newest: Ints  # for each series: its last slot with a value of its own; -1 if there is none
    non_negative: Flags  # whether all its values have been so,
    whole: Flags  # and whole numbers
    values: Floats  # for each slot: with lone spikes cut back and gaps filled in,
    cells: Rows  # the cell that it is,
    is_heard: Flags  # whether that has a value which may be used,
    regimes: Rows  # and the slot after the last break, as it was known when this one was the newest

    def absorb(self, history: History, cell: int, slot: int, period: int) -> None:
        series, value = history.series[cell], history.values[cell, 0]
        start, newest = self.starts[series], self.newest[series]
        if np.isnan(value) or self.is_heard[start + slot]:
            return
        self.non_negative[series] &= value >= 0
        self.whole[series] &= value == np.rint(value)
        values = self.values[start : start + slot + 1]
        for gap in range(newest + 1, slot):
            values[gap] = values[gap - 1] if newest >= 0 else value
            if 1 < period < gap:  # as it moved a cycle ago
                values[gap] += values[gap - period] - values[gap - period - 1]
            if self.non_negative[series]:
                values[gap] = max(values[gap], 0.0)
        values[slot], self.is_heard[start + slot], self.newest[series] = value, True, max(newest, slot)
        regime = self.regimes[start + newest] if newest >= 0 else 0
        recent = values[max(slot - RECENT, min(regime, slot)) :]
        if slot > newest:
            self.regimes[start + slot] = slot + 1 - NEW_REGIME if _has_broken(recent) else regime
        _cut_spike(recent)


@kernel
def _largest_change(values: Floats) -> float:
    largest = 0.0
    for i in range(len(values) - 1):
        largest = max(largest, abs(values[i + 1] - values[i]))
    return largest


@kernel
def _has_broken(values: Floats) -> bool:
    """Whether the last few values follow a jump that dwarfs all other changes: a new level or unit."""
    before = len(values) - NEW_REGIME
    if before < NEW_REGIME:
        return False
    others = max(_largest_change(values[:before]), _largest_change(values[before:]))
    return 0 < BREAK * others < abs(values[before] - values[before - 1])


@kernel
def _cut_spike(values: Floats) -> None:
    """The last value but one, if it is far from both its neighbours: it would widen forecasts for years."""
    if len(values) < 8:  # too few changes to know their size
        return
    largest = _largest_change(values[:-2])
    low, high = min(values[-3], values[-1]), max(values[-3], values[-1])
    if largest > 0 and not low - SPIKE * largest <= values[-2] <= high + SPIKE * largest:
        values[-2] = min(max(values[-2], low - largest), high + largest)


def new_pacing() -> Pacing:
    return Pacing(np.zeros(0, np.int32), np.zeros(0), ints(0), np.zeros(0), np.zeros(0), ints(0))


def pacing_with_room(pacing: Pacing, cells: int, series: int) -> Pacing:
    by_series = each_grown(pacing, ("extents", "last_times", "usual", "votes"), series)
    return pacing._replace(**each_grown(pacing, ("slots", "steps"), cells), **by_series)


def new_grid() -> Grid:
    none = np.zeros(0, bool)
    return Grid(ints(1), ints(0), none, none, np.zeros(0), np.zeros(0, np.int32), none, np.zeros(0, np.int32))


def grid_with_room(grid: Grid, extents: Ints) -> Grid:
    """With at least that many slots for each series."""
    rooms = np.zeros(len(extents), np.int64)
    rooms[: len(grid.starts) - 1] = np.diff(grid.starts)
    if len(grid.starts) > len(extents) and (extents <= rooms).all():
        return grid
    starts = np.concatenate(([0], np.cumsum(np.maximum(rooms, extents + extents // 2 + 16))))
    places = np.arange(grid.starts[-1]) + np.repeat(starts[:-1] - (np.cumsum(rooms) - rooms), rooms)
    slots = np.zeros(starts[-1]), np.full(starts[-1], ABSENT, np.int32), np.zeros(starts[-1], bool)
    regimes = np.zeros(starts[-1], np.int32)
    for new, old in zip(
        (*slots, regimes), (grid.values, grid.cells, grid.is_heard, grid.regimes), strict=True
    ):
        new[places] = old
    count = len(extents)
    flags = grown(grid.non_negative, count, True), grown(grid.whole, count, True)
    return Grid(starts, grown(grid.newest, count, -1), *flags, *slots, regimes)
