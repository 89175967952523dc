"""One panel's run: how its limits stand, its decisions, and the record of any one of its series."""

import dataclasses
import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints, ints
from keepunder.clock import times_of
from keepunder.engine.audit import audit
from keepunder.engine.engine import Engine
from keepunder.engine.history import BLANKS, NEVER, History
from keepunder.engine.journal import Journal
from keepunder.engine.layout import Layout, Series
from keepunder.engine.loop import Player, play
from keepunder.engine.parts import Rules
from keepunder.engine.samples import without_rows
from keepunder.limits import Standing
from keepunder.methods.players import new_player
from keepunder.problems.base import Problem
from keepunder.problems.headings import clear_of
from keepunder.problems.record import Checkpoint, Record, Source
from keepunder.results.reach import offer_what_holds
from keepunder.results.standings import standings_of

EVERY_SERIES = -1
LARGE = 1 << 18  # decisions


class Era(enum.Enum):
    TEACHING = enum.auto()  # before `--start`: nothing counts
    SUPERSEDED = enum.auto()  # before the limits were made stricter: only the results count
    COUNTED = enum.auto()


Account: TypeAlias = tuple[int, int, Era]  # its series, its group, and its era


class Names(NamedTuple):
    """What the numbers in a history stand for."""

    series: list[Series]
    groups: list[str]
    accounts: list[Account]


