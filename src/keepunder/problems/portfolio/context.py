"""What the scout tells the rules of each round. The loop carries it as one vector, a part after another."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import compiled, copy

SCALES, STATUSES, PASSING, LASTING, SIGNAL_SCORE = range(5)  # the order of the parts


@compiled
class Context(NamedTuple):
    """Only the default method has the last three."""

    scales: Floats  # for each asset: the forecast volatility, or just 1
    statuses: Floats  # trading, frozen or absent
    passing: Floats  # in scales: the expected return of this round alone,
    lasting: Floats  # and that of this and each later round
    signal_score: Floats  # one number: the t-score of the user's signals

    def write_market(self, context: Floats) -> None:
        copy(self.scales, context[self.part(SCALES)])
        copy(self.statuses, context[self.part(STATUSES)])

    def write_expectations(self, context: Floats) -> None:
        copy(self.passing, context[self.part(PASSING)])
        copy(self.lasting, context[self.part(LASTING)])
        copy(self.signal_score, context[self.part(SIGNAL_SCORE)])

    def read(self, context: Floats) -> None:
        copy(context[self.part(SCALES)], self.scales)
        copy(context[self.part(STATUSES)], self.statuses)
        copy(context[self.part(PASSING)], self.passing)
        copy(context[self.part(LASTING)], self.lasting)
        copy(context[self.part(SIGNAL_SCORE)], self.signal_score)

    def part(self, number: int) -> slice:
        return slice(number * len(self.scales), (number + 1) * len(self.scales))


def context_width(assets: int, expectations: bool) -> int:
    return SIGNAL_SCORE * assets + 1 if expectations else PASSING * assets


def statuses_of(contexts: Floats, assets: int) -> Floats:
    """Round x asset."""
    return contexts[:, STATUSES * assets :][:, :assets]


def new_context(assets: int) -> Context:
    return Context(np.zeros(assets), np.zeros(assets), np.zeros(assets), np.zeros(assets), np.zeros(1))
