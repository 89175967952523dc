"""What an item's own past says of it: moving averages of its demand, and of the known columns."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, each_grown
from keepunder.jit import clip, compiled, fill, kernel

RATES = np.array([1.0, 0.5, 0.25, 0.12, 0.05, 0.02, 0.0])  # of exponential smoothing; the last is the mean
QUICK, BRISK, STEADY, SLOW, EVER = range(2, 7)
DEMAND, SQUARE, ROOT, OCCURS, COLUMNS = range(5)  # what is averaged; then each known column, and its square
WILD = 20.0  # levels: one bulk order or slip counts as no more, while a real jump is followed in two rows
TRAITS = len(RATES) + 21
NOISY = 0.4  # a coefficient of variation. Steadier items are magnified, to look like those that vary as much.
MOST_MAGNIFIED = 20.0
YOUTH = 1.0  # rows: an item with so many starts from a fan that is twice as wide


class Gauge(NamedTuple):
    """The terms in which an item's demand is given to the network, and read from it."""

    level: float
    unit: float  # one piece or, where demand is not counted in pieces, a tenth of its mean
    zoom: float


@kernel
def offset(gauge: Gauge) -> float:
    """Added before logs are taken, so that zero demand is not infinitely far down."""
    return 0.6 * gauge.unit + 0.15 * gauge.level


@kernel
def encoded(gauge: Gauge, demand: float) -> float:
    return gauge.zoom * math.log((demand + offset(gauge)) / (gauge.level + offset(gauge)))


@kernel
def decoded(gauge: Gauge, value: float) -> float:
    return math.exp(clip(value / gauge.zoom, -30.0, 30.0)) * (gauge.level + offset(gauge)) - offset(gauge)


@compiled
class Levels(NamedTuple):
    means: Floats  # series x what is averaged x rate
    masses: Floats  # series x rate
    droughts: Floats  # for each series: the rows since it last sold,
    ages: Floats  # and since it first did

    def seen(self, series: int) -> float:
        return self.masses[series, EVER]

    def usual(self, series: int, what: int) -> float:
        return (self.means[series, what, BRISK] + self.means[series, what, STEADY]) / 2

    def variance(self, series: int, what: int, rate: int) -> float:
        return max(self.means[series, what + 1, rate] - self.means[series, what, rate] ** 2, 0.0)

    def add(self, series: int, demand: float, unit: float, known: Floats) -> None:
        """An empty known cell counts as a usual one."""
        if self.ages[series] >= 4:
            demand = min(demand, WILD * (self.usual(series, DEMAND) + unit))
        means = self.means[series]
        for i, rate in enumerate(RATES):
            self.masses[series, i] = (1 - rate) * self.masses[series, i] + 1
            share = 1 / self.masses[series, i]
            for what, value in enumerate((demand, demand * demand, math.sqrt(demand), 1.0 * (demand > 0))):
                means[what, i] += share * (value - means[what, i])
            for column, cell in enumerate(known):
                if not np.isnan(cell):
                    what = COLUMNS + 2 * column
                    means[what, i] += share * (cell - means[what, i])
                    means[what + 1, i] += share * (cell * cell - means[what + 1, i])
        self.droughts[series] = 0 if demand > 0 else self.droughts[series] + 1
        self.ages[series] += demand > 0 or self.ages[series] > 0

    def presume(self, series: int, gauge: Gauge) -> None:
        """A series with no value yet looks like Poisson demand at that level, until it has one."""
        means, level = self.means[series], gauge.level
        fill(means[DEMAND], level)
        fill(means[SQUARE], level * (level + gauge.unit))
        fill(means[ROOT], math.sqrt(level))
        fill(means[OCCURS], -math.expm1(-level / gauge.unit))

    def gauge(self, series: int, is_whole: bool) -> Gauge:
        """A young series counts as noisy until it has shown otherwise, and a count as a Poisson one."""
        level, count = self.usual(series, DEMAND), self.masses[series, SLOW]
        unit = 1.0 if is_whole else max(0.1 * self.means[series, DEMAND, EVER], 1e-30)
        size = level + offset(Gauge(level, unit, 1.0))
        variance = max(self.variance(series, DEMAND, SLOW), is_whole * level + 0.1 * unit**2)
        noise = math.sqrt(variance / size**2 + (NOISY / count) ** 2)
        return Gauge(level, unit, clip(NOISY / noise, 1.0, MOST_MAGNIFIED) * count / (count + YOUTH))

    def describe(self, series: int, gauge: Gauge, traits: Floats) -> None:
        """Its levels, how often and how much at a time it sells (Croston, 1972), its spread and its age."""
        means, unit = self.means[series], gauge.unit
        demand, occurs, pieces = means[DEMAND], means[OCCURS], gauge.level / unit + 1
        for rate in range(len(RATES)):
            traits[rate] = encoded(gauge, demand[rate])
        for i, trait in enumerate(
            (
                encoded(gauge, means[ROOT, QUICK] ** 2),
                encoded(gauge, means[ROOT, STEADY] ** 2),
                occurs[QUICK] - 0.5,
                occurs[STEADY] - 0.5,
                occurs[EVER] - 0.5,
                math.log((demand[BRISK] / unit + 0.05) / (occurs[BRISK] + 0.05) / pieces),
                math.log((demand[EVER] / unit + 0.05) / (occurs[EVER] + 0.05) / pieces),
                math.log((means[SQUARE, EVER] / unit**2 + 0.05) / (demand[EVER] / unit + 0.05) / pieces),
                self.spread(series, gauge, BRISK),
                self.spread(series, gauge, SLOW),
                math.log(demand[QUICK] / unit + 0.03) / 2,
                math.log(demand[STEADY] / unit + 0.03) / 2,
                math.log(demand[EVER] / unit + 0.03) / 2,
                math.log(gauge.level / unit + 0.1) / 2,
                math.log(gauge.zoom),
                math.log1p(self.droughts[series]) / 2,
                math.log1p(min(self.ages[series], 200)) / 2 - 1,
                math.log1p(min(occurs[EVER] * self.seen(series), 200)) / 2 - 1,
                2 / math.sqrt(1 + self.seen(series)),
                1.0 * (self.seen(series) == 0),
                1.0,
            )
        ):
            traits[len(RATES) + i] = trait

    def spread(self, series: int, gauge: Gauge, rate: int) -> float:
        variance = self.variance(series, DEMAND, rate) + 0.1 * gauge.unit**2 / gauge.zoom**2
        return math.log(gauge.zoom**2 * variance / (gauge.level + offset(gauge)) ** 2 + 0.01) / 2


def new_levels(columns: int) -> Levels:
    means = np.zeros((0, COLUMNS + 2 * columns, len(RATES)))
    return Levels(means, np.zeros((0, len(RATES))), np.zeros(0), np.zeros(0))


def levels_with_room(levels: Levels, series: int) -> Levels:
    return Levels(**each_grown(levels, Levels._fields, series))
