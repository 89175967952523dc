"""A formula problem, as the loop sees it.

A decision is the user's variables and then one more: its share of the way out from the safe decision.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import Quote
from keepunder.engine.samples import Samples
from keepunder.formulas import Program
from keepunder.jit import add_scaled, clip, compiled, copy, fill
from keepunder.problems.formula import Formula
from keepunder.problems.formula.experts import Experts, consult, new_experts

INSET = 0.01  # probes keep this far inside the box, since a loss may be infinite on its edge
NEARBY = (
    0.02  # of the box: steered prices start from the slopes where decisions fall, however wide the box is
)


@compiled
class FormulaRules(NamedTuple):
    experts: Experts
    reach: float  # how far around the last decision spans are gauged, as a share of the box
    worst_amount: float  # NaN if the user has stated none
    extremes: Floats  # the least outcomes seen, and the greatest
    probe: Floats  # scratch: a decision,
    values: Floats  # its losses,
    lowest: Floats  # and the range of those of several
    highest: Floats

    def advise(
        self,
        now: Round,
        history: History,
        samples: Samples,
        quote: Quote,
        proposals: Floats,
        multipliers: Floats,
    ) -> int:
        return consult(self.experts, history.known[now.t], samples, now.t, quote, proposals, multipliers)

    def finish(self, now: Round, decision: Floats) -> None:
        region = self.experts.region
        for i in range(len(region.lower)):
            decision[i] = clip(decision[i], region.lower[i], region.upper[i])
        decision[-1] = 1.0

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        self.experts.kernels.at(proposal, history.known[now.t], history.outcomes[now.t], losses)
        add_scaled(-1.0, self.experts.bounds, losses[1:])

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        self.experts.kernels.at(decision, history.known[now.t], history.outcomes[now.t], self.values)
        copy(self.values[1:], amounts)
        fill(bases, 1.0)
        return self.values[0]

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        for column, value in enumerate(history.outcomes[now.t]):
            self.extremes[0, column] = np.fmin(self.extremes[0, column], value)
            self.extremes[1, column] = np.fmax(self.extremes[1, column], value)
        fill(spans, 0.0)
        for reach in (self.reach, 1.0):  # a loss that is flat nearby is gauged across the box
            self.survey(now, history, reach)
            flat = False
            for loss in range(len(spans)):
                if spans[loss] == 0:
                    spans[loss] = self.highest[loss] - self.lowest[loss]
                flat |= spans[loss] == 0
            if reach == 1 or not flat:
                return

    def survey(self, now: Round, history: History, reach: float) -> None:
        """Find the range of the losses at a point, and a reach away from it along each axis."""
        lower, upper, probe = self.experts.region.lower, self.experts.region.upper, self.probe
        fill(self.lowest, np.inf)
        fill(self.highest, -np.inf)
        for step in range(2 * len(probe) + 1):
            for i in range(len(probe)):
                width = upper[i] - lower[i]
                centre = lower[i] + width / 2 if reach == 1 or np.isnan(now.previous[i]) else now.previous[i]
                shift = (step == 2 * i) - 1.0 * (step == 2 * i + 1)
                probe[i] = clip(
                    centre + shift * reach * width, lower[i] + INSET * width, upper[i] - INSET * width
                )
            self.experts.kernels.at(probe, history.known[now.t], history.outcomes[now.t], self.values)
            for loss, value in enumerate(self.values):
                self.lowest[loss], self.highest[loss] = (
                    min(self.lowest[loss], value),
                    max(self.highest[loss], value),
                )

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        fill(bases, 1.0)
        if not np.isnan(self.worst_amount):  # by convexity, since the safe decision is within each bound
            for limit, bound in enumerate(self.experts.bounds):
                amounts[limit] = bound + decision[-1] * (self.worst_amount - bound)
            return
        fill(amounts, np.nan)
        for side in range(2):  # presumed: no worse than at the extremes seen so far
            self.experts.kernels.at(decision, history.known[now.t], self.extremes[side], self.values)
            for limit in range(len(amounts)):
                amounts[limit] = np.fmax(amounts[limit], self.values[1 + limit])

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        for i, safe in enumerate(self.experts.start):
            decision[i] = share * wanted[i] + (1 - share) * safe
        self.finish(now, decision)
        decision[-1] = share

    def with_room(self, rows: int) -> "FormulaRules":
        return self._replace(experts=self.experts.with_room(rows))


def formula_rules(problem: Formula, program: Program, experts: int) -> FormulaRules:
    start = np.array(
        list(problem.safe.values()) or [(low + high) / 2 for low, high in problem.decision.values()]
    )
    bounds = np.array([limit.bound for limit in problem.limits], float)
    return FormulaRules(
        new_experts(program, bounds, start, experts),
        NEARBY if problem.method == "auto" else 1.0,
        np.nan if problem.worst_case is None else problem.worst_case,
        np.full((2, len(program.recipe.outcomes)), np.nan),
        np.zeros(len(start)),
        *(np.zeros(1 + len(bounds)) for _ in range(3)),
    )
