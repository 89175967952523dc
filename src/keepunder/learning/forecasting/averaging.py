"""Bayesian model averaging with forgetting (Raftery, Kárný and Ettler, 2010).

If each forecast's errors are Laplace's, with a scale of its own, its weight after n outcomes is its prior
times (its mean absolute error)^-n. A clear winner soon has all the weight, and near equals share it.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled

NEGLIGIBLE = 25.0  # a weight this many nats below the best is not worth its logarithm and exponential
TINY = 1e-12  # an error, on a standardised series; it lets perfect forecasts tie


@compiled
class Average(NamedTuple):
    priors: Floats
    memory: int  # in outcomes
    errors: Floats  # each forecast's mean absolute error
    weights: Floats  # they sum to 1
    outcomes: Ints  # one number: the outcomes so far

    def learn(self, forecasts: Floats, outcome: float, unit: float, most: float) -> None:
        """Errors count in that `unit`, up to `most` of them. A missing forecast keeps its record."""
        self.outcomes[0] += 1
        count, least = min(self.outcomes[0], self.memory), math.inf
        for i, forecast in enumerate(forecasts):
            if not np.isnan(forecast):
                error = min(abs(outcome - forecast) / unit, most) + TINY
                self.errors[i] += (error - self.errors[i]) / count
            least = min(least, self.errors[i])
        mass, beaten = 0.0, least * math.exp(NEGLIGIBLE / count)
        for i, error in enumerate(self.errors):
            self.weights[i] = self.priors[i] * ((least / error) ** count if error < beaten else 0.0)
            mass += self.weights[i]
        for i in range(len(self.weights)):
            self.weights[i] /= mass

    def of(self, forecasts: Floats) -> float:
        """The average of those that are not missing. The first never is, and serves if it is left alone."""
        mass = math.exp(-2 * NEGLIGIBLE)
        weighted = mass * forecasts[0]
        for i, forecast in enumerate(forecasts):
            if not np.isnan(forecast):
                mass += self.weights[i]
                weighted += self.weights[i] * forecast
        return weighted / mass


def new_average(priors: Floats, memory: int) -> Average:
    return Average(priors, memory, np.ones(len(priors)), priors / priors.sum(), ints(1))
