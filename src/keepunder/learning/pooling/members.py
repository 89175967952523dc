"""Forecasts that need no training, to blend with the network's. Each is a fan for every target."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.jit import compiled, fill, kernel, total
from keepunder.learning.pooling.decomposition import Fit, Window
from keepunder.learning.pooling.fan import HIGH, KNOTS, LEVELS, NORMAL, empirical, put_in_order
from keepunder.learning.pooling.grid import RECENT

NAMES = (
    "pooled network",
    "theta method",
    "recent quantiles",
    "plain quantiles",
    "own forecaster",
    "your forecast",
)
NETWORK, THETA, RECENT_QUANTILES, PLAIN_QUANTILES, OWN, USERS = range(len(NAMES))
SMOOTHINGS = np.array([0.03, 0.07, 0.15, 0.25, 0.4, 0.6, 0.8, 1.0])  # tried side by side, as one vector
ERROR_FADE = 0.98  # errors are remembered for about as long as the window is
FITTED = 3.0  # a level, a trend and a rate: errors in sample are too small, and the trend is itself uncertain
SPAN_POWER = 0.75  # between independent rows, with 1/2, and rows that move as one
FEWEST, LOCAL = 12, 24  # slots: the least for quantiles of any use, and those of the recent ones
DEVIATION_PER_ERROR = math.sqrt(math.pi / 2)  # of normal errors
# A shape moves as if it had had so many outcomes: at first, as the normal is a fair guess, and at most.
FIRST_COUNT, MOST_COUNT = 100, 2000
DENSITIES = np.exp(-(NORMAL**2) / 2) / math.sqrt(2 * math.pi) + 0.02  # at the knots, with heavier tails


@compiled
class Members(NamedTuple):
    """A target is the sum of `span` rows from one of the rows ahead on."""

    span: int
    growth: float  # how many times the scale of one row that of such a sum is
    forecasts: Ints  # the columns of `History.known` that hold the user's forecasts
    shapes: Floats  # member x knot: the quantiles of the error over its spread, for `OWN` and `USERS`
    counts: Ints
    fans: Floats  # target x member x knot; NaN where a member has nothing to say
    levels: Floats  # scratch, for each smoothing,
    errors: Floats
    ordered: Floats  # and for a sample

    def base(self, window: Window, target: int) -> float:
        return total(window.bases[target : target + self.span])

    def theta(self, window: Window, fit: Fit) -> None:
        """Exponential smoothing with half the linear trend (Hyndman and Billah, 2003), at its best rate."""
        recent, levels, errors = window.adjusted[: min(fit.size, RECENT)], self.levels, self.errors
        drift, mass, best = _trend(recent) / 2, 0.0, 0
        for i, rate in enumerate(SMOOTHINGS):
            oldest = recent[max(len(recent) - int(1 / rate), 0) :]
            levels[i], errors[i] = total(oldest) / len(oldest), 0.0
        for age in range(len(recent) - 1, -1, -1):
            mass = ERROR_FADE * mass + 1
            for i in range(len(SMOOTHINGS)):
                error = recent[age] - levels[i] - drift
                errors[i] = ERROR_FADE * errors[i] + abs(error)
                levels[i] += drift + SMOOTHINGS[i] * error
        for i in range(len(errors)):
            best = i if errors[i] < errors[best] else best
        optimism = 1 + fit.strength / max(fit.size // fit.period, 1) + FITTED / len(recent)
        deviation = DEVIATION_PER_ERROR * (errors[best] + fit.scale) / (mass + 1) * optimism
        for target in range(len(self.fans)):
            distance = window.distances[target] + (self.span - 1) / 2
            centre = self.base(window, target) + self.span * (levels[best] - fit.level + drift * distance)
            wander = (distance - 1) * (SMOOTHINGS[best] ** 2 + FITTED * distance / len(recent) ** 2)
            spread = deviation * math.sqrt(self.span + self.span**2 * wander)
            for knot in range(KNOTS):
                self.fans[target, THETA, knot] = centre + spread * NORMAL[knot]

    def quantiles(self, window: Window, fit: Fit) -> None:
        """Of the latest adjusted values, with the season put back, and of the values as they are."""
        for member in (RECENT_QUANTILES, PLAIN_QUANTILES):
            is_plain = member == PLAIN_QUANTILES
            sample = (
                window.values[: min(fit.size, RECENT)]
                if is_plain
                else window.adjusted[: min(fit.size, LOCAL)]
            )
            first, mean = self.fans[0, member], total(sample) / len(sample)
            empirical(sample, self.ordered, first)
            if len(sample) < FEWEST:
                fill(first, np.nan)
            for target in range(len(self.fans) - 1, -1, -1):
                centre = self.span * mean + (
                    0.0 if is_plain else self.base(window, target) - self.span * fit.level
                )
                for knot in range(KNOTS):
                    self.fans[target, member, knot] = centre + math.sqrt(self.span) * (first[knot] - mean)

    def given(self, member: int, centre: float, below: float, above: float) -> None:
        """Another model's forecast of the first target, with a deviation for each side."""
        for target in range(len(self.fans)):
            fill(self.fans[target, member], np.nan)
        for knot, error in enumerate(self.shapes[member]):
            self.fans[0, member, knot] = centre + error * (above if error > 0 else below)

    def learn_shape(self, member: int, error: float) -> None:
        """Move the quantiles toward an error over its deviation, as Robbins and Monro do."""
        self.counts[member] += 1
        rate, shape = 1 / min(FIRST_COUNT + self.counts[member], MOST_COUNT), self.shapes[member]
        for knot in range(KNOTS):
            shape[knot] += rate * (LEVELS[knot] - (error < shape[knot])) / DENSITIES[knot]
        put_in_order(shape)

    def users(self, known: Floats, scale: float) -> tuple[float, float, float]:
        """Their forecast's centre and deviations. Several columns are quantiles, the outer at 10% and 90%."""
        count = 0
        for column in self.forecasts:
            self.ordered[count] = known[column]
            count += not np.isnan(known[column])
        if count == 0:
            return np.nan, np.nan, np.nan
        given = self.ordered[:count]
        put_in_order(given)
        centre = (given[count // 2] + given[(count - 1) // 2]) / 2
        if given[0] == given[-1]:
            return centre, scale, scale
        return centre, (centre - given[0]) / NORMAL[HIGH], (given[-1] - centre) / NORMAL[HIGH]


@kernel
def _trend(recent: Floats) -> float:
    """The least-squares slope of values that run from the newest back."""
    middle, mean, moment, squares = (len(recent) - 1) / 2, total(recent) / len(recent), 0.0, 0.0
    for age in range(len(recent)):
        moment, squares = moment + (middle - age) * (recent[age] - mean), squares + (middle - age) ** 2
    return moment / squares if len(recent) > 2 else 0.0


def new_members(targets: int, span: int, forecasts: Ints) -> Members:
    scratch = np.zeros(len(SMOOTHINGS)), np.zeros(len(SMOOTHINGS)), np.zeros(max(4 * RECENT, len(forecasts)))
    shapes, counts = np.tile(NORMAL, (len(NAMES), 1)), np.zeros(len(NAMES), np.int64)
    return Members(
        span, span**SPAN_POWER, forecasts, shapes, counts, np.zeros((targets, len(NAMES), KNOTS)), *scratch
    )
