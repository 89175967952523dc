"""Where a formula's prices start: at about the least that would have met each limit on the first outcomes.

The ratio of the losses' spans may be ten times too low, and with linear losses a price that is a little too
low gives the limit up altogether. Feedback would mend that only after running up a debt, the larger the later
the outcomes come. So the multipliers of the broadest sample are searched for, one limit at a time.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.journal import Round
from keepunder.engine.parts import FIRST_LIMIT, OBJECTIVE, Quote
from keepunder.engine.prices import HIGHEST
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy
from keepunder.problems.formula.experts import FormulaExperts, FormulaLosses, gather, solve
from keepunder.solver.continuation import SMOOTHING
from keepunder.solver.lagrangian import TOLERANCE

ENOUGH = 32  # rounds in the sample. By then feedback has begun, and a new start would only disturb it.
REACH = 8.0  # a price is sought within a factor of e**this of the spans' ratio: 3,000 either way
OPTIMISM = 6.0  # over n: the share added to a price found on n rounds, whose decision was fitted to them
HALVINGS = 6  # which leave it uncertain by a factor of 1.3


@compiled
class Opening(NamedTuple):
    starts: Floats  # for each limit; NaN if it was slack or out of reach, and the spans' ratio must do
    sampled: Ints  # one number: the rounds in the sample that they were found on
    prices: Floats  # scratch
    multipliers: Floats
    means: Floats
    decision: Floats

    def reprice(
        self, experts: FormulaExperts, now: Round, given: Floats, samples: Samples, quote: Quote
    ) -> None:
        """Carry the steered factors over from the spans' ratios to the starts that were found."""
        sizes, broadest = samples.sizes[now.t - samples.first], 0
        for expert, size in enumerate(sizes):
            broadest = expert if size > sizes[broadest] else broadest
        if self.sampled[0] < min(sizes[broadest], ENOUGH):
            self.sampled[0] = sizes[broadest]
            width = gather(experts, samples.table, samples.of(now.t, broadest)[0], 0)
            copy(experts.last[broadest], self.decision)
            self.search(FormulaLosses(experts, given, width, experts.kinked, TOLERANCE), quote.scales)
        for limit, start in enumerate(self.starts):
            if not np.isnan(start):
                ratio = quote.scales[OBJECTIVE] / quote.scales[FIRST_LIMIT + limit]
                # Limits that conflict end at one ceiling, so that neither wins by its start.
                now.prices[limit] = min(now.prices[limit] * start / ratio, ratio * np.exp(HIGHEST))

    def search(self, losses: FormulaLosses, scales: Floats) -> None:
        for limit, start in enumerate(self.starts):
            self.prices[limit] = scales[OBJECTIVE] / scales[FIRST_LIMIT + limit] if np.isnan(start) else start
        for limit in range(len(self.starts)):
            ratio, low, high = scales[OBJECTIVE] / scales[FIRST_LIMIT + limit], -REACH, REACH
            for _ in range(HALVINGS):
                middle = (low + high) / 2
                self.prices[limit] = ratio * np.exp(middle)
                if self.meets(losses, scales, limit):
                    high = middle
                else:
                    low = middle
            binds = low > -REACH and high < REACH
            self.prices[limit] = ratio * np.exp(high) if binds else ratio
            self.starts[limit] = self.prices[limit] * (1 + OPTIMISM / self.sampled[0]) if binds else np.nan

    def meets(self, losses: FormulaLosses, scales: Floats, limit: int) -> bool:
        quote = Quote(self.prices, self.prices, scales, 0.0)
        solve(SMOOTHING, losses, quote, self.sampled[0], self.multipliers, self.decision)
        losses.measure(self.decision, 0.0, self.means)
        return self.means[FIRST_LIMIT + limit] <= 0


def new_opening(variables: int, limits: int) -> Opening:
    scratch = np.zeros(limits), np.zeros(limits), np.zeros(1 + limits), np.zeros(variables)
    return Opening(np.full(limits, np.nan), ints(1), *scratch)
