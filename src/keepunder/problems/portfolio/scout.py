"""Finds the past days that resemble today and, for the default method, what they are worth."""

import numpy as np

from keepunder.arrays import grown
from keepunder.engine.history import History
from keepunder.engine.samples import Samples
from keepunder.matchers.neighbours import Neighbours
from keepunder.matchers.presets import asked_matcher
from keepunder.matchers.recent import Recent
from keepunder.matchers.view import Matcher, View
from keepunder.problems.portfolio.ahead import Ahead
from keepunder.problems.portfolio.context import context_width
from keepunder.problems.portfolio.expectations import foresee, new_expectations
from keepunder.problems.portfolio.market import new_market, observe
from keepunder.problems.portfolio.settings import Settings
from keepunder.problems.portfolio.terms import Terms

MEMORY = 10_000  # rounds: forty years of days
WINDOWS = 4  # days: each one more costs three experts, and longer windows are rarely alike
MANY_ASSETS = 100  # with more, no past window is much nearer than another
SHARES, CAPS = (0.03, 0.1, 0.3), (300, 600, 1_200)  # of the past, in a sample; more rows add only cost
LATEST = (250, 1_000)  # rounds: one and four years of days


class MarketScout:
    def __init__(self, problem: Settings, terms: Terms, columns: int) -> None:
        auto, assets = problem.approach.steers, len(terms.fees)
        self._matcher = asked_matcher(problem, assets) or _default_matcher(problem, assets)
        self.experts = self._matcher.experts
        self.context_width = context_width(assets, expectations=auto)
        self._market = new_market(assets, terms.interest, scaled=auto, single=not problem.approach.prices)
        first_signal = assets + (terms.interest.column >= 0)  # among the history's columns of values
        first_signal = first_signal if first_signal < columns else -1
        self._expectations = (
            new_expectations(assets, len(self.experts), problem.delay, first_signal) if auto else None
        )
        self._ahead = None if problem.approach.prices else Ahead(problem, terms)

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
        if self._expectations:
            foresee(self._expectations, history, samples)
        return self._ahead.answer(history, samples) if self._ahead else samples


def _default_matcher(problem: Settings, assets: int) -> Matcher:
    if assets > MANY_ASSETS and not (problem.windows or problem.memory):
        return Recent(LATEST)
    memory = problem.memory or MEMORY
    return Neighbours(
        problem.windows or WINDOWS, SHARES, CAPS, memory=memory, lead=problem.lead, latest=LATEST
    )
