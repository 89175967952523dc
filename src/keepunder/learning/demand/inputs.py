"""What the network is told, to forecast one round ahead of one cell."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Flags, Floats, Ints, Rows, each_grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import clip, compiled
from keepunder.learning.demand.levels import COLUMNS, SLOW, TRAITS, Gauge, Levels, encoded, offset
from keepunder.learning.demand.market import MOVES, Market
from keepunder.learning.demand.seasons import NEAR, Past
from keepunder.learning.perceptron import Singles
from keepunder.learning.pooling.inputs import INDICATORS, MOST_COLUMNS

LARGEST = 5.0  # no input goes further from zero,
GRAIN = 127 / LARGEST  # so that a trait fits in a byte
USUAL, DEVIATION, LAST = range(3)  # of a known column in one series


@compiled
class Inputs(NamedTuple):
    """It keeps how each cell's series stood, to learn from later. Each `of_` method appends to one vector."""

    columns: Ints  # known column x round ahead: its place in `History.known`
    is_category: Flags
    moments: Floats  # for each of those: its cells in the whole panel, their sum and the sum of their squares
    gauges: Singles  # for each cell: the fields of its gauge,
    traits: NDArray[np.int8]
    habits: Singles  # and for each known column, its mean, deviation and last value
    vector: Floats
    length: Ints  # one number

    def note(self, history: History, cell: int, levels: Levels, gauge: Gauge) -> None:
        series = history.series[cell]
        self.gauges[cell, 0], self.gauges[cell, 1], self.gauges[cell, 2] = gauge
        levels.describe(series, gauge, self.vector)
        for i in range(TRAITS):
            self.traits[cell, i] = round(GRAIN * clip(self.vector[i], -LARGEST, LARGEST))
        for column in range(len(self.columns)):
            what, habit = COLUMNS + 2 * column, self.habits[cell, column]
            habit[USUAL] = levels.usual(series, what) if levels.seen(series) else np.nan
            habit[DEVIATION] = math.sqrt(levels.variance(series, what, SLOW)) + 1e-4 * abs(habit[USUAL])
            habit[LAST] = levels.means[series, what, 0]
            value = history.known[cell, column]
            if not np.isnan(value):
                for power in range(3):
                    self.moments[column, power] += value**power

    def gauge(self, cell: int) -> Gauge:
        level, unit, zoom = self.gauges[cell, 0], self.gauges[cell, 1], self.gauges[cell, 2]
        return Gauge(np.float64(level), np.float64(unit), np.float64(zoom))

    def put(self, value: float) -> None:
        self.vector[self.length[0]] = 0.0 if np.isnan(value) else clip(value, -LARGEST, LARGEST)
        self.length[0] += 1

    def of_cell(self, cell: int, step: int, gap: int) -> None:
        """Begin. `gap` is the slots that have passed with no value, before the cell."""
        self.length[0] = 0
        for trait in self.traits[cell]:
            self.put(trait / GRAIN)
        self.put(1 / (1 + step))
        self.put(math.log1p(gap))

    def of_season(self, cell: int, past: Past, cells: Rows, origin: int, distance: int, period: int) -> None:
        gauge = self.gauge(cell)
        exact = past.echo(cells, origin, distance, period, 0)
        near = past.echo(cells, origin, distance, period, NEAR)
        last = past.echo(cells, origin, -1, period, 0)
        for echo, cushion in ((exact, 2 * offset(gauge)), (near, offset(gauge)), (last, 2 * offset(gauge))):
            self.put(gauge.zoom * math.log((echo.demand + cushion) / (echo.level + cushion)))
        self.put(encoded(gauge, near.demand) if near.mass else 0.0)
        self.put(math.sqrt(exact.mass))

    def of_market(self, cell: int, market: Market, origin: int, distance: int, short: int, long: int) -> None:
        zoom = self.gauge(cell).zoom
        for move in market.moves[origin]:
            self.put(zoom * move)
        for period in (short, long):
            for near in (0, NEAR):
                echo = market.past.echo(market.numbers, origin, distance, period, near)
                self.put(zoom * math.log(echo.demand / echo.level) if echo.mass else 0.0)

    def of_columns(self, history: History, cell: int, step: int) -> None:
        """How each departs from the series' habit, in that round and the one before, and from the panel's."""
        known, foresight = history.known[cell], self.columns.shape[1]
        self.put(1.0 * (step >= foresight and len(self.columns) > 0))
        for column in range(len(self.columns)):
            places, habit = self.columns[column], self.habits[cell, column]
            value = known[places[step]] if step < foresight else np.nan
            if self.is_category[column]:
                for code in range(INDICATORS):
                    self.put(1.0 * ((known[column] if np.isnan(value) else value) % INDICATORS == code))
                continue
            before = habit[LAST] if step == 0 else known[places[step - 1]] if step <= foresight else np.nan
            for departure in (value - habit[USUAL], before - habit[USUAL]):
                self.put(departure / (habit[DEVIATION] + abs(departure) / 4))
            count, summed, squares = self.moments[column, 0], self.moments[column, 1], self.moments[column, 2]
            deviation = math.sqrt(max(squares / count - (summed / count) ** 2, 1e-8 * squares / count))
            self.put(((habit[USUAL] if np.isnan(value) else value) - summed / count) / deviation)

    def finish(self, out: Singles) -> None:
        for i in range(self.length[0]):
            out[i] = self.vector[i]


def new_inputs(layout: Layout) -> Inputs:
    names = layout.known[:MOST_COLUMNS]
    is_category = np.array([name in layout.categories for name in names], bool)
    of_seasons, of_columns = 2 * 5 + MOVES + 4, 1 + int(np.where(is_category, INDICATORS, 3).sum())
    return Inputs(
        columns=np.arange(len(names))[:, None] + len(layout.known) * np.arange(layout.foresight),
        is_category=is_category,
        moments=np.zeros((len(names), 3)),
        gauges=np.zeros((0, len(Gauge._fields)), np.float32),
        traits=np.zeros((0, TRAITS), np.int8),
        habits=np.zeros((0, len(names), 3), np.float32),
        vector=np.zeros(TRAITS + 2 + of_seasons + of_columns),
        length=ints(1),
    )


def inputs_with_room(inputs: Inputs, cells: int) -> Inputs:
    return inputs._replace(**each_grown(inputs, ("gauges", "traits", "habits"), cells))
