"""Where to cut the scores so that a limit is spent at a given pace: a fractional knapsack.

Each round offers one risk: an alarm, or under a floor on recall, silence. It has an expected cost to the
limit, and a merit: the log of its expected gain for that cost, as in the lemma of Neyman and Pearson. The
cut c solves

    mean over the recent rounds of cost x [merit > c] = a round's allowance

on a histogram. That needs no labels, so the cut is right at once, however late they come.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, grown
from keepunder.jit import clip, compiled, kernel

STEP = 0.1  # a bin's width in merit, which is a log: odds within a tenth of each other are taken as tied
BINS = 400  # merits from -20 to 20 take in all log-odds, and weights that differ a hundredfold more
MEMORY = 3.0  # round n counts as n**3, so the weak scores of a young classifier are soon forgotten
RUN = 10.0  # risks, over which excesses are summed to see whether they come in runs
MOST_RUNS = 16.0  # times the variance of independent rounds: one storm must not freeze the budget for good


class Offer(NamedTuple):
    """One round's choice, in excesses over one limit."""

    merit: float
    cost: float  # what the risk is expected to add to the excess; below 0, it earns
    earned: float  # what is expected to be earned without it
    size: float  # what one risk that fails adds


@compiled
class Cuts(NamedTuple):
    """Running means over each account's rounds, for each limit."""

    costs: Floats  # account x limit x bin
    earnings: Floats  # account x limit, like the rest: by the safe choice and by risks that pay
    least_variance: Floats  # of a round's excess, if all the earnings are spent
    variance: Floats  # as it was played
    drift: Floats  # the expected excess
    run: Floats  # the recent expected excesses, less that, summed
    run_variance: Floats  # for one round, as judged from those sums

    def add(self, account: int, limit: int, offer: Offer, surcharge: float, rate: float) -> None:
        costs, earned = self.costs[account, limit], offer.earned + max(-offer.cost, 0.0)
        for i in range(BINS):
            costs[i] = (1 - rate) * costs[i] if costs[i] > 1e-200 else 0.0  # subnormal numbers are slow
        costs[int(_place(offer.merit))] += rate * max(offer.cost + surcharge, 0.0)
        self.earnings[account, limit] += rate * (earned - self.earnings[account, limit])
        least = earned * offer.size
        self.least_variance[account, limit] += rate * (least - self.least_variance[account, limit])

    def note(self, account: int, limit: int, mean: float, square: float, rate: float) -> None:
        """Take in the mean and the mean square of the excess of the choice that was wanted."""
        self.variance[account, limit] += rate * (square - self.variance[account, limit])
        rounds = max(RUN * self.rounds_a_risk(account, limit), 1.0)
        self.drift[account, limit] += rate * (mean - self.drift[account, limit])
        run = (1 - 1 / rounds) * self.run[account, limit] + mean - self.drift[account, limit]
        self.run[account, limit] = run
        self.run_variance[account, limit] += rate * (2 * run**2 / rounds - self.run_variance[account, limit])

    def round_variance(self, account: int, limit: int) -> float:
        return max(self.variance[account, limit], self.least_variance[account, limit])

    def long_run_variance(self, account: int, limit: int) -> float:
        variance = self.round_variance(account, limit)
        return clip(self.run_variance[account, limit], variance, MOST_RUNS * variance)

    def rounds_a_risk(self, account: int, limit: int) -> float:
        """The rounds after which the earnings outweigh chance: about those that pay for one failed risk."""
        earnings = self.earnings[account, limit]
        return self.round_variance(account, limit) / earnings**2 if earnings > 1e-100 else 1.0

    def cut(self, account: int, limit: int, allowance: float) -> float:
        """The merit above which the costs come to that much in a round."""
        costs, left = self.costs[account, limit], allowance
        if allowance <= 0:
            return math.inf
        for i in range(BINS - 1, -1, -1):
            if costs[i] > left:
                return (i + 1 - left / costs[i] - BINS / 2) * STEP
            left -= costs[i]
        return -math.inf


@kernel
def bounded(merit: float) -> float:
    """Within the histogram, with half a bin to spare on either side."""
    return clip(merit, -(BINS / 2 - 1) * STEP, (BINS / 2 - 1) * STEP)


@kernel
def _place(merit: float) -> float:
    return merit / STEP + BINS / 2


def new_cuts(limits: int) -> Cuts:
    return Cuts(np.zeros((0, limits, BINS)), *(np.zeros((0, limits)) for _ in Cuts._fields[1:]))


def cuts_with_room(cuts: Cuts, accounts: int) -> Cuts:
    return Cuts(*(grown(array, accounts) for array in cuts))
