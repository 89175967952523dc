"""An additive model: a linear spline in each of a few inputs, as demand may rise with heat and with cold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.jit import clip, compiled, fill
from keepunder.learning.forecasting.ridge import Ridge, new_ridge

KNOTS, REACH = 13, 3.0  # one in each half of a standard deviation, as far as data is dense; level beyond


@compiled
class Curves(NamedTuple):
    picks: Ints  # where the inputs lie in the vector that `predict` is given
    ridge: Ridge  # its weights are the heights at the knots
    hats: Floats  # scratch

    def predict(self, round_: int, vector: Floats) -> float:
        fill(self.hats, 0.0)
        for i, pick in enumerate(self.picks):
            place = clip((vector[pick] + REACH) / (2 * REACH), 0.0, 1.0) * (KNOTS - 1)
            left = min(int(place), KNOTS - 2)
            self.hats[i * KNOTS + left], self.hats[i * KNOTS + left + 1] = left + 1 - place, place - left
        return self.ridge.predict(round_, 0, self.hats)


def new_curves(picks: Sequence[int], ring: int) -> Curves:
    size = len(picks) * KNOTS
    return Curves(
        np.array(picks, np.int64),
        new_ridge(range(size), ring=ring, memory=8000, shrinkage=1000),
        np.zeros(size),
    )
