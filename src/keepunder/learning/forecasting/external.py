"""The user's own forecasts: each as it stands, each corrected for its bias and unit, and their spread.

The correction is a running regression of the outcome on the forecast (Mincer and Zarnowitz, 1969). Several
columns may be several models or the quantiles of one, so their median is a forecast too, and the error's
scale goes with a power of their range. That power is averaged over 0, 1/2 and 1 by likelihood.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import clip, compiled

MEMORY = 200  # outcomes: two weights fitted to so many add half a percent to the error
FEWEST = 3  # outcomes for a correction: a line passes through two
TRUST = 100.0  # the prior weight of the user's forecast as it stands, where each of our own has 1
POWERS = (0.0, 0.5, 1.0)  # the range says nothing of the error, something, or all
POWER_ODDS = 2.0  # nats, in favour of the last power over the first
NARROWEST, WIDEST = 0.02, 100.0  # ranges, over their mean: quantiles that touch are seldom as sure as that
WILD = 8.0  # mean errors: two such in a row mean that the bias has changed


@compiled
class Corrections(NamedTuple):
    """Each field has one entry for each forecast."""

    forecast_means: Floats
    outcome_means: Floats
    variances: Floats
    covariances: Floats
    errors: Floats  # mean absolute
    last_errors: Floats
    outcomes: Ints

    def apply(self, i: int, forecast: float) -> float:
        sloped = self.outcomes[i] >= FEWEST and self.variances[i] > 0
        slope = self.covariances[i] / self.variances[i] if sloped else 1.0
        return self.outcome_means[i] + slope * (forecast - self.forecast_means[i])

    def learn(self, i: int, forecast: float, outcome: float) -> None:
        error, before = outcome - self.apply(i, forecast), self.last_errors[i]
        self.last_errors[i] = error
        if self.outcomes[i] >= WILD and abs(error) > WILD * self.errors[i] > 0:
            self.errors[i] *= 1.1  # so that errors which have grown for good are soon learnt from again
            if abs(error - before) < abs(error) / 2:
                self.forecast_means[i], self.outcome_means[i], self.last_errors[i] = forecast, outcome, 0.0
            return
        self.outcomes[i] += 1
        gain = 1 / min(self.outcomes[i], MEMORY)
        self.errors[i] += (abs(error) - self.errors[i]) / min(1 + self.outcomes[i] / 4, 32)
        across, up = forecast - self.forecast_means[i], outcome - self.outcome_means[i]
        self.forecast_means[i] += gain * across
        self.outcome_means[i] += gain * up
        self.variances[i] = (1 - gain) * (self.variances[i] + gain * across * across)
        self.covariances[i] = (1 - gain) * (self.covariances[i] + gain * across * up)


@compiled
class Spread(NamedTuple):
    mean: Floats  # one number: the mean range
    relative: Floats  # a ring of each round's range over that mean
    errors: Floats  # for each power: the mean of error / relative^power
    log_relative: Floats  # one number: its mean
    power: Floats  # one number
    outcomes: Ints  # one number

    def factor(self, now: int, width: float) -> float:
        """How many times the usual error to expect, given the forecasts' range."""
        relative = clip(width / self.mean[0], NARROWEST, WIDEST) if self.mean[0] > 0 and width >= 0 else 1.0
        self.relative[now % len(self.relative)] = relative
        return relative ** self.power[0]

    def learn(self, round_: int, width: float, error: float) -> None:
        if not width >= 0:
            return
        self.outcomes[0] += 1
        counted = min(width, WIDEST * self.mean[0]) if self.mean[0] > 0 else width
        self.mean[0] += (counted - self.mean[0]) / self.outcomes[0]
        relative, count = self.relative[round_ % len(self.relative)], min(self.outcomes[0], MEMORY)
        self.log_relative[0] += (math.log(relative) - self.log_relative[0]) / count
        best, mass, weighted = -math.inf, 0.0, 0.0
        for i, power in enumerate(POWERS):
            self.errors[i] += (error / relative**power - self.errors[i]) / count
            best = max(best, self.evidence(i, count))
        for i, power in enumerate(POWERS):
            weight = math.exp(self.evidence(i, count) - best)
            mass += weight
            weighted += weight * power
        self.power[0] = weighted / mass

    def evidence(self, i: int, count: int) -> float:
        """The log posterior of a power, with the errors' scale at its most likely."""
        return POWERS[i] * (POWER_ODDS - count * self.log_relative[0]) - count * math.log(
            self.errors[i] + 1e-300
        )


@compiled
class Externals(NamedTuple):
    """Its candidates are the columns as they stand, then the median of several, then all those corrected."""

    columns: Ints  # of `History.known`
    priors: Floats  # for each candidate
    corrections: Corrections
    spread: Spread
    ordered: Floats  # scratch, for each column

    def forecasts(self) -> int:
        """The columns, and their median."""
        return len(self.corrections.outcomes)

    def width(self) -> int:
        """The regressors that `describe` writes."""
        return len(self.priors)

    def complete(self, now: int, candidates: Floats) -> float:
        """Given the columns' candidates, write the others. Return the factor on the usual error."""
        plain, corrected, width = candidates[: self.forecasts()], candidates[self.forecasts() :], math.nan
        if len(self.columns) > 1:
            plain[-1], width = self.median_and_range(plain)
        for i, forecast in enumerate(plain):
            corrected[i] = (
                self.corrections.apply(i, forecast) if self.corrections.outcomes[i] >= FEWEST else math.nan
            )
        return self.spread.factor(now, width) if len(self.columns) > 1 else 1.0

    def median_and_range(self, candidates: Floats) -> tuple[float, float]:
        """NaN if any column is empty. It sorts by insertion, as quantiles mostly come in order."""
        ordered = self.ordered
        for i in range(len(ordered)):
            if np.isnan(candidates[i]):
                return math.nan, math.nan
            place = i
            while place and ordered[place - 1] > candidates[i]:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place] = candidates[i]
        return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2, ordered[-1] - ordered[0]

    def describe(self, candidates: Floats, base: float, reach: float, out: Floats) -> None:
        """For the stacking: each corrected forecast's distance from the base, and then its last error."""
        last_errors = out[self.forecasts() :]
        for i, corrected in enumerate(candidates[self.forecasts() :]):
            given = not np.isnan(corrected)
            out[i] = clip(corrected - base, -reach, reach) if given else 0.0
            last_errors[i] = clip(self.corrections.last_errors[i], -reach, reach) if given else 0.0

    def learn(self, round_: int, candidates: Floats, outcome: float, centre: float) -> None:
        for i in range(self.forecasts()):
            if not np.isnan(candidates[i]):
                self.corrections.learn(i, candidates[i], outcome)
        if len(self.columns) > 1:
            self.spread.learn(round_, self.median_and_range(candidates)[1], abs(outcome - centre))


def new_externals(columns: Sequence[int], ring: int) -> Externals:
    count = len(columns) + (len(columns) > 1)
    priors = np.full(2 * count, 1 / max(count, 1))
    priors[count - 1 : count] = TRUST
    return Externals(
        columns=np.array(columns, np.int64),
        priors=priors,
        corrections=Corrections._make([*(np.zeros(count) for _ in range(6)), ints(count)]),
        spread=Spread(np.zeros(1), np.ones(ring), np.zeros(len(POWERS)), np.zeros(1), np.ones(1), ints(1)),
        ordered=np.zeros(len(columns)),
    )
