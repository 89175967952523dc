"""Matches the past rounds whose outcomes were forecast to be like this one's.

The forecasters reduce any number of columns, seasons and the user's own forecasts to a centre and a
scale for each target. Neighbours can be found in those few dimensions, but not among all the columns.
"""

import numpy as np

from keepunder.arrays import grown
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.engine.samples import Samples
from keepunder.learning.forecasting.forecaster import Forecaster
from keepunder.matchers.neighbours import Neighbours
from keepunder.matchers.view import View

# Each sample is about three times the last. The mixer finds which balance of bias and variance is best.
SHARES, CAPS = (0.02, 0.06, 0.2), (16, 64, 256)


class SimilarForecasts:
    def __init__(self, layout: Layout, memory: int) -> None:
        self._forecasters = [Forecaster(layout, column) for column in range(len(layout.targets))]
        self._neighbours = Neighbours(1, SHARES, CAPS, memory=memory)
        self._points = np.zeros((2 * len(layout.targets), 0))
        self.experts = [name.replace("window 1", "forecast") for name in self._neighbours.experts]

    def match(self, view: View, history: History) -> Samples:
        """The view's own points are not used."""
        self._points = grown(self._points, view.stop, axis=1)
        forecasts = [each.forecast(history, view.start, view.stop)[:, :2] for each in self._forecasters]
        self._points[:, view.start : view.stop] = np.hstack(forecasts).T
        weights = np.repeat(np.maximum(np.hstack(forecasts)[:, 1::2], 1e-100) ** -2.0, 2, axis=1)
        return self._neighbours.match(view._replace(points=self._points, weights=weights), history)
