"""What an item's own past says of it: exponential smoothing of its demand, and of the known columns."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, each_grown
from keepunder.jit import clip, compiled, fill
from keepunder.learning.demand.transform import Transform

RATES = np.array([1.0, 0.5, 0.25, 0.12, 0.05, 0.02, 0.0])  # of smoothing: about the last 1, 2, 4, 8... rows
LAST, OVER_2, OVER_4, OVER_8, OVER_20, OVER_50, OVER_ALL = range(len(RATES))
SETTLED = 4  # rows, before which a level is too rough to measure an outlier or a season against
OUTLIER = 20.0  # levels: one bulk order or slip counts as no more, while a real jump is followed in two rows
USUAL_VARIATION = 0.4  # a typical item's coefficient of variation, to which a steadier one is magnified,
MOST_GAIN = 20.0  # though never so far that rounding would pass for demand
CONTINUOUS_UNIT = 0.1  # of the mean, where demand is not counted in pieces
OLDEST = 200  # rows, or sales: more say nothing new of an item
FEATURES = len(RATES) + 25  # that describe an item to the network


@compiled
class Levels(NamedTuple):
    """Weighted means, by series and then by rate."""

    demands: Floats
    squares: Floats
    roots: Floats  # these two follow the usual demand, whatever its peaks
    logs: Floats
    occurrences: Floats  # of a sale
    columns: Floats  # series x known column x rate, like the next
    column_squares: Floats
    masses: Floats  # the sums of the weights
    zero_runs: Floats  # for each series: the rows since it last sold,
    ages: Floats  # and since it first did

    def seen(self, series: int) -> float:
        return self.masses[series, OVER_ALL]

    def level(self, series: int) -> float:
        return (self.demands[series, OVER_8] + self.demands[series, OVER_20]) / 2

    def variance(self, series: int, rate: int) -> float:
        return max(self.squares[series, rate] - self.demands[series, rate] ** 2, 0.0)

    def column_mean(self, series: int, column: int) -> float:
        means = self.columns[series, column]
        return (means[OVER_8] + means[OVER_20]) / 2 if self.seen(series) else np.nan

    def column_deviation(self, series: int, column: int) -> float:
        mean, square = self.columns[series, column, OVER_50], self.column_squares[series, column, OVER_50]
        return math.sqrt(max(square - mean**2, 0.0))

    def add(self, series: int, demand: float, unit: float, known: Floats) -> None:
        """An empty known cell counts as a usual one."""
        if self.ages[series] >= SETTLED:
            demand = min(demand, OUTLIER * (self.level(series) + unit))
        root, log = math.sqrt(demand), math.log(demand + unit)
        for i, rate in enumerate(RATES):
            self.masses[series, i] = (1 - rate) * self.masses[series, i] + 1
            share = 1 / self.masses[series, i]
            self.demands[series, i] += share * (demand - self.demands[series, i])
            self.squares[series, i] += share * (demand * demand - self.squares[series, i])
            self.roots[series, i] += share * (root - self.roots[series, i])
            self.logs[series, i] += share * (log - self.logs[series, i])
            self.occurrences[series, i] += share * ((demand > 0) - self.occurrences[series, i])
            for column, cell in enumerate(known):
                means, squares = self.columns[series, column], self.column_squares[series, column]
                if not np.isnan(cell):
                    means[i] += share * (cell - means[i])
                    squares[i] += share * (cell * cell - squares[i])
        self.zero_runs[series] = 0 if demand > 0 else self.zero_runs[series] + 1
        self.ages[series] += demand > 0 or self.ages[series] > 0

    def presume(self, series: int, transform: Transform) -> None:
        """A series with no value yet looks like Poisson demand at that level, until it has one."""
        level, unit = transform.level, transform.unit
        fill(self.demands[series], level)
        fill(self.squares[series], level * (level + unit))
        fill(self.roots[series], math.sqrt(level))
        fill(self.logs[series], math.log(level + unit))
        fill(self.occurrences[series], -math.expm1(-level / unit))

    def transform(self, series: int, is_whole: bool) -> Transform:
        """A young series counts as noisy until it has shown otherwise, and a count as at least Poisson."""
        level, count = self.level(series), self.masses[series, OVER_50]
        unit = 1.0 if is_whole else max(CONTINUOUS_UNIT * self.demands[series, OVER_ALL], 1e-30)
        size = level + Transform(level, unit, 1.0).offset()
        variance = max(self.variance(series, OVER_50), is_whole * level + 0.1 * unit**2)
        variation = math.sqrt(variance / size**2 + (USUAL_VARIATION / count) ** 2)
        return Transform(level, unit, clip(USUAL_VARIATION / variation, 1.0, MOST_GAIN) * count / (count + 1))

    def describe(self, series: int, transform: Transform, features: Floats) -> None:
        """Its levels, how often and how much at a time it sells (Croston, 1972), its spread and its age.

        The small numbers keep each log finite, and the divisors keep each feature near 1 in size.
        """
        demand, occurs, unit = self.demands[series], self.occurrences[series], transform.unit
        pieces, lumps = transform.level / unit + 1, self.squares[series, OVER_ALL] / unit**2
        for rate in range(len(RATES)):
            features[rate] = transform.encoded(demand[rate])
        for i, feature in enumerate(
            (
                transform.encoded(self.roots[series, OVER_4] ** 2),
                transform.encoded(self.roots[series, OVER_20] ** 2),
                self.geometric_mean(series, transform, OVER_2),
                self.geometric_mean(series, transform, OVER_4),
                self.geometric_mean(series, transform, OVER_20),
                self.geometric_mean(series, transform, OVER_ALL),
                occurs[OVER_4] - 0.5,
                occurs[OVER_20] - 0.5,
                occurs[OVER_ALL] - 0.5,
                math.log((demand[OVER_8] / unit + 0.05) / (occurs[OVER_8] + 0.05) / pieces),
                math.log((demand[OVER_ALL] / unit + 0.05) / (occurs[OVER_ALL] + 0.05) / pieces),
                math.log((lumps + 0.05) / (demand[OVER_ALL] / unit + 0.05) / pieces),
                self.log_variation(series, transform, OVER_8),
                self.log_variation(series, transform, OVER_50),
                math.log(demand[OVER_4] / unit + 0.03) / 2,
                math.log(demand[OVER_20] / unit + 0.03) / 2,
                math.log(demand[OVER_ALL] / unit + 0.03) / 2,
                math.log(transform.level / unit + 0.1) / 2,
                math.log(transform.gain),
                math.log1p(self.zero_runs[series]) / 2,
                math.log1p(min(self.ages[series], OLDEST)) / 2 - 1,
                math.log1p(min(occurs[OVER_ALL] * self.seen(series), OLDEST)) / 2 - 1,
                2 / math.sqrt(1 + self.seen(series)),
                1.0 * (self.seen(series) == 0),
                1.0,
            ),
            len(RATES),
        ):
            features[i] = feature

    def geometric_mean(self, series: int, transform: Transform, rate: int) -> float:
        return transform.encoded(max(math.exp(self.logs[series, rate]) - transform.unit, 0.0))

    def log_variation(self, series: int, transform: Transform, rate: int) -> float:
        variance = transform.gain**2 * self.variance(series, rate) + 0.1 * transform.unit**2
        return math.log(variance / (transform.level + transform.offset()) ** 2 + 0.01) / 2


def new_levels(columns: int) -> Levels:
    by_rate = ("demands", "squares", "roots", "logs", "occurrences", "masses")
    return Levels(
        **{name: np.zeros((0, len(RATES))) for name in by_rate},
        **{name: np.zeros((0, columns, len(RATES))) for name in ("columns", "column_squares")},
        zero_runs=np.zeros(0),
        ages=np.zeros(0),
    )


def levels_with_room(levels: Levels, series: int) -> Levels:
    return Levels(**each_grown(levels, Levels._fields, series))
