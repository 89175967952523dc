"""Gives each cell a fan of its demand for each round ahead."""

from collections.abc import Sequence

import numpy as np

from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.samples import Samples, without_rows
from keepunder.learning.demand.forecaster import DemandForecaster
from keepunder.learning.pooling.fan import HIGH, LOW, MEDIAN
from keepunder.learning.pooling.grid import ABSENT
from keepunder.problems.bounds.pooled import ERROR_PER_WIDTH

# A cell's context: its median demand and the mean error of that, whether demand is counted in pieces, and how
# many cells ago its series last had one, or 0. The rules add the span of its holding cost.
CENTRE, SCALE, WHOLE, SINCE, SPAN = range(5)
BEYOND = 3  # rounds from an order's arrival on, in which it may be charged for lying unsold


class DemandScout:
    """The fans are the samples' `answers`. They would make the journal, and a saved state, too large."""

    context_width = 5
    experts: Sequence[str] = ("paths of demand",)

    def __init__(self, layout: Layout, lead_column: int) -> None:
        self._forecaster = DemandForecaster(layout, lead_column, BEYOND)

    def survey(self, history: History, start: int, stop: int) -> Samples:
        fans, whole, previous = self._forecaster.forecast(history, start, stop)
        first, context = fans[:, 0], np.zeros((stop - start, self.context_width))
        context[:, CENTRE] = first[:, MEDIAN].clip(min=0).astype(np.float32)
        context[:, SCALE] = (ERROR_PER_WIDTH * (first[:, HIGH] - first[:, LOW])).astype(np.float32)
        context[:, WHOLE] = whole
        context[:, SINCE] = np.where(previous == ABSENT, 0, np.arange(start, stop) - previous)
        return without_rows(start, stop, context)._replace(answers=fans)
