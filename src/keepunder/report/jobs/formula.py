"""A formula problem on the page, beside the best decision that never changes."""

import itertools
from typing import cast

import numpy as np

from keepunder.arrays import Floats
from keepunder.problems.formula import Formula
from keepunder.problems.formula.always import holds
from keepunder.report.blocks import spell
from keepunder.report.presenter import Presenter, worst_figures

SEARCH_ROUNDS = 30_000_000  # the rounds that a search may score, over all of its trials
MOST_TRIALS = 400  # in the search for the best fixed decision, which only a comparison rests on


class FormulaPresenter(Presenter):
    baseline_note = "A lower loss is better."

    @property
    def problem(self) -> Formula:
        return cast(Formula, self.record.problem)

    def result(self) -> list[str]:
        return [f"The loss to minimise, {self.problem.minimize}, averaged {spell(self.record.mean_loss)}."]

    def rivals(self) -> dict[str, Floats]:
        rivals = super().rivals()
        if self.problem.safe:
            rivals["Always the safe decision"] = np.array([*self.problem.safe.values(), 0.0])
        if self.problem.statement.program(self.record.layout).calls_python:  # too slow to search
            return rivals
        best = self._search(min(rivals.values(), key=self._cost))
        return {"Best fixed decision found (hindsight)": best, **rivals}

    def _cost(self, decision: Floats) -> tuple[float, float]:
        """How far a fixed decision breaks the limits, and then its mean loss."""
        if not holds(self.problem, decision):
            return np.inf, np.inf
        rival = self.had_it_decided(decision)
        over = worst_figures(rival) - [limit.bound for limit in self.problem.limits]
        if len(rival.scored) < len(self.rounds):  # the loss is not defined there
            return np.inf, np.inf
        return float(over.clip(min=0).sum()), rival.mean_loss

    def _search(self, best: Floats) -> Floats:
        """A compass search, which also trades one variable for another, so as to slide along a limit."""
        lows, highs = np.array([*self.problem.decision.values(), (0.0, 1.0)]).T
        axes = np.diag(highs - lows)[:-1]
        moves = [*axes, *-axes, *(a - b for a, b in itertools.permutations(axes, 2))]
        least, step, failures = self._cost(best), 0.25, 0
        trials = min(SEARCH_ROUNDS // self.record.rounds, MOST_TRIALS)
        for move in itertools.islice(itertools.cycle(moves), trials):
            trial = np.clip(best + step * move, lows, highs)
            if (cost := self._cost(trial)) < least:
                best, least, failures = trial, cost, 0
            elif (failures := failures + 1) == len(moves):
                step, failures = step / 2, 0
            if step < 1e-6:
                break
        return best
