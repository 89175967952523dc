"""What a bound costs: for the slack that it leaves, and for the amount by which the outcome passes it."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats
from keepunder.engine.journal import Round
from keepunder.engine.parts import Quote
from keepunder.jit import compiled, kernel
from keepunder.problems.bounds.context import (
    CENTRE,
    NON_NEGATIVE,
    REACH_ABOVE,
    REACH_BELOW,
    REMEMBERED,
    SCALE,
    WHOLE,
)

LEAST_REACH = 5.0  # scales: the safe bound lies at least this far out, however calm the past was
# The safe bound is to be passed this many times less often than the limit allows, even in a Pareto tail of
# shape 1/2 (Student's t with 2 degrees of freedom), whose quantiles go with the root of their rarity.
RARER = 10.0
MOST_STRETCH = 4.0  # beyond which a few dozen errors would give bounds that nobody could use
# Without a worst case, the guard moves a bound outward by the larger of these. For normal errors the first,
# and for heavy tails the second, leaves about a tenth of the misses: going farther could save little more.
CAUTION_IN_SCALES, CAUTION_IN_DISTANCES = 1.5, 0.75
# Of the objective's cost of a shortfall, this share is left to the price on misses. The price starts there,
# at the objective's own best level, and can so narrow bounds that prove too wide as well as widen them.
PRICED_SHARE = 0.3
# The tail answers a price about in inverse proportion, which is far more keenly than most decisions do. So
# the steered factor is taken to these powers. Misses need the less: the objective already aims at their rate.
POWER_FOR_AMOUNTS, POWER_FOR_MISSES = 0.6, 0.4
LEAST_PRICE = 1e-3  # of the starting one: what a limit that does not bind is shown to be worth


@compiled
class Terms(NamedTuple):
    """The objective is a pinball loss on each side. On two sides, that is the Winkler score."""

    sides: Floats  # for each bound of a decision: -1 for a lower one, 1 for an upper one
    slack_cost: float
    short_cost: float
    rates: Floats  # for each limit
    by_amount: Flags  # whether it limits the share of the outcomes' sum that passes, not the share of rounds
    is_order: bool  # whether the bound is a quantity of goods
    pack: float  # decisions are multiples of this; 0 for none
    worst_case: float  # the largest order that could be needed, or else the largest error; NaN if unknown

    def gaps(self, outcome: float, decision: Floats) -> tuple[float, float]:
        """The slack and the shortfall, summed over the sides."""
        slack, short = 0.0, 0.0
        for i, side in enumerate(self.sides):
            slack += max(side * (decision[i] - outcome), 0.0)
            short += max(side * (outcome - decision[i]), 0.0)
        return slack, short

    def tail(self, now: Round, quote: Quote) -> float:
        """The share of outcomes to let pass on each side, by the newsvendor's rule. Call it once a round.

        It turns the round's prices into what each limit really adds to the cost of a shortfall.
        """
        cost = self.slack_cost + self.short_cost
        for limit, by_amount in enumerate(self.by_amount):
            start = quote.scales[0] / quote.scales[1 + limit]
            steered = now.prices[limit] / start
            if by_amount:
                if quote.scales[1 + limit] == 1:  # no demand has been heard, so the forecast stands in for it
                    scale = now.context[SCALE]
                    start = scale / self.allowed_shortfall(limit, max(now.context[CENTRE], scale))
                surcharge = start * steered**POWER_FOR_AMOUNTS
            else:
                surcharge = PRICED_SHARE * self.short_cost * (steered**POWER_FOR_MISSES - 1)
            cost += surcharge
            now.prices[limit] = max(surcharge, LEAST_PRICE * start)
        return self.slack_cost / cost

    def miss_rate(self) -> float:
        """The share of rounds in which the outcome may pass. It is 0 under a limit on amounts alone."""
        return self.slack_cost / (self.slack_cost + self.short_cost) if self.short_cost else 0.0

    def allowed_shortfall(self, limit: int, demand: float) -> float:
        """An error's scale over this is about the fill rate's price, as a miss is half a scale on average."""
        return 2 * self.rates[limit] * demand / self.slack_cost

    def floor(self, now: Round) -> float:
        return 0.0 if self.is_order or now.context[NON_NEGATIVE] else -np.inf

    def safe(self, now: Round, side: float) -> float:
        """A bound that the outcome cannot pass or, without a worst case, that none in memory would have.

        Under a limit that is rare for so short a memory, the record falls too often, and is stretched.
        """
        context = now.context
        if not np.isnan(self.worst_case):
            return self.worst_case if self.is_order else context[CENTRE] + side * self.worst_case
        if self.is_order and context[CENTRE] <= 0 and context[REACH_ABOVE] <= 0:  # there has been no demand
            return 0.0
        reach = max(context[REACH_ABOVE if side > 0 else REACH_BELOW], LEAST_REACH * context[SCALE])
        allowed = self.miss_rate() * (context[REMEMBERED] + 1)  # misses, for each time that the record falls
        if 0 < allowed < RARER:
            reach *= min(math.sqrt(RARER / allowed), MOST_STRETCH)
        return max(context[CENTRE] + side * reach, self.floor(now))

    def cautious(self, now: Round, side: float, wanted: float, share: float) -> float:
        """As far as the guard moves that bound: without a worst case, only as far as can do much good."""
        safe = self.safe(now, side)
        if not np.isnan(self.worst_case):
            return safe
        distance = side * (wanted - now.context[CENTRE])
        step = max(CAUTION_IN_SCALES * now.context[SCALE], CAUTION_IN_DISTANCES * distance)
        step *= 1 + (self.strain(now) - 1) * (1 - share) ** 4  # only near the end of the guard's retreat
        return side * min(side * wanted + step, side * safe)

    def strain(self, now: Round) -> float:
        """At least 1. A price on misses that has soared shows that the scale understates the errors."""
        most = 1.0
        for limit, by_amount in enumerate(self.by_amount):
            if not by_amount:
                most = max(most, now.prices[limit] / (PRICED_SHARE * self.short_cost))
        return most

    def rounded(self, now: Round, side: float, bound: float, inward: bool) -> float:
        """A multiple of the pack, or a whole number if all outcomes have been.

        Rounding `inward` goes to the nearest, unless that would take much of the error's scale off the bound.
        """
        step = self.pack or now.context[WHOLE]
        if step == 0:
            return bound + side * 1e-13 * abs(bound)  # so that rounding errors cannot miss a sure outcome
        forgiven = min(step / 2, max(0.7 * now.context[SCALE], now.context[WHOLE] / 2)) if inward else 0.0
        packs = np.ceil((side * bound - forgiven) / step)
        if step == 1:
            return side * packs + 0.0
        if tidy(step * packs) < side * bound - forgiven:
            packs += 1
        return side * tidy(step * packs) + 0.0


@kernel
def tidy(quantity: float) -> float:
    """Three packs of 1.2 must meet a demand of 3.6, which their product in floats does not."""
    return np.rint(quantity * 1e9) / 1e9 if 1e-3 < abs(quantity) < 1e6 else quantity
