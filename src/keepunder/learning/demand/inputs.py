"""What the network is told, to forecast one round ahead of one cell."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints, Rows, each_grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import clip, compiled
from keepunder.learning.demand.assortment import MOVES, Assortment
from keepunder.learning.demand.columns import Columns, columns_with_room, new_columns
from keepunder.learning.demand.levels import FEATURES, Levels
from keepunder.learning.demand.seasons import NEAR, Seasons
from keepunder.learning.demand.transform import LEVEL_SHARE, Transform
from keepunder.learning.perceptron import Singles
from keepunder.learning.pooling.inputs import INDICATORS

LARGEST = 5.0  # no input goes further from zero,
GRAIN = 127 / LARGEST  # so that a feature fits in a byte
SURROUNDINGS = 8  # slots to either side of a seasonal peak, whose mean it is measured against
PEAK_PIECES = 8.0  # added to both first, since a peak of fewer is Poisson noise
# The index has one value a round, so a network that leant on its moves would learn each shock by heart.
MOVE_WEIGHT = 0.3
# How many inputs each of these methods appends: for a cell, a season, the assortment and a column of numbers.
OF_CELL, OF_SEASON, OF_ASSORTMENT, OF_NUMBERS = FEATURES + 2, 9, MOVES + 4, 3


@compiled
class Inputs(NamedTuple):
    """It keeps how each cell's series stood, to learn from later. Each `of_` method appends to one vector."""

    columns: Columns
    levels: Singles  # for each cell: the fields of its transform,
    units: Singles
    gains: Singles
    features: NDArray[np.int8]  # and what `Levels.describe` wrote
    vector: Floats
    length: Ints  # one number

    def note(self, history: History, cell: int, levels: Levels, transform: Transform) -> None:
        self.levels[cell], self.units[cell], self.gains[cell] = (
            transform.level,
            transform.unit,
            transform.gain,
        )
        levels.describe(history.series[cell], transform, self.vector)
        for i in range(FEATURES):
            self.features[cell, i] = round(GRAIN * clip(self.vector[i], -LARGEST, LARGEST))
        self.columns.note(history, cell, levels)

    def transform(self, cell: int) -> Transform:
        level, unit, gain = self.levels[cell], self.units[cell], self.gains[cell]
        return Transform(np.float64(level), np.float64(unit), np.float64(gain))

    def put(self, value: float) -> None:
        self.vector[self.length[0]] = 0.0 if np.isnan(value) else clip(value, -LARGEST, LARGEST)
        self.length[0] += 1

    def of_cell(self, cell: int, step: int, gap: int) -> None:
        """Begin. `gap` is the slots that have passed with no value, before the cell."""
        features, vector = self.features[cell], self.vector
        for i in range(FEATURES):
            vector[i] = features[i] * (1 / GRAIN)
        self.length[0] = FEATURES
        self.put(1 / (1 + step))
        self.put(math.log1p(gap))

    def of_season(
        self, cell: int, seasons: Seasons, cells: Rows, origin: int, distance: int, period: int
    ) -> None:
        """Seasonal indices of that round, of those near it and of the last one; and its peak."""
        if not 1 < period <= origin:
            for _ in range(OF_SEASON):
                self.put(0.0)
            return
        transform = self.transform(cell)
        offset, exact = transform.offset(), seasons.mean(cells, origin, distance, period, 0)
        near, last = (
            seasons.mean(cells, origin, distance, period, NEAR),
            seasons.mean(cells, origin, -1, period, 0),
        )
        self.put(transform.log_ratio(exact.demand, exact.level, 2 * offset))  # a single round is noisier
        self.put(transform.log_ratio(near.demand, near.level, offset))
        self.put(transform.log_ratio(last.demand, last.level, 2 * offset))
        self.put(transform.encoded(near.demand) if near.mass else 0.0)
        self.put(math.sqrt(exact.mass))
        around = seasons.mean(cells, origin, distance, period, min(SURROUNDINGS, period // 2))
        offset = PEAK_PIECES * transform.unit + LEVEL_SHARE * transform.level
        for demand in (exact.demand, seasons.mean(cells, origin, distance, period, 1).demand):
            peak = transform.log_ratio(demand, around.demand, offset) if exact.mass else 0.0
            self.put(peak)
            self.put(max(peak, 0.0))

    def of_assortment(
        self, cell: int, assortment: Assortment, origin: int, distance: int, short: int, long: int
    ) -> None:
        gain = self.gains[cell]
        for move in assortment.moves[origin]:
            self.put(MOVE_WEIGHT * gain * move)
        for period in (short, long):
            for near in (0, NEAR):
                index = assortment.seasons.mean(assortment.numbers, origin, distance, period, near)
                self.put(gain * math.log(index.demand / index.level) if index.mass else 0.0)

    def of_columns(self, history: History, cell: int, step: int) -> None:
        """Each one's z-score in its series, in that round and the one before, and in the panel."""
        columns = self.columns
        self.put(1.0 * (step >= columns.places.shape[1] and len(columns.places) > 0))
        for column, is_category in enumerate(columns.is_category):
            value = columns.value(history, cell, column, step)
            if is_category:
                code = history.known[cell, column] if np.isnan(value) else value
                for indicator in range(INDICATORS):
                    self.put(1.0 * (code % INDICATORS == indicator))
            else:
                self.put(columns.series_score(cell, column, value))
                self.put(columns.series_score(cell, column, columns.value(history, cell, column, step - 1)))
                self.put(columns.panel_score(cell, column, value))

    def finish(self, out: Singles) -> None:
        for i in range(self.length[0]):
            out[i] = self.vector[i]


def new_inputs(layout: Layout) -> Inputs:
    columns = new_columns(layout)
    of_columns = 1 + int(np.where(columns.is_category, INDICATORS, OF_NUMBERS).sum())
    return Inputs(
        columns=columns,
        levels=np.zeros(0, np.float32),
        units=np.zeros(0, np.float32),
        gains=np.zeros(0, np.float32),
        features=np.zeros((0, FEATURES), np.int8),
        vector=np.zeros(OF_CELL + 2 * OF_SEASON + OF_ASSORTMENT + of_columns),
        length=ints(1),
    )


def inputs_with_room(inputs: Inputs, cells: int) -> Inputs:
    by_cell = each_grown(inputs, ("levels", "units", "gains", "features"), cells)
    return inputs._replace(columns=columns_with_room(inputs.columns, cells), **by_cell)
