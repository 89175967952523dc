"""One panel on its way through the engine. Replays, sweeps and live agents all drive one of these."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.clock import TAIL, next_time
from keepunder.engine.history import NEVER
from keepunder.engine.layout import Layout, Series
from keepunder.errors import DataError, SolverError
from keepunder.methods.players import new_engine
from keepunder.problems.base import Problem
from keepunder.problems.record import Checkpoint
from keepunder.results.panel import Names, PanelResult
from keepunder.running.accounts import Accounts
from keepunder.running.feed import Feed
from keepunder.state.revising import Revisions


class Stream:
    """The problems are variants of one, and differ only in settings that the scout does not depend on."""

    def __init__(self, problems: Sequence[Problem], layout: Layout) -> None:
        self.problems, layout = list(problems), problems[0].with_position(layout)
        self.series: list[Series] = []
        self.numbers: dict[str, int] = {}  # of the series, by key
        self.ids: dict[str, dict[str, int]] = {}  # by key: the rounds that the user has named
        self.positions: dict[str, dict[int, list[float]]] = {}  # real shelves or holdings, by key and round
        self.feed = Feed(problems[0], layout)
        self.accounts = Accounts(problems[0], bool(layout.time))
        self.engine = new_engine(problems, layout)
        self.revisions: Revisions | None = None  # accepted, and still to be learnt from
        self.checkpoints: list[Checkpoint] = []  # which spare an explanation the rounds before them
        self.joining: list[int] = []  # new assets, whose old prices are no revision

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy shares the problems, which own the code at the addresses that the rules hold."""
        memo.update({id(problem): problem for problem in self.problems})
        twin = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    @property
    def is_timed(self) -> bool:
        """Whether every cell so far has a time."""
        return not np.isnan(self.engine.history.times[: self.engine.decided]).any()

    def enrol(self, series: Series) -> int:
        """The series' number in this panel."""
        if (number := self.numbers.setdefault(series.key, len(self.series))) == len(self.series):
            self.series.append(series)
            self.accounts.since[number] = series.since
        return number

    def rounds(self, series: int) -> int:
        return self.engine.timeline.rounds(series)

    def rounds_by_series(self) -> Ints:
        return np.bincount(self.engine.history.series[: self.engine.decided], minlength=len(self.series))

    def cells_by_series(self) -> list[Ints]:
        return self.engine.timeline.by_series(self.engine.decided, len(self.series))

    def add_positions(self, known: Floats, series: Sequence[int] | Ints, rows: Sequence[int] | Ints) -> None:
        """Write those that were stated for these cells' rounds, unless a cell has its own."""
        width = len(self.feed.layout.position)
        for cell, (number, row) in enumerate(zip(series, rows, strict=True) if self.positions else ()):
            stated = self.positions.get(self.series[number].key, {}).get(row)
            if stated and np.isnan(known[cell, -width]):
                known[cell, -width:][: len(stated)] = stated  # targets may have joined since

    def note_position(self) -> None:
        """One that the settings state is kept until its round is played, as a real shelf is."""
        problem, played = self.problems[0], self.engine.decided
        if stated := problem.position_to_come(self.feed.layout):
            waiting = self.positions.get(key := self.series[0].key, {})
            self.positions[key] = {row: cells for row, cells in waiting.items() if row >= played}
            self.positions[key][played + problem.committed] = stated

    def mark(self) -> tuple[Any, ...]:
        return len(self.series), self.feed.mark(), self.accounts.mark(), self.revisions

    def rewind(self, mark: tuple[Any, ...]) -> None:
        """Forget what was read since the mark."""
        count, feed, accounts, self.revisions = mark
        while len(self.series) > count:
            del self.numbers[self.series.pop().key]
        self.feed.rewind(feed)
        self.accounts.rewind(accounts)

    def run(self, engine_method: Callable[..., None], *arguments: Any) -> None:
        """Let the engine decide, and raise what its compiled code could not."""
        try:
            engine_method(*arguments)
        except SolverError:
            self.feed.problem.explain_failure(self.feed.layout)
            raise
        self.feed.problem.explain_failure(self.feed.layout)

    def check_prices_in_order(self, t: int) -> None:
        if self.engine.timeline.history.lead and t and self.engine.history.seen_at[t - 1] == NEVER:
            raise DataError(
                f"prices must be observed in order, and round {t - 1} is still open; or pass returns"
            )

    def times_after(self, count: int, stated: Sequence[Floats] = ()) -> Floats:
        """For each series, the times of that many more rounds: first any that are stated, then guesses."""
        later = np.empty((len(self.series), count))
        for series, cells in enumerate(self.cells_by_series() if count else ()):
            own = stated[series][:count] if stated else np.zeros(0)
            recent = np.concatenate((self.engine.history.times[cells[-TAIL:]], own))
            later[series] = *own, *_guesses(recent.tobytes(), count - len(own))
        return later

    def results(
        self, shown: Sequence[int], first: int = 0, stated: Sequence[Floats] = ()
    ) -> list[PanelResult]:
        """How each variant has fared. Those series' decisions are to be shown, from the cell `first` on."""
        names = Names(list(self.series), list(self.feed.groups), list(self.accounts))
        later = self.times_after(self.problems[0].steps - 1, stated)
        saved = self.checkpoints if len(self.problems) == 1 else []
        return [
            PanelResult(problem, self.feed.layout, self.engine, variant, names, shown, first, later, saved)
            for variant, problem in enumerate(self.problems)
        ]


@functools.lru_cache(256)
def _guesses(recent: bytes, count: int) -> tuple[float, ...]:
    """Remembered, since most series of a panel end alike."""
    times = np.frombuffer(recent)
    for _ in range(count):
        times = np.append(times, next_time(times))
    return tuple(times[len(times) - count :])
