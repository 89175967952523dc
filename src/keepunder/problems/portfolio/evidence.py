"""A sequential test of whether the patterns pay: their portfolio is paper-traded beside the core.

Each round gives the difference d of the two log returns, after fees. The patterns' share of the decision is
clip(z - needed, 0, 1), where z = sum(d) / sqrt(sum(d**2)) and `needed` starts at 2. So a market without
patterns costs no trades.

That test has little power. The information coefficient (whether the expected returns rank the assets rightly)
is significant far sooner, and lowers `needed` as far as 0. That of the user's signals lowers it as far again.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.jit import clip, compiled, copy, total
from keepunder.problems.portfolio.book import Book
from keepunder.problems.portfolio.context import Context
from keepunder.problems.portfolio.listings import TRADING
from keepunder.problems.portfolio.losses import FLOOR
from keepunder.problems.portfolio.risk import RiskLimit
from keepunder.problems.portfolio.score import SIGNIFICANT, Score, new_score

SKILLED = 2.0  # each unit of the skill's t-score beyond this takes one off the lead that is needed
SIGNAL_SKILLED = 3.0  # and likewise for the user's signals, which may have been picked on this very data
RISK_DECAY = 0.99  # of the patterns' mean squared return: a hundred rounds tell it well enough
LATE = 8  # rounds beyond the stated delay for which an outcome still counts


@compiled
class Paper(NamedTuple):
    """A portfolio that is only followed. A ring of slots keeps its rounds until their outcomes arrive."""

    weights: Floats  # slot x asset
    costs: Floats
    held: Floats

    def drift(self, book: Book, now: Round, history: History) -> None:
        book.drifted(self.weights[(now.t - 1) % len(self.costs)], now, history, self.held)

    def trade(self, book: Book, t: int, order: Floats, statuses: Floats) -> None:
        weights = self.weights[t % len(self.costs)]
        book.place(order, self.held, statuses, weights)
        self.costs[t % len(self.costs)] = book.fee(weights, self.held)

    def charge(self, book: Book, now: Round, limit: RiskLimit) -> None:
        """Add the price of this round's turnover beyond its limit."""
        slot = now.t % len(self.costs)
        self.costs[slot] += limit.of(now.prices) * max(
            book.turnover(self.weights[slot], self.held) - limit.value, 0.0
        )

    def excess_return(self, book: Book, t: int, history: History) -> float:
        """Over cash, after costs."""
        slot = t % len(self.costs)
        return (
            book.gross(self.weights[slot], history, t) - self.costs[slot] - 1 - book.interest.of(history, t)
        )


@compiled
class Evidence(NamedTuple):
    patterns: Paper
    core: Paper
    rounds: Ints  # the round in each slot
    most_volatility: float  # the patterns get no credit for taking more risk than the limits allow
    lead: Score  # of the patterns' log return over the core's
    skill: Score  # of the expected returns' covariance, across the assets, with those that followed
    squares: Floats  # one number each: decaying sums of the patterns' squared returns,
    mass: Floats  # and of 1

    def share(self, today: Context) -> float:
        needed = SIGNIFICANT - clip(self.skill.value() - SKILLED, 0.0, SIGNIFICANT)
        needed -= clip(today.signal_score[0] - SIGNAL_SKILLED, 0.0, SIGNIFICANT)
        return clip(self.lead.value() - needed, 0.0, 1.0)

    def replace_holdings(self, held: Floats) -> None:
        copy(held, self.patterns.held)
        copy(held, self.core.held)

    def learn(self, book: Book, t: int, history: History, then: Context, returns: Floats) -> None:
        """Take round t's outcome, with its context and its returns as the estimates of risk have them."""
        mean, covariance = (total(then.passing) + total(then.lasting)) / book.assets, 0.0
        for asset, value in enumerate(returns):
            if then.statuses[asset] == TRADING:
                covariance += (then.passing[asset] + then.lasting[asset] - mean) * value / then.scales[asset]
        self.skill.add(covariance if abs(covariance) > 1e-12 else 0.0)
        if self.rounds[t % len(self.rounds)] == t:
            own = self.patterns.excess_return(book, t, history)
            self.squares[0], self.mass[0] = (
                RISK_DECAY * self.squares[0] + own**2,
                RISK_DECAY * self.mass[0] + 1,
            )
            own *= min(self.most_volatility / max(np.sqrt(self.squares[0] / self.mass[0]), 1e-12), 1.0)
            self.lead.add(
                np.log(max(1 + own, FLOOR) / max(1 + self.core.excess_return(book, t, history), FLOOR))
            )


def new_evidence(assets: int, delay: int, most_volatility: float) -> Evidence:
    slots = delay + LATE
    patterns, core = (Paper(np.zeros((slots, assets)), np.zeros(slots), np.zeros(assets)) for _ in range(2))
    lead, skill = new_score(), new_score()
    return Evidence(
        patterns, core, ints(slots, fill=-1), most_volatility, lead, skill, np.zeros(1), np.zeros(1)
    )
