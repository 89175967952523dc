"""Prices for a shelf, by certainty-equivalent control.

An order acts a lead time later, and stock that was bought cannot be sent back. The default PI controller
overshoots there, and a guard would fill the shelves for good. So this keeper fits the law

    share of demand that is lost = K / price**ELASTICITY

to each account's recent rounds, and asks the price at which that share is the limit, less what repays any
debt and a reserve over the rounds ahead.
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
from keepunder.problems.replenish.rules import LEAD, usual_base
from keepunder.problems.replenish.scout import SCALE, SPAN

ELASTICITY = 0.7  # four real assortments gave 0.55 to 0.8
SETTLING, HORIZON = (
    10.0,
    0.5,
)  # a fit looks back, and a debt is spread, over so many rounds and this share of the run
RESERVE, OWN_RESERVE = 0.7, 0.5  # in units of what chance gives the summed excess; and more for a lone item
PRIOR, OWN_PRIOR = 6.0, 4.0  # rounds that the starting price counts for; and more for a lone item
LEAST_AIM, MOST_AIM = 0.4, 1.3  # of the limit
FASTEST = 1.4  # from what has been felt, either way: the losses cannot yet have answered a price beyond that
START_FADE = 0.98  # a round
FARTHEST = 1e4  # from the starting price, either way: no path of demand lies beyond what this buys
STRAINED = 7.0  # times the starting price
_BY_ACCOUNT = ("booked", "heard", "rounds", "cells", "spans", "mass")
_BY_LIMIT = ("allowances", "sizes", "felt", "losses", "bases", "debts", "latest", "noise")


@compiled
class ShelfKeeper(NamedTuple):
    rates: Floats  # for each limit
    by_amount: Flags
    booked: Ints  # for each account: the last round that it ordered in, and the last that it heard, plus one
    heard: Ints
    rounds: Floats  # how many it has heard,
    cells: Floats  # and their cells
    spans: Floats  # fading sums over its orders: of their spans,
    allowances: Floats  # and by limit, of what their forecasts allow to be lost,
    sizes: Floats  # each times the size of a shortfall
    felt: Floats  # by account and limit: price**ELASTICITY, as lagged by the lead time
    mass: Floats  # fading sums over its outcomes: of their rounds,
    losses: Floats  # of the amounts times `felt`,
    bases: Floats  # and of the bases
    debts: Floats  # the summed excess,
    latest: Floats  # that of the round being heard,
    noise: Floats  # and the earlier rounds' summed squares
    pool: (
        Floats  # 2 x limit: all accounts' amounts, had they paid their starting prices, and their allowances
    )
    amounts: Floats  # scratch, for each limit
    new_bases: Floats

    def start(self, account: int, limit: int) -> float:
        """Where the newsvendor's chance of a shortfall, times its size, is the allowance."""
        return self.spans[account] / self.allowances[account, limit]

    def price(self, account: int, limit: int) -> float:
        rate, rounds, start = self.rates[limit], self.rounds[account], self.start(account, limit)
        alone = rounds / self.cells[account] if rounds else 1.0  # one over the cells of a round
        lost, allowed = self.pool[0, limit], self.pool[1, limit]
        prior = start**ELASTICITY * ((lost + allowed / 2) / (1.5 * allowed) if allowed > 0 else 1.0)
        if not self.bases[account, limit] > 0:
            return prior ** (1 / ELASTICITY)
        allowance, worth = rate * self.bases[account, limit] / self.mass[account], PRIOR + OWN_PRIOR * alone
        fit = (self.losses[account, limit] / allowance + worth * prior) / (self.mass[account] + worth)

        size = self.sizes[account, limit] / self.allowances[account, limit]
        noise = max(self.noise[account, limit], 2 * allowance * size * (rounds + SETTLING)) + 4 * allowance**2
        owed = self.debts[account, limit] + (RESERVE + OWN_RESERVE * alone) * math.sqrt(noise)
        aim = clip(1 - owed / (allowance * (SETTLING + HORIZON * rounds)), LEAST_AIM, MOST_AIM)
        felt = self.felt[account, limit]
        return clip(
            clip(fit / aim, felt / FASTEST, felt * FASTEST) ** (1 / ELASTICITY),
            start / FARTHEST,
            start * FARTHEST,
        )

    def quote(self, now: Round, group: int) -> Quote:
        for limit in range(len(self.rates)):
            now.prices[limit] = self.price(group, limit) if self.spans[group] > 0 else np.nan
        fill(now.anchors, 0.0)
        return Quote(now.prices, now.prices, self.rates, 0.0)

    def settle(self, now: Round, multipliers: Floats) -> None:
        pass

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        let_through(journal, now.t)

    def book(self, now: Round, history: History, journal: Journal) -> None:
        account, number = history.groups[now.t], history.rounds[now.t] + 1
        begins, is_first = number != self.booked[account], self.booked[account] == 0
        if not now.context[SPAN] > 0:
            return
        fade, self.booked[account] = START_FADE if begins else 1.0, number
        self.spans[account] = fade * self.spans[account] + now.context[SPAN]
        for limit, by_amount in enumerate(self.by_amount):
            allowance = self.rates[limit] * usual_base(now, by_amount)
            size = now.context[SCALE] if by_amount else 1.0
            self.allowances[account, limit] = fade * self.allowances[account, limit] + allowance
            self.sizes[account, limit] = fade * self.sizes[account, limit] + allowance * size
            if self.rounds[account] == 0 or is_first:
                self.felt[account, limit] = now.prices[limit] ** ELASTICITY
            elif begins:
                change = now.prices[limit] ** ELASTICITY - self.felt[account, limit]
                self.felt[account, limit] += change / (1 + journal.decisions[now.t, LEAD])

    def give_up(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        pass

    def learn(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> None:
        account, number = history.groups[now.t], history.rounds[now.t] + 1
        loss = rules.realise(now, history, journal.decisions[now.t], self.amounts, self.new_bases)
        if np.isnan(loss) or not self.spans[account] > 0:
            return
        if number != self.heard[account]:
            self.begin(account, number)
        self.cells[account] += 1
        for limit, rate in enumerate(self.rates):
            amount, base = self.amounts[limit], self.new_bases[limit]
            self.losses[account, limit] += amount * self.felt[account, limit]
            self.bases[account, limit] += base
            self.debts[account, limit] += amount - rate * base
            self.latest[account, limit] += amount - rate * base
            self.pool[0, limit] += (
                amount * self.felt[account, limit] / self.start(account, limit) ** ELASTICITY
            )
            self.pool[1, limit] += rate * base

    def begin(self, account: int, number: int) -> None:
        """Hear a new round. The first two, from a shelf that was empty, say nothing of chance."""
        self.heard[account] = number
        self.rounds[account] += 1
        fade = 1 - 1 / (SETTLING + HORIZON * self.rounds[account])
        self.mass[account] = fade * self.mass[account] + 1
        for limit in range(len(self.rates)):
            self.losses[account, limit] *= fade
            self.bases[account, limit] *= fade
            self.noise[account, limit] += (self.rounds[account] > 3) * self.latest[account, limit] ** 2
            self.latest[account, limit] = 0.0

    def strained(self, group: int, limit: int) -> bool:
        return bool(self.spans[group] > 0 and self.price(group, limit) > STRAINED * self.start(group, limit))

    def stance(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> Stance:
        account = int(history.groups[now.t])
        return Stance([bool(price > self.start(account, i) / 100) for i, price in enumerate(now.prices)])

    def with_room(self, rounds: int, groups: int) -> "ShelfKeeper":
        return self._replace(**each_grown(self, (*_BY_ACCOUNT, *_BY_LIMIT), groups))


def new_keeper(rates: Floats, by_amount: Flags) -> ShelfKeeper:
    count = len(rates)
    return ShelfKeeper(
        rates=rates,
        by_amount=by_amount,
        booked=ints(0),
        heard=ints(0),
        **{name: np.zeros(0) for name in _BY_ACCOUNT[2:]},
        **{name: np.zeros((0, count)) for name in _BY_LIMIT},
        pool=np.zeros((2, count)),
        amounts=np.zeros(count),
        new_bases=np.zeros(count),
    )
