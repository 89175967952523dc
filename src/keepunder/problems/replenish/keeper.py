"""Prices for a shelf, by certainty-equivalent control.

An order acts a lead time later, and stock that was bought cannot be sent back. The default PI controller
overshoots there, and a guard would fill the shelves for good. So this keeper fits the newsvendor's law

    share that is lost = bias x K / price

K comes from the losses that the orders expected, which have no luck in them. The bias is the realised losses
over the expected ones. The price is the one at which that share is the limit, less what repays any debt and
builds a reserve over the next few rounds.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, each_grown, ints
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.parts import Quote, Rules, Stance
from keepunder.jit import clip, compiled, fill
from keepunder.methods.unpriced import let_through
from keepunder.problems.replenish.fits import Fits, fits_with_room, new_fits
from keepunder.problems.replenish.places import LEAD, SINCE

# The constants here and in fits.py were chosen on 72 cuts of six assortments, four of them real, for the
# least stock at which a limit holds in nine rounds of ten.
HORIZON, HORIZON_SHARE = 5.0, 0.05  # a debt is spread over so many rounds, and this share of the run,
SHORTFALLS = 6.0  # and the rounds that earn so many usual shortfalls, which for a slow mover are many
RESERVE = 1.2  # standard deviations of the horizon's summed excess,
LONE_RESERVE = 0.6  # and more for an item's own account: there are many, and any of them may fail
MOST_SAVED = 1.2  # horizons' allowances beyond the reserve: more would pay for a long bad spell, so lapse
LEAST_AIM, MOST_AIM = 0.55, 1.6  # of the limit: a panic leaves stock for years, and a spree leaves none
# The fit is slow to follow a change in a long run. So the least aim is divided by exp(debt / allowance of the
# horizon and this many rounds), within a bound, since no stock can repay an accident.
PATIENCE, MOST_URGENCY = 30.0, 4.0
# Times the price at which a shelf runs out as often as the limit's rate. Beyond it, stock would be bought for
# the fans' far tails, which are guesses. It rises with a debt, which shows that they are not.
HIGHEST = 24.0
LOWEST, SLACK, STRAINED = 1e-4, 2e-3, 2.0  # times the starting price; the last two describe a limit


@compiled
class ShelfKeeper(NamedTuple):
    fits: Fits
    prices: Floats  # by account and limit
    debts: Floats  # the summed excess
    cells: Floats  # for each account: those that have counted
    booked: Ints  # the last round that it ordered in, and the last that it heard, plus one
    heard: Ints
    has_closed: Flags  # whether any of its cells has,
    is_priced: Flags  # and whether none has since its prices were set
    amounts: Floats  # scratch, for each limit
    bases: Floats

    def reprice(self, account: int, limit: int) -> None:
        fits = self.fits
        start = self.prices[account, limit] = fits.starting_price(account, limit)
        if not self.has_closed[account] or np.isnan(start):
            return
        allowance, rounds = fits.allowance(account, limit), fits.rounds[account]
        horizon = HORIZON + HORIZON_SHARE * rounds + SHORTFALLS * fits.shortfall(account, limit) / allowance
        deviations = RESERVE + LONE_RESERVE * rounds / max(self.cells[account], 1.0)
        reserve = deviations * math.sqrt(fits.variance(account, limit) * horizon)
        budget = allowance * horizon
        debt = self.debts[account, limit] = max(self.debts[account, limit], -reserve - MOST_SAVED * budget)
        urgency = math.exp(clip(debt / (allowance * (horizon + PATIENCE)), 0.0, math.log(MOST_URGENCY)))
        aim = clip(1 - (debt + reserve) / budget, LEAST_AIM / urgency, MOST_AIM)
        highest = HIGHEST * urgency**2 * fits.holding_cost(account, limit) / fits.rates[limit]
        price = fits.price_of_losing(account, limit, aim * allowance)
        self.prices[account, limit] = min(max(price, LOWEST * start), highest)

    def quote(self, now: Round, group: int) -> Quote:
        """All the orders of a round have one price, but for those of the first, which refine a guess."""
        for limit in range(len(self.amounts)):
            if not self.is_priced[group]:
                self.reprice(group, limit)
            now.prices[limit] = self.prices[group, limit]
        self.is_priced[group] = self.has_closed[group]
        fill(now.anchors, 0.0)
        return Quote(now.prices, now.prices, self.fits.rates, 0.0)

    def settle(self, now: Round, multipliers: Floats) -> None:
        pass

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        let_through(journal, now.t)

    def book(self, now: Round, history: History, journal: Journal) -> None:
        account, number = history.groups[now.t], history.rounds[now.t] + 1
        if number != self.booked[account]:
            self.booked[account] = number
            self.fits.begin_orders(account)
        self.fits.add_order(account, now, journal.decisions[now.t])

    def give_up(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        account = history.groups[now.t]
        self.has_closed[account], self.is_priced[account] = True, False

    def learn(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> None:
        self.give_up(rules, now, history, journal)
        account, number, decision = history.groups[now.t], history.rounds[now.t] + 1, journal.decisions[now.t]
        if np.isnan(rules.realise(now, history, decision, self.amounts, self.bases)):
            return
        if number != self.heard[account]:
            self.heard[account] = number
            self.fits.begin_outcomes(account)
        self.cells[account] += 1
        ordered = now.t  # the cell whose order has just arrived
        for _ in range(int(decision[LEAD])):
            ordered -= int(journal.context[ordered, SINCE])
        self.fits.add_outcome(account, now.context, journal.context[ordered], self.amounts, self.bases)
        for limit, rate in enumerate(self.fits.rates):
            self.debts[account, limit] += self.amounts[limit] - rate * self.bases[limit]

    def strained(self, group: int, limit: int) -> bool:
        return bool(self.prices[group, limit] > STRAINED * self.fits.starting_price(group, limit))

    def stance(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> Stance:
        starts = (self.fits.starting_price(int(history.groups[now.t]), i) for i in range(len(now.prices)))
        return Stance([bool(price > SLACK * start) for price, start in zip(now.prices, starts, strict=True)])

    def with_room(self, rounds: int, groups: int) -> "ShelfKeeper":
        by_account = each_grown(
            self, ("prices", "debts", "cells", "booked", "heard", "has_closed", "is_priced"), groups
        )
        return self._replace(fits=fits_with_room(self.fits, groups), **by_account)


def new_keeper(rates: Floats, by_amount: Flags) -> ShelfKeeper:
    count = len(rates)
    return ShelfKeeper(
        fits=new_fits(rates, by_amount),
        prices=np.zeros((0, count)),
        debts=np.zeros((0, count)),
        cells=np.zeros(0),
        booked=ints(0),
        heard=ints(0),
        has_closed=np.zeros(0, bool),
        is_priced=np.zeros(0, bool),
        amounts=np.zeros(count),
        bases=np.zeros(count),
    )
