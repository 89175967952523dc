"""Takes a stream one round at a time."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import HOUR, show
from keepunder.engine.history import NEVER
from keepunder.errors import DataError
from keepunder.running.delivery import deliver_decided, estimated
from keepunder.running.future import present, refuse_leap
from keepunder.running.stream import Stream


class Live:
    """Reading changes only what `Stream.rewind` undoes, so a refused call need leave no trace."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.is_stale = False  # whether its record has changed in a way that its learners have not followed
        history, cells = stream.engine.history, slice(stream.engine.decided)
        latest = np.full(len(stream.series), -np.inf)
        np.fmax.at(latest, history.series[cells], history.times[cells])
        self._latest = dict(enumerate(latest.tolist()))  # each series' latest time
        self._open: dict[int, dict[int, int]] = {}  # each series' open rounds, oldest first, and their cells
        for cell in np.flatnonzero(history.seen_at[cells] == NEVER).tolist():
            self._open.setdefault(history.series.item(cell), {})[history.rows.item(cell)] = cell

    def read_round(self, known: Mapping[int, Mapping[str, Any]], seconds: float, id: str | None) -> None:
        """Announce a round, with what is known of each series that has a cell in it."""
        stream = self.stream
        timeline, first = stream.engine.timeline, stream.engine.decided
        for cell, (series, own) in enumerate(known.items(), first):
            row, latest = stream.rounds(series), self._latest.get(series, -math.inf)
            where = functools.partial(self._where, series, row)
            if id is not None and (named := self.named(series).get(id)) is not None:
                raise DataError(f"the id {id!r} is taken: it names {self._where(series, named, 0)}")
            if timeline.cells.wait and math.isnan(seconds):
                raise DataError(f"{where(0)} needs a time, since the delay is a duration")
            if seconds < latest - HOUR:  # as summer time ends
                raise DataError(
                    f"{where(0)}: {show(seconds)} is earlier than a round before it, at {show(latest)}. "
                    "If that one was mistyped, replay the corrected rows with accept_revisions=True."
                )
            if seconds > latest and latest <= present() < seconds:
                refuse_leap(timeline.history.times[stream.cells_by_series()[series]], seconds, where(0))
            cells, group = stream.feed.announce_one(own, seconds, where)
            stream.add_positions(cells, [series], [row])
            account = stream.accounts.of_cell(series, group, row, seconds)
            timeline.announce_one(cell, cells, seconds, account, series, cell == first)

    def decide(self, series: Sequence[int], seconds: float, id: str | None) -> list[Any]:
        """Each series' decision in the round that was read: with a horizon, a list of one for each step."""
        stream, engine = self.stream, self.stream.engine
        cells = range(engine.decided, engine.decided + len(series))
        stream.run(engine.step, cells.stop)
        for cell, own in zip(cells, series, strict=True):
            row = engine.history.rows.item(cell)
            self._open.setdefault(own, {})[row] = cell
            if id is not None:
                stream.ids.setdefault(stream.series[own].key, {})[id] = row
            self._latest[own] = max(self._latest.get(own, -math.inf), seconds)
        steps = [self._shown(player.journal.decisions[cells.start : cells.stop]) for player in engine.players]
        return [*map(list, zip(*steps, strict=True))] if stream.problems[0].has_steps else steps[0]

    def row_named(self, series: int, id: str) -> int:
        if (row := self.named(series).get(id)) is None:
            raise DataError(f"no round has the id {id!r}")
        return row

    def read_outcome(
        self, series: int, row: Any, outcome: Any, past: Mapping[str, Any]
    ) -> tuple[int, Floats]:
        """The cell of one of a series' open rounds, by default the oldest, and its values."""
        stream, awaited = self.stream, self._open.get(series, {})
        if row is None:
            row = next(iter(awaited)) if awaited else stream.rounds(series)
        where = functools.partial(self._where, series, row)
        if not isinstance(row, int | np.integer) or (cell := awaited.get(int(row))) is None:
            raise DataError(
                f"{where(0)} is not open: it has not been decided, or its outcome is in, and needs correct()"
            )
        stream.check_prices_in_order(cell)
        known = stream.engine.history.known[cell : cell + 1]
        return cell, stream.feed.values_of_one(outcome, past, known, where, stream.series[series].targets)

    def observe(self, outcomes: Mapping[int, Floats], sold_out: Mapping[str | None, float]) -> None:
        """`sold_out` has what was said of any series, by its name."""
        engine, cells = self.stream.engine, sorted(outcomes)
        values = outcomes[cells[0]] if len(cells) == 1 else np.concatenate([outcomes[cell] for cell in cells])
        history, names = engine.history, self.stream.series
        told = [sold_out.get(names[history.series[cell]].name, np.nan) for cell in cells] if sold_out else []
        deliver_decided(self.stream, np.array(cells), values, np.array(told) if told else None)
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
        is_decided = isinstance(row, int | np.integer) and 0 <= row < stream.rounds(series)
        if not is_decided or row in self._open.get(series, {}):
            raise DataError(f"{where(0)} has no outcome to correct yet: observe() reports the first")
        cell = int(row if len(stream.series) == 1 else np.flatnonzero(history.series == series)[row])
        known, targets = history.known[cell : cell + 1], stream.series[series].targets
        values = stream.feed.values_of_one(outcome, past, known, where, targets)
        kept = [False] * len(targets) + [name not in past for name in stream.feed.layout.past]
        return cell, np.where(kept, history.values[cell], values)

    def correct(self, outcomes: Mapping[int, Floats]) -> None:
        engine = self.stream.engine
        for cell, values in outcomes.items():
            values, engine.history.floors[[cell]] = estimated(self.stream, np.array([cell]), values)
            engine.history.values[cell] = values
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

    def _shown(self, decisions: Floats) -> list[Any]:
        columns = self.stream.problems[0].columns(self.stream.feed.layout, decisions)
        if len(columns) == 1:
            return columns.popitem()[1].tolist()
        lines = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, line, strict=True)) for line in lines]

    def _where(self, series: int, row: int, _: int) -> str:
        names = self.stream.series
        return f"round {row}" + (f" of {names[series].name}" if len(names) > 1 else "")
