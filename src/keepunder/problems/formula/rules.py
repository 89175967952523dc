"""A formula problem, as the loop sees it.

A decision is the user's variables and then one more: its share of the way out from the safe decision.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import FIRST_LIMIT, OBJECTIVE, Quote
from keepunder.engine.samples import Samples
from keepunder.formulas import Program
from keepunder.jit import add_scaled, clip, compiled, copy, fill, kernel
from keepunder.problems.formula import Formula
from keepunder.problems.formula.always import Always, constraints_of, new_always, region_of
from keepunder.problems.formula.experts import FormulaExperts, consult, new_experts
from keepunder.problems.formula.extremes import Extremes, new_extremes
from keepunder.problems.formula.opening import Opening, new_opening

SHARE = -1  # its place in a decision
INSET = 0.01  # of their reach: probes stay inside the box, since a loss may be infinite on its edge
# Steered prices start from the slopes near the last decision, since a box may be far too roomy to say much.
OF_THE_BOX, OF_THE_SIZE = 0.02, 0.2  # the probes reach the smaller of these shares


@compiled
class FormulaRules(NamedTuple):
    experts: FormulaExperts
    steered: bool  # whether the method is the default one
    sizes: Floats  # each variable's summed size in the decisions so far
    rounds: Floats  # one number: how many those are
    outcome: Floats  # the last one heard
    worst_amount: float  # NaN if the user has stated none
    extremes: Extremes
    opening: Opening
    always: Always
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
        if self.steered:
            self.opening.reprice(self.experts, now, history.known[now.t], samples, quote)
        status = consult(self.experts, history.known[now.t], samples, now.t, quote, proposals, multipliers)
        if self.steered:  # an expert with no sample would only guess, so it follows the best informed
            sizes, informed = samples.sizes[now.t - samples.first], 0
            for expert, size in enumerate(sizes):
                informed = expert if size > sizes[informed] else informed
            for expert, size in enumerate(sizes):
                if size == 0:
                    copy(proposals[informed], proposals[expert])
        return status

    def finish(self, now: Round, decision: Floats) -> None:
        self.always.admit(now.t, decision)
        decision[SHARE] = 1.0

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        self.experts.kernels.at(proposal, history.known[now.t], history.outcomes[now.t], losses)
        add_scaled(-1.0, self.experts.bounds, losses[FIRST_LIMIT:])

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        self.experts.kernels.at(decision, history.known[now.t], history.outcomes[now.t], self.values)
        copy(self.values[FIRST_LIMIT:], amounts)
        fill(bases, 1.0)
        return self.values[OBJECTIVE]

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        self.extremes.learn(history.outcomes[now.t])
        last = self.experts.start if np.isnan(now.previous[0]) else now.previous
        for i in range(len(self.probe)):
            self.sizes[i] += abs(last[i])
        self.rounds[0] += 1
        if self.experts.kinked and self.steered:
            self.measure_noise(now, history, last)
        fill(spans, 0.0)
        if not (self.steered and self.survey(now, history, last, True, spans)):
            self.survey(now, history, last, False, spans)

    def measure_noise(self, now: Round, history: History, decision: Floats) -> None:
        """Tell the experts how roughly they may solve."""
        region, snug = self.experts.region, True
        for i, size in enumerate(self.sizes):
            snug &= OF_THE_BOX * (region.upper[i] - region.lower[i]) <= OF_THE_SIZE * size / self.rounds[0]
        self.experts.snug[0] = snug
        kernels, noise, before = self.experts.kernels, self.experts.noise, self.lowest
        kernels.at(decision, history.known[now.t], self.outcome, before)
        copy(history.outcomes[now.t], self.outcome)
        kernels.at(decision, history.known[now.t], self.outcome, self.values)
        for loss, value in enumerate(self.values):
            if np.isfinite(value - before[loss]):
                noise[loss] += (abs(value - before[loss]) - noise[loss]) / self.rounds[0]

    def survey(self, now: Round, history: History, last: Floats, nearby: bool, spans: Floats) -> bool:
        """Probe along each axis, near the last decision or across the box, for the spans that are still zero.

        Tell whether none is left so.
        """
        lower, upper, probe = self.experts.region.lower, self.experts.region.upper, self.probe
        fill(self.lowest, np.inf)
        fill(self.highest, -np.inf)
        for step in range(2 * len(probe) + 1):
            for i in range(len(probe)):
                centre, reach = (lower[i] + upper[i]) / 2, upper[i] - lower[i]
                if nearby:
                    size = self.sizes[i] / self.rounds[0] if self.sizes[i] else np.inf
                    centre, reach = last[i], min(OF_THE_BOX * reach, OF_THE_SIZE * size)
                shift = (step == 2 * i) - 1.0 * (step == 2 * i + 1)
                probe[i] = clip(centre + shift * reach, lower[i] + INSET * reach, upper[i] - INSET * reach)
            self.experts.kernels.at(probe, history.known[now.t], history.outcomes[now.t], self.values)
            for loss, value in enumerate(self.values):
                self.lowest[loss] = min(self.lowest[loss], value)
                self.highest[loss] = max(self.highest[loss], value)
        complete = True
        for loss in range(len(spans)):
            if spans[loss] == 0:
                spans[loss] = self.highest[loss] - self.lowest[loss]
            complete &= spans[loss] > 0
        return complete

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        fill(bases, 1.0)
        if not np.isnan(self.worst_amount):  # by convexity, since the safe decision is within each bound
            for limit, bound in enumerate(self.experts.bounds):
                amounts[limit] = bound + decision[SHARE] * (self.worst_amount - bound)
            return
        fill(amounts, np.nan)
        for side in range(2):
            self.experts.kernels.at(decision, history.known[now.t], self.extremes.presumed[side], self.values)
            for limit in range(len(amounts)):
                amounts[limit] = np.fmax(amounts[limit], self.values[FIRST_LIMIT + limit])

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        if len(self.always.choices) and share < 1:  # a choice cannot be made in part
            share = 0.0
        for i, safe in enumerate(self.experts.start):
            decision[i] = share * wanted[i] + (1 - share) * safe
        self.finish(now, decision)
        decision[SHARE] = share

    def with_room(self, rows: int) -> "FormulaRules":
        return self._replace(experts=self.experts.with_room(rows))


@kernel
def _meet(always: Always, decision: Floats) -> None:
    always.meet(decision)


def formula_rules(problem: Formula, program: Program, experts: int) -> FormulaRules:
    lower, upper = program.box
    margin = np.minimum((upper - lower) / 2, 1.0)  # a roomy box says little, and its edge may be a pole
    start = (
        np.array(list(problem.safe.values()))
        if problem.safe
        else np.clip(0.0, lower + margin, upper - margin)
    )
    bounds = np.array([limit.bound for limit in problem.limits], float)
    always, region = new_always(problem), region_of(program.box, constraints_of(problem))
    if problem.always or problem.choose:
        _meet(always, start)
    return FormulaRules(
        new_experts(program, region, bounds, start, experts),
        problem.approach.steers,
        np.zeros(len(start)),
        np.zeros(1),
        np.full(len(program.recipe.outcomes), np.nan),
        np.nan if problem.worst_case is None else problem.worst_case,
        new_extremes(len(program.recipe.outcomes)),
        new_opening(len(region.lower), len(bounds)),
        always,
        np.zeros(len(start)),
        *(np.zeros(1 + len(bounds)) for _ in range(3)),
    )
