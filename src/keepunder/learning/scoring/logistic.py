"""Bayesian logistic regression, one example at a time: an extended Kalman filter on the weights."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, ints
from keepunder.jit import add_scaled, clip, compiled, copy, fill, kernel
from keepunder.learning.scoring.odds import SURE, probability

PRIOR_COUNT = 0.2  # how many weights' worth of evidence the first guess at a prior variance counts for
SMALL = 0.1  # the share of its first prior variance that a useless weight is drawn toward
PROBIT_SLOPE = math.pi / 8  # the squared slope at which the normal law best matches the logistic one
EXAMPLE, PRUNING = range(2)  # the kinds of update


@compiled
class Logistic(NamedTuple):
    """A Gaussian belief about the weights of the first `len(weights)` covariates.

    The cost lies in passing over the covariance, which may not fit the cache. So there is one pass a round:
    it makes the updates that are due on its way, and learning from the round just predicted reuses it.
    """

    weights: Floats
    covariance: Floats  # the rows of its lower triangle, end to end
    prior: Floats  # each weight's variance at the start
    precision: Floats  # the inverse of its prior variance now
    drift: float  # the share of the prior variance by which the true weights are taken to move in a round
    turn: Ints  # the weight that `prune` looks at next
    directions: Floats  # for each kind of update: its outer product is due to be taken off the covariance,
    certainties: Floats  # this many times
    gain: Floats  # covariance . `scored`
    scored: Floats  # begins with NaN if the gain is out of date

    def predict(self, covariates: Points) -> float:
        """The log-odds, drawn toward 0 where the weights are uncertain (MacKay, 1992)."""
        mean, variance = self.score(covariates)
        return clip(mean / math.sqrt(1 + PROBIT_SLOPE * variance), -SURE, SURE)

    def score(self, covariates: Points) -> tuple[float, float]:
        """The mean and the variance of weights . covariates. Leaves covariance . covariates in `gain`."""
        stale = False
        for i in range(len(self.scored)):
            stale |= self.scored[i] != covariates[i]
            self.scored[i] = covariates[i]
        if stale:
            self.sweep()
        mean, variance = 0.0, 0.0
        for i in range(len(self.weights)):
            mean += self.weights[i] * covariates[i]
            variance += self.gain[i] * covariates[i]
        return mean, variance

    def sweep(self) -> None:
        """Bring the covariance up to date, and multiply it by the covariates."""
        covariates, gain = self.scored, self.gain
        taught, pruned = self.directions[EXAMPLE], self.directions[PRUNING]
        for i, covariate in enumerate(covariates):
            row, across = self.covariance[_place(i, 0) :], 0.0
            example, pruning = self.certainties[EXAMPLE] * taught[i], self.certainties[PRUNING] * pruned[i]
            for j in range(i):
                entry = row[j] = row[j] - example * taught[j] - pruning * pruned[j]
                across += entry * covariates[j]
                gain[j] += entry * covariate
            row[i] = self.entry(i, i)
            gain[i] = across + row[i] * covariate
        fill(self.certainties, 0.0)

    def entry(self, i: int, j: int) -> float:
        """Of the covariance, with the updates that are due."""
        entry = self.covariance[_place(max(i, j), min(i, j))]
        for kind in (EXAMPLE, PRUNING):
            entry -= self.certainties[kind] * self.directions[kind, i] * self.directions[kind, j]
        return entry

    def learn(self, covariates: Points, label: float) -> None:
        """A Newton step on the log loss, whose curvature is averaged over both ends of the step."""
        mean, variance = self.score(covariates)
        shrink = 1 / math.sqrt(1 + PROBIT_SLOPE * variance)
        before = probability(mean * shrink)
        curvature = before * (1 - before) * shrink
        # A confident mistake has no curvature to stop its step, so it may at most turn the log-odds round.
        step = (label - before) / (1 + max(curvature, abs(label - before) / (abs(mean) + 2)) * variance)
        after = probability(mean + step * variance)
        curvature = (curvature + after * (1 - after)) / 2
        self.absorb(EXAMPLE, step, curvature / (1 + curvature * variance))
        for i in range(len(self.weights)):
            if covariates[i] != 0:  # else a rare covariate's variance would grow without bound
                self.covariance[_place(i, i)] += self.drift * self.prior[i]

    def prune(self) -> None:
        """Refit one weight's prior variance to the evidence, so that useless covariates fade.

        This is automatic relevance determination. A change of prior precision is the same as one more
        observation that the weight is 0, so it costs no more than an example. It needs a drift of 0, and an
        example before each call.
        """
        i = self.turn[0] = self.turn[0] % (len(self.weights) - 1) + 1  # weight 0 is the intercept
        weight, variance = self.weights[i], self.entry(i, i)
        determined = max(1 - self.precision[i] * variance, 0.0)
        precision = (determined + PRIOR_COUNT) / (weight**2 + PRIOR_COUNT * SMALL * self.prior[i])
        change = precision - self.precision[i]
        self.precision[i] = precision
        for j in range(len(self.gain)):
            self.gain[j] = self.entry(i, j)
        certainty = change / (1 + change * variance)
        self.absorb(PRUNING, -certainty * weight, certainty)

    def absorb(self, kind: int, step: float, certainty: float) -> None:
        """Move the weights along `gain`, and take the uncertainty in that direction off the covariance."""
        add_scaled(step, self.gain, self.weights)
        copy(self.gain, self.directions[kind])
        self.certainties[kind], self.scored[0] = certainty, np.nan


@kernel
def _place(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


def new_logistic(prior: Floats, drift: float = 0.0, weights: Floats | None = None) -> Logistic:
    size = len(prior)
    return Logistic(
        weights=np.zeros(size) if weights is None else weights,
        covariance=np.diag(prior)[np.tril_indices(size)],
        prior=prior.copy(),
        precision=1 / prior,
        drift=drift,
        turn=ints(1),
        directions=np.zeros((2, size)),
        certainties=np.zeros(2),
        gain=np.zeros(size),
        scored=np.full(size, np.nan),
    )
