"""One series' run, frozen: what was decided, what happened, and how each limit stands."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from keepunder.arrays import Ints
from keepunder.clock import times_of
from keepunder.engine.audit import Audit
from keepunder.engine.history import History
from keepunder.engine.journal import Journal
from keepunder.engine.layout import Layout
from keepunder.limits import Standing
from keepunder.problems.base import Problem

ROUNDING = 1e-10  # a figure that is over its bound by less than this share of it has not exceeded it


@dataclass(frozen=True)
class Record:
    problem: Problem
    layout: Layout
    name: str | None
    first: int  # the first round whose decision is shown
    rounds: int
    upcoming: int  # the first round after the last that was observed
    history: History
    journal: Journal
    audit: Audit
    groups: list[str]
    weights: dict[str, float]  # each expert's mean share of the mix
    standings: list[Standing]

    @property
    def scored(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.audit.losses))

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
    def held(self) -> bool:
        """Whether every limit held. After ruin, figures under their limits mean nothing."""
        return self.ruined_at is None and all(standing.held for standing in self.standings)

    def columns(self, start: int, stop: int) -> dict[str, Any]:
        """The lines of the decisions file for those rounds."""
        labels: dict[str, Any] = {"row": np.arange(start, stop)}
        if self.layout.time or not np.isnan(self.history.times[start:stop]).all():
            labels["time"] = times_of(self.history.times[start:stop])
        if self.name is not None:
            labels["series"] = np.full(stop - start, self.name, object)
        return labels | self.problem.columns(self.layout, self.journal.decisions[start:stop])
