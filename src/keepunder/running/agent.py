"""Live use: decide, then observe, one round at a time."""

import copy
import functools
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from keepunder.clock import seconds_at
from keepunder.errors import DataError, SettingError, StateError
from keepunder.problems.base import Problem
from keepunder.running.batches import conclude, play, read_sound
from keepunder.running.blocks import Blocks
from keepunder.running.dealing import deal
from keepunder.running.feed import by_name
from keepunder.running.intake import in_periods, named
from keepunder.running.live import Live
from keepunder.running.names import id_of, names_of, sell_outs
from keepunder.running.replay import runs_of
from keepunder.running.rounds import decide, decide_named, read_outcomes
from keepunder.running.run import Run
from keepunder.running.saving import Known, opened, pack, record_of, save_blocks
from keepunder.running.series import find_series
from keepunder.running.spelling import NotANumber
from keepunder.running.stream import Stream
from keepunder.state.file import read_state
from keepunder.state.lineage import Progress, progress_of
from keepunder.state.settings import saved_problem, settings_of
from keepunder.tables import as_table
from keepunder.text import listed

Method = TypeVar("Method", bound=Callable[..., Any])


def _exclusive(method: Method) -> Method:
    """One thread at a time. A call that brings an empty column's first text is tried again, as a category."""

    @functools.wraps(method)
    def locked(agent: "Agent", /, *arguments: Any, **named: Any) -> Any:
        with agent._lock:
            try:
                return method(agent, *arguments, **named)
            except NotANumber as refusal:
                if not sum(live.make_category(refusal.column) for live in agent._blocks.lives):
                    raise
            return locked(agent, *arguments, **named)

    return cast(Method, locked)


