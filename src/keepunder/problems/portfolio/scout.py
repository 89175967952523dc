"""How the market looks before each round, and what followed each past one."""

import os
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.history import History
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, kernel
from keepunder.matchers.neighbours import Neighbours
from keepunder.matchers.panel import Panel, asked_matcher
from keepunder.matchers.recent import Recent
from keepunder.matchers.view import View
from keepunder.problems.portfolio import Portfolio

X = lambda k, d: type(d)(os.environ.get(k, d))
MEMORY = 5_000  # rounds: twenty years of days


@compiled
class Market(NamedTuple):
    """A round's context is each asset's volatility, or zero if it cannot be traded, and then its last return."""

    points: Floats  # asset x round: the latest returns
    table: Floats  # round x asset: returns over the interest rate, in units of the volatility before them
    variances: Floats  # for each asset
    weights: Floats
    listed: Floats  # 1 if it traded in the latest round, else 0
    latest: Floats  # the latest returns, filled in
    newest: Ints  # one number: the round that they are from
    heard: Ints  # one number
    rate: float
    scaled: bool  # whether returns are measured against volatility
    decay: float
    shrink: float
    viewmode: int

    def hear(self, history: History, row: int) -> None:
        """An asset that did not trade is given the mean return of those that did, so that no round is lost."""
        returns, total, count = history.values[row], 0.0, 0
        for value in returns:
            if not np.isnan(value):
                total, count = total + value, count + 1
        if count == 0:
            return
        if row >= self.newest[0]:
            self.newest[0] = row
            for asset, value in enumerate(returns):
                self.listed[asset] = not np.isnan(value)
        if not history.has_outcome(row):
            return
        common = 0.0
        for asset, value in enumerate(returns):
            value = total / count if np.isnan(value) else value
            self.variances[asset] = self.decay * self.variances[asset] + value * value
            self.weights[asset] = self.decay * self.weights[asset] + 1
            self.table[row, asset] = value - self.rate
            if row == self.newest[0]:
                self.latest[asset] = value


@kernel
def _observe(market: Market, history: History, start: int, context: Floats) -> None:
    for b in range(len(context)):
        t = start + b
        while history.settled_at[market.heard[0]] <= t:
            market.hear(history, history.settled[market.heard[0]])
            market.heard[0] += 1
        copy(market.latest, market.points[:, t])
        copy(market.listed, context[b])


class MarketScout:
    def __init__(self, problem: Portfolio, assets: int) -> None:
        memory = problem.memory or MEMORY
        self._matcher = asked_matcher(problem, assets) or Panel(
            [
                Neighbours(
                    problem.windows or 5, [0.02, 0.05, 0.1, 0.2, 0.35, 0.5], memory=memory, lead=problem.lead
                ),
                Recent([memory]),
            ]
        )
        self.experts = self._matcher.experts
        self.context_width = assets
        self._market = Market(
            np.zeros((assets, 0)),
            np.zeros((0, assets)),
            np.zeros(assets),
            np.zeros(assets),
            np.ones(assets),
            np.full(assets, np.nan),
            ints(1),
            ints(1),
            problem.rate,
            False,
            0.95,
            0.0,
            0,
        )

    def survey(self, history: History, start: int, stop: int) -> Samples:
        market = self._market
        if len(market.table) < stop:
            market = self._market = market._replace(
                points=grown(market.points, stop, axis=1), table=grown(market.table, stop)
            )
        context = np.empty((stop - start, self.context_width))
        _observe(market, history, start, context)
        view = View(
            start, stop, market.points, np.ones((stop - start, len(market.points))), market.table, context
        )
        return self._matcher.match(view, history)
