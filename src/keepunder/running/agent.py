"""Live use: decide, then observe, one round at a time."""

import copy
import dataclasses
import functools
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from keepunder.arrays import Floats
from keepunder.clock import seconds_at
from keepunder.engine.layout import Layout
from keepunder.errors import DataError, SettingError, StateError
from keepunder.jit.dispatch import Calls, last_calls
from keepunder.problems.base import Problem
from keepunder.running.batches import conclude, play, read_sound
from keepunder.running.dealing import deal
from keepunder.running.feed import by_name
from keepunder.running.intake import in_periods, named
from keepunder.running.live import Live
from keepunder.running.names import id_of, keyed_by_series, name_of, names_of, sell_outs, split_by_series
from keepunder.running.replay import runs_of
from keepunder.running.roles import live_layouts
from keepunder.running.run import Run
from keepunder.running.saving import Known, opened, pack, record_of, save_blocks, unpack
from keepunder.running.series import find_series, series_of
from keepunder.running.spelling import NotANumber
from keepunder.running.stream import Stream
from keepunder.state.file import Block, read_state
from keepunder.state.lineage import Progress, progress_of
from keepunder.state.settings import saved_problem, settings_of
from keepunder.tables import as_table
from keepunder.text import listed

Home = tuple[Live, int]  # a series' block, and its number there
Method = TypeVar("Method", bound=Callable[..., Any])


