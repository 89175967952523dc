"""One series on its way through the engine. Replays, sweeps and live agents all drive one of these."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.clock import HOUR, next_time, show
from keepunder.engine.engine import Engine, Progress
from keepunder.engine.history import NEVER, empty_history
from keepunder.engine.layout import Layout
from keepunder.errors import DataError, SolverError
from keepunder.methods.players import new_player
from keepunder.problems.base import Problem
from keepunder.problems.record import Record
from keepunder.results.standings import record_of
from keepunder.running.feed import Feed
from keepunder.tables import Table

_WHOLE = (int, np.integer)


class Revisions(NamedTuple):
    """Corrections to old rows that the user has accepted. They teach nothing: what was scored stands."""

    rounds: Ints
    cells: Floats  # for each of those: its values, known cells and group, as they are now stated
    times: Floats  # of rows that were added or taken out


def rows_with_outcomes(targets: Floats) -> int:
    """How many rows there are before the empty ones at the end, which are rounds to come."""
    return int(np.flatnonzero(~np.isnan(targets).all(axis=1)).max(initial=-1)) + 1


class Stream:
    """The problems are variants of one, and differ only in settings that the scout does not depend on."""

    def __init__(self, problems: Sequence[Problem], layout: Layout, name: str | None = None) -> None:
        problem = problems[0]
        self.problems = list(problems)
        self.name = name
        self.feed = Feed(problem, layout)
        known, scout = len(layout.known) + len(layout.forecasts), problem.scout(layout)
        history = empty_history(
            known, len(layout.targets), len(layout.past), problem.span, problem.delay, problem.lead
        )
        self.engine = Engine(history, scout, [new_player(each, layout, scout) for each in problems])
        self.revisions = Revisions(ints(0), np.zeros(0), np.zeros(0))
        self._latest = 0, -math.inf  # a number of first rounds, and the latest of their times

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy shares the problems, which own the code at the addresses that the rules hold."""
        memo.update({id(problem): problem for problem in self.problems})
        twin = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    @property
    def is_timed(self) -> bool:
        """Whether every round so far has a time."""
        return not np.isnan(self.engine.history.times[: self.engine.rounds]).any()

    def play(self, table: Table, progress: Progress | None = None) -> Table:
        """Decide and score the table's rows. Return those at its end that have no outcome yet."""
        targets = self.feed.targets(table)
        if count := rows_with_outcomes(targets):
            self._check_prices_in_order(self.engine.rounds)
            self._write_down(table.take(slice(count)), targets[:count])
            self.advance(self.engine.rounds + count, progress)
        return table.take(slice(count, None))

    def look_ahead(self, unseen: Table) -> None:
        """Decide the rounds to come: the rows given, or else one more if nothing needs to be known of it."""
        engine = self.engine
        if len(unseen):
            engine.announce(*self.feed.announce(unseen))
            self.advance(engine.rounds + len(unseen))
        elif not self.feed.needs_known(unseen):
            seconds = next_time(engine.history.times[: engine.rounds])
            if not (self.feed.problem.per and np.isnan(seconds)):  # one row gives no step to guess by
                self.decide({}, seconds)

    def decide(self, known: Mapping[str, Any], seconds: float) -> None:
        self.announce(known, seconds)
        self.advance()

    def announce(self, known: Mapping[str, Any], seconds: float) -> None:
        t = self.engine.rounds
        if not math.isnan(seconds) and seconds < (last := self._latest_time()) - HOUR:  # as summer time ends
            raise DataError(f"round {t}: {show(seconds)} is earlier than a round before it, at {show(last)}")
        cells, group = self.feed.announce_one(known, seconds, lambda _: f"round {t}")
        self.engine.announce_one(cells, seconds, group)

    def observe(self, t: int, outcome: Any, past: Mapping[str, Any]) -> None:
        history = self.engine.history
        if not (
            isinstance(t, _WHOLE) and 0 <= t < self.engine.rounds and history.seen_at.item(int(t)) == NEVER
        ):
            raise DataError(f"round {t} is not open: it has been observed already, or not yet decided")
        self._check_prices_in_order(t)
        mark = self.feed.mark()
        try:
            values = self.feed.values_of_one(outcome, past, history.known[t : t + 1], lambda _: f"round {t}")
        except BaseException:
            self.feed.rewind(mark)
            raise
        self.engine.deliver(t, values)

    def records(self, first: int = 0) -> list[Record]:
        """How each variant has fared. Decisions are to be shown from round `first` on."""
        return [
            record_of(problem, self.feed, self.engine, player, self.name, first)
            for problem, player in zip(self.problems, self.engine.players, strict=True)
        ]

    def advance(self, stop: int | None = None, progress: Progress | None = None) -> None:
        """Decide the announced rounds up to `stop`, or else one live round."""
        try:
            self.engine.step() if stop is None else self.engine.advance(stop, progress)
        except SolverError:
            self.feed.problem.explain_failure(self.feed.layout)
            raise
        self.feed.problem.explain_failure(self.feed.layout)

    def _latest_time(self) -> float:
        (counted, latest), rounds = self._latest, self.engine.rounds
        self._latest = rounds, max([latest, *self.engine.history.times[counted:rounds].tolist()])
        return self._latest[1]

    def _write_down(self, rows: Table, targets: Floats) -> None:
        announcement = self.feed.announce(rows)
        values = self.feed.values(rows, targets, announcement.known)
        self.engine.announce(*announcement)
        self.engine.deliver(self.engine.rounds, values)

    def _check_prices_in_order(self, t: int) -> None:
        if self.engine.history.lead and t and self.engine.history.seen_at[t - 1] == NEVER:
            raise DataError(
                f"prices must be observed in order, and round {t - 1} is still open; or pass returns"
            )
