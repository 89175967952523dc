"""One series' run, frozen: what was decided, what happened, and how each limit stands."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from keepunder.arrays import Ints
from keepunder.clock import times_of
from keepunder.engine.audit import Audit, audit
from keepunder.engine.engine import Engine
from keepunder.engine.history import NEVER, History
from keepunder.engine.journal import Journal
from keepunder.engine.layout import Layout
from keepunder.engine.ledger import final_figures
from keepunder.engine.loop import Player
from keepunder.feed import Feed
from keepunder.limits import Measure, Standing
from keepunder.methods.auto import Auto
from keepunder.problems.base import Problem

ROUNDING = 1e-10  # a figure that is over its bound by less than this share of it has not exceeded it
STRAINED = 2.0  # a log price this far above its start shows that a limit is being fought for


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
        """The rounds that cost a limit more than the stated worst case allowed."""
        worst = self.journal.worst_amounts[: self.rounds]
        over = self.audit.amounts > worst + ROUNDING * (np.abs(worst) + np.abs(self.audit.ledger.bounds))
        return 0 if self.problem.worst_case is None else int(over.any(axis=1).sum())

    def columns(self, start: int, stop: int) -> dict[str, Any]:
        """The lines of the decisions file for those rounds."""
        labels: dict[str, Any] = {"row": np.arange(start, stop)}
        if self.layout.time or not np.isnan(self.history.times[start:stop]).all():
            labels["time"] = times_of(self.history.times[start:stop])
        if self.name is not None:
            labels["series"] = np.full(stop - start, self.name, object)
        return labels | self.problem.columns(self.layout, self.journal.decisions[start:stop])


def record_of(
    problem: Problem, feed: Feed, engine: Engine, player: Player, name: str | None, first: int
) -> Record:
    history, rounds = engine.history, engine.rounds
    counted = audit(player.rules, problem.limits, history, player.journal, 0, rounds)
    weights = player.weight_sums / (player.weight_sums.sum() or 1.0)
    return Record(
        problem=problem,
        layout=feed.layout,
        name=name,
        first=max(first, problem.lead),
        rounds=rounds,
        upcoming=int(np.flatnonzero(history.seen_at[:rounds] != NEVER).max(initial=-1)) + 1,
        history=history,
        journal=player.journal,
        audit=counted,
        groups=list(feed.groups),
        weights=dict(zip(problem.experts(engine.scout), weights.tolist(), strict=True)),
        standings=_standings(problem, engine, player, counted, list(feed.groups), name),
    )


def _standings(
    problem: Problem, engine: Engine, player: Player, counted: Audit, groups: list[str], name: str | None
) -> list[Standing]:
    history, journal, ledger, limits = engine.history, player.journal, counted.ledger, problem.limits
    figures, standings, lately = final_figures(ledger), [], None
    for group, label in enumerate(groups or [None]):
        decided = np.flatnonzero(
            (history.groups[: engine.rounds] == group) & ~np.isnan(journal.shares[: engine.rounds])
        )
        for i, limit in enumerate(limits):
            rounds, figure = max(ledger.rounds[group], 1), figures[group, i]
            size = abs(limit.bound) or np.sqrt(ledger.squares[group, i] / rounds)
            held, reachable = (
                bool(figure <= limit.bound + ROUNDING * size or ledger.bases[group, i] == 0),
                None,
            )
            if (
                not held
                and isinstance(player.keeper, Auto)
                and player.keeper.steering.log_prices[group, i] > STRAINED
            ):
                if lately is None:
                    lately = final_figures(
                        audit(
                            player.rules, limits, history, journal, engine.rounds // 2, engine.rounds
                        ).ledger
                    )
                reachable = (
                    limit.as_stated(float(lately[group, i])) if lately[group, i] > limit.bound else None
                )
            # Prices are per unit of excess: of variance for a deviation, and of the amount for a ratio.
            per_unit = (
                2 * limit.bound if limit.measure == Measure.DEVIATION else ledger.bases[group, i] / rounds
            )
            price = journal.prices[decided[-1], i] * per_unit if len(decided) else np.nan
            standings.append(
                Standing(
                    name=limit.name,
                    limit=limit.as_stated(limit.bound),
                    realised=limit.as_stated(float(figure)),
                    held=held,
                    price=float(price),
                    reachable=reachable,
                    floor=limit.mirror is not None,
                    percent=limit.percent,
                    group=label,
                    series=name,
                )
            )
    return standings
