"""Runs the loop from Python: makes room, cuts the cells into stretches, and scouts one stretch ahead."""

import bisect
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from keepunder.engine.history import History
from keepunder.engine.journal import doubled
from keepunder.engine.loop import Player, play
from keepunder.engine.parts import Scout
from keepunder.engine.samples import Samples
from keepunder.engine.timeline import Timeline
from keepunder.errors import SolverError

Progress = Callable[[int], None]

STRETCH_SECONDS = 0.05  # short enough for Ctrl-C and a progress bar
STRETCH_BYTES = 4 << 20  # of samples: they should still be in the cache when they are played
ADVICE_BYTES = 64 << 20  # past this, a very late outcome counts toward the limits but teaches no mixer


class Engine:
    """One timeline and one scout, shared by a player for each variant of the problem and each step."""

    def __init__(self, timeline: Timeline, scout: Scout, players: Sequence[Player]) -> None:
        """The players come variant by variant."""
        self.timeline = timeline
        self.scout = scout
        self.players = list(players)
        self.decided = 0  # cells
        self._room = (0, 0, 0)
        self._sample_room = 0

    @property
    def history(self) -> History:
        return self.timeline.history

    def step(self, stop: int) -> None:
        """Decide one round, of the cells up to `stop`. Its predecessors may stay open for any time."""
        may_be_overdue = not self.timeline.is_all_seen(self.decided)
        self._prepare(stop)
        if may_be_overdue:
            self._keep_overdue_advice(stop)
        while self.decided < stop:
            self._play(self.scout.survey(self.timeline.history, self.decided, stop))

    def advance(self, stop: int, progress: Progress | None = None) -> None:
        """Decide the cells up to `stop`. A second thread surveys each stretch while the last is played."""
        if self.decided >= stop:
            return
        self._prepare(stop)
        if self.timeline.cells.wait:
            self._deepen_advice(stop)
        samples = self.scout.survey(self.history, self.decided, self.decided + 1)
        with ThreadPoolExecutor(1) as thread:
            size = 1
            while (end := samples.first + len(samples.sizes)) < stop:
                began, played = time.perf_counter(), len(samples.sizes)
                coming = thread.submit(self.scout.survey, self.history, end, min(end + size, stop))
                self._play(samples, progress)
                samples = coming.result()
                in_time = STRETCH_SECONDS * played / (time.perf_counter() - began + 1e-9)
                in_cache = (
                    STRETCH_BYTES * len(samples.sizes) / (samples.rows.nbytes + samples.context.nbytes + 1)
                )
                size = max(1, int(min(4 * size, in_time, in_cache)))
        self._play(samples, progress)

    def relearn(self, stop: int) -> None:
        """Bring the learners up to a cell. What was played before it must be in the journals, and stands."""
        self._prepare(stop)
        for player in self.players:
            player.standing[0] = stop
        history = self.history
        is_late = history.seen_at[:stop] != history.rows[:stop] + 1 + history.delay
        starts = np.flatnonzero(self.timeline.cells.begins[:stop])
        # Only single steps keep the experts' advice for outcomes that came late.
        turn = np.searchsorted(starts, is_late.argmax(), "right") - 1 if is_late.any() else len(starts)
        first, *ends = np.append(starts[turn:], stop).tolist()
        self.advance(first)
        for end in ends[bisect.bisect(ends, self.decided) :]:
            self.step(end)

    def make_room(self) -> None:
        """Give the players as much as the timeline has."""
        if self._room != self.timeline.room:
            self._room = self.timeline.room
            self.players = [player.with_room(*self._room) for player in self.players]

    def _keep_overdue_advice(self, stop: int) -> None:
        for i, player in enumerate(self.players):
            advice, cells = player.advice, range(self.decided, stop)
            is_full = any(advice.is_taken(self.history, player.journal, t) for t in cells)
            if is_full and advice.proposals.nbytes < ADVICE_BYTES:
                self.players[i] = player._replace(advice=doubled(advice))

    def _deepen_advice(self, stop: int) -> None:
        """Keep it for as many rounds as a duration has spanned, as single steps would."""
        rows, seen_at = self.history.rows[:stop], self.history.seen_at[:stop]
        depth = (
            (np.minimum(seen_at, rows.max() + 1) - rows).max() + self.history.span + len(self.timeline.steps)
        )
        for i in range(len(self.players)):
            while (advice := self.players[i].advice).depth < depth and advice.proposals.nbytes < ADVICE_BYTES:
                self.players[i] = self.players[i]._replace(advice=doubled(advice))

    def _prepare(self, stop: int) -> None:
        self.make_room()
        self.timeline.open(stop)

    def _play(self, samples: Samples, progress: Progress | None = None) -> None:
        if (rows := samples.largest()) > self._sample_room:
            self._sample_room = 2 * rows
            self.players = [
                player._replace(rules=player.rules.with_room(2 * rows)) for player in self.players
            ]
        steps = self.timeline.steps
        for i, player in enumerate(self.players):
            step = i % len(steps)
            if (failed := play(player, steps[step], samples, step)) >= 0:
                raise SolverError(
                    f"row {self.history.rows[failed]}: an expert's problem could not be solved to the "
                    "promised accuracy. If the losses are your own, check that they are convex and finite "
                    "within the bounds."
                )
        self.decided += len(samples.sizes)
        if progress:
            progress(len(samples.sizes))
