"""Each input's place among its own past values, which no skew, outlier or change of units can distort."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Points, ints
from keepunder.engine.history import History
from keepunder.jit import compiled
from keepunder.jit.chance import GOLDEN
from keepunder.learning.features import REVIEW_WINDOW, Encoder
from keepunder.learning.scoring.odds import logit

KEPT = 512  # past values of each input: a rank is then right to 2%, and costs a pass over them
PROBIT = 1 / 1.8  # scales log-odds to about the normal quantile


@compiled
class Ranks(NamedTuple):
    """A reservoir sample of each input, which stands for about the last `REVIEW_WINDOW` values."""

    kept: Floats  # inputs x `KEPT`
    counts: Ints  # of the values seen

    def write(self, encoder: Encoder, history: History, t: int, out: Points) -> None:
        for i in range(len(self.counts)):
            cell, _ = encoder.cells(history, t, i)
            out[i] = 0.0 if np.isnan(cell) or encoder.scales.is_category[i] else self.admit(i, cell)

    def admit(self, i: int, value: float) -> float:
        """The value's normal score, in which ties count half. It may then join the sample."""
        count = self.counts[i]
        kept, halves = self.kept[i, : min(count, KEPT)], 1
        for j in range(len(kept)):
            halves += int(kept[j] < value) + int(kept[j] <= value)
        slot = count if count < KEPT else int(count * GOLDEN % 1 * min(count, REVIEW_WINDOW))
        if slot < KEPT:
            self.kept[i, slot] = value
        self.counts[i] += 1
        return PROBIT * logit(halves / (2 * len(kept) + 2))


def new_ranks(inputs: int) -> Ranks:
    return Ranks(np.zeros((inputs, KEPT)), ints(inputs))
