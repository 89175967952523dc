"""Gives each cell a fan of its demand for each round ahead."""

from collections.abc import Sequence

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.samples import Samples, without_rows
from keepunder.jit import kernel
from keepunder.learning.demand.forecaster import DemandForecaster
from keepunder.learning.demand.model import Forecasts
from keepunder.learning.demand.quantiles import HIGH, LOW, MEDIAN, mean_of
from keepunder.learning.pooling.grid import ABSENT
from keepunder.problems.bounds.pooled import ERROR_PER_WIDTH
from keepunder.problems.replenish.ordering import LATER
from keepunder.problems.replenish.places import (
    CENTRE,
    CONTEXT_WIDTH,
    EXPECTED_LOST,
    MEAN,
    SCALE,
    SINCE,
    STOCKOUT_CHANCE,
    WHOLE,
)


class DemandScout:
    """The fans are the samples' `answers`. They would make the journal, and a saved state, too large."""

    context_width = CONTEXT_WIDTH
    experts: Sequence[str] = ("paths of demand",)

    def __init__(self, layout: Layout, lead_column: int) -> None:
        self._forecaster = DemandForecaster(layout, lead_column, 1 + LATER)

    def survey(self, history: History, start: int, stop: int) -> Samples:
        forecasts, context = (
            self._forecaster.forecast(history, start, stop),
            np.zeros((stop - start, CONTEXT_WIDTH)),
        )
        _write_contexts(forecasts, start, context)
        return without_rows(start, stop, context)._replace(answers=forecasts.fans)


@kernel
def _write_contexts(forecasts: Forecasts, start: int, contexts: Floats) -> None:
    """Single precision is plenty, and lets a saved state deflate."""
    for i in range(len(contexts)):
        context, fan, previous = contexts[i], forecasts.fans[i, 0], forecasts.previous[i]
        context[CENTRE] = np.float32(0.0 if fan[MEDIAN] < 0 else fan[MEDIAN])
        context[SCALE] = np.float32(ERROR_PER_WIDTH * (fan[HIGH] - fan[LOW]))
        context[MEAN], context[WHOLE] = np.float32(mean_of(fan)), forecasts.whole[i]
        context[EXPECTED_LOST] = context[STOCKOUT_CHANCE] = np.nan  # until there is an order
        context[SINCE] = 0 if previous == ABSENT else start + i - previous