class Agent:
    """Makes the very decisions that `replay` would. Outcomes may arrive late, out of order or never.

        agent = Agent(Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y <= 0.25"]))
        y = agent.decide()
        agent.observe(1.0)

    An agent of several series decides a round for all of them at once, and speaks of each by name.
    A call that raises leaves the agent as it was. Threads may share one, and name their rounds by `id`.

    Args:
        problem: What to decide, and under which limits.
        **settings: Any of the problem's settings, to replace its own.
    """

    def __init__(self, problem: Problem, **settings: Any) -> None:
        self.problem = problem.replace(**settings)
        self._blocks = Blocks()
        self._lineage: set[bytes] = set()  # the digests of the saved blocks that its own go on from
        self._files: dict[str, Known] = {}  # by their real paths
        self._lock = threading.RLock()

    @property
    def rounds(self) -> int:
        """How many rounds have been decided, which is the number of the next. Of several series, the most."""
        with self._lock:
            homes = self._blocks.opened(self.problem).values()
            return max((live.stream.rounds(number) for live, number in homes), default=0)

    @property
    def outcomes(self) -> int:
        """How many outcomes have been reported, of all series together."""
        with self._lock:
            self._blocks.opened(self.problem)
            return sum(stream.engine.timeline.cells.arrived.item() for stream in self._blocks.streams)

    @_exclusive
    def decide(
        self,
        known: Mapping[str, Any] | None = None,
        time: Any = None,
        *,
        id: Any = None,
        series: Iterable[Any] | None = None,
    ) -> Any:
        """The next round's decision: a number, or a dictionary of its parts. NaN if it is too early.

        With a horizon there is a list of decisions, and for several series a mapping from their names.

        Args:
            known: The round's known columns and forecasts, by name. Each must be there, as None if it is
                empty, and other names are ignored. With a horizon, a cell may be a list for the rounds to
                come. For several series, it may be a mapping from their names.
            time: The round's date or time.
            id: Your own name for the round, by which to report its outcome. No two rounds may share one.
            series: Those that have a row in this round; by default all so far.
        """
        known, seconds = by_name(known, "known"), math.nan if time is None else seconds_at(time)
        blocks, id = self._blocks, id_of(id)
        homes = blocks.started(self.problem)
        if series is None and len(homes) == 1:
            ((live, number),) = homes.values()
            return decide(blocks, {live: {number: known}}, seconds, id)[0]
        names = list(homes) if series is None else names_of(series)
        decisions = decide_named(blocks, self.problem, names, known, seconds, id)
        return decisions if series is not None or len(decisions) > 1 else decisions.popitem()[1]

    @_exclusive
    def observe(
        self,
        outcome: Any,
        past: Mapping[str, Any] | None = None,
        *,
        id: Any = None,
        round: int | None = None,
        time: Any = None,
        sold_out: Any = None,
    ) -> None:
        """Report the outcome of the oldest open round, or of the one named.

        Args:
            outcome: A value, a sequence with one for each target, or a mapping from their names. For several
                series it maps the names of some of them to theirs. None gives the round up.
            past: The columns that are seen only with the outcome, by name.
            id: The round, as it was named to `decide`.
            round: The round, by its number from 0.
            time: The date of a portfolio's first prices, which come before any decision.
            sold_out: For stock and replenish, True if the shelf ran empty, so that demand was at least the
                outcome. For several series it may map their names. Left out, outcomes that keep equalling
                the stock are taken for sell-outs.
        """
        if not (homes := self._blocks.opened(self.problem)):
            return self._observe_first_prices(outcome, past, time)
        if time is not None:
            raise DataError("a round's time goes to decide()")
        told = {} if sold_out is None else sell_outs(self.problem, sold_out, homes)
        past, id = by_name(past, "past"), id_of(id)
        news = read_outcomes(homes, self.problem, Live.read_outcome, outcome, past, id, round)
        for live, values in news.items():
            live.observe(values, told)
        return None

    @_exclusive
    def correct(
        self, outcome: Any, past: Mapping[str, Any] | None = None, *, id: Any = None, round: int | None = None
    ) -> None:
        """Replace the outcome of a round that has been observed or given up.

        The decisions stand, and the limits count the new outcome. An alarm takes it in at once. Other jobs
        learn their history anew before the next decision, so give them their corrections together.

        Args:
            outcome: As for `observe`.
            past: The past columns that change too.
            id: The round, as it was named to `decide`.
            round: The round, by its number from 0.
        """
        if not (homes := self._blocks.opened(self.problem)) or (id is None and round is None):
            raise DataError("correct() needs a round that has been observed, named by id= or round=")
        past, id = by_name(past, "past"), id_of(id)
        news = read_outcomes(homes, self.problem, Live.read_correction, outcome, past, id, round)
        for live, values in news.items():
            live.correct(values)

    @_exclusive
    def replay(self, data: Any, *, accept_revisions: bool = False) -> Run:
        """Play the rows of a table as the next rounds. The run's last, unseen rounds are not yet the agent's.

        If the rows and the rounds so far all have times, rows that were played before are not played again.

        Args:
            data: A pandas, polars or Arrow table, a NumPy array, or the path of a file.
            accept_revisions: Learn and score anew on played rows that have since been corrected.
        """
        homes, only = self._blocks.started(self.problem), self._blocks.only
        problem, table = named(self.problem, as_table(data))
        streams, played = self._blocks.streams, []
        if not streams:
            problem, self.problem = problem.fitted(table, {}), self.problem.fitted(table, {})
        table = in_periods(problem, table, map(record_of, streams))
        part = find_series(problem, table)
        if only:
            if not (own := [i for i, each in enumerate(part.series) if each.key == only]):
                raise SettingError(f"the data has no rows for this agent's series, {next(iter(homes))!r}")
            part = part.only(own)
        elif len(homes) == len(part.series) == 1 and not self.problem.by:
            part = part._replace(series=streams[0].series)  # a live agent may have had no name for its target
        for place, chosen in deal(part.series, part.layout.panel, self._blocks.heads):
            own_part = part.only(chosen)
            is_new = place >= len(self._blocks.lives)
            stream = Stream([problem], own_part.layout) if is_new else copy.deepcopy(streams[place])
            overlaps = bool(part.layout.time) and stream.is_timed
            if part.layout.time and not overlaps and any(map(math.isfinite, stream.engine.history.times)):
                raise DataError(
                    "only some rounds so far were given a time, so these rows cannot be matched to them"
                )
            stream, batch, failures = read_sound(stream, own_part, accept_revisions, overlaps)
            first = stream.engine.decided
            if batch:
                play(stream, batch)
                streams[place : place + (not is_new)] = [stream]
            played.append((conclude(copy.deepcopy(stream), batch, first) if batch else [], failures))
        (run,) = runs_of(played, table)
        self.problem = problem
        self._blocks.settle(list(map(Live, streams)))
        return run

    @_exclusive
    def run(self) -> Run:
        """Every decision so far, and how the limits stand."""
        if not (homes := self._blocks.started(self.problem)):
            raise DataError("the agent has made no decision yet")
        shown: dict[Live, list[int]] = {}
        for live, number in homes.values():
            shown.setdefault(live, []).append(number)
        run = Run([copy.deepcopy(live.stream).results(numbers)[0] for live, numbers in shown.items()])
        ids = {(name, row): id for name, (live, i) in homes.items() for id, row in live.named(i).items()}
        if ids and "id" not in (lines := run.decisions):
            rows = lines.row - lines.get("step", 1) + 1
            names = lines.get("series", itertools.repeat(None))
            lines.insert(1, "id", [*map(ids.get, zip(names, rows, strict=False))])
        return run

    @_exclusive
    def save(self, path: str | Path) -> None:
        """Write a state file, open rounds included. Other series in it are kept, if the settings match.

        Args:
            path: The file, which `load`, `replay` and the command line can go on from. One that has rounds
                or corrections which this agent lacks is refused.
        """
        homes = self._blocks.started(self.problem).values()
        keys = {live.stream.series[number].key for live, number in homes}
        blocks = [pack(stream) for stream in self._blocks.streams]
        own = {key: each for key, each in self._progress().items() if key in keys}
        save_blocks(path, self.problem, blocks, own, self._lineage, self._files.get(os.path.realpath(path)))
        self._lineage = {block.digest for block in blocks}
        self._files[os.path.realpath(path)] = Known([settings_of(self.problem)], own)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {**vars(self), "_blocks": copy.copy(self._blocks), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _observe_first_prices(self, outcome: Any, past: Mapping[str, Any] | None, time: Any) -> None:
        if not self.problem.lead:
            raise DataError("no round is open: call decide() first")
        if isinstance(outcome, str) or not hasattr(outcome, "__len__"):
            raise DataError(f"the first prices must be a mapping or a sequence, not {outcome!r}")
        names = list(outcome.keys()) if hasattr(outcome, "keys") else [f"x{i}" for i in range(len(outcome))]
        begun = Agent(self.problem, target=self.problem.target or names)
        begun.decide(time=time)
        begun.observe(outcome, past)
        self.problem, self._blocks = begun.problem, begun._blocks

    def _progress(self) -> dict[str, Progress]:
        return progress_of(map(record_of, self._blocks.streams))


def load(
    path: str | Path,
    problem: Problem | None = None,
    *,
    series: str | None = None,
    accept_settings: bool = False,
) -> Agent:
    """The agent that `Agent.save`, `replay` or the command line left in a state file.

    Args:
        path: The state file.
        problem: Needed only if it has a Python `Loss`, since a state holds no code, or to change a setting.
        series: The one series to decide about; by default all that the file has.
        accept_settings: Go on although the problem has other limits or costs than were saved.
    """
    saved = read_state(path)
    agent = Agent(saved_problem(saved, path) if problem is None else problem.fitted(None, saved.variants[0]))
    state = opened(saved, path, [agent.problem], accept_settings)
    only = next((key for key, name in state.series.items() if name == series), None) if series else None
    if series is not None and only is None:
        names = listed([str(name) for name in state.series.values()])
        raise StateError(f"{path} holds the series {names}. Choose one of them with series=.")
    blocks = [block for block in state.blocks if only is None or only in block.series]
    agent._blocks, agent._lineage = Blocks(blocks, only), {block.digest for block in blocks}
    agent._blocks.opened(agent.problem)
    agent._files[os.path.realpath(path)] = Known(saved.variants, agent._progress())
    return agent
