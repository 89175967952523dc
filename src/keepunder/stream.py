"""One series on its way through the engine. Replays, sweeps and live agents all drive one of these."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keepunder.clock import next_time
from keepunder.engine.engine import Engine, Progress
from keepunder.engine.history import NEVER, empty_history
from keepunder.engine.layout import Layout
from keepunder.errors import DataError, SolverError
from keepunder.feed import Feed
from keepunder.methods.players import new_player
from keepunder.problems.base import Problem
from keepunder.record import Record, record_of
from keepunder.tables import Table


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

    def play(self, table: Table, progress: Progress | None = None) -> Table:
        """Decide and score the table's rows. Return those at its end that have no outcome yet."""
        targets = self.feed.targets(table)
        count = int(np.flatnonzero(~np.isnan(targets).all(axis=1)).max(initial=-1)) + 1
        if count:
            rows, first = table.take(slice(count)), self.engine.rounds
            announcement = self.feed.announce(rows)
            values = self.feed.values(rows, targets[:count], announcement.known)
            self.engine.announce(*announcement)
            self.engine.deliver(first, values)
            self._advance(first + count, progress)
        return table.take(slice(count, None))

    def look_ahead(self, unseen: Table) -> None:
        """Decide the rounds to come: the rows given, or else one more if nothing needs to be known of it."""
        engine = self.engine
        if len(unseen):
            engine.announce(*self.feed.announce(unseen))
            self._advance(engine.rounds + len(unseen))
        elif not self.feed.needs_known(unseen):
            self.decide({}, next_time(engine.history.times[: engine.rounds]))

    def decide(self, known: Mapping[str, Any], seconds: float) -> None:
        t = self.engine.rounds
        self.engine.announce(*self.feed.announce_one(known, seconds, lambda _: f"round {t}"))
        self._advance(None)

    def observe(self, t: int, outcome: Any, past: Mapping[str, Any]) -> None:
        history = self.engine.history
        if not 0 <= t < self.engine.rounds or history.seen_at[t] != NEVER:
            raise DataError(f"round {t} is not open: it has been observed already, or not yet decided")
        if history.lead and t and history.seen_at[t - 1] == NEVER:
            raise DataError(
                f"prices must be observed in order, and round {t - 1} is still open; or pass returns"
            )
        self.engine.deliver(
            t, self.feed.values_of_one(outcome, past, history.known[t : t + 1], lambda _: f"round {t}")
        )

    def records(self, first: int = 0) -> list[Record]:
        """How each variant has fared. Decisions are to be shown from round `first` on."""
        return [
            record_of(problem, self.feed, self.engine, player, self.name, first)
            for problem, player in zip(self.problems, self.engine.players, strict=True)
        ]

    def _advance(self, stop: int | None, progress: Progress | None = None) -> None:
        try:
            self.engine.step() if stop is None else self.engine.advance(stop, progress)
        except SolverError:
            self.feed.problem.explain_failure(self.feed.layout)
            raise
        self.feed.problem.explain_failure(self.feed.layout)
