"""What the network is told of a cell. All of it is in the series' own scale, so all series look alike.

The small factors bring each input to about unit size, and the small terms keep logarithms finite.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import clip, compiled, dot, kernel, total
from keepunder.learning.perceptron import Singles
from keepunder.learning.pooling.decomposition import LEVEL_WEIGHTS, Fit, Window, mean_change
from keepunder.learning.pooling.grid import ABSENT, RECENT, Grid

LAGS = 16  # a year of months and some more. The seasonal inputs reach farther.
SPANS = (4, 8, 16, 32, RECENT)  # of the moving averages: each twice the last, up to the whole window
INDICATORS = 8  # a category sets one of so many inputs
MOST_COLUMNS = 24  # known, and past, that are inputs. Any others still count by their effects.
ANCHOR = 6  # the slots that give the level of an earlier cycle
LARGEST = np.float32(5)  # after squashing, or 25 scales before: one wild input must not swamp the rest


@compiled
class Inputs(NamedTuple):
    """Each method appends to the same vector."""

    known: int  # how many columns of each kind are inputs
    past: int
    counts: Floats  # for each known column: its cells in the whole panel,
    means: Floats  # their mean,
    squares: Floats  # and their summed squared departures
    vector: Floats
    length: Ints  # one number

    def put(self, value: float) -> None:
        self.vector[self.length[0]] = value
        self.length[0] += 1

    def note(self, known: Floats) -> None:
        for column in range(self.known):
            if not np.isnan(known[column]):
                self.counts[column] += 1
                step = known[column] - self.means[column]
                self.means[column] += step / self.counts[column]
                self.squares[column] += step * (known[column] - self.means[column])

    def of_series(self, window: Window, fit: Fit, grid: Grid) -> None:
        """Begin with the adjusted series: its lags, averages, volatilities, extremes and kind."""
        self.length[0] = 0
        recent, level, unit = window.adjusted[: min(fit.size, RECENT)], fit.level, 1 / fit.scale
        self.put(1.0)
        for lag in range(LAGS):
            self.put((recent[lag] - level) * unit if lag < len(recent) else 0.0)
        for span in SPANS:
            self.put((total(recent[:span]) / len(recent[:span]) - level) * unit)
            self.put(math.log(0.1 + mean_change(recent[:span], 1) * unit) if len(recent) > 1 else 0.0)
        for span in (12, RECENT):
            lowest, highest = _extremes(recent[:span])
            self.put((lowest - level) * unit / 2)
            self.put((highest - level) * unit / 2)
        self.put((total(window.adjusted[: fit.size]) / fit.size - level) * unit)
        drift = (recent[0] - recent[-1]) / max(len(recent) - 1, 1)
        variance, covariance = _moments_of_changes(recent, drift, unit)
        self.put(4 * drift * unit)
        self.put(3 * covariance / (variance + 1e-9))
        self.put(math.log(0.1 + variance / len(recent)))
        self.put(math.log(0.1 + mean_change(recent, 6) * unit))

        zeros = 0.0
        for i in range(len(recent)):
            zeros += window.values[i] == 0
        self.put(2 * zeros / len(recent))
        self.put(2 * fit.strength)
        self.put(4 / math.sqrt(fit.age))
        self.put(math.log(window.distances[0]))
        self.put(2 / (1 + 0.3 * max(level, 0.0) * unit) if grid.non_negative[fit.series] else 0.0)
        self.put(2 / (1 + fit.scale) if grid.whole[fit.series] else 0.0)

    def of_seasons(self, window: Window, fit: Fit, grid: Grid, long: int) -> None:
        """For each row ahead: its season, and how the series moved there a short and a long cycle ago."""
        period, adjusted, unit = fit.period, window.adjusted[: fit.size], 1 / fit.scale
        values = grid.values[grid.starts[fit.series] :]
        anchor = adjusted[min(period, fit.size) :][:ANCHOR]
        short_level = dot(anchor, LEVEL_WEIGHTS) / total(LEVEL_WEIGHTS[: max(len(anchor), 1)])
        has_long, long_level = long > 0 and fit.age > long + ANCHOR, 0.0
        for lag in range(ANCHOR * has_long):
            seasonless = values[fit.newest - long - lag] - fit.strength * window.profile[lag % period]
            long_level += LEVEL_WEIGHTS[lag] * seasonless / total(LEVEL_WEIGHTS[:ANCHOR])
        for row, phase in enumerate(window.phases):
            distance = window.distances[row]
            self.put(window.profile[phase] * unit / 2)
            self.put((adjusted[phase] - short_level) * unit if period > 1 and len(anchor) else 0.0)
            if has_long:
                then = (
                    values[fit.newest - (long - distance if distance <= long else -distance % long)]
                    - fit.strength * window.profile[phase]
                )
                self.put((then - long_level) * unit)
            else:
                self.put(0.0)

    def of_columns(self, window: Window, fit: Fit, grid: Grid, history: History, cell: int) -> None:
        for column in range(self.known):
            for departure in window.departures[column]:
                self.put(departure)
            value, spread = (
                history.known[cell, column],
                math.sqrt(self.squares[column] / max(self.counts[column], 1)),
            )
            if window.is_category[column]:
                for code in range(INDICATORS):
                    self.put(1.0 * (value % INDICATORS == code))
            else:
                self.put((value - self.means[column]) / spread if spread > 0 and not np.isnan(value) else 0.0)
        place = grid.starts[fit.series] + fit.newest
        for column in range(1, 1 + self.past):
            readings, count = window.readings, 0
            for earlier in range(place, place - min(fit.size, RECENT), -1):
                if grid.cells[earlier] != ABSENT and grid.is_heard[earlier]:
                    readings[count] = history.values[grid.cells[earlier], column]
                    count += not np.isnan(readings[count])
            change = mean_change(readings[:count], 1)
            self.put((readings[0] - total(readings[:count]) / count) / change if change > 0 else 0.0)

    def of_forecast(self, base: float, scale: float, centre: float, spread: float) -> None:
        """Another model's, with NaN for none."""
        is_given = not np.isnan(centre)
        self.put(1.0 * is_given)
        self.put((centre - base) / scale if is_given else 0.0)
        self.put(math.log(0.02 + spread / scale) if is_given else 0.0)

    def finish(self, out: Singles) -> None:
        """Squash each input: it stays as it is near zero, and grows as a root far out."""
        for i in range(self.length[0]):
            value = np.float32(clip(self.vector[i], -1e6, 1e6))
            squashed = value / np.sqrt(np.sqrt(np.float32(1) + value * value))
            out[i] = min(max(squashed, -LARGEST), LARGEST)


@kernel
def _extremes(values: Floats) -> tuple[float, float]:
    lowest = highest = values[0]
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    return lowest, highest


@kernel
def _moments_of_changes(values: Floats, drift: float, unit: float) -> tuple[float, float]:
    """Their summed squares about the drift, and their summed products with the next."""
    squares, products = 0.0, 0.0
    for i in range(len(values) - 2):
        change, before = (
            (values[i] - values[i + 1] - drift) * unit,
            (values[i + 1] - values[i + 2] - drift) * unit,
        )
        squares, products = squares + change * change, products + change * before
    return squares, products


def new_inputs(layout: Layout, window: Window) -> Inputs:
    known, past = min(len(layout.known), MOST_COLUMNS), min(len(layout.past), MOST_COLUMNS)
    of_series = 1 + LAGS + 2 * len(SPANS) + 15
    of_columns = (
        known * (window.departures.shape[1] + 1) + (INDICATORS - 1) * window.is_category[:known].sum()
    )
    width = of_series + 3 * len(window.bases) + int(of_columns) + past + 2 * 3
    return Inputs(known, past, np.zeros(known), np.zeros(known), np.zeros(known), np.zeros(width), ints(1))
