"""Lets learners that know only one series work within a panel."""

from collections.abc import Callable, Iterator

import numpy as np

from keepunder.arrays import Flags, Ints, Rows, grown, ints
from keepunder.engine.history import History, empty_history, with_room
from keepunder.engine.layout import Layout
from keepunder.engine.parts import Scout
from keepunder.engine.roster import Roster
from keepunder.engine.samples import Samples
from keepunder.jit import copy, kernel


class Lane:
    """One series' part of a panel's history, as a history of its own. It has no columns of later rounds."""

    def __init__(self, layout: Layout, span: int, delay: int) -> None:
        widths = len(layout.known) + len(layout.forecasts), len(layout.targets), len(layout.past)
        self.history = empty_history(*widths, span, delay)
        self.cells = ints(0)  # each round's cell in the panel
        self.rounds = 0
        self._is_settled = np.zeros(0, bool)
        self._awaited, self._awaited_count = ints(0), 0  # the rounds that are not settled yet

    def follow(self, panel: History, cells: Ints, settled: Ints) -> None:
        """Take in the series' new cells, and its new places in the panel's list of settled ones."""
        first, self.rounds = self.rounds, self.rounds + len(cells)
        if len(self.cells) < self.rounds:
            self.cells = grown(self.cells, self.rounds)
            self._is_settled = grown(self._is_settled, len(self.cells))
            self.history = with_room(self.history, len(self.cells))
        self.cells[first : self.rounds] = cells
        count = self._awaited_count + len(cells)
        self._awaited = grown(self._awaited, count)
        self._awaited_count = _follow(
            panel,
            self.cells[: self.rounds],
            first,
            settled,
            self._awaited[:count],
            self._is_settled,
            self.history,
        )


@kernel
def _follow(
    panel: History, cells: Ints, first: int, settled: Ints, awaited: Ints, is_settled: Flags, own: History
) -> int:
    """The rounds from `first` on are new, and go at the end of `awaited`. Return how many of those remain."""
    for row in range(first, len(cells)):
        copy(panel.known[cells[row], : own.known.shape[1]], own.known[row])
        own.times[row], awaited[len(awaited) - len(cells) + row] = panel.times[cells[row]], row
    for row in awaited:
        copy(panel.values[cells[row]], own.values[row])
        copy(panel.outcomes[cells[row]], own.outcomes[row])
        own.seen_at[row], own.scored_at[row] = panel.seen_at[cells[row]], panel.scored_at[cells[row]]
    for place in settled:
        row = panel.rows[panel.settled[place]]
        own.add_settled(row, np.searchsorted(cells, panel.settled_at[place]))
        is_settled[row] = True
    count = 0
    for row in awaited:
        awaited[count] = row
        count += not is_settled[row]
    return count


def news_by_series(panel: History, cells: range, settled: range) -> Iterator[tuple[int, Ints, Ints]]:
    """Each series that has any of those cells or places among the settled, and which it has."""
    parts = [
        _grouped(panel.series[cells.start : cells.stop], cells.start),
        _grouped(panel.series[panel.settled[settled.start : settled.stop]], settled.start),
    ]
    for series in sorted(parts[0].keys() | parts[1].keys()):
        yield series, parts[0].get(series, ints(0)), parts[1].get(series, ints(0))


def _grouped(series: Rows, first: int) -> dict[int, Ints]:
    if len(series) <= 1:  # as in a live step
        return {own: np.array([first]) for own in series.tolist()}
    order = np.argsort(series, kind="stable")
    distinct, starts = np.unique(series[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(first + order, starts[1:]), strict=False))


class Apart:
    """A scout for a panel whose series share their limits, but each learn alone."""

    def __init__(self, new_lane: Callable[[], Lane], new_scout: Callable[[], Scout]) -> None:
        self._lanes, self._scouts = Roster(new_lane), Roster(new_scout)
        self._scouts.grow(1)
        self.experts, self.context_width = self._scouts[0].experts, self._scouts[0].context_width
        self._table = np.zeros((0, 0))
        self._heard = 0

    def survey(self, history: History, start: int, stop: int) -> Samples:
        for roster in (self._lanes, self._scouts):
            roster.grow(int(history.series[start:stop].max()) + 1)
        settled = range(self._heard, int(np.searchsorted(history.settled_at, stop)))
        self._heard, found = settled.stop, []
        for series, cells, places in news_by_series(history, range(start, stop), settled):
            lane = self._lanes[series]
            lane.follow(history, cells, places)
            first = lane.rounds - len(cells)
            while first < lane.rounds:
                found.append((lane.cells, self._scouts[series].survey(lane.history, first, lane.rounds)))
                first += len(found[-1][1].sizes)
        return self._gathered(found, start, stop)

    def _gathered(self, found: list[tuple[Ints, Samples]], start: int, stop: int) -> Samples:
        """The series' samples as one, with their rounds turned into the panel's cells."""
        most = np.max([own.sizes.max(axis=0) for _, own in found], axis=0) + 1
        if not self._table.size:
            self._table = np.zeros((0, found[0][1].table.shape[1]))
        self._table = grown(self._table, stop)
        rows, sizes = np.empty((stop - start, most.sum()), np.int32), ints(stop - start, len(most))
        context = np.empty((stop - start, self.context_width))
        samples = Samples(start, self._table, rows, np.cumsum(most) - most, sizes, context)
        for cells, own in found:
            places = cells[own.first : own.first + len(own.sizes)] - start
            sizes[places], context[places] = own.sizes, own.context
            _relist(own, cells, samples)
        return samples


@kernel
def _relist(own: Samples, cells: Ints, samples: Samples) -> None:
    for t in range(own.first, own.first + len(own.sizes)):
        for expert in range(len(own.starts)):
            listed = samples.rows[cells[t] - samples.first, samples.starts[expert] :]
            for i, row in enumerate(own.of(t, expert)[0]):
                listed[i] = cells[row]
                for term, value in enumerate(own.table[row]):
                    samples.table[cells[row], term] = value
