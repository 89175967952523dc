"""The losses' own scale, learnt from the past, so that no method depends on the user's units."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import Rules
from keepunder.jit import compiled


@compiled
class Scales(NamedTuple):
    """The mean span of the objective, and then of each limit's stand-in. It is 1 until a span is seen."""

    means: Floats
    sums: Floats
    rounds: Floats  # one number
    spans: Floats  # scratch

    def learn(self, rules: Rules, now: Round, history: History) -> None:
        rules.gauge(now, history, self.spans)
        self.rounds[0] += 1
        for loss, span in enumerate(self.spans):
            if np.isfinite(span):
                self.sums[loss] += span
            if self.sums[loss] > 0:
                self.means[loss] = self.sums[loss] / self.rounds[0]

    def exchange_rate(self, limit: int) -> float:
        """The price at which a limit weighs as much as the objective."""
        return self.means[0] / self.means[1 + limit]


def new_scales(limits: int) -> Scales:
    return Scales(np.ones(1 + limits), np.zeros(1 + limits), np.zeros(1), np.zeros(1 + limits))
