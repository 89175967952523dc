"""One series' run, frozen: what was decided, what happened, and how each limit stands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.clock import period_name, show, times_of
from keepunder.engine.audit import Audit
from keepunder.engine.engine import Engine
from keepunder.engine.history import NEVER, History
from keepunder.engine.journal import Journal
from keepunder.engine.layout import Layout
from keepunder.engine.ledger import final_figures
from keepunder.engine.periods import period_of
from keepunder.engine.review import Review, review
from keepunder.engine.timeline import Timeline
from keepunder.limits import Standing
from keepunder.problems.base import Problem
from keepunder.tables.table import distinct_names

ROUNDING = 1e-10  # a figure that is over its bound by less than this share of it has not exceeded it


class Checkpoint(NamedTuple):
    """Learners as they were saved along the way."""

    cells: int  # that they had decided
    restore: Callable[[], Engine]


class Source(NamedTuple):
    """The panel that a record was cut from, as it takes to play it again."""

    timeline: Timeline
    layout: Layout
    journals: list[Journal]  # for each step
    cells: Ints  # for each of the record's rounds
    shared: Record | None  # of all the cells, if the record's limits are theirs
    checkpoints: Sequence[Checkpoint]  # the earliest first


@dataclass(frozen=True)
class Record:
    problem: Problem
    layout: Layout
    name: str | None
    first: int  # the first round whose decision is shown
    rounds: int
    history: History
    journal: Journal
    audit: Audit
    groups: list[str]
    weights: dict[str, float]  # each expert's mean share of the mix
    standings: list[Standing]
    step: int | None = None  # of a horizon. A round is then scored on the outcome `step - 1` rows later.
    cut_ahead: Callable[[], list[Record]] = list  # makes the records of the later steps,
    standings_ahead: Sequence[Standing] = ()  # whose standings are at hand without that
    later: Sequence[float] = ()  # the times of the rounds after the last, as far as those reach
    source: Source | None = None

    @cached_property
    def ahead(self) -> list[Record]:
        return self.cut_ahead()

    @property
    def all_standings(self) -> list[Standing]:
        """Of every step."""
        return [*self.standings, *self.standings_ahead]

    @cached_property
    def upcoming(self) -> int:
        """The round of the next decision: the first after the last observed that can still be changed."""
        first = int(np.flatnonzero(self.history.seen_at[: self.rounds] != NEVER).max(initial=-1)) + 1
        return max(first, min(first + self.problem.committed, self.rounds - 1))

    @cached_property
    def decided(self) -> Ints:
        """The rounds that got a decision."""
        return np.flatnonzero(~np.isnan(self.journal.shares[: self.rounds]))

    @cached_property
    def scored(self) -> Ints:
        """Those of them whose outcome is known."""
        return np.flatnonzero(~np.isnan(self.audit.losses))

    @cached_property
    def periods(self) -> Review | None:
        """Each limit's figure in each period of `--every`."""
        return self.review(self.problem.every) if self.problem.every and self.problem.limits else None

    def review(self, every: str | int) -> Review:
        problem = self.problem
        proved = problem.worst_case is not None
        return review(problem.limits, period_of(every), self.history, self.audit, self.decided, proved)

    @cached_property
    def figures(self) -> Floats:
        """What each group is judged by, for each limit: the figure of the run, or of its worst period."""
        figures = final_figures(self.audit.ledger)
        if self.periods is not None:
            figures[:] = np.nan
            np.fmax.at(figures, self.periods.accounts, self.periods.figures)
        return figures

    def period_name(self, every: str | int, first: int, last: int) -> str:
        """Of the period with these first and last rounds."""
        if isinstance(every, str) and not np.isnan(self.history.times[first]):
            return period_name(self.history.times[first], every)
        return (
            f"{self.time_of(first)} to {self.time_of(last)}"
            if self.time_of(first) and self.time_of(last)
            else f"rows {first} to {last}"
        )

    def keeping(self, t: int) -> tuple[Record, int]:
        """The record whose limits a round counts toward, and the round's number there."""
        if self.source is None or self.source.shared is None:
            return self, t
        return self.source.shared, int(self.source.cells[t])

    @property
    def limit_names(self) -> list[str]:
        """Distinct, to head columns: a floor and a ceiling on one figure would else share theirs."""
        return distinct_names([limit.name for limit in self.problem.limits])

    def standings_of(self, limit: int) -> list[Standing]:
        """One for each group."""
        return self.standings[limit :: len(self.problem.limits)]

    @property
    def mean_loss(self) -> float:
        return float(self.audit.losses[self.scored].mean()) if len(self.scored) else np.nan

    @property
    def surprises(self) -> int:
        """The rounds that were worse than the stated worst case."""
        worst = self.problem.worst_case
        return 0 if worst is None else int(self.problem.beyond_worst_case(self, worst).any(axis=1).sum())

    @property
    def ruined_at(self) -> int | None:
        """The first round whose loss was infinite, as when a portfolio loses everything."""
        ruined = self.audit.losses == np.inf
        return int(ruined.argmax()) if ruined.any() else None

    @property
    def has_failed(self) -> bool:
        """Whatever the limits' figures say: by ruin, or by breaking a constraint on every round."""
        return self.ruined_at is not None or self.problem.breach(self) is not None

    @property
    def held(self) -> bool:
        """Whether every limit held."""
        return not self.has_failed and all(standing.held for standing in self.all_standings)

    def time_of(self, row: int) -> str | None:
        return None if np.isnan(seconds := self.history.times[row]) else show(seconds)

    @property
    def period(self) -> str | None:
        """From the first scored round to the last, if they have times."""
        first, last = map(self.time_of, self.scored[[0, -1]]) if len(self.scored) else (None, None)
        return f"{first} to {last}" if first and last else None

    def columns(self, start: int, stop: int) -> dict[str, Any]:
        """The lines of the decisions file for those rounds."""
        labels: dict[str, Any] = {"row": np.arange(start, stop)}
        if self.layout.time or not np.isnan(self.history.times[start:stop]).all():
            labels["time"] = times_of(self.history.times[start:stop])
        if self.name is not None:
            labels["series"] = np.full(stop - start, self.name, object)
        if self.step:
            labels["step"] = np.full(stop - start, self.step)
        return labels | self.problem.columns(self.layout, self.journal.decisions[start:stop])
