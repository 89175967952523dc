"""Bayesian logistic regression, one example at a time: an extended Kalman filter on the weights."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, ints
from keepunder.jit import add_scaled, clip, compiled, copy, fill
from keepunder.scoring.odds import SURE, probability

DOUBT = 0.2  # how many weights' worth of evidence the first guess at a prior variance counts for
SMALL = 0.1  # the share of its first prior variance that a useless weight is drawn toward


@compiled
class Logistic(NamedTuple):
    """A Gaussian belief about the weights of the first `len(weights)` signals."""

    weights: Floats
    covariance: Floats
    prior: Floats  # each weight's variance at the start
    precision: Floats  # the inverse of its prior variance now
    drift: float  # the share of the prior variance by which the true weights are taken to move in a round
    turn: Ints  # the weight that `prune` looks at next
    gain: Floats  # scratch

    def predict(self, signals: Points) -> float:
        """The log-odds, drawn toward 0 where the weights are uncertain (MacKay, 1992)."""
        mean, variance = self.score(signals)
        return clip(mean / math.sqrt(1 + math.pi * variance / 8), -SURE, SURE)

    def score(self, signals: Points) -> tuple[float, float]:
        """The mean and the variance of weights . signals. Leaves covariance . signals in `gain`."""
        fill(self.gain, 0.0)
        mean, variance = 0.0, 0.0
        for i in range(len(self.weights)):
            if signals[i] != 0:
                add_scaled(signals[i], self.covariance[i], self.gain)
        for i in range(len(self.weights)):
            mean += self.weights[i] * signals[i]
            variance += self.gain[i] * signals[i]
        return mean, variance

    def learn(self, signals: Points, label: float) -> None:
        """A Newton step on the log loss, whose curvature is averaged over both ends of the step."""
        mean, variance = self.score(signals)
        shrink = 1 / math.sqrt(1 + math.pi * variance / 8)
        before = probability(mean * shrink)
        curvature = before * (1 - before) * shrink
        # A confident mistake has no curvature to stop its step, so it may at most turn the log-odds round.
        step = (label - before) / (1 + max(curvature, abs(label - before) / (abs(mean) + 2)) * variance)
        after = probability(mean + step * variance)
        curvature = (curvature + after * (1 - after)) / 2
        self.absorb(step, curvature / (1 + curvature * variance))
        for i in range(len(self.weights)):
            if signals[i] != 0:  # else the doubt about a signal that is seldom on would grow without bound
                self.covariance[i, i] += self.drift * self.prior[i]

    def prune(self) -> None:
        """Refit one weight's prior variance to the evidence, so that useless signals fade.

        This is automatic relevance determination. A change of prior precision is the same as one more
        observation that the weight is 0, so it costs no more than an example. It needs a drift of 0.
        """
        i = self.turn[0] = self.turn[0] % (len(self.weights) - 1) + 1  # weight 0 is the intercept
        weight, variance = self.weights[i], self.covariance[i, i]
        determined = max(1 - self.precision[i] * variance, 0.0)
        precision = (determined + DOUBT) / (weight**2 + DOUBT * SMALL * self.prior[i])
        change = precision - self.precision[i]
        self.precision[i] = precision
        copy(self.covariance[i], self.gain)
        certainty = change / (1 + change * variance)
        self.absorb(-certainty * weight, certainty)

    def absorb(self, step: float, certainty: float) -> None:
        """Move the weights along `gain`, and take the uncertainty in that direction off the covariance."""
        add_scaled(step, self.gain, self.weights)
        for i in range(len(self.weights)):
            if self.gain[i] != 0:
                add_scaled(-certainty * self.gain[i], self.gain, self.covariance[i])


def new_logistic(prior: Floats, drift: float = 0.0, weights: Floats | None = None) -> Logistic:
    start = np.zeros(len(prior)) if weights is None else weights
    return Logistic(start, np.diag(prior), prior.copy(), 1 / prior, drift, ints(1), np.zeros(len(prior)))
