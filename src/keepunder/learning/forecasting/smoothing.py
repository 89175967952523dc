"""Exponential smoothing, with and without a damped trend and a season; and the seasonal naive forecast.

Nothing is fitted. Each member of a fixed grid follows the error-correction form (Hyndman and others, 2008),

    forecast = level + damping x trend + season        level = forecast + alpha x error
    trend = damping x trend + beta x alpha x error

and they are averaged by their recent one-step errors, so they serve from the first few values on. The season
is the mean step into each phase, less the mean of all steps, which a trend or a wandering level does not
disturb.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled, copy, dot
from keepunder.learning.forecasting.averaging import Average, new_average

ALPHAS = (0.1, 0.4, 1.0)  # a finer grid forecasts no better
TRENDS = ((0.0, 0.0), (1.0, 0.01), (0.9, 0.1))  # damping and beta: none, a steady drift, a local trend
# Both memories are short, since the smoothers serve young series, and those that the regressions lag behind.
SEASON_MEMORY, ERROR_MEMORY = 5, 40  # cycles, and rounds


@compiled
class Smoothers(NamedTuple):
    alphas: Floats  # for each member but the last, which is seasonal naive
    dampings: Floats
    betas: Floats
    seasonal: Floats  # 1 or 0
    reaches: Floats  # how many times its trend a member adds, over the delay and the span
    levels: Floats
    trends: Floats
    absorbed_levels: Floats  # the same two, without the rows that may yet be overwritten
    absorbed_trends: Floats
    steps: Floats  # for each phase: the mean step into it,
    latest: Floats  # its last value,
    visits: Ints  # and how often it has come
    step_sum: Floats  # one number
    phases_met: Ints  # one number
    absorbed: Ints  # one number
    average: Average
    forecasts: Floats  # scratch, for each member

    def rewind(self) -> None:
        copy(self.absorbed_levels, self.levels)
        copy(self.absorbed_trends, self.trends)

    def season(self, phase: int) -> float:
        if self.absorbed[0] <= len(self.steps) or self.visits[phase] == 0:
            return 0.0
        return self.steps[phase] - self.step_sum[0] / self.phases_met[0]

    def note(self, value: float, before: float, phase: int) -> None:
        """Move each member by the value. Its gains start as those of a mean, or of a least-squares line."""
        levels, trends = self.levels, self.trends
        season, count = self.season(phase), self.absorbed[0] + 1
        line_alpha, line_beta = 2 * (2 * count - 1) / (count * (count + 1)), 3 / (2 * count - 1)
        for i in range(len(levels)):
            self.forecasts[i] = levels[i] + self.dampings[i] * trends[i] + self.seasonal[i] * season
            alpha = max(self.alphas[i], line_alpha if self.dampings[i] == 1 else 1 / count)
            correction = alpha * (value - self.forecasts[i])
            levels[i] = self.forecasts[i] + correction
            beta = max(self.betas[i], line_beta) if count > 1 else 0.0
            trends[i] = self.dampings[i] * trends[i] + beta * correction
        self.forecasts[-1] = self.latest[phase] if self.visits[phase] else before

    def absorb(self, value: float, before: float, phase: int, observed: bool) -> None:
        """Keep the value just noted for good. One that was only a guess says nothing of the members."""
        copy(self.levels, self.absorbed_levels)
        copy(self.trends, self.absorbed_trends)
        if self.absorbed[0] and observed:
            self.average.learn(self.forecasts, value, 1.0, np.inf)
        if self.absorbed[0]:
            self.phases_met[0] += self.visits[phase] == 0
            self.visits[phase] += 1
            moved = (value - before - self.steps[phase]) / min(self.visits[phase], SEASON_MEMORY)
            self.steps[phase] += moved
            self.step_sum[0] += moved
        self.latest[phase] = value
        self.absorbed[0] += 1

    def predict(self, last: float, phase: int, delay: int, span: int) -> float:
        """The mean of `span` values from this phase on. The `last` value came `delay` + 1 rounds before."""
        levels, trends = self.levels, self.trends
        climb, season, naive = 0.0, 0.0, 0.0
        for ahead in range(-delay, span):
            place = (phase + ahead) % len(self.steps)
            climb += self.season(place)
            if ahead >= 0:
                season += climb / span
                naive += (self.latest[place] if self.visits[place] else last) / span
        for i in range(len(levels)):
            self.forecasts[i] = levels[i] + self.reaches[i] * trends[i] + self.seasonal[i] * season
        self.forecasts[-1] = naive
        return dot(self.average.weights, self.forecasts)


def new_smoothers(period: int, delay: int, span: int) -> Smoothers:
    """`period` is 0 for a series with no season."""
    grid = [(alpha, *trend, seasonal) for alpha, trend, seasonal in product(ALPHAS, TRENDS, (0.0, 1.0))]
    alphas, dampings, betas, seasonal = np.array(grid).T.copy()
    ahead = np.cumsum(dampings[:, None] ** np.arange(1, delay + span + 1), axis=1)
    phases = max(period, 1)
    return Smoothers(
        alphas=alphas,
        dampings=dampings,
        betas=betas,
        seasonal=seasonal,
        reaches=ahead[:, delay:].mean(axis=1),
        levels=np.zeros(len(grid)),
        trends=np.zeros(len(grid)),
        absorbed_levels=np.zeros(len(grid)),
        absorbed_trends=np.zeros(len(grid)),
        steps=np.zeros(phases),
        latest=np.zeros(phases),
        visits=ints(phases),
        step_sum=np.zeros(1),
        phases_met=ints(1),
        absorbed=ints(1),
        average=new_average(np.ones(len(grid) + 1), ERROR_MEMORY),
        forecasts=np.zeros(len(grid) + 1),
    )
