"""Takes a stream one round at a time."""

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import HOUR, show
from keepunder.engine.history import NEVER
from keepunder.errors import DataError
from keepunder.problems.base import Where
from keepunder.running.delivery import deliver_decided, estimated
from keepunder.running.future import present, refuse_leap
from keepunder.running.stream import Stream

_WHOLE = (int, np.integer)


class Live:
    """Reading changes only what `Stream.rewind` undoes, so a refused call need leave no trace."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.is_stale = False  # whether its record has changed in a way that its learners have not followed
        history, cells = stream.engine.history, slice(stream.engine.decided)
        latest = np.full(len(stream.series), -np.inf)
        np.fmax.at(latest, history.series[cells], history.times[cells])
        self._latest = defaultdict(lambda: -math.inf, enumerate(latest.tolist()))  # each series' latest time
        self._open = defaultdict[int, dict[int, int]](dict)  # each series' open rounds, oldest first: cells
        for cell in np.flatnonzero(history.seen_at[cells] == NEVER).tolist():
            self._open[history.series.item(cell)][history.rows.item(cell)] = cell

    def read_round(self, known: Mapping[int, Mapping[str, Any]], seconds: float, id: str | None) -> None:
        """Announce a round, with what is known of each series that has a cell in it."""
        stream = self.stream
        timeline = stream.engine.timeline
        cell = first = stream.engine.decided
        for series, own in known.items():
            row = stream.rounds(series)
            where = functools.partial(self._where, series, row)
            if id is not None and (named := self.named(series).get(id)) is not None:
                raise DataError(f"the id {id!r} is taken: it names {self._where(series, named, 0)}")
            if timeline.cells.wait or not math.isnan(seconds):
                self._check_time(series, seconds, where)
            cells, group = stream.feed.announce_one(own, seconds, where)
            if stream.positions:
                stream.add_positions(cells, [series], [row])
            account = stream.accounts.of_cell(series, group, row, seconds)
            timeline.announce_one(cell, cells, seconds, account, series, cell == first)
            cell += 1

    def decide(self, series: Collection[int], seconds: float, id: str | None) -> list[Any]:
        """Each series' decision in the round that was read: with a horizon, a list of one for each step."""
        stream, engine = self.stream, self.stream.engine
        first = cell = engine.decided
        stream.run(engine.step, first + len(series))
        for own in series:
            row = engine.timeline.history.rows.item(cell)
            self._open[own][row] = cell
            if id is not None:
                stream.ids.setdefault(stream.series[own].key, {})[id] = row
            if seconds > self._latest[own]:
                self._latest[own] = seconds
            cell += 1
        if not stream.feed.problem.has_steps:
            return self._shown(engine.players[0].journal.decisions[first:cell])
        shown = self._shown(np.concatenate([each.journal.decisions[first:cell] for each in engine.players]))
        return [shown[own :: len(series)] for own in range(len(series))]

    def row_named(self, series: int, id: str) -> int:
        if (row := self.named(series).get(id)) is None:
            raise DataError(f"no round has the id {id!r}")
        return row

    def read_outcome(
        self, series: int, row: Any, outcome: Any, past: Mapping[str, Any]
    ) -> tuple[int, Floats]:
        """The cell of one of a series' open rounds, by default the oldest, and its values."""
        stream, awaited = self.stream, self._open[series]
        if row is None:
            row = next(iter(awaited)) if awaited else stream.rounds(series)
        where = functools.partial(self._where, series, row)
        if not isinstance(row, _WHOLE) or (cell := awaited.get(int(row))) is None:
            raise DataError(
                f"{where(0)} is not open: it has not been decided, or its outcome is in, and needs correct()"
            )
        stream.check_prices_in_order(cell)
        known = stream.engine.history.known[cell : cell + 1]
        return cell, stream.feed.values_of_one(outcome, past, known, where, stream.series[series].targets)

    def observe(self, outcomes: Mapping[int, Floats], sold_out: Mapping[str | None, float]) -> None:
        """`sold_out` has what was said of any series, by its name."""
        stream, history, cells = self.stream, self.stream.engine.timeline.history, sorted(outcomes)
        values = outcomes[cells[0]] if len(cells) == 1 else np.concatenate([outcomes[cell] for cell in cells])
        told = None
        if sold_out:
            told = np.array([sold_out.get(stream.series[own].name, np.nan) for own in history.series[cells]])
        deliver_decided(stream, np.array(cells), values, told)
        for cell in cells:
            del self._open[history.series.item(cell)][history.rows.item(cell)]

    def read_correction(
        self, series: int, row: Any, outcome: Any, past: Mapping[str, Any]
    ) -> tuple[int, Floats]:
        """The cell of a round that has been observed, and its new values. Past cells not given stay."""
        stream, history = self.stream, self.stream.engine.history
        where = functools.partial(self._where, series, row)
        if history.lead:
            raise DataError("a price cannot be corrected, since it sets the next return too; a return can")
        is_decided = isinstance(row, _WHOLE) and 0 <= row < stream.rounds(series)
        if not is_decided or row in self._open[series]:
            raise DataError(f"{where(0)} has no outcome to correct yet: observe() reports the first")
        cell = int(row if len(stream.series) == 1 else np.flatnonzero(history.series == series)[row])
        known, targets = history.known[cell : cell + 1], stream.series[series].targets
        values = stream.feed.values_of_one(outcome, past, known, where, targets)
        kept = [False] * len(targets) + [name not in past for name in stream.feed.layout.past]
        return cell, np.where(kept, history.values[cell], values)

    def correct(self, outcomes: Mapping[int, Floats]) -> None:
        engine, self.stream.checkpoints = self.stream.engine, []
        for cell, values in outcomes.items():
            engine.history.values[cell], engine.history.floors[[cell]] = estimated(
                self.stream, np.array([cell]), values
            )
            self.is_stale = self.is_stale or not self.stream.problems[0].amend(engine, cell)

    def make_category(self, name: str) -> bool:
        """Take a column for a category after all, if it has had nothing but empty cells."""
        feed, history = self.stream.feed, self.stream.engine.history
        layout, decided = feed.layout, self.stream.engine.decided
        if name in layout.known and name not in feed.problem.needs:
            cells = history.known[:decided, layout.known.index(name)]
        elif name in layout.past:
            cells = history.values[:decided, len(layout.targets) + layout.past.index(name)]
        else:
            return False
        if name in feed.codes or not np.isnan(cells).all():
            return False
        feed.layout, feed.codes[name] = replace(layout, categories=(*layout.categories, name)), {}
        self.is_stale = True
        return True

    def named(self, series: int) -> Mapping[str, int]:
        """The series' rounds that have an id."""
        return self.stream.ids.get(self.stream.series[series].key, {})

    def _check_time(self, series: int, seconds: float, where: Where) -> None:
        latest = self._latest[series]
        if math.isnan(seconds):
            raise DataError(f"{where(0)} needs a time, since the delay is a duration")
        if seconds < latest - HOUR:  # as summer time ends
            raise DataError(
                f"{where(0)}: {show(seconds)} is earlier than a round before it, at {show(latest)}. "
                "If that one was mistyped, replay the corrected rows with accept_revisions=True."
            )
        if -math.inf < latest <= present() < seconds:
            cells = self.stream.cells_by_series()[series]
            refuse_leap(self.stream.engine.history.times[cells], seconds, where(0))

    def _shown(self, decisions: Floats) -> list[Any]:
        feed = self.stream.feed
        columns = feed.problem.columns(feed.layout, decisions)
        if len(columns) == 1:
            return columns.popitem()[1].tolist()
        if len(decisions) == 1:
            return [{name: column.item() for name, column in columns.items()}]
        lines = zip(*map(np.ndarray.tolist, columns.values()), strict=True)
        return [dict(zip(columns, line, strict=True)) for line in lines]

    def _where(self, series: int, row: int, _: int) -> str:
        names = self.stream.series
        return f"round {row}" + (f" of {names[series].name}" if len(names) > 1 else "")
