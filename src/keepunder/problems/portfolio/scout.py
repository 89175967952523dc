"""Finds the past days that resemble today and, for the default method, what they are worth."""

import numpy as np

from keepunder.arrays import grown
from keepunder.engine.history import History
from keepunder.engine.samples import Samples
from keepunder.matchers.neighbours import Neighbours
from keepunder.matchers.presets import asked_matcher
from keepunder.matchers.recent import Recent
from keepunder.matchers.view import Matcher, View
from keepunder.problems.portfolio import PRESETS, Portfolio
from keepunder.problems.portfolio.ahead import Ahead
from keepunder.problems.portfolio.market import new_market, observe
from keepunder.problems.portfolio.outlook import foresee, new_outlook

MEMORY = 10_000  # rounds: forty years of days
MANY_ASSETS = 100  # with more, no past window is much nearer than another
SHARES, CAPS = (0.03, 0.1, 0.3), (300, 600, 1_200)
LATEST = (250, 1_000)


class MarketScout:
    def __init__(self, problem: Portfolio, assets: int) -> None:
        auto = problem.method == "auto"
        self._matcher = asked_matcher(problem, assets) or _default_matcher(problem, assets)
        self.experts = self._matcher.experts
        self.context_width = 2 * assets + 1 if auto else assets
        self._market = new_market(assets, problem.rate, scaled=auto)
        self._outlook = new_outlook(assets, len(self.experts), problem.delay) if auto else None
        self._ahead = Ahead(problem, assets) if problem.method in PRESETS else None

    def survey(self, history: History, start: int, stop: int) -> Samples:
        market = self._market
        if len(market.table) < stop:
            points, table = grown(market.points, stop, axis=1), grown(market.table, stop)
            market = self._market = market._replace(points=points, table=table)
        context = np.empty((stop - start, self.context_width))
        weights = np.ones((stop - start, len(market.points)))
        observe(market, history, start, context)
        view = View(start, stop, market.points, weights, market.table, context)
        samples = self._matcher.match(view, history)
        if self._outlook:
            foresee(self._outlook, history, samples)
        return self._ahead.answer(history, samples) if self._ahead else samples


def _default_matcher(problem: Portfolio, assets: int) -> Matcher:
    if assets > MANY_ASSETS and not (problem.windows or problem.memory):
        return Recent(LATEST)
    memory = problem.memory or MEMORY
    return Neighbours(problem.windows or 4, SHARES, CAPS, memory=memory, lead=problem.lead, latest=LATEST)
