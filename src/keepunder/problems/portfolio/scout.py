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
from keepunder.matchers.correlation import Correlation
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
    slow: Floats
    knobs: Floats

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
        for asset, value in enumerate(returns):
            value = total / count if np.isnan(value) else value
            self.variances[asset] = self.decay * self.variances[asset] + value * value
            self.slow[asset] = 0.998 * self.slow[asset] + value * value
            before = self.table[row, asset]
            if before == 0:
                before = np.sqrt(self.variances[asset]) + 1e-9
            self.table[row, asset] = min(max((value - self.rate) / before, -self.knobs[3]), self.knobs[3])
            if row == self.newest[0]:
                self.latest[asset] = value / before if self.viewmode else value
        self.weights[0] = self.decay * self.weights[0] + 1
        self.weights[1] = 0.998 * self.weights[1] + 1


@kernel
def _observe(market: Market, history: History, start: int, context: Floats) -> None:
    for b in range(len(context)):
        t = start + b
        while history.settled_at[market.heard[0]] <= t:
            market.hear(history, history.settled[market.heard[0]])
            market.heard[0] += 1
        copy(market.latest, market.points[:, t])
        m = len(market.latest)
        ratio, mean = 0.0, 0.0
        for j in range(m):
            mean += market.slow[j] / market.weights[1] / m
            ratio += market.variances[j] / market.weights[0] / m
        for j in range(m):
            slow = (market.slow[j] + 5 * mean) / (market.weights[1] + 5)
            v = market.knobs[0] * market.variances[j] / market.weights[0] + market.knobs[1] * slow * ratio / mean + (1 - market.knobs[0] - market.knobs[1]) * slow
            v = np.sqrt(v) if mean > 0 else 0.0
            if not market.scaled:
                v = 1.0
            market.table[t, j] = v
            context[b, j] = market.listed[j] * (v if v else 0.02)


class MarketScout:
    def __init__(self, problem: Portfolio, assets: int) -> None:
        memory = problem.memory or MEMORY
        self._matcher = asked_matcher(problem, assets) or Panel(eval(X("PANEL", "[Neighbours(5,[.02,.05,.1,.2,.35,.5],memory=memory,lead=lead),Recent([memory])]"), globals(), dict(memory=memory, lead=problem.lead)))
        self.experts = self._matcher.experts
        self.context_width = assets
        scaled = bool(X("SCALED", 1)) and problem.method == "auto"
        self._market = Market(
            np.zeros((assets, 0)), np.zeros((0, assets)), np.zeros(assets), np.zeros(2), np.ones(assets), np.full(assets, np.nan), ints(1), ints(1), problem.rate, scaled, X("DECAY", .94), 0., X("VIEW", 0), np.zeros(assets), np.array([X("OWN", .4), X("COMMON", .4), 0, X("CLIP", 8.) if scaled else 1e9])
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
