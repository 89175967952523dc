"""The known columns, such as prices and promotions, as they stood in each cell's series and in the panel."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, each_grown
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import compiled
from keepunder.learning.demand.levels import LAST, Levels
from keepunder.learning.perceptron import Singles
from keepunder.learning.pooling.inputs import MOST_COLUMNS

ROUNDING = 1e-4  # of a column's mean: a deviation below it is no change
MOST_DEPARTURE = 4.0  # deviations: the first promotion would else lie infinitely far out


@compiled
class Columns(NamedTuple):
    places: Ints  # column x round ahead: its place in `History.known`
    is_category: Flags
    counts: Floats  # for each column: its cells in the whole panel,
    sums: Floats
    squares: Floats
    means: Singles  # cell x column, like the rest: in that series' earlier rows
    deviations: Singles
    lasts: Singles

    def note(self, history: History, cell: int, levels: Levels) -> None:
        series = history.series[cell]
        for column in range(len(self.places)):
            mean = self.means[cell, column] = levels.column_mean(series, column)
            self.deviations[cell, column] = levels.column_deviation(series, column) + ROUNDING * abs(mean)
            self.lasts[cell, column] = levels.columns[series, column, LAST]
            value = history.known[cell, column]
            if not np.isnan(value):
                self.counts[column] += 1
                self.sums[column] += value
                self.squares[column] += value * value

    def value(self, history: History, cell: int, column: int, step: int) -> float:
        """So many rounds after the cell's own, from -1 on. NaN if that is not known yet."""
        if step < 0:
            return np.float64(self.lasts[cell, column])
        return history.known[cell, self.places[column, step]] if step < self.places.shape[1] else np.nan

    def series_score(self, cell: int, column: int, value: float) -> float:
        """The value's z-score in the cell's series, bent so that it is bounded."""
        departure = value - self.means[cell, column]
        return departure / (self.deviations[cell, column] + abs(departure) / MOST_DEPARTURE)

    def panel_score(self, cell: int, column: int, value: float) -> float:
        """Its z-score in the panel. A value that is not known is taken for the series' mean."""
        mean, square = self.sums[column] / self.counts[column], self.squares[column] / self.counts[column]
        deviation = math.sqrt(max(square - mean**2, ROUNDING**2 * square))
        return ((self.means[cell, column] if np.isnan(value) else value) - mean) / deviation


def new_columns(layout: Layout) -> Columns:
    names = layout.known[:MOST_COLUMNS]
    return Columns(
        places=np.arange(len(names))[:, None] + len(layout.known) * np.arange(layout.foresight),
        is_category=np.array([name in layout.categories for name in names], bool),
        counts=np.zeros(len(names)),
        sums=np.zeros(len(names)),
        squares=np.zeros(len(names)),
        **{name: np.zeros((0, len(names)), np.float32) for name in _BY_CELL},
    )


def columns_with_room(columns: Columns, cells: int) -> Columns:
    return columns._replace(**each_grown(columns, _BY_CELL, cells))


_BY_CELL = ("means", "deviations", "lasts")