class PanelResult:
    """It keeps the cells in the order of play. A series' own record is cut out only when it is asked for."""

    def __init__(
        self,
        problem: Problem,
        layout: Layout,
        engine: Engine,
        variant: int,
        names: Names,
        shown: Sequence[int],
        first: int,
        later: Floats,
        checkpoints: Sequence[Checkpoint],
    ) -> None:
        """The `shown` series' decisions from the cell `first` on are new. `later` has the times of the rounds
        that follow each series' last, as far as the horizon reaches.
        """
        self.problem, self.layout, self.names, self.shown = problem, layout, names, list(shown)
        self._timeline, self._first, self._later = engine.timeline, first, later
        self._checkpoints = list(checkpoints)
        eras = np.array([era for *_, era in names.accounts], object)
        self._counts, self._is_superseded = eras != Era.TEACHING, eras == Era.SUPERSEDED
        players = engine.players[variant * problem.steps :][: problem.steps]
        experts = problem.experts(engine.scout)
        self.steps = [self._whole(step, each, experts, engine.decided) for step, each in enumerate(players)]
        self._played = [player.journal for player in players]
        if engine.decided * problem.steps > LARGE and (width := problem.shown_context(layout)) is not None:
            self._slim(width)

    @functools.cached_property
    def standings(self) -> list[Standing]:
        """Those of the whole panel, or else of each series that is shown."""
        owners = [EVERY_SERIES] if self.problem.overall else self.shown
        return [
            standing
            for owner in owners
            for whole in self.steps
            for standing in self._standings(whole, self._accounts.get(owner, []))
        ]

    @property
    def superseded_until(self) -> str | None:
        """The last round before the limits were made stricter, if they were."""
        history, cells = self._timeline.history, self.steps[0].rounds
        if not self._is_superseded.any():
            return None
        last = np.flatnonzero(self._is_superseded[history.groups[:cells]])[-1]
        return self.steps[0].time_of(last) or f"row {history.rows[last]}"

    def record(self, series: int) -> Record:
        own, alone = self.names.series[series], len(self.names.series) == 1
        accounts = self._accounts.get(EVERY_SERIES if self.problem.overall and alone else series, [])
        targets = own.targets if self.problem.separate_targets else self.layout.targets
        labels: dict[str, Any] = {
            "name": own.name,
            "layout": dataclasses.replace(self.layout, targets=targets),
        }
        shared = self._shared if self.problem.overall and not alone else None
        cut = functools.partial(self._cut, self._cells[series], accounts, labels, shared)
        return dataclasses.replace(
            cut(self.steps[0]),
            cut_ahead=functools.partial(_each, cut, self.steps[1:]),
            standings_ahead=[each for whole in self.steps[1:] for each in self._standings(whole, accounts)],
            later=self._later[series],
        )

    def overall_record(self, step: int = 0) -> Record:
        """Of all the cells together, with the limits that they share."""
        whole = self.steps[step]
        return self._cut(np.arange(whole.rounds), self._accounts.get(EVERY_SERIES, []), {}, None, whole)

    @functools.cached_property
    def shared_loss(self) -> float:
        """The first step's summed loss, had all series shared their limits.

        The rounds are played again on the forecasts that were made. It is NaN if those alone would not do.
        """
        return self._loss_if_shared(self.steps[0].journal.context, is_spare=False)

    def _loss_if_shared(self, context: Floats, is_spare: bool) -> float:
        """Rules may write into the context, so one that is still needed is copied."""
        if self.problem.overall or not (self.layout.panel and self.problem.pools):
            return np.nan
        whole, problem = self.steps[0], self.problem.replace(overall=True)
        kinds = pd.factorize(pd.Series([account[1:] for account in self.names.accounts]))[0]
        history, cells = whole.history._replace(groups=kinds[whole.history.groups]), whole.rounds
        player = new_player(problem, self.layout, problem.scout(self.layout))
        if is_spare:
            player = player._replace(journal=player.journal._replace(context=context))
        player = player.with_room(cells, len(self.names.series), int(kinds.max()) + 1)
        play(player, history, without_rows(0, cells, context[:cells]), 0)
        losses = audit(player.rules, problem.limits, history, player.journal, 0, cells).losses
        return float(losses[whole.scored].sum())

    @property
    def line_count(self) -> int:
        cells = np.flatnonzero(np.isin(self._timeline.history.series[: self.steps[0].rounds], self.shown))
        return int(self._is_new(cells).sum()) * len(self.steps)

    def columns(self) -> dict[str, Any]:
        """The lines of the decisions file: series by series, and in the order in which they were decided."""
        problem, history, steps = self.problem, self._timeline.history, len(self.steps)
        by_series = self._timeline.by_series(self.steps[0].rounds, len(self.names.series))  # not to be kept
        cells = np.concatenate([by_series[series] for series in self.shown])
        cells = cells[self._is_new(cells)]
        series = np.repeat(history.series[cells], steps)
        lines: dict[str, Any] = {"row": (history.rows[cells, None] + np.arange(steps)).ravel()}
        if self.layout.time or not np.isnan(history.times[cells]).all():
            lines["time"] = times_of(self._times_ahead(cells).ravel())
        if self.names.series[self.shown[0]].name is not None:
            lines["series"] = np.array([each.name for each in self.names.series], object)[series]
        decisions = np.stack([whole.journal.decisions[cells] for whole in self.steps], axis=1)
        decided = {"step": np.tile(np.arange(1, steps + 1), len(cells))} if problem.has_steps else {}
        decided |= problem.columns(self.layout, decisions.reshape(-1, decisions.shape[2]))
        if len(problem.by) > 1 and "series" in lines:
            labels = np.array([each.labels for each in self.names.series], object)
            keys = clear_of((*lines, *decided), tuple(problem.by))
            lines |= {key: column[series] for key, column in zip(keys, labels.T, strict=True)}
        return lines | decided

    def __getstate__(self) -> dict[str, Any]:
        """Rules may hold addresses that are good in this process only."""
        return {name: value for name, value in vars(self).items() if name != "_rules"}

    def _slim(self, width: int) -> None:
        """Let go of the rest of the context, which is a third of a large panel's memory."""
        full = self.steps[0].journal.context
        for step, whole in enumerate(self.steps):
            context = whole.journal.context[:, :width].copy()
            self.steps[step] = dataclasses.replace(whole, journal=whole.journal._replace(context=context))
            self._played[step] = self._played[step]._replace(context=context)
        self.shared_loss = self._loss_if_shared(full, is_spare=True)  # while it can be had

    def _whole(self, step: int, player: Player, experts: Sequence[str], cells: int) -> Record:
        """Of all the cells, with a group for each account."""
        problem, history, journal = self.problem, self._timeline.steps[step], player.journal
        if not self._counts.all():
            is_early = ~self._counts[history.groups[: len(journal.shares)]]
            blank = np.where(np.pad(is_early, (0, len(journal.shares) - len(is_early))), np.nan, 1.0)
            journal = journal._replace(
                shares=journal.shares * blank, decisions=journal.decisions * blank[:, None]
            )
        weights = player.weight_sums / (player.weight_sums.sum() or 1.0)
        whole = Record(
            problem=problem,
            layout=self.layout,
            name=None,
            first=0,
            rounds=cells,
            history=history,
            journal=journal,
            audit=audit(player.rules, problem.limits, history, journal, 0, cells),
            groups=[self.names.groups[group] if problem.per else "" for _, group, _ in self.names.accounts],
            weights=dict(zip(experts, weights.tolist(), strict=True)),
            standings=[],
            step=step + 1 if problem.has_steps else None,
        )
        places = [
            (None if owner == EVERY_SERIES else self.names.series[owner].name, label or None)
            for (owner, *_), label in zip(self.names.accounts, whole.groups, strict=True)
        ]
        whole.standings.extend(standings_of(whole, player, places))
        offer_what_holds(whole, self._timeline)
        return whole

    def _cut(
        self, cells: Ints, accounts: list[int], labels: dict[str, Any], shared: Record | None, whole: Record
    ) -> Record:
        """The record of those cells, whose groups are those accounts."""
        history, journal, counted = whole.history, whole.journal, whole.audit
        if len(cells) < whole.rounds or len(accounts) < len(self._counts):
            groups = len(accounts) * self._is_superseded
            groups[accounts] = np.arange(len(accounts))
            history, journal = _rows_of(history, journal, cells, self._releases[(whole.step or 1) - 1])
            history = history._replace(groups=groups[history.groups])
            counted = audit(self._rules, self.problem.limits, history, journal, 0, len(cells))
        is_new = self._is_new(cells)
        return dataclasses.replace(
            whole,
            first=int(is_new.argmax()) if is_new.any() else len(cells),
            rounds=len(cells),
            history=history,
            journal=journal,
            audit=counted,
            groups=[whole.groups[account] for account in accounts if self.problem.per],
            standings=self._standings(whole, accounts),
            source=Source(self._timeline, self.layout, self._played, cells, shared, self._checkpoints),
            **labels,
        )

    def _standings(self, whole: Record, accounts: list[int]) -> list[Standing]:
        count = len(self.problem.limits)
        return [
            each for account in accounts for each in whole.standings[account * count : (account + 1) * count]
        ]

    def _is_new(self, cells: Ints) -> Any:
        history = self._timeline.history
        return (
            (cells >= self._first)
            & (history.rows[cells] >= history.lead)
            & self._counts[history.groups[cells]]
        )

    def _times_ahead(self, cells: Ints) -> Floats:
        """For each cell and step, the time of the row that is bounded."""
        history, following = self._timeline.history, self._timeline.cells.following
        times, beyond = np.empty((len(cells), len(self.steps))), ints(len(cells), fill=-1)
        times[:, 0], series = history.times[cells], history.series[cells]
        for step in range(1, len(self.steps)):
            beyond += following[cells] < 0
            cells = np.where(beyond < 0, following[cells], cells)
            times[:, step] = np.where(beyond < 0, history.times[cells], self._later[series, beyond])
        return times

    @functools.cached_property
    def _releases(self) -> list[Ints]:
        """For each step and cell: the first cell that knew it to be settled."""
        releases = [ints(len(history.times), fill=NEVER) for history in self._timeline.steps]
        for own, history in zip(releases, self._timeline.steps, strict=True):
            count = history.settled_count[0]
            own[history.settled[:count]] = history.settled_at[:count]
        return releases

    @functools.cached_property
    def _shared(self) -> Record:
        return self.overall_record()

    @functools.cached_property
    def _cells(self) -> list[Ints]:
        return self._timeline.by_series(self.steps[0].rounds, len(self.names.series))

    @functools.cached_property
    def _accounts(self) -> dict[int, list[int]]:
        """Each series' accounts that count."""
        accounts: dict[int, list[int]] = {}
        for account, (owner, _, era) in enumerate(self.names.accounts):
            if era is Era.COUNTED:
                accounts.setdefault(owner, []).append(account)
        return accounts

    @functools.cached_property
    def _rules(self) -> Rules:
        return self.problem.rules(self.layout, self.problem.scout(self.layout))


def _each(cut: Callable[[Record], Record], wholes: Sequence[Record]) -> list[Record]:
    return [*map(cut, wholes)]


def _rows_of(history: History, journal: Journal, cells: Ints, releases: Ints) -> tuple[History, Journal]:
    """With spare rows at the end."""
    rows = np.concatenate((cells, [-1] * (history.span + 1)))
    arrays = {name: getattr(history, name)[rows] for name in BLANKS}
    arrays["settled"] = np.argsort(releases[rows], kind="stable")
    moments = releases[rows[arrays["settled"]]]
    arrays["settled_at"] = np.where(moments == NEVER, NEVER, np.searchsorted(cells, moments))
    return history._replace(**arrays), Journal._make(array[rows] for array in journal)
