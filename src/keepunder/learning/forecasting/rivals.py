"""Rival hypotheses about a series since a suspect value, and the log posterior of each, its *evidence*.

Each is a *regime*: an offset and a gain that take the adjusted series to the user's. Its errors either have
the scale that the learners forecast, with the tails of Student's t, or are Laplace's with a new scale,
whichever is likelier.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled

# Nothing changed; the level did; the unit did; the values have a new mean and spread; they are stuck.
SAME, SHIFTED, RESCALED, UNRELATED, STUCK, RIVALS = range(6)
ODDS = (0.0, 6.0, 7.5, 8.5, 8.0)  # against each, in nats: 6 is one change in 400 suspect values
NOISE_ODDS = (6.0, 3.0, 3.0, 0.0, 0.0)  # against a new scale as well; the last two have no other
QUIETEST = 0.1  # of the present scale: values that repeat, as counts may, are no more evidence than this


@compiled
class Rivals(NamedTuple):
    """Each field has an entry for each rival. That of `SAME` is the present regime."""

    offsets: Floats
    gains: Floats  # 0 for one that ignores the learners
    firsts: Ints  # its first row, which it fits exactly
    counts: Ints  # its values since
    priors: Floats  # the log probability of the trial's values up to its first, and of its starting then
    fits: Floats  # the log likelihood of its errors at the forecast scale
    errors: Floats  # the sum of their sizes,
    floors: Floats  # and of the least that they count for

    def begin(self, rival: int, row: int, offset: float, gain: float, evidence: float) -> None:
        self.offsets[rival], self.gains[rival], self.firsts[rival], self.counts[rival] = offset, gain, row, 0
        self.priors[rival] = evidence - ODDS[rival]
        self.fits[rival], self.errors[rival], self.floors[rival] = 0.0, 0.0, 0.0

    def score(self, rival: int, error: float, scale: float) -> None:
        """The t has 3 degrees of freedom and a mean size of 1. Densities here are twice the true ones."""
        self.counts[rival] += 1
        self.fits[rival] -= (
            math.log(scale) + 0.21 + 2 * math.log1p(0.405 * min(abs(error) / scale, 1e100) ** 2)
        )
        self.errors[rival] += abs(error)
        self.floors[rival] += QUIETEST * scale

    def noise(self, rival: int) -> float:
        """The likeliest new scale."""
        return max(self.errors[rival], self.floors[rival]) / max(self.counts[rival], 1)

    def loudness(self, rival: int) -> float:
        """That over the mean scale that was forecast."""
        return self.noise(rival) * self.counts[rival] * QUIETEST / self.floors[rival]

    def noisy_fit(self, rival: int) -> float:
        fit, noise = -NOISE_ODDS[rival], self.noise(rival)
        return fit - self.counts[rival] * math.log(noise) - self.errors[rival] / noise if noise else fit

    def is_noisy(self, rival: int) -> bool:
        return self.gains[rival] == 0 or self.noisy_fit(rival) > self.fits[rival]

    def evidence(self, rival: int) -> float:
        if rival == STUCK and self.errors[rival] > 0:
            return -math.inf
        return self.priors[rival] + (self.noisy_fit(rival) if self.is_noisy(rival) else self.fits[rival])


def new_rivals() -> Rivals:
    priors, fits, errors, floors = (np.zeros(RIVALS) for _ in range(4))
    return Rivals(np.zeros(RIVALS), np.ones(RIVALS), ints(RIVALS), ints(RIVALS), priors, fits, errors, floors)
