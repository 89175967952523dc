"""What the scout tells the rules of each round. The loop carries it as one vector, a part after another."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import compiled, copy


@compiled
class Context(NamedTuple):
    """Only the default method has the last three."""

    scales: Floats  # for each asset: the forecast volatility, or just 1
    statuses: Floats  # trading, frozen or absent
    passing: Floats  # in scales: the expected return of this round alone,
    lasting: Floats  # and that of this and each later round
    signal_score: Floats  # one number: the t-score of the user's signals

    def write_market(self, context: Floats) -> None:
        copy(self.scales, context)
        copy(self.statuses, context[len(self.scales) :])

    def write_expectations(self, context: Floats) -> None:
        copy(self.passing, context[2 * len(self.scales) :])
        copy(self.lasting, context[3 * len(self.scales) :])
        copy(self.signal_score, context[4 * len(self.scales) :])

    def read(self, context: Floats) -> None:
        assets = len(self.scales)
        copy(context[:assets], self.scales)
        copy(context[assets : 2 * assets], self.statuses)
        copy(context[2 * assets : 3 * assets], self.passing)
        copy(context[3 * assets : 4 * assets], self.lasting)
        copy(context[4 * assets :], self.signal_score)


def context_width(assets: int, expectations: bool) -> int:
    return 4 * assets + 1 if expectations else 2 * assets


def statuses_of(contexts: Floats, assets: int) -> Floats:
    """Round x asset."""
    return contexts[:, assets : 2 * assets]


def new_context(assets: int) -> Context:
    return Context(np.zeros(assets), np.zeros(assets), np.zeros(assets), np.zeros(assets), np.zeros(1))
