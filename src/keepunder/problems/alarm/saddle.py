"""Alarms as Minimax Histogram Aggregation states them: a convex decision, and a saddle point for each expert.

The decision is a randomised test: the probability of an alarm in each band of the classifiers' log-odds.
An observation is a round's band and label, and both losses are linear in the decision.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import add_scaled, clip, compiled, copy, dot, fill, kernel, total
from keepunder.jit.chance import GOLDEN
from keepunder.learning.scoring.ensemble import LOG_ODDS, USUAL
from keepunder.problems.alarm import ALARM, BANDS, SCORE, TEST
from keepunder.problems.alarm.terms import Terms
from keepunder.solver.continuation import minimise
from keepunder.solver.lagrangian import TOLERANCE, Lagrangian
from keepunder.solver.newton import Workspace, new_workspace
from keepunder.solver.region import Region, box

BAND_WIDTH = 0.7  # in log-odds, so that the odds double from one band to the next
BELOW_USUAL = 2  # bands under the base rate: few, since no limit of use would raise an alarm there


@kernel
def band_of(context: Floats) -> int:
    return int(clip(BELOW_USUAL + (context[LOG_ODDS] - context[USUAL]) / BAND_WIDTH, 0, BANDS - 1))


@compiled
class BandLosses(NamedTuple):
    quiet: Floats  # the share of the sample that was quiet and in each band
    incidents: Floats
    limit: float
    kinked: bool
    tolerance: float

    def measure(self, y: Floats, blur: float, means: Floats) -> None:
        means[0] = total(self.incidents) - dot(self.incidents, y)
        means[1] = dot(self.quiet, y) - self.limit * total(self.quiet)

    def add_gradient(self, y: Floats, multipliers: Floats, gradient: Floats) -> None:
        add_scaled(-1.0, self.incidents, gradient)
        add_scaled(multipliers[0], self.quiet, gradient)

    def add_hessian(self, working: Ints, multipliers: Floats, hessian: Floats) -> None:
        pass

    def excess_gradient(self, limit: int, working: Ints, gradient: Floats) -> None:
        for a, band in enumerate(working):
            gradient[a] = self.quiet[band]


@compiled
class SaddleRules(NamedTuple):
    terms: Terms
    limit: float
    region: Region
    shares: Floats  # scratch: a sample's mean row, which has the quiet bands and then the incidents'
    workspace: Workspace

    def advise(
        self,
        now: Round,
        history: History,
        samples: Samples,
        quote: Quote,
        proposals: Floats,
        multipliers: Floats,
    ) -> int:
        work = self.workspace
        losses = BandLosses(self.shares[:BANDS], self.shares[BANDS:], self.limit, False, TOLERANCE)
        for expert, size in enumerate(samples.sizes[now.t - samples.first]):
            test = proposals[expert, TEST:]
            if size == 0:
                fill(test, 0.0)
                fill(multipliers[expert], 0.0)
                continue
            rows, _ = samples.of(now.t, expert)
            fill(self.shares, 0.0)
            for row in rows:
                add_scaled(1 / len(rows), samples.table[row], self.shares)
            problem = Lagrangian(losses, self.region, quote, size, multipliers[expert], work.readings)
            if not minimise(problem, test, work):
                return UNSOLVED
        return ADVISED

    def finish(self, now: Round, decision: Floats) -> None:
        decision[SCORE] = decision[TEST + band_of(now.context)]
        decision[ALARM] = decision[SCORE] > (now.t + 1) * GOLDEN % 1

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        chance, label = proposal[TEST + band_of(now.context)], history.outcomes[now.t, 0]
        losses[0], losses[1] = label * (1 - chance), (1 - label) * (chance - self.limit)

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        spans[0], spans[1] = history.outcomes[now.t, 0], 1 - history.outcomes[now.t, 0]

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        return self.terms.realise(decision[ALARM], history.outcomes[now.t, 0], 1.0, amounts, bases)

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        self.terms.realise(decision[ALARM], 0.0, 1.0, amounts, bases)

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        copy(wanted, decision)
        decision[ALARM] *= share > 0

    def with_room(self, rows: int) -> "SaddleRules":
        return self


def saddle_rules(terms: Terms, limit: float) -> SaddleRules:
    region = box(np.zeros(BANDS), np.ones(BANDS), np.zeros(BANDS))
    return SaddleRules(terms, limit, region, np.zeros(2 * BANDS), new_workspace(BANDS, 1))
