"""What an account's orders expected to lose, and what they lost: the sums that its prices are fitted to."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, each_grown
from keepunder.engine.journal import Round
from keepunder.jit import compiled, kernel
from keepunder.problems.replenish.places import (
    EXPECTED_LOST,
    HOLDING,
    LEAD,
    MEAN,
    ORDER,
    SCALE,
    STOCKOUT_CHANCE,
)

MEMORY, MEMORY_SHARE = 15.0, 0.35  # the sums look back so many rounds, and this share of the run
PRIOR_BIAS = 1.9  # a young forecast's tails are too short: the first rounds lose about this many times more
PRIOR_ROUNDS = 3.0  # a prior counts for so many rounds,
PRIOR_SHORTFALLS = 4.0  # and that of the bias for so many shortfalls more: a slow mover's rounds say little
PRIOR_VARIANCE = 0.3  # of a round's excess, in squared allowances: items run out together
LUMPS = 2.0  # a compound Poisson sum of exponential shortfalls has this variance, over its mean x their size
# An account that has bought nothing for so many rounds, and expects to lose under this share of its
# allowance, has a glut. Were those rounds counted, the price would sink to nothing before it had sold.
GLUT_ROUNDS, GLUT_SHARE = 8, 0.1
# The starting price is this many times the newsvendor's. It lasts one round, and a low one leaves a debt.
# From 8 to 16 all did as well.
STARTING_MARGIN = 12.0


@kernel
def starting_terms(context: Floats, decision: Floats, by_amount: bool) -> tuple[float, float]:
    """The newsvendor's chance of a shortfall is holding cost / price, and its size is about a mean error.

    So a limit's price starts at the first of these over the second times the limit's rate.
    """
    cost = STARTING_MARGIN * decision[HOLDING] * (1 + decision[LEAD]) * context[SCALE]
    return cost, context[MEAN] if by_amount else context[SCALE]


@compiled
class Fits(NamedTuple):
    """Exponentially fading sums, by account and limit. An amount is demand lost, or a round that ran out."""

    rates: Floats  # for each limit
    by_amount: Flags
    pooled_realised: Floats  # `realised` and `expected`, summed over the accounts
    pooled_expected: Floats
    order_rounds: Floats  # for each account: its rounds of orders, and their fading count;
    order_mass: Floats
    rounds: Floats  # and the same of outcomes
    mass: Floats
    buying: Floats  # the rounds for which its last purchase still shows that it has no glut
    costs: Floats  # over the orders: the two `starting_terms`,
    sizes: Floats
    forecasts: Floats  # the bases that were forecast,
    shortfalls: Floats  # each times the size of a shortfall,
    holdings: Floats  # and times the cost of holding a unit until the next order arrives,
    priced: Floats  # the expected amounts times their prices, gluts aside,
    priced_bases: Floats  # and those orders' bases
    realised: Floats  # over the outcomes: the amounts,
    expected: Floats  # what their orders expected,
    bases: Floats
    expected_bases: Floats
    surprise: Floats  # this round's amounts less their biased expectation,
    surprises: Floats  # and the squares of the earlier rounds'
    biases: Floats  # as they stood when this round began

    def begin_orders(self, account: int) -> None:
        self.order_rounds[account] += 1
        self.buying[account] -= 1
        fade = _fade(self.order_rounds[account])
        self.order_mass[account] = fade * self.order_mass[account] + 1
        for sums in (
            self.costs,
            self.sizes,
            self.forecasts,
            self.shortfalls,
            self.holdings,
            self.priced,
            self.priced_bases,
        ):
            for limit in range(len(self.rates)):
                sums[account, limit] *= fade

    def add_order(self, account: int, now: Round, decision: Floats) -> None:
        if decision[ORDER] > 0:
            self.buying[account] = GLUT_ROUNDS
        for limit, by_amount in enumerate(self.by_amount):
            cost, size = starting_terms(now.context, decision, by_amount)
            if not (cost > 0 and now.context[STOCKOUT_CHANCE] >= 0):  # a saved order may have no forecast
                return
            base, shortfall = (now.context[MEAN], now.context[SCALE]) if by_amount else (1.0, 1.0)
            self.costs[account, limit] += cost
            self.sizes[account, limit] += size
            self.forecasts[account, limit] += base
            self.shortfalls[account, limit] += base * shortfall
            self.holdings[account, limit] += base * decision[HOLDING] * (1 + decision[LEAD])
            expected = _expected(now.context, by_amount)
            if self.buying[account] > 0 or expected > GLUT_SHARE * self.rates[limit] * base:
                self.priced[account, limit] += expected * now.prices[limit]
                self.priced_bases[account, limit] += base

    def begin_outcomes(self, account: int) -> None:
        self.rounds[account] += 1
        fade = _fade(self.rounds[account])
        self.mass[account] = fade * self.mass[account] + 1
        for limit in range(len(self.rates)):
            self.biases[account, limit] = self.bias(account, limit)
            self.surprises[account, limit] += self.surprise[account, limit] ** 2
            self.surprise[account, limit] = 0.0
            self.pooled_realised[limit] -= (1 - fade) * self.realised[account, limit]
            self.pooled_expected[limit] -= (1 - fade) * self.expected[account, limit]
            for sums in (self.realised, self.expected, self.bases, self.expected_bases, self.surprises):
                sums[account, limit] *= fade

    def add_outcome(
        self, account: int, context: Floats, ordered: Floats, amounts: Floats, bases: Floats
    ) -> None:
        """The contexts are of the cell, and of the one whose order arrived in it."""
        for limit, by_amount in enumerate(self.by_amount):
            amount, expected = amounts[limit], _expected(ordered, by_amount)
            if not (
                ordered[STOCKOUT_CHANCE] >= 0 and context[MEAN] >= 0 and self.forecasts[account, limit] > 0
            ):
                return
            self.realised[account, limit] += amount
            self.expected[account, limit] += expected
            self.pooled_realised[limit] += amount
            self.pooled_expected[limit] += expected
            self.bases[account, limit] += bases[limit]
            self.expected_bases[account, limit] += context[MEAN] if by_amount else 1.0
            self.surprise[account, limit] += amount - self.biases[account, limit] * expected

    def starting_price(self, account: int, limit: int) -> float:
        """NaN until an order has been made on a forecast of some demand."""
        if not self.forecasts[account, limit] > 0:
            return np.nan
        return self.costs[account, limit] / (self.rates[limit] * self.sizes[account, limit])

    def shortfall(self, account: int, limit: int) -> float:
        """The usual size of one."""
        return self.shortfalls[account, limit] / self.forecasts[account, limit]

    def holding_cost(self, account: int, limit: int) -> float:
        return self.holdings[account, limit] / self.forecasts[account, limit]

    def forecast_base(self, account: int, limit: int) -> float:
        return self.forecasts[account, limit] / self.order_mass[account]

    def allowance(self, account: int, limit: int) -> float:
        """What a round may lose: the limit's share of the forecast, corrected for the forecast's own bias."""
        base = self.forecast_base(account, limit)
        prior = PRIOR_ROUNDS * base
        correction = (self.bases[account, limit] + prior) / (self.expected_bases[account, limit] + prior)
        return self.rates[limit] * base * correction

    def bias(self, account: int, limit: int) -> float:
        """A credibility estimate: shrunk toward the other accounts', and theirs toward the prior."""
        if not self.forecasts[account, limit] > 0:
            return PRIOR_BIAS
        realised, expected = self.realised[account, limit], self.expected[account, limit]
        weight = PRIOR_ROUNDS * self.rates[limit] * self.forecast_base(account, limit)
        weight += PRIOR_SHORTFALLS * self.shortfall(account, limit)
        others = max(self.pooled_realised[limit] - realised, 0.0) + weight * PRIOR_BIAS
        others /= max(self.pooled_expected[limit] - expected, 0.0) + weight
        return (realised + weight * others) / (expected + weight)

    def variance(self, account: int, limit: int) -> float:
        """Of a round's excess: as it has been, and at least what independent shortfalls would give."""
        allowance = self.allowance(account, limit)
        squares = self.surprises[account, limit] + self.surprise[account, limit] ** 2
        seen = (squares + PRIOR_ROUNDS * PRIOR_VARIANCE * allowance**2) / (self.mass[account] + PRIOR_ROUNDS)
        return max(seen, LUMPS * allowance * self.shortfall(account, limit))

    def price_of_losing(self, account: int, limit: int, amount: float) -> float:
        """The price at which a round would lose that much."""
        if not self.priced_bases[account, limit] > 0:
            return self.starting_price(account, limit)
        share = amount / self.forecast_base(account, limit)
        return (
            self.bias(account, limit)
            * self.priced[account, limit]
            / (self.priced_bases[account, limit] * share)
        )


@kernel
def _fade(rounds: float) -> float:
    return 1 - 1 / (MEMORY + MEMORY_SHARE * rounds)


@kernel
def _expected(context: Floats, by_amount: bool) -> float:
    return context[EXPECTED_LOST] if by_amount else context[STOCKOUT_CHANCE]


_BY_ACCOUNT = ("order_rounds", "order_mass", "rounds", "mass", "buying")
_BY_LIMIT = Fits._fields[Fits._fields.index("costs") :]


def new_fits(rates: Floats, by_amount: Flags) -> Fits:
    return Fits(
        rates=rates,
        by_amount=by_amount,
        pooled_realised=np.zeros(len(rates)),
        pooled_expected=np.zeros(len(rates)),
        **{name: np.zeros(0) for name in _BY_ACCOUNT},
        **{name: np.zeros((0, len(rates))) for name in _BY_LIMIT},
    )


def fits_with_room(fits: Fits, accounts: int) -> Fits:
    return fits._replace(**each_grown(fits, (*_BY_ACCOUNT, *_BY_LIMIT), accounts))
