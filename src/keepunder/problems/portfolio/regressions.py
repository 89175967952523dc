"""The online regressions from which the assets' expected returns come."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import add_scaled, compiled, dot
from keepunder.learning.ridge import fade, new_gram, refit

# Each prior is a ridge penalty, as a number of observations that show no effect.
LINK_PRIOR = 1_000.0  # of one asset's leading another: there are many such pairs, and few links
ECHO_PRIOR = 100.0  # of its following itself
SOME_SKILL = 3.0  # a t-score that luck seldom reaches
FADE = 0.9998  # of what was learnt, in each round: twenty years of days, since the effects are so faint


@compiled
class PooledRidge(NamedTuple):
    """An adaptive ridge regression over all assets, with each penalty in proportion to its signal's size."""

    priors: Floats  # for each signal
    gram: Floats  # of the signals, and in the last row the target
    seen: Floats  # one number: the observations, fading
    weights: Floats
    built_in: int  # how many of the signals are not the user's
    agreement: Floats  # one number each, fading: the sum of their forecasts times the targets that followed,
    noise: Floats  # its variance,
    squared: Floats  # and the sum of the forecasts' squares
    penalties: Floats  # scratch
    factor: Floats

    def credibility(self, signal_score: float) -> float:
        """The slope of the targets on the built-in signals' forecasts, shrunk as by James and Stein.

        Once the user's signals show skill, they count only this much, lest their noise drown a faint one.
        """
        agreement = self.agreement[0]
        if signal_score < SOME_SKILL:
            return 1.0
        if agreement <= 0:
            return 0.0
        return min(agreement / self.squared[0], 1.0) * max(1 - self.noise[0] / agreement**2, 0.0)

    def learn(self, columns: Floats) -> None:
        """Take observations: a row for each signal, and one for the target."""
        size, agreement, squared = len(self.weights), 0.0, 0.0
        for k in range(columns.shape[1]):
            forecast = dot(self.weights[: self.built_in], columns[:, k])
            agreement, squared = agreement + forecast * columns[size, k], squared + forecast**2
        self.agreement[0], self.squared[0] = (
            FADE * self.agreement[0] + agreement,
            FADE * self.squared[0] + squared,
        )
        self.noise[0] = FADE**2 * self.noise[0] + agreement**2
        self.seen[0] = FADE * self.seen[0] + columns.shape[1]
        fade(self.gram, FADE)
        for i in range(size + 1):
            for j in range(i + 1):
                self.gram[i, j] += dot(columns[i], columns[j])
        for i in range(size):
            self.penalties[i] = self.priors[i] * self.gram[i, i] / self.seen[0] + 1e-6
        refit(
            self.gram, self.penalties, 1.0, self.weights, self.factor
        )  # returns in volatilities: noise of 1


@compiled
class Links(NamedTuple):
    """Each asset's next return from its own last, and from everyone's, by recursive least squares."""

    products: Floats  # for each asset, of successive returns
    squares: Floats
    inverse: Floats  # of the penalised Gram matrix
    slopes: Floats  # asset x asset
    gain: Floats  # scratch

    def learn(self, before: Floats, after: Floats) -> None:
        for asset in range(len(before)):
            self.products[asset] = FADE * self.products[asset] + before[asset] * after[asset]
            self.squares[asset] = FADE * self.squares[asset] + before[asset] ** 2
            self.gain[asset] = dot(self.inverse[asset], before)
        damping = 1 / (1 + dot(self.gain, before))
        for asset in range(len(before)):
            add_scaled(
                damping * (after[asset] - dot(self.slopes[asset], before)), self.gain, self.slopes[asset]
            )
            add_scaled(-damping * self.gain[asset], self.gain, self.inverse[asset])

    def predict(self, last: Floats, from_own: Floats, from_all: Floats) -> None:
        for asset in range(len(last)):
            from_own[asset] = last[asset] * self.products[asset] / (self.squares[asset] + ECHO_PRIOR)
            from_all[asset] = dot(self.slopes[asset], last)


def new_pooled_ridge(priors: Floats, built_in: int) -> PooledRidge:
    size = len(priors)
    return PooledRidge(
        priors=priors,
        weights=np.zeros(size),
        built_in=built_in,
        gram=new_gram(size),
        penalties=np.zeros(size),
        factor=new_gram(size),
        **{name: np.zeros(1) for name in ("seen", "agreement", "noise", "squared")},
    )


def new_links(assets: int) -> Links:
    inverse, slopes = np.eye(assets) / LINK_PRIOR, np.zeros((assets, assets))
    return Links(np.zeros(assets), np.zeros(assets), inverse, slopes, np.zeros(assets))
