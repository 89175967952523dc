"""The losses' own scale, learnt from the past, so that no method depends on the user's units."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, each_grown
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import FIRST_LIMIT, OBJECTIVE, Rules
from keepunder.jit import clip, compiled

MOST_PULL = 1.0  # on the pool's log rate, so that one wild series cannot move it (Huber's M-estimate)
BORROWED = 10.0  # rounds of its own that an account needs before they weigh as much as all other accounts


@compiled
class Scales(NamedTuple):
    """The mean span of the objective, and then of each limit's surrogate. It is 1 until a span is seen."""

    means: Floats
    sums: Floats
    rounds: Floats  # one number
    spans: Floats  # scratch

    def learn(self, rules: Rules, now: Round, history: History) -> None:
        rules.gauge(now, history, self.spans)
        self.rounds[0] += 1
        for loss, span in enumerate(self.spans):
            if np.isfinite(span):
                self.sums[loss] += span
            if self.sums[loss] > 0:
                self.means[loss] = self.sums[loss] / self.rounds[0]

    def exchange_rate(self, limit: int) -> float:
        """The price at which a limit weighs as much as the objective."""
        return self.means[OBJECTIVE] / self.means[FIRST_LIMIT + limit]


def new_scales(limits: int) -> Scales:
    return Scales(np.ones(1 + limits), np.zeros(1 + limits), np.zeros(1), np.zeros(1 + limits))


@compiled
class AccountScales(NamedTuple):
    """The scales of each account, since series differ in size by many orders.

    A young account has its own size, but borrows its exchange rates from all the others: the log of a rate
    is the weighted mean of its own and the pool's.
    """

    sums: Floats  # account x loss
    rounds: Floats  # for each account
    evidence: Floats  # account x loss: the rounds in which it had a span
    weights: Floats  # account x limit: the evidence for an exchange rate,
    log_rates: Floats  # and its log
    pulls: Floats  # that log, as the pool counts it
    pooled_weights: Floats  # for each limit: the sum of the accounts' weights,
    pooled_logs: Floats  # and of their weighted logs
    means: Floats  # scratch: one account's, as in `Scales`
    spans: Floats

    def learn(self, account: int, rules: Rules, now: Round, history: History) -> None:
        rules.gauge(now, history, self.spans)
        self.rounds[account] += 1
        for loss, span in enumerate(self.spans):
            if 0 < span < np.inf:
                self.sums[account, loss] += span
                self.evidence[account, loss] += 1
        for limit in range(len(self.pooled_logs)):
            weight = min(self.evidence[account, OBJECTIVE], self.evidence[account, FIRST_LIMIT + limit])
            if weight > 0:
                log_rate = np.log(self.sums[account, OBJECTIVE] / self.sums[account, FIRST_LIMIT + limit])
                before, pull = self.weights[account, limit], log_rate
                if self.pooled_weights[limit] > before:
                    usual = self.pooled_logs[limit] / self.pooled_weights[limit]
                    pull = clip(log_rate, usual - MOST_PULL, usual + MOST_PULL)
                self.pooled_weights[limit] += weight - before
                self.pooled_logs[limit] += weight * pull - before * self.pulls[account, limit]
                self.weights[account, limit], self.log_rates[account, limit] = weight, log_rate
                self.pulls[account, limit] = pull

    def look_up(self, account: int) -> None:
        """Write the account's `means`."""
        for loss, total in enumerate(self.sums[account]):
            self.means[loss] = total / self.rounds[account] if total > 0 else 1.0
        for limit, pooled in enumerate(self.pooled_weights):
            weight = self.weights[account, limit]
            if pooled > weight:
                borrowed = BORROWED * self.pooled_logs[limit] / pooled
                log_rate = (weight * self.log_rates[account, limit] + borrowed) / (weight + BORROWED)
                self.means[FIRST_LIMIT + limit] = self.means[OBJECTIVE] / np.exp(log_rate)


def new_account_scales(limits: int) -> AccountScales:
    losses, rates = np.zeros((0, 1 + limits)), np.zeros((0, limits))
    pool = np.zeros(limits), np.zeros(limits)
    return AccountScales(
        losses, np.zeros(0), losses, rates, rates, rates, *pool, np.ones(1 + limits), np.zeros(1 + limits)
    )


def scales_with_room(scales: AccountScales, accounts: int) -> AccountScales:
    names = ("sums", "rounds", "evidence", "weights", "log_rates", "pulls")
    return scales._replace(**each_grown(scales, names, accounts))
