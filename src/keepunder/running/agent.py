"""Live use: decide, then observe, one round at a time."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keepunder.clock import seconds_at
from keepunder.engine.history import NEVER
from keepunder.errors import DataError, SettingError, StateError
from keepunder.jit.dispatch import Calls, last_calls
from keepunder.problems.base import Problem
from keepunder.running.feed import by_name
from keepunder.running.roles import live_layout
from keepunder.running.run import Run
from keepunder.running.series import find_series, key_of
from keepunder.running.stream import Stream
from keepunder.state import (
    Entry,
    State,
    check_settings,
    locked,
    new_rows,
    pack,
    read_state,
    saved_problem,
    settings_of,
    unpack,
    write_state,
)
from keepunder.tables import as_table, check_output


class Agent:
    """Makes the very decisions that `replay` would. Outcomes may arrive late, out of order or never.

        agent = Agent(Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y <= 0.25"]))
        y = agent.decide()
        agent.observe(1.0)

    A call that raises leaves the agent as it was.
    """

    def __init__(self, problem: Problem, **settings: Any) -> None:
        self.problem = problem.replace(**settings)
        self._stream: Stream | None = None
        self._saved: Entry | None = None  # stands in for the stream until that is needed
        self._key: str | None = None
        self._oldest_open = 0
        self._calls: Calls = {}

    @property
    def rounds(self) -> int:
        """How many rounds have been decided, which is the number of the next."""
        return stream.engine.rounds if (stream := self._started()) else 0

    def decide(self, known: Mapping[str, Any] | None = None, time: Any = None) -> Any:
        """The next round's decision: a number, or a dictionary of its parts. NaN if it is too early.

        `known` gives the round's known columns and forecasts by name, and `time` its date or time.
        """
        known = by_name(known, "known")
        stream = self._started() or _new_stream(self.problem, known, timed=time is not None)
        engine, feed = stream.engine, stream.feed
        t, mark, announced = engine.rounds, feed.mark(), False
        outer_calls = last_calls.set(self._calls)
        try:
            stream.announce(known, math.nan if time is None else seconds_at(time))
            announced = True
            stream.advance()
        except BaseException:
            feed.rewind(mark)
            if announced and stream is self._stream:
                # The learners were caught halfway, but the record is sound.
                engine.rounds = t
                self._stream, self._saved = None, Entry(stream.name, pack(stream, cache=False))
            raise
        finally:
            last_calls.reset(outer_calls)
        self._stream = stream
        columns = self.problem.columns(feed.layout, engine.players[0].journal.decisions[t : t + 1])
        if len(columns) == 1:
            return columns.popitem()[1].item()
        return {name: column.item() for name, column in columns.items()}

    def observe(
        self,
        outcome: Any,
        past: Mapping[str, Any] | None = None,
        *,
        round: int | None = None,
        time: Any = None,
    ) -> None:
        """Report the outcome of the oldest open round, or of the one named. None gives the round up.

        The outcome is a value, a sequence with one for each target, or a mapping from their names.
        `past` gives the columns that are seen only with it. `time` dates a portfolio's first prices, which
        come before any decision.
        """
        problem, stream = self.problem, self._started()
        if stream is None:
            if not problem.lead:
                raise DataError("no round is open: call decide() first")
            problem = problem if problem.target else problem.replace(target=_names_in(outcome))
            stream = _new_stream(problem, {}, timed=time is not None)
            stream.decide({}, math.nan if time is None else seconds_at(time))
        elif time is not None:
            raise DataError("a round's time goes to decide()")
        seen_at = stream.engine.history.seen_at
        while seen_at.item(self._oldest_open) != NEVER:
            self._oldest_open += 1
        t, outer_calls = self._oldest_open if round is None else round, last_calls.set(self._calls)
        try:
            stream.observe(t, outcome, by_name(past, "past"))
        finally:
            last_calls.reset(outer_calls)
        self.problem, self._stream = problem, stream

    def replay(self, data: Any, *, accept_revisions: bool = False) -> Run:
        """Play the rows of a table as the next rounds. The run's last, unseen rounds are not yet the agent's.

        If the rows and the rounds so far all have times, rows that were played before are not played again.
        """
        found = find_series(self.problem, as_table(data))
        series, *others = [each for each in found if each.key == self._key] or found
        if others or (self._key not in (None, series.key) and self.problem.by):
            raise SettingError("an agent decides about one series: make one for each")
        stream, rows = copy.deepcopy(self._started()), series.rows(self.problem)
        if stream is None:
            stream = Stream([self.problem], series.layout, series.name)
        elif series.layout.time and stream.is_timed:
            rows = new_rows(stream, series.layout, rows, accept_revisions)
        elif series.layout.time and any(map(math.isfinite, stream.engine.history.times)):
            raise DataError(
                "only some rounds so far were given a time, so these rows cannot be matched to them"
            )
        first = stream.engine.rounds
        unseen = stream.play(rows)
        if not stream.engine.rounds:
            raise DataError(f"no row has a value of {', '.join(series.layout.targets)}")
        ahead = copy.deepcopy(stream)
        ahead.look_ahead(unseen)
        run = Run(ahead.records(first))
        self._stream, self._key = stream, self._key or series.key
        return run

    def run(self) -> Run:
        """Every decision so far, and how the limits stand."""
        if (stream := self._started()) is None:
            raise DataError("the agent has made no decision yet")
        return Run(copy.deepcopy(stream).records())

    def save(self, path: str | Path) -> None:
        """Write a state file, open rounds included. Other series in it are kept, if the settings match."""
        check_output(path, (), suffixes=())
        own = self._series()
        with locked(path):
            series = {}
            if Path(path).exists() and Path(path).stat().st_size:
                state = read_state(path)  # so that nothing but a state is ever overwritten
                if state.series.keys() - own.keys():
                    check_settings(state, [self.problem], path)
                    series = state.series
            write_state(State(self.problem.job, [settings_of(self.problem)], series | own), path)

    def __getstate__(self) -> dict[str, Any]:
        """A stream holds addresses that are good in this process only, so a copy gets its snapshot."""
        key, saved = next(iter(self._series().items()), (None, None))
        return {**vars(self), "_stream": None, "_saved": saved, "_key": key, "_calls": {}}

    def _series(self) -> dict[str, Entry]:
        if (stream := self._started()) is None:
            return {}
        return {self._key or key_of(self.problem, stream.feed.layout): Entry(stream.name, pack(stream))}

    def _started(self) -> Stream | None:
        if self._saved:
            self._stream = unpack(self._saved.snapshot, [self.problem], self._saved.name).stream
            self._saved = None
        return self._stream


def load(path: str | Path, problem: Problem | None = None, *, series: str | None = None) -> Agent:
    """The agent that `Agent.save`, `replay` or the command line left in a state file.

    If the file has several series, name one. A problem that has a Python `Loss` must be passed again.
    """
    state = read_state(path)
    if problem is not None:
        check_settings(state, [problem], path)
    agent = Agent(saved_problem(state, path) if problem is None else problem)
    keys = [key for key, entry in state.series.items() if series in (None, entry.name)]
    if len(keys) > 1 or (series is not None and not keys):
        names = [repr(entry.name) for entry in state.series.values()]
        listed = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
        raise StateError(f"{path} holds the series {listed}. Choose one with series=.")
    if keys:
        agent._key, agent._saved = keys[0], state.series[keys[0]]
        agent._started()
    return agent


def _new_stream(problem: Problem, known: Mapping[str, Any], timed: bool) -> Stream:
    layout = live_layout(problem, known, timed)
    return Stream([problem], layout, layout.targets[0] if problem.names_series else None)


def _names_in(outcome: Any) -> list[str]:
    if isinstance(outcome, str) or not hasattr(outcome, "__len__"):
        raise DataError(f"the first prices must be a mapping or a sequence, not {outcome!r}")
    return list(outcome.keys()) if hasattr(outcome, "keys") else [f"x{i}" for i in range(len(outcome))]
