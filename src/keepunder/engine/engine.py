"""Runs the loop from Python: makes room, cuts the rounds into blocks, and scouts one block ahead."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History, deliver, with_room
from keepunder.engine.journal import doubled, journal_with_room
from keepunder.engine.loop import Player, play
from keepunder.engine.parts import Scout
from keepunder.engine.samples import Samples
from keepunder.errors import SolverError

Progress = Callable[[int], None]

BLOCK_SECONDS = 0.05  # short enough for Ctrl-C and a progress bar
BLOCK_BYTES = 4 << 20  # of samples: they should still be in the cache when they are played
ADVICE_BYTES = 64 << 20  # past this, a very late outcome counts toward the limits but teaches no mixer


class Engine:
    """One history and one scout, shared by a player for each variant of the problem."""

    def __init__(self, history: History, scout: Scout, players: Sequence[Player]) -> None:
        self.history = history
        self.scout = scout
        self.players = list(players)
        self.rounds = 0  # decided so far
        self._room = (0, 0)  # the rounds and groups that the arrays can hold
        self._sample_room = 0

    def announce(self, known: Floats, times: Floats, groups: Ints) -> None:
        """Write down what is known before each of the next rounds."""
        stop = self.rounds + len(times)
        self._make_room(stop, int(groups.max(initial=0)) + 1)
        history, rows = self.history, slice(self.rounds, stop)
        history.known[rows], history.times[rows], history.groups[rows] = known, times, groups

    def announce_one(self, known: Floats, seconds: float, group: int) -> None:
        self._make_room(self.rounds + 1, group + 1)
        history, t = self.history, self.rounds
        history.known[t], history.times[t], history.groups[t] = known, seconds, group

    def deliver(self, first: int, values: Floats) -> None:
        """Write down what the rounds from `first` on revealed. No round sees it before its time."""
        deliver(self.history, first, values, self.rounds)

    def step(self) -> None:
        """Decide one round, whose predecessors may stay open for any time."""
        for i, player in enumerate(self.players):
            held = player.advice.rounds.item(self.rounds % len(player.advice.rounds))
            awaited = held >= 0 and self.history.seen_at.item(held) > self.rounds
            if awaited and player.journal.is_open[held] and player.advice.proposals.nbytes < ADVICE_BYTES:
                self.players[i] = player._replace(advice=doubled(player.advice))
        self._play(self.scout.survey(self.history, self.rounds, self.rounds + 1))

    def advance(self, stop: int, progress: Progress | None = None) -> None:
        """Decide the rounds up to `stop`. A second thread surveys each block while the last is played."""
        if self.rounds >= stop:
            return
        samples = self.scout.survey(self.history, self.rounds, self.rounds + 1)
        with ThreadPoolExecutor(1) as thread:
            size = 1
            while (end := samples.first + len(samples.sizes)) < stop:
                began, played = time.perf_counter(), len(samples.sizes)
                coming = thread.submit(self.scout.survey, self.history, end, min(end + size, stop))
                self._play(samples, progress)
                samples = coming.result()
                in_time = BLOCK_SECONDS * played / (time.perf_counter() - began + 1e-9)
                in_cache = BLOCK_BYTES * len(samples.sizes) / max(samples.rows.nbytes, 1)
                size = max(1, int(min(4 * size, in_time, in_cache)))
        self._play(samples, progress)

    def _play(self, samples: Samples, progress: Progress | None = None) -> None:
        if (rows := samples.largest()) > self._sample_room:
            self._sample_room = 2 * rows
            self.players = [
                player._replace(rules=player.rules.with_room(2 * rows)) for player in self.players
            ]
        for player in self.players:
            if (failed := play(player, self.history, samples)) >= 0:
                raise SolverError(
                    f"row {failed}: an expert's problem could not be solved to the promised accuracy. "
                    "If the losses are your own, check that they are convex and finite within the bounds."
                )
        self.rounds += len(samples.sizes)
        if progress:
            progress(len(samples.sizes))

    def _make_room(self, rounds: int, groups: int) -> None:
        if rounds <= self._room[0] and groups <= self._room[1]:
            return
        rounds, groups = self._room = max(rounds + 64, self._room[0]), max(groups, self._room[1])
        self.history = with_room(self.history, rounds)
        self.players = [
            player._replace(
                journal=journal_with_room(player.journal, rounds),
                keeper=player.keeper.with_room(rounds, groups),
            )
            for player in self.players
        ]
