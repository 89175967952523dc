"""The mean absolute error to expect: scale = usual x exp(weights . regressors), by gamma regression.

The usual error is a slow moving average, and the regressors include faster ones, as in a GARCH model.
Two of Page's CUSUM tests watch for errors that stay several times larger or smaller than was forecast. When
either fires, the means start afresh from the errors that it has seen.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled, fill
from keepunder.learning.calendar import SEASONS
from keepunder.learning.forecasting.ridge import Ridge

MEMORIES = (200.0, 2.0, 6.0, 20.0, 2000.0)  # of the mean absolute errors: first the usual, last the longest
SEASONAL_MEMORY = 10  # cycles, which give a phase's error to within a quarter
SMALLEST = 1e-6  # of the series' spread: a constant series must still have a scale to divide by
QUIETEST = -3.0  # the least log factor: a twentieth of the usual error
FIRST_FADE = 0.75  # of the presumed error, with each real one: after a dozen it hardly counts
FACTOR = 4.0  # the change of scale that the tests look for; the regression follows lesser ones
LOUDER, QUIETER = 15.0, 20.0  # their thresholds, in nats: too small a scale costs more than too large a one
LOUDEST = 6.0  # scales: a larger error is no more evidence, so that it takes five to fire
VOLATILITY_WIDTH = len(MEMORIES) - 1 + SEASONS


@compiled
class Cusum(NamedTuple):
    """Sums the log likelihood ratio of Laplace errors whose scale is `factor` times the forecast one."""

    factor: float
    threshold: float
    evidence: Floats  # one number
    errors: Floats  # one number: their sum, since the evidence was last 0
    rounds: Ints  # one number: their count

    def fires(self, error: float, scale: float) -> bool:
        if not 0 < self.evidence[0] <= self.threshold:
            self.evidence[0], self.errors[0], self.rounds[0] = 0.0, 0.0, 0
        self.evidence[0] += min(error / scale, LOUDEST) * (1 - 1 / self.factor) - math.log(self.factor)
        self.errors[0] += error
        self.rounds[0] += 1
        return self.evidence[0] > self.threshold


@compiled
class Volatility(NamedTuple):
    means: Floats  # one for each of the `MEMORIES`
    seasonal: Floats  # seasons x phases: the mean error over the usual one
    visits: Ints  # seasons x phases
    regression: Ridge
    largest: Floats  # one number: the largest error, fading with the longest memory
    first: Floats  # one number: the error that is presumed before there are any
    outcomes: Ints  # one number: since the means last started afresh
    tests: tuple[Cusum, Cusum]

    def usual(self) -> float:
        """It starts at the presumed error, and a calm spell cannot bring it far below the longest mean."""
        return max(self.means[0], 0.1 * self.long_run(), self.first[0], SMALLEST)

    def long_run(self) -> float:
        return self.means[-1]

    def describe(self, phases: Ints, out: Floats) -> None:
        """Write the logarithms of the errors' size, lately and at this phase, over the usual one."""
        usual = self.usual()
        means, seasonal = self.means[1:], out[len(MEMORIES) - 1 :]
        for i in range(len(means)):  # each is drawn toward 1, so that a run of exact forecasts stays finite
            out[i] = math.log(0.2 + 0.8 * means[i] / usual)
        for season in range(SEASONS):
            seasonal[season] = math.log(0.1 + 0.9 * self.seasonal[season, phases[season]])

    def predict(self, now: int, vector: Floats) -> float:
        usual = self.usual()
        scale = usual * math.exp(max(self.regression.predict(now, 0, vector), QUIETEST))
        most = max(
            3 * usual, self.largest[0] / 3
        )  # regressors that are seldom large together can multiply to absurdity
        return min(scale, most)

    def learn(self, round_: int, error: float, usual: float, scale: float, phases: Ints) -> None:
        believable = max(10 * max(scale, usual, self.means[1]), self.largest[0])  # once is an outlier
        self.largest[0] = max(error, self.largest[0] * (1 - 1 / MEMORIES[-1]))
        error = min(error, believable)

        # Newton's step for log(scale) + error / scale, with the curvature taken halfway between the observed
        # and the expected. That keeps the step within 2 and leaves the fixed point where it belongs.
        ratio = min(error / scale, 300.0)
        self.regression.learn(
            round_, math.log(scale / usual) + 2 * (ratio - 1) / (ratio + 1), (ratio + 1) / 2
        )

        self.outcomes[0] += 1
        self.first[0] *= FIRST_FADE * (self.first[0] > SMALLEST)
        for i in range(len(MEMORIES)):
            self.means[i] += (error - self.means[i]) / min(MEMORIES[i], (1 + self.outcomes[0]) / 2)
        for season in range(SEASONS):
            place = season, phases[season]
            self.visits[place] += 1
            gap = min(error / usual, 8.0) - self.seasonal[place]
            self.seasonal[place] += gap / min(self.visits[place] + 3, SEASONAL_MEMORY)

    def watch(self, error: float, scale: float) -> None:
        for test in self.tests:
            if test.fires(error, scale):
                self.restart(test.errors[0] / test.rounds[0], test.rounds[0])

    def restart(self, error: float, count: int) -> None:
        """Forget all but the mean `error` of the last few."""
        fill(self.means, error)
        self.outcomes[0], self.largest[0], self.first[0] = count, 0.0, 0.0


def new_volatility(regression: Ridge, periods: Ints, first: float) -> Volatility:
    shape = SEASONS, max(int(periods.max()), 1)
    return Volatility(
        means=np.zeros(len(MEMORIES)),
        seasonal=np.ones(shape),
        visits=ints(*shape),
        regression=regression,
        largest=np.zeros(1),
        first=np.full(1, first),
        outcomes=ints(1),
        tests=(_new_cusum(FACTOR, LOUDER), _new_cusum(1 / FACTOR, QUIETER)),
    )


def _new_cusum(factor: float, threshold: float) -> Cusum:
    return Cusum(factor, threshold, np.zeros(1), np.zeros(1), ints(1))