def _exclusive(method: Method) -> Method:
    """One thread at a time. A call that brings an empty column's first text is tried again, as a category."""

    @functools.wraps(method)
    def locked(agent: "Agent", /, *arguments: Any, **named: Any) -> Any:
        with agent._lock:
            try:
                return method(agent, *arguments, **named)
            except NotANumber as refusal:
                if not sum(live.make_category(refusal.column) for live in agent._blocks):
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
        self._blocks: list[Live] = []
        self._saved: list[Block] = []  # stand in for the blocks until those are needed
        self._only: str | None = None  # the key of the one series that it decides about, of several saved
        self._homes: dict[str | None, Home] = {}  # by name, of the series that it decides about
        self._lineage: set[bytes] = set()  # the digests of the saved blocks that its own go on from
        self._files: dict[str, Known] = {}  # by their real paths
        self._calls: Calls = {}
        self._lock = threading.RLock()

    @property
    def rounds(self) -> int:
        """How many rounds have been decided, which is the number of the next. Of several series, the most."""
        with self._lock:
            return max((live.stream.rounds(number) for live, number in self._opened().values()), default=0)

    @property
    def outcomes(self) -> int:
        """How many outcomes have been reported, of all series together."""
        with self._lock:
            self._opened()
            return sum(live.stream.engine.timeline.cells.arrived.item() for live in self._blocks)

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
        homes, id = self._started(), id_of(id)
        if series is None and len(homes) == 1:
            ((live, number),) = homes.values()
            return self._decide({live: {number: known}}, seconds, id)[0]
        names = list(homes) if series is None else names_of(series)
        blocks, marks = list(self._blocks), [live.stream.mark() for live in self._blocks]
        try:
            decisions = self._decide_named(names, split_by_series(known, names), seconds, id)
        except BaseException:
            for live, mark in zip(self._blocks, marks, strict=False):
                live.stream.rewind(mark)
            self._settle(blocks if self._blocks else [])
            raise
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
        if not self._opened():
            return self._observe_first_prices(outcome, past, time)
        if time is not None:
            raise DataError("a round's time goes to decide()")
        told = {} if sold_out is None else sell_outs(self.problem, sold_out, self._homes)
        for live, values in self._read(Live.read_outcome, outcome, past, id, round).items():
            outer_calls = last_calls.set(self._calls)
            try:
                live.observe(values, told)
            finally:
                last_calls.reset(outer_calls)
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
        if not self._opened() or (id is None and round is None):
            raise DataError("correct() needs a round that has been observed, named by id= or round=")
        for live, values in self._read(Live.read_correction, outcome, past, id, round).items():
            live.correct(values)

    @_exclusive
    def replay(self, data: Any, *, accept_revisions: bool = False) -> Run:
        """Play the rows of a table as the next rounds. The run's last, unseen rounds are not yet the agent's.

        If the rows and the rounds so far all have times, rows that were played before are not played again.

        Args:
            data: A pandas, polars or Arrow table, a NumPy array, or the path of a file.
            accept_revisions: Learn and score anew on played rows that have since been corrected.
        """
        self._started()
        problem, table = named(self.problem, as_table(data))
        streams, played = [live.stream for live in self._blocks], []
        if not streams:
            problem, self.problem = problem.fitted(table, {}), self.problem.fitted(table, {})
        table = in_periods(problem, table, map(record_of, streams))
        part = find_series(problem, table)
        if self._only:
            if not (own := [i for i, each in enumerate(part.series) if each.key == self._only]):
                raise SettingError(
                    f"the data has no rows for this agent's series, {next(iter(self._homes))!r}"
                )
            part = part.only(own)
        elif len(self._homes) == len(part.series) == 1 and not self.problem.by:
            part = part._replace(series=streams[0].series)  # a live agent may have had no name for its target
        for place, chosen in deal(part.series, part.layout.panel, list(map(_head, streams))):
            own_part = part.only(chosen)
            is_new = place >= len(self._blocks)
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
        self._settle(list(map(Live, streams)))
        return run

    @_exclusive
    def run(self) -> Run:
        """Every decision so far, and how the limits stand."""
        if not (homes := self._started()):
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
        keys = {live.stream.series[number].key for live, number in self._started().values()}
        blocks = [pack(live.stream) for live in self._blocks]
        own = {key: each for key, each in self._progress().items() if key in keys}
        save_blocks(path, self.problem, blocks, own, self._lineage, self._files.get(os.path.realpath(path)))
        self._lineage = {block.digest for block in blocks}
        self._files[os.path.realpath(path)] = Known([settings_of(self.problem)], own)

    def __getstate__(self) -> dict[str, Any]:
        """A stream holds addresses that are good in this process only, so a copy gets its snapshot."""
        with self._lock:
            saved = self._saved or self._packed()
            return {**vars(self), "_blocks": [], "_homes": {}, "_saved": saved, "_calls": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _read(
        self, read: Callable[..., tuple[int, Floats]], outcome: Any, past: Any, id: Any, round: int | None
    ) -> dict[Live, dict[int, Floats]]:
        """For each block, the cells that an outcome speaks of, and their values."""
        homes, past, id = self._homes, by_name(past, "past"), id_of(id)
        if id is not None and round is not None:
            raise DataError("name the round by id= or by round=, not both")
        if len(homes) == 1 and not (
            self.problem.by and hasattr(outcome, "keys") and {*map(name_of, outcome.keys())} == homes.keys()
        ):
            reports = [(*next(iter(homes.values())), outcome, past)]
        else:
            outcomes = keyed_by_series(outcome, "for several series, the outcome")
            if strangers := outcomes.keys() - homes.keys():
                raise DataError(f"{min(strangers)!r} is not one of this agent's series")
            pasts = split_by_series(past, list(outcomes))
            reports = [(*homes[name], outcomes[name], pasts[name]) for name in outcomes]

        marks = {live: live.stream.feed.mark() for live, *_ in reports}
        values: dict[Live, dict[int, Floats]] = {live: {} for live in marks}
        try:
            for live, number, *told in reports:
                cell, row = read(live, number, round if id is None else live.row_named(number, id), *told)
                values[live][cell] = row
        except BaseException:
            for live, mark in marks.items():
                live.stream.feed.rewind(mark)
            raise
        return values

    def _decide(self, rounds: Mapping[Live, Mapping[int, Any]], seconds: float, id: str | None) -> list[Any]:
        """Each block's series come with their known cells."""
        marks = [(live.stream, live.stream.mark(), live.stream.engine.decided) for live in rounds]
        outer_calls, was_read = last_calls.set(self._calls), False
        try:
            for live, known in rounds.items():
                live.read_round(known, seconds, id)
            was_read = True
            return [each for live, known in rounds.items() for each in live.decide([*known], seconds, id)]
        except BaseException:
            for stream, mark, decided in marks:
                stream.rewind(mark)
                stream.engine.decided = decided
            if was_read:  # the learners were caught halfway, but the record is sound
                started = [live.stream for live in self._blocks if live.stream.engine.decided]
                self._saved, self._blocks = [pack(stream, cache=False) for stream in started], []
            raise
        finally:
            last_calls.reset(outer_calls)

    def _decide_named(
        self, names: list[Any], known: Mapping[Any, Any], seconds: float, id: str | None
    ) -> dict[Any, Any]:
        homes = dict(self._homes)
        if not names or any(name not in homes for name in names):
            homes |= self._enrol(names, next(iter(known.values())), timed=not math.isnan(seconds))
        keyed = sorted(names or homes, key=lambda name: homes[name][0].stream.series[homes[name][1]].key)
        rounds: dict[Live, dict[int, Any]] = {}
        places: dict[Live, list[Any]] = {}
        for name in keyed:
            live, number = homes[name]
            rounds.setdefault(live, {})[number] = known[name if names else None]
            places.setdefault(live, []).append(name)
        decisions = dict(
            zip(itertools.chain(*places.values()), self._decide(rounds, seconds, id), strict=True)
        )
        self._homes = homes
        return {name: decisions[name] for name in names or homes}

    def _enrol(self, names: Sequence[str], known: Mapping[str, Any], timed: bool) -> dict[str | None, Home]:
        """Give new series their blocks: those named, or else one for each target."""
        problem, streams = self.problem, [live.stream for live in self._blocks]
        layouts = live_layouts(problem, known, timed) if not streams else _like(streams)
        labels = [tuple(name.split("/", len(problem.by) - 1)) for name in names if name not in self._homes]
        if (
            self._only
            or (problem.by and (len(layouts) > 1 or problem.pivots))
            or (streams and not problem.by)
        ):
            raise DataError("this agent cannot take on a new series live: let it join by replay()")
        if problem.by and (not labels or any(len(each) != len(problem.by) for each in labels)):
            raise DataError(f"name the round's series, by their {'/'.join(problem.by)}: decide(series=[...])")
        found = [
            (series_of(problem, layout.targets, each, len(layouts) == 1), layout)
            for each in (labels if problem.by else [()])
            for layout in layouts
        ]
        homes: dict[str | None, Home] = {}
        for place, chosen in deal([each for each, _ in found], layouts[0].panel, list(map(_head, streams))):
            if place == len(self._blocks):
                self._blocks.append(Live(Stream([problem], found[chosen[0]][1])))
            live = self._blocks[place]
            homes |= {found[i][0].name: (live, live.stream.enrol(found[i][0])) for i in chosen}
        if strangers := set(names) - homes.keys() - self._homes.keys():
            raise DataError(f"{min(strangers)!r} is not one of this agent's series")
        return homes

    def _observe_first_prices(self, outcome: Any, past: Mapping[str, Any] | None, time: Any) -> None:
        if not self.problem.lead:
            raise DataError("no round is open: call decide() first")
        if isinstance(outcome, str) or not hasattr(outcome, "__len__"):
            raise DataError(f"the first prices must be a mapping or a sequence, not {outcome!r}")
        names = list(outcome.keys()) if hasattr(outcome, "keys") else [f"x{i}" for i in range(len(outcome))]
        begun = Agent(self.problem, target=self.problem.target or names)
        begun.decide(time=time)
        begun.observe(outcome, past)
        self.problem = begun.problem
        self._settle(begun._blocks)

    def _progress(self) -> dict[str, Progress]:
        return progress_of(record_of(live.stream) for live in self._blocks)

    def _started(self) -> dict[str | None, Home]:
        """With learners that have followed the whole record."""
        homes = self._opened()
        for live in self._blocks:
            if live.is_stale:
                self._saved, self._blocks = self._packed(), []
                return self._opened()
        return homes

    def _packed(self) -> list[Block]:
        return [pack(live.stream, cache=not live.is_stale) for live in self._blocks]

    def _opened(self) -> dict[str | None, Home]:
        if self._saved:
            self._settle([Live(unpack(block, [self.problem]).stream) for block in self._saved])
            self._saved = []
        return self._homes

    def _settle(self, blocks: list[Live]) -> None:
        self._blocks = blocks
        self._homes = {
            series.name: (live, number)
            for live in blocks
            for number, series in enumerate(live.stream.series)
            if self._only in (None, series.key)
        }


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
    if series is not None:
        agent._only = next((key for key, name in state.series.items() if name == series), None)
        if agent._only is None:
            names = listed([str(name) for name in state.series.values()])
            raise StateError(f"{path} holds the series {names}. Choose one of them with series=.")
    agent._saved = [block for block in state.blocks if series is None or agent._only in block.series]
    agent._lineage = {block.digest for block in agent._saved}
    agent._started()
    agent._files[os.path.realpath(path)] = Known(saved.variants, agent._progress())
    return agent


def _head(stream: Stream) -> Block:
    return Block({series.key: series.name for series in stream.series}, stream.feed.layout.panel, b"")


def _like(streams: Sequence[Stream]) -> list[Layout]:
    """A layout for each target that the streams have."""
    targets = {series.targets for stream in streams for series in stream.series}
    return [dataclasses.replace(streams[-1].feed.layout, targets=each) for each in sorted(targets)]
