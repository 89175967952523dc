"""Takes a stream one round at a time."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import HOUR, show
from keepunder.engine.history import NEVER
from keepunder.errors import DataError
from keepunder.running.stream import Stream


class Live:
    """Reading changes only what `Stream.rewind` undoes, so a refused call need leave no trace."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        history, cells = stream.engine.history, slice(stream.engine.decided)
        latest = np.full(len(stream.series), -np.inf)
        np.fmax.at(latest, history.series[cells], history.times[cells])
        self._latest = dict(enumerate(latest.tolist()))  # each series' latest time
        self._open: dict[int, dict[int, int]] = {}  # each series' open rounds, oldest first, and their cells
        for cell in np.flatnonzero(history.seen_at[cells] == NEVER).tolist():
            self._open.setdefault(history.series.item(cell), {})[history.rows.item(cell)] = cell

    def read_round(self, known: Mapping[int, Mapping[str, Any]], seconds: float) -> None:
        """Announce a round, with what is known of each series that has a cell in it."""
        stream = self.stream
        timeline, first = stream.engine.timeline, stream.engine.decided
        for cell, (series, own) in enumerate(known.items(), first):
            row, latest = stream.rounds(series), self._latest.get(series, -math.inf)
            where = functools.partial(self._where, series, row)
            if seconds < latest - HOUR:  # as summer time ends
                raise DataError(
                    f"{where(0)}: {show(seconds)} is earlier than a round before it, at {show(latest)}"
                )
            cells, group = stream.feed.announce_one(own, seconds, where)
            account = stream.accounts.of_cell(series, group, row, seconds)
            timeline.announce_one(cell, cells, seconds, account, series, cell == first)

    def decide(self, series: Sequence[int], seconds: float) -> list[Any]:
        """Each series' decision in the round that was read: with a horizon, a list of one for each step."""
        stream, engine = self.stream, self.stream.engine
        cells = range(engine.decided, engine.decided + len(series))
        stream.run(engine.step, cells.stop)
        for cell, own in zip(cells, series, strict=True):
            self._open.setdefault(own, {})[engine.history.rows.item(cell)] = cell
            self._latest[own] = max(self._latest.get(own, -math.inf), seconds)
        steps = [self._shown(player.journal.decisions[cells.start : cells.stop]) for player in engine.players]
        return [*map(list, zip(*steps, strict=True))] if stream.problems[0].has_steps else steps[0]

    def read_outcome(
        self, series: int, row: Any, outcome: Any, past: Mapping[str, Any]
    ) -> tuple[int, Floats]:
        """The cell of one of a series' open rounds, by default the oldest, and its values."""
        stream, awaited = self.stream, self._open.get(series, {})
        if row is None:
            row = next(iter(awaited)) if awaited else stream.rounds(series)
        where = functools.partial(self._where, series, row)
        if not isinstance(row, int | np.integer) or (cell := awaited.get(int(row))) is None:
            raise DataError(f"{where(0)} is not open: it has been observed already, or not yet decided")
        stream.check_prices_in_order(cell)
        known = stream.engine.history.known[cell : cell + 1]
        return cell, stream.feed.values_of_one(outcome, past, known, where, stream.series[series].targets)

    def observe(self, outcomes: Mapping[int, Floats]) -> None:
        engine, cells = self.stream.engine, sorted(outcomes)
        values = np.concatenate([outcomes[cell] for cell in cells])
        engine.timeline.deliver(np.array(cells), values, np.array([engine.decided] * len(cells)))
        for cell in cells:
            del self._open[engine.history.series.item(cell)][engine.history.rows.item(cell)]

    def _shown(self, decisions: Floats) -> list[Any]:
        columns = self.stream.problems[0].columns(self.stream.feed.layout, decisions)
        if len(columns) == 1:
            return columns.popitem()[1].tolist()
        lines = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, line, strict=True)) for line in lines]

    def _where(self, series: int, row: int, _: int) -> str:
        names = self.stream.series
        return f"round {row}" + (f" of {names[series].name}" if len(names) > 1 else "")
