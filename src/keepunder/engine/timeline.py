"""Writes a panel's history: what is known before each cell, and what the cell then reveals."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, ints
from keepunder.engine.cells import NONE, Cells, cells_with_room, deliver, no_cells, open_cells, positions
from keepunder.engine.history import History, empty_history, with_room
from keepunder.jit import copy, kernel

_OF_A_STEP = ("outcomes", "scored_at", "settled", "settled_at")


class Announcement(NamedTuple):
    """What is known of some cells before they are decided."""

    known: Floats
    times: Floats
    accounts: Ints
    series: Ints
    begins: Flags  # whether the cell is the first of its round


class Timeline:
    """There is a history for each step of a horizon. They share all but the outcomes.

    In that of step s, a cell is scored on the outcome that comes s - 1 rows later in its series.
    """

    def __init__(self, history: History, steps: int = 1, wait: float = 0.0) -> None:
        """Outcomes are seen only `wait` seconds after the time of their row."""
        blank = empty_history(0, history.outcomes.shape[1], 0)
        own = {name: getattr(blank, name) for name in _OF_A_STEP}
        self.steps = [history, *(history._replace(settled_count=ints(1), **own) for _ in range(1, steps))]
        self.history = history  # the first step's
        self.cells = no_cells(wait)
        self.room = (0, 0, 0)  # the cells, series and accounts that the arrays can hold
        self._passed_on = 0  # the settled cells that the later steps have been told of

    def announce(self, first: int, news: Announcement) -> None:
        stop = first + len(news.times)
        self.make_room(stop, int(news.series.max(initial=0)) + 1, int(news.accounts.max(initial=0)) + 1)
        history, cells = self.history, slice(first, stop)
        history.known[cells], history.times[cells], history.groups[cells] = news[:3]
        history.series[cells], self.cells.begins[cells] = news.series, news.begins

    def announce_one(
        self, cell: int, known: Floats, seconds: float, account: int, series: int, begins: bool
    ) -> None:
        self.make_room(cell + 1, series + 1, account + 1)
        history = self.history
        history.known[cell], history.times[cell], history.groups[cell] = known, seconds, account
        history.series[cell], self.cells.begins[cell] = series, begins
        self.cells.begins[cell + 1] = True  # a longer round may have been refused here

    def deliver(self, arrivals: Ints, values: Floats, arrived_at: Ints) -> None:
        """Write down what some cells revealed. No cell sees it before its time."""
        deliver(self.history, self.cells, arrivals, values, arrived_at)
        if len(self.steps) > 1:
            origins = arrivals.astype(np.int64)
            for later in self.steps[1:]:
                _pass_outcomes_on(self.history, self.cells, arrivals, origins, later)

    def open(self, stop: int) -> None:
        """Make the cells up to `stop` ready to be played."""
        open_cells(self.history, self.cells, stop)
        if len(self.steps) > 1:
            self._pass_on()

    def is_all_seen(self, count: int) -> bool:
        """Whether there are just that many cells, and the next round will see the values of them all."""
        is_prompt = not (self.cells.wait or self.history.delay)
        return is_prompt and self.cells.arrived.item() == count == self.history.opened.item()

    def by_series(self, stop: int, count: int) -> list[Ints]:
        """The cells of each of that many series, up to `stop`."""
        return positions(self.history.series[:stop], count)

    def rounds(self, series: int) -> int:
        """How many of the series' cells have been opened."""
        cell = self.cells.last.item(series) if series < self.room[1] else NONE
        return self.history.rows.item(cell) + 1 if cell != NONE else 0

    def make_room(self, cells: int, series: int, accounts: int) -> None:
        room = self.room
        if cells <= room[0] and series <= room[1] and accounts <= room[2]:
            return
        cells, series, _ = self.room = max(cells + 64, room[0]), max(series, room[1]), max(accounts, room[2])
        first = with_room(self.history, cells)
        further = (with_room(history, cells, _OF_A_STEP) for history in self.steps[1:])
        self.history, self.steps = first, [first]
        for history in further:
            own = {name: getattr(history, name) for name in (*_OF_A_STEP, "settled_count")}
            self.steps.append(first._replace(**own))
        self.cells = cells_with_room(self.cells, cells, series)

    def _pass_on(self) -> None:
        first, self._passed_on = self._passed_on, self.history.settled_count.item()
        origins = self.history.settled[first : self._passed_on].copy()
        for later in self.steps[1:]:
            _pass_releases_on(self.history, self.cells, first, origins, later)


@kernel
def _pass_outcomes_on(history: History, cells: Cells, arrivals: Ints, origins: Ints, later: History) -> None:
    """`origins` are the cells that the step before scores on the arrivals. Each moves one row back."""
    for i, cell in enumerate(arrivals):
        origin = origins[i] = cells.before(origins[i])
        if origin != NONE:
            copy(history.outcomes[cell], later.outcomes[origin])
            later.scored_at[origin] = history.scored_at[cell]


@kernel
def _pass_releases_on(history: History, cells: Cells, first: int, origins: Ints, later: History) -> None:
    """Likewise for the settled cells from the place `first` on, which a duration may have kept until now."""
    for i in range(len(origins)):
        origin = origins[i] = cells.before(origins[i])
        if origin != NONE:
            later.scored_at[origin] = history.scored_at[history.settled[first + i]]
            later.add_settled(origin, history.settled_at[first + i])
