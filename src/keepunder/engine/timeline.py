"""Writes a panel's history: what is known before each cell, and what the cell then reveals."""

from typing import NamedTuple

from keepunder.arrays import Flags, Floats, Ints, Rows, ints
from keepunder.engine.cells import NONE, cells_with_room, deliver, no_cells, open_cells, positions
from keepunder.engine.history import History, empty_history, with_room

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
        self.cells = no_cells(wait)
        self.room = (0, 0, 0)  # the cells, series and accounts that the arrays can hold
        self._passed_on = 0  # the settled cells that the later steps have been told of

    @property
    def history(self) -> History:
        return self.steps[0]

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
        history = self.steps[0]
        history.known[cell], history.times[cell], history.groups[cell] = known, seconds, account
        history.series[cell], self.cells.begins[cell] = series, begins
        self.cells.begins[cell + 1] = True  # a longer round may have been refused here

    def deliver(self, arrivals: Ints, values: Floats, arrived_at: Ints) -> None:
        """Write down what some cells revealed. No cell sees it before its time."""
        first = self.steps[0]
        origins: Ints | Rows = arrivals
        deliver(first, self.cells, arrivals, values, arrived_at)
        for history in self.steps[1:]:
            origins = self.cells.previous[origins]
            origins, arrivals = origins[origins != NONE], arrivals[origins != NONE]
            history.outcomes[origins] = first.outcomes[arrivals]
            history.scored_at[origins] = first.scored_at[arrivals]

    def open(self, stop: int) -> None:
        """Make the cells up to `stop` ready to be played."""
        open_cells(self.steps[0], self.cells, stop)
        if len(self.steps) > 1:
            self._pass_on()

    def by_series(self, stop: int, count: int) -> list[Ints]:
        """The cells of each of that many series, up to `stop`."""
        return positions(self.history.series[:stop], count)

    def last_cell(self, series: int) -> int:
        """Of those that have been opened; negative if there is none."""
        return self.cells.last.item(series) if series < len(self.cells.last) else NONE

    def make_room(self, cells: int, series: int, accounts: int) -> None:
        room = self.room
        if cells <= room[0] and series <= room[1] and accounts <= room[2]:
            return
        cells, series, _ = self.room = max(cells + 64, room[0]), max(series, room[1]), max(accounts, room[2])
        first = with_room(self.history, cells)
        further = (with_room(history, cells, _OF_A_STEP) for history in self.steps[1:])
        self.steps = [first]
        for history in further:
            own = {name: getattr(history, name) for name in (*_OF_A_STEP, "settled_count")}
            self.steps.append(first._replace(**own))
        self.cells = cells_with_room(self.cells, cells, series)

    def _pass_on(self) -> None:
        news = slice(self._passed_on, self.history.settled_count[0])
        origins: Ints | Rows = self.history.settled[news]
        moments = self.history.settled_at[news]
        scored_at = self.history.scored_at[origins]  # which a duration may have left open until now
        self._passed_on = news.stop
        for history in self.steps[1:]:
            origins = self.cells.previous[origins]
            origins, moments, scored_at = (each[origins != NONE] for each in (origins, moments, scored_at))
            history.scored_at[origins] = scored_at
            places = slice(history.settled_count[0], history.settled_count[0] + len(origins))
            history.settled[places], history.settled_at[places] = origins, moments
            history.settled_count[0] = places.stop
