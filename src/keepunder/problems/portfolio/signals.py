"""The user's own forecasts or scores, one for each asset, made fit for a pooled regression."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.jit import clip, compiled, dot, total
from keepunder.problems.portfolio.score import SIGNIFICANT, Score, new_score

FEATURES = 2  # a score speaks of returns in volatilities, and a forecast of plain returns: both are tried
WILDEST = 4.0  # standard deviations: one slip in a signal must not become one huge position
TYPICAL_HORIZON = 4  # rounds: the middle one of the experts'


@compiled
class Signals(NamedTuple):
    """They are standardised by the mean and spread of all so far, so their units do not matter."""

    first: int  # their first column among the history's values, or -1
    newest: Ints  # one number: the latest row heard
    skill: Score  # in ranking the assets,
    timing: Score  # and in foreseeing their common move
    latest: Floats  # standardised, and 0 where there is none
    seen: Floats  # these are one number each: how many have been seen,
    mean: Floats
    squares: Floats  # their summed squared deviations,
    repeats: Floats  # the summed products of successive standardised values,
    norms: Floats  # and their summed squares

    def judge(self, scores: Floats, returns: Floats, common_score: float, common_return: float) -> None:
        """Take a round's scores and the returns that followed, less their means; and then those means."""
        if self.first >= 0:
            self.skill.add(dot(scores, returns))
            self.timing.add(common_score * common_return)

    def trust(self, score: Score) -> float:
        """The share of their forecast that counts. Until luck is unlikely, it would only add noise."""
        return clip(abs(score.value()) - SIGNIFICANT, 0.0, 1.0)

    def score(self) -> float:
        """The t-score of their skill in ranking the assets, in either direction."""
        return abs(self.skill.value())

    def hear(self, history: History, row: int) -> None:
        if self.first < 0 or row < self.newest[0]:
            return
        self.newest[0] = row
        values = history.values[row, self.first :]
        spread = self.spread() if self.seen[0] > 2 * len(values) else 0.0
        for value in values:
            # Welford's update, on a value that is winsorised once the spread is known.
            if not np.isnan(value):
                step = value - self.mean[0]
                step = clip(step, -(WILDEST**2) * spread, WILDEST**2 * spread) if spread else step
                self.seen[0] += 1
                self.mean[0] += step / self.seen[0]
                self.squares[0] += step * step * (1 - 1 / self.seen[0])
        spread = self.spread()
        for asset, value in enumerate(values):
            score = (
                0.0
                if np.isnan(value) or not spread
                else clip((value - self.mean[0]) / spread, -WILDEST, WILDEST)
            )
            self.repeats[0] += score * self.latest[asset]
            self.norms[0] += score * score
            self.latest[asset] = score

    def spread(self) -> float:
        return np.sqrt(self.squares[0] / max(self.seen[0], 1.0))

    def persistence(self) -> float:
        """The share of a signal that is left after a typical horizon, by its autocorrelation."""
        return clip(self.repeats[0] / self.norms[0], 0.0, 1.0) ** TYPICAL_HORIZON if self.norms[0] else 0.0

    def write(self, scales: Floats, features: Floats) -> None:
        if len(features):
            as_score, as_return, typical = features[0], features[1], total(scales) / len(scales)
            for asset, score in enumerate(self.latest):
                as_score[asset], as_return[asset] = score, score * min(typical / scales[asset], WILDEST)


def new_signals(assets: int, first: int) -> Signals:
    return Signals(
        first, ints(1), new_score(), new_score(), np.zeros(assets), *(np.zeros(1) for _ in range(5))
    )
