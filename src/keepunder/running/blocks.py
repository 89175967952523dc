"""A live agent's blocks of series: where each series lives, and how a new one gets its place."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from keepunder.engine.layout import Layout
from keepunder.errors import DataError
from keepunder.problems.base import Problem
from keepunder.running.dealing import deal
from keepunder.running.live import Live
from keepunder.running.roles import live_layouts
from keepunder.running.saving import pack, unpack
from keepunder.running.series import series_of
from keepunder.running.stream import Stream
from keepunder.state.file import Block

Home = tuple[Live, int]  # a series' block, and its number there
Homes = dict[str | None, Home]  # by the series' name


class Blocks:
    """Saved blocks stand in for the live ones until those are needed."""

    def __init__(self, saved: Sequence[Block] = (), only: str | None = None) -> None:
        self.lives: list[Live] = []
        self.homes: Homes = {}  # of the series that the agent decides about
        self.only = only  # the key of the one series that it decides about, of several saved
        self._saved = list(saved)

    def __reduce__(self) -> tuple[Any, ...]:
        """A stream holds addresses that are good in this process only, so a copy gets its snapshot."""
        return Blocks, (self._saved or self._packed(), self.only)

    @property
    def streams(self) -> list[Stream]:
        return [live.stream for live in self.lives]

    @property
    def heads(self) -> list[Block]:
        """Which series each block has, without its record."""
        return [
            Block({series.key: series.name for series in stream.series}, stream.feed.layout.panel, b"")
            for stream in self.streams
        ]

    def opened(self, problem: Problem) -> Homes:
        if self._saved:
            self.settle([Live(unpack(block, [problem]).stream) for block in self._saved])
            self._saved = []
        return self.homes

    def started(self, problem: Problem) -> Homes:
        """With learners that have followed the whole record."""
        for live in self.lives:
            if live.is_stale:
                self._saved, self.lives = self._packed(), []
                break
        return self.opened(problem)

    def settle(self, lives: list[Live]) -> None:
        self.lives = lives
        self.homes = {
            series.name: (live, number)
            for live in lives
            for number, series in enumerate(live.stream.series)
            if self.only in (None, series.key)
        }

    def drop_learners(self) -> None:
        """They will learn anew from the record."""
        self._saved = [pack(stream, cache=False) for stream in self.streams if stream.engine.decided]
        self.settle([])

    def enrol(self, problem: Problem, names: Sequence[str], known: Mapping[str, Any], timed: bool) -> Homes:
        """Give new series their blocks: those named, or else one for each target."""
        layouts = self._layouts() or live_layouts(problem, known, timed)
        labels = [tuple(name.split("/", len(problem.by) - 1)) for name in names if name not in self.homes]
        is_fixed = (len(layouts) > 1 or problem.pivots) if problem.by else bool(self.lives)
        if self.only or is_fixed:
            raise DataError("this agent cannot take on a new series live: let it join by replay()")
        if problem.by and (not labels or any(len(each) != len(problem.by) for each in labels)):
            raise DataError(f"name the round's series, by their {'/'.join(problem.by)}: decide(series=[...])")
        found = [
            (series_of(problem, layout.targets, each, len(layouts) == 1), layout)
            for each in (labels if problem.by else [()])
            for layout in layouts
        ]
        homes: Homes = {}
        for place, chosen in deal([each for each, _ in found], layouts[0].panel, self.heads):
            if place == len(self.lives):
                self.lives.append(Live(Stream([problem], found[chosen[0]][1])))
            live = self.lives[place]
            homes |= {found[i][0].name: (live, live.stream.enrol(found[i][0])) for i in chosen}
        if strangers := set(names) - homes.keys() - self.homes.keys():
            raise DataError(f"{min(strangers)!r} is not one of this agent's series")
        return homes

    def _packed(self) -> list[Block]:
        return [pack(live.stream, cache=not live.is_stale) for live in self.lives]

    def _layouts(self) -> list[Layout]:
        """One for each target that the blocks have."""
        targets = {series.targets for stream in self.streams for series in stream.series}
        return [dataclasses.replace(self.streams[-1].feed.layout, targets=each) for each in sorted(targets)]
