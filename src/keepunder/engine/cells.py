"""The order of a panel's cells, and the moment at which each outcome reaches the other series.

A round is one time, with a cell for each series that has a row then. Delays and spans count a series' own
rounds. An outcome that is due is released when a round begins, never within one, so no cell learns from
another of its own time. Nor is it released before the round's *origin*, the latest of its series' previous
rows, has reached it: where clocks are staggered, a row's decision is needed as soon as the row before is in.
A delay may also be a duration, which ends with the first round that is that much later.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keepunder.arrays import Flags, Floats, Ints, Rows, grown, ints
from keepunder.engine.history import NEVER, History
from keepunder.jit import add_scaled, compiled, copy, fill, kernel

NONE = -1
WAITING = NEVER - 1  # the round from which an outcome is seen, until a round with a late enough time comes


@compiled
class Cells(NamedTuple):
    begins: Flags  # for each cell: whether it is the first of its round,
    previous: Rows  # its neighbours in its own series,
    following: Rows
    queued_next: Rows  # and the cell of that series that was settled after it
    arrivals: Rows  # the cells, in the order in which their values came,
    arrived_at: Rows  # and how many cells had been decided by then
    last: Ints  # for each series: its last cell,
    latest: Ints  # the greatest `seen_at` so far,
    queue_head: Ints  # and the ends of its queue of cells that are settled, but not yet released
    queue_tail: Ints
    arrived: Ints  # one number
    passed: Ints  # one number: the cells that lie at or before some round's origin
    wait: float  # the delay in seconds, or 0

    def decided(self, history: History, series: int) -> int:
        return history.rows[self.last[series]] + 1 if self.last[series] != NONE else 0

    def before(self, cell: int) -> int:
        return self.previous[cell] if cell != NONE else NONE

    def complete_at(self, history: History, cell: int) -> int:
        """The round of its series from which all the rows of the cell's span are seen."""
        at = 0
        for _ in range(history.span):
            if cell == NONE:
                return NEVER
            at, cell = max(at, history.seen_at[cell]), self.following[cell]
        return at

    def is_due(self, history: History, cell: int, now: int) -> bool:
        """Whether the cell `now` may know the outcome. If a duration has just ended, the history is told."""
        row, last = self.decided(history, history.series[cell]), cell
        if not self.wait:
            return self.complete_at(history, cell) <= row
        for _ in range(history.span - 1):
            last = self.following[last]
        if not history.times[last] + self.wait <= history.times[now]:
            return False
        history.scored_at[cell] = row if history.has_outcome(cell) else NEVER
        for _ in range(history.span):
            history.seen_at[cell], cell = min(history.seen_at[cell], row), self.following[cell]
        return True

    def release(self, history: History, series: int, now: int) -> None:
        cell = self.queue_head[series]
        while cell != NONE and self.is_due(history, cell, now):
            history.add_settled(cell, now)
            cell = self.queue_head[series] = self.queued_next[cell]

    def begin_round(self, history: History, first: int) -> None:
        """Release what is due of the rounds up to this one's origin, and then of this one's own series."""
        stop, origin = first, NONE
        while stop == first or not self.begins[stop]:
            last = self.last[history.series[stop]]
            stop, origin = stop + 1, max(origin, history.rounds[last] if last != NONE else NEVER)
        while self.passed[0] < first and history.rounds[self.passed[0]] <= origin:
            self.release(history, history.series[self.passed[0]], first)
            self.passed[0] += 1
        for cell in range(first, stop):
            self.release(history, history.series[cell], first)

    def settle(self, history: History, cell: int, at: int) -> None:
        outcome, part, series = history.outcomes[cell], cell, history.series[cell]
        fill(outcome, 0.0)
        for _ in range(history.span):
            add_scaled(1.0, history.values[part, : len(outcome)], outcome)
            part = self.following[part]
        for value in outcome:
            if history.rows[cell] >= history.lead and not np.isnan(value):  # one asset may pause, not all
                history.scored_at[cell] = at
        if self.queue_head[series] == NONE:
            self.queue_head[series] = cell
        else:
            self.queued_next[self.queue_tail[series]] = cell
        self.queue_tail[series] = cell


