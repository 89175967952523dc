"""Bounds for a panel or a horizon. The scout gives each cell a fan, and one expert reads its bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.layout import Layout
from keepunder.engine.parts import ADVISED, Quote
from keepunder.engine.samples import Samples, without_rows
from keepunder.jit import compiled, kernel
from keepunder.learning.pooling.fan import HIGH, KNOTS, LOW, MEDIAN, NORMAL, logit, quantile
from keepunder.learning.pooling.forecaster import PanelForecaster
from keepunder.learning.pooling.members import DEVIATION_PER_ERROR
from keepunder.learning.pooling.model import Forecasts
from keepunder.problems.bounds.context import (
    CENTRE,
    CONTEXT_WIDTH,
    NON_NEGATIVE,
    REACH_ABOVE,
    REACH_BELOW,
    REMEMBERED,
    SCALE,
    WHOLE,
)
from keepunder.problems.bounds.quantiles import Quantiles

FAN = CONTEXT_WIDTH  # a cell's context ends with its fan, from its centre and in its scale
ERROR_PER_WIDTH = 1 / (2 * NORMAL[HIGH] * DEVIATION_PER_ERROR)  # the mean error over the width of 80%
# The reach is the worst error to expect among the outcomes so far, taken as at least so many, since a fan has
# tails before it has seen any, and at most as many as one series remembers.
FEWEST_OUTCOMES, MOST_OUTCOMES = 100, 2048
NEAR_ZERO = 0.2  # scales: a lower bound that is this close to zero goes there, or each zero would be a miss
GRAIN = 1024.0  # a fan is kept to this fraction of its scale, so that a saved state deflates well


class PooledScout:
    context_width = CONTEXT_WIDTH + KNOTS
    experts: Sequence[str] = ("pooled forecast",)

    def __init__(self, layout: Layout, steps: int, span: int, delay: int | None, memory: int | None) -> None:
        self._forecaster = PanelForecaster(layout, steps, span, delay, memory)

    def survey(self, history: History, start: int, stop: int) -> Samples:
        forecasts = self._forecaster.forecast(history, start, stop)
        context = np.empty((forecasts.fans.shape[1] * (stop - start), self.context_width))
        _write_context(forecasts, context)
        return without_rows(start, stop, context)


@kernel
def _write_context(forecasts: Forecasts, contexts: Floats) -> None:
    cells = len(forecasts.fans)
    for cell in range(cells):
        remembered = min(forecasts.outcomes[cell], MOST_OUTCOMES)
        farthest = logit(1 / max(remembered, FEWEST_OUTCOMES))
        for step in range(forecasts.fans.shape[1]):
            fan, context = forecasts.fans[cell, step], contexts[step * cells + cell]
            # Where most outcomes are the same, the middle of the fan has no width, and only its tails have.
            usual = forecasts.scales[cell]
            width = max(fan[HIGH] - fan[LOW], min((fan[-1] - fan[0]) / 10, 3 * usual), usual / 100)
            context[CENTRE], context[SCALE] = fan[MEDIAN], ERROR_PER_WIDTH * width
            errors, median, grains = context[FAN:], fan[MEDIAN], GRAIN / context[SCALE]
            for knot in range(KNOTS):
                errors[knot] = np.rint((fan[knot] - median) * grains) / GRAIN
            context[REACH_BELOW] = -quantile(errors, farthest) * context[SCALE]
            context[REACH_ABOVE] = quantile(errors, -farthest) * context[SCALE]
            context[REMEMBERED] = remembered
            context[NON_NEGATIVE], context[WHOLE] = forecasts.non_negative[cell], forecasts.whole[cell]


@compiled
class Fans(NamedTuple):
    """Reads the newsvendor's quantile off the fan. Its losses and first prices are those of one series."""

    like: Quantiles

    def advise(
        self, now: Round, samples: Samples, quote: Quote, proposals: Floats, multipliers: Floats
    ) -> int:
        terms, context, proposal = self.like.terms, now.context, proposals[0]
        lower = logit(terms.tail(now, quote))
        proposal[-1] = max(context[CENTRE], terms.floor(now))  # the median, where it is one of the decisions
        for i, side in enumerate(terms.sides):
            bound = context[CENTRE] + context[SCALE] * quantile(context[FAN:], -side * lower)
            proposal[i] = max(side * min(side * bound, side * terms.safe(now, side)), terms.floor(now))
            if side < 0 and proposal[i] - terms.floor(now) < NEAR_ZERO * context[SCALE]:
                proposal[i] = terms.floor(now)
        return ADVISED

    def stand_ins(self, now: Round, outcome: float, proposal: Floats, losses: Floats) -> None:
        self.like.stand_ins(now, outcome, proposal, losses)

    def gauge(self, now: Round, outcome: float, spans: Floats) -> None:
        self.like.gauge(now, outcome, spans)

    def with_room(self, rows: int) -> "Fans":
        return self
