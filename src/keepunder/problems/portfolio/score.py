"""The running t-score by which a portfolio's evidence is judged."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import compiled

SIGNIFICANT = 2.0  # the usual 5% test. From here trust rises, and one higher it is whole.
SUREST = 6.0  # no more proof is kept, so that a pattern that has died is soon dropped
DECAY = 0.9995  # of the evidence, in a round: it remembers about eight years of days


@compiled
class Score(NamedTuple):
    """The self-normalised sum, sum(x) / sqrt(sum(x**2)), over decaying sums. Each field is one number."""

    total: Floats
    variance: Floats

    def add(self, value: float) -> None:
        self.variance[0] = DECAY**2 * self.variance[0] + value**2
        self.total[0] = min(DECAY * self.total[0] + value, SUREST * np.sqrt(self.variance[0]))

    def value(self) -> float:
        return self.total[0] / np.sqrt(self.variance[0]) if self.variance[0] > 0 else 0.0


def new_score() -> Score:
    return Score(np.zeros(1), np.zeros(1))