@kernel
def open_cells(history: History, cells: Cells, stop: int) -> None:
    """Give the announced cells up to `stop` their place in their series."""
    for cell in range(history.opened[0], stop):
        if cells.begins[cell]:
            cells.begin_round(history, cell)
        series = history.series[cell]
        history.rounds[cell] = history.rounds[cell - 1] + cells.begins[cell] if cell else 0
        history.rows[cell], cells.previous[cell] = cells.decided(history, series), cells.last[series]
        if cells.last[series] != NONE:
            cells.following[cells.last[series]] = cell
        cells.last[series], history.opened[0] = cell, cell + 1


@kernel
def deliver(history: History, cells: Cells, arrivals: Ints, values: Floats, arrived_at: Ints) -> None:
    """Record some cells' values, each of which came when that many cells had been decided."""
    for i, cell in enumerate(arrivals):
        open_cells(history, cells, arrived_at[i])
        cells.arrivals[cells.arrived[0]], cells.arrived_at[cells.arrived[0]] = cell, history.opened[0]
        cells.arrived[0] += 1
        copy(values[i], history.values[cell])
        series, due = history.series[cell], history.rows[cell] + 1 + history.delay
        at = WAITING if cells.wait else max(due, cells.decided(history, series), cells.latest[series])
        history.seen_at[cell] = cells.latest[series] = at
        first = cell
        for _ in range(min(history.span - 1, history.rows[cell])):
            first = cells.previous[first]
        while first != cells.following[cell]:  # the cells whose span has this row
            if cells.complete_at(history, first) != NEVER:
                cells.settle(history, first, at)
            first = cells.following[first]


def in_rounds(series: Ints, times: Floats, rows: Ints, ranks: Ints) -> tuple[Ints, Flags]:
    """The order in which cells are played, and which of them begin a round.

    They are given series by series, with their times, their rows in their series, and each series' rank by
    name. A round is one time, or without times one row. A time that a series repeats is a further round.
    """
    if (series == series[:1]).all():
        return np.arange(len(series)), np.ones(len(series), bool)
    moments = rows if np.isnan(times).any() else pd.Series(times).groupby(series).cummax().to_numpy()
    turns = turns_in_runs((np.diff(moments, prepend=np.nan) != 0) | (np.diff(series, prepend=-1) != 0))
    rounds = pd.factorize(moments, sort=True)[0] * (turns.max() + 1) + turns
    order = np.argsort(rounds * len(ranks) + ranks[series], kind="stable")
    return order, np.diff(rounds[order], prepend=-1) != 0


def positions(codes: Ints | Rows, count: int) -> list[Ints]:
    """For each code from 0 to `count` less one, where it stands, in order."""
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")  # small types sort by radix
    return np.split(order, np.cumsum(np.bincount(codes, minlength=count))[:-1])


def turns_in_runs(begins: Flags) -> Ints:
    places = np.arange(len(begins))
    return places - np.maximum.accumulate(places * begins)


def no_cells(wait: float = 0.0) -> Cells:
    links, ends = (np.zeros(0, np.int32) for _ in range(5)), (ints(0) for _ in range(4))
    return Cells._make([np.zeros(0, bool), *links, *ends, ints(1), ints(1), wait])


def cells_with_room(cells: Cells, count: int, series: int) -> Cells:
    """A spare cell begins a round, and so ends the one before it."""
    sizes = dict.fromkeys(("previous", "following", "queued_next", "arrivals", "arrived_at"), count)
    sizes |= dict.fromkeys(("last", "latest", "queue_head", "queue_tail"), series)
    arrays: dict[str, Any] = {name: grown(getattr(cells, name), size, NONE) for name, size in sizes.items()}
    return cells._replace(begins=grown(cells.begins, count + 1, True), **arrays)
