"""Live use: decide, then observe, one round at a time."""

import copy
import math
from collections.abc import Mapping
from typing import Any

from keepunder.clock import seconds_at
from keepunder.engine.history import NEVER
from keepunder.errors import DataError, SettingError
from keepunder.feed import live_layout
from keepunder.problems.base import Problem
from keepunder.run import Run
from keepunder.series import find_series
from keepunder.stream import Stream
from keepunder.tables import as_table


class Agent:
    """Makes the very decisions that `replay` would. Outcomes may arrive late, out of order or never.

    agent = Agent(Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y <= 0.25"]))
    y = agent.decide()
    agent.observe(1.0)
    """

    def __init__(self, problem: Problem, **settings: Any) -> None:
        self.problem = problem.replace(**settings)
        self._stream: Stream | None = None
        self._oldest_open = 0

    @property
    def rounds(self) -> int:
        """How many rounds have been decided, which is the number of the next."""
        return self._stream.engine.rounds if self._stream else 0

    def decide(self, known: Mapping[str, Any] | None = None, time: Any = None) -> Any:
        """The next round's decision: a number, or a dictionary if it has several parts. NaN if it is too early.

        `known` gives the round's known columns and forecasts by name, and `time` its date or time.
        """
        known = {} if known is None else dict(known)
        if self._stream is None:
            self._stream = Stream([self.problem], live_layout(self.problem, known))
        stream, t = self._stream, self.rounds
        stream.decide(known, math.nan if time is None else seconds_at(time))
        columns = self.problem.columns(
            stream.feed.layout, stream.engine.players[0].journal.decisions[t : t + 1]
        )
        decision = {name: column.item() for name, column in columns.items()}
        return decision.popitem()[1] if len(decision) == 1 else decision

    def observe(
        self, outcome: Any, past: Mapping[str, Any] | None = None, *, round: int | None = None
    ) -> None:
        """Report the outcome of the oldest open round, or of the one named. None gives the round up.

        The outcome is a value, a sequence with one for each target, or a mapping from their names.
        `past` gives the columns that are seen only with it.
        """
        if self.rounds < self.problem.lead:  # the first prices come before any decision
            if self._stream is None and not self.problem.target:
                names = outcome.keys() if hasattr(outcome, "keys") else (f"x{i}" for i in range(len(outcome)))
                self.problem = self.problem.replace(target=list(names))
            self.decide()
        if self._stream is None:
            raise DataError("no round is open: call decide() first")
        while (
            self._oldest_open < self.rounds
            and self._stream.engine.history.seen_at[self._oldest_open] != NEVER
        ):
            self._oldest_open += 1
        self._stream.observe(
            self._oldest_open if round is None else round, outcome, {} if past is None else dict(past)
        )

    def replay(self, data: Any) -> Run:
        """Play the rows of a table as the next rounds. The run's last, unseen rounds are not yet the agent's."""
        (name, layout, table), *others = find_series(self.problem, as_table(data))
        if others:
            raise SettingError("an agent decides about one series: make one for each")
        if self._stream is None:
            self._stream = Stream([self.problem], layout, name)
        first = self.rounds
        unseen = self._stream.play(table.in_time_order(layout.time))
        ahead = copy.deepcopy(self._stream)
        ahead.look_ahead(unseen)
        return Run(ahead.records(first))

    def run(self) -> Run:
        """Every decision so far, and how the limits stand."""
        if self._stream is None:
            raise DataError("the agent has made no decision yet")
        return Run(copy.deepcopy(self._stream).records())
