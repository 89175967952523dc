"""A bank of online ridge regressions with exponential forgetting and Huber's loss.

Outcomes may come late, so each round's regressors wait in a ring. `learning/ridge.py` has the equations.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import clip, compiled, fill
from keepunder.learning.ridge import add_outer, fade, new_gram, refit

HUBER = 1.5  # errors beyond this many mean errors count linearly
CAUTION = 5.0  # an effect sheds its penalty once it is some three and a half standard errors from zero
ERROR_MEMORY = 64  # outcomes, which give the mean error to within a tenth
STALE = 1 / 16  # the share of new outcomes at which to solve again: the weights have hardly moved before


@compiled
class Ridge(NamedTuple):
    """All its regressions have the same regressors. Each round uses one of them, its `slot`."""

    picks: Ints  # where the regressors lie in the vector that `predict` is given
    memory: float  # in outcomes of one slot
    shrinkage: float  # the base penalty, as a number of imagined rounds in which the regressor had no effect
    robust: bool  # whether to use Huber's loss
    grams: Floats  # for each slot: its Gram matrix,
    weights: Floats
    error: Floats  # its mean absolute error,
    counts: Ints  # its outcomes,
    solved_at: Ints  # and their count at its last solve
    largest: Floats  # one number: the largest target so far, which no forecast may far exceed
    open_rows: Floats  # rings of the rounds that await an outcome: the regressors, then the target,
    open_forecasts: Floats
    open_slots: Ints
    penalties: Floats  # scratch
    factor: Floats

    def predict(self, round_: int, slot: int, vector: Floats) -> float:
        place, forecast = round_ % len(self.open_slots), 0.0
        row, weights = self.open_rows[place], self.weights[slot]
        for i in range(len(weights)):
            row[i] = regressor = vector[np.uint64(self.picks[i])]
            forecast += weights[i] * regressor
        self.open_slots[place] = slot
        self.open_forecasts[place] = forecast = clip(forecast, -2 * self.largest[0], 2 * self.largest[0])
        return forecast

    def forecast(self, round_: int) -> float:
        return self.open_forecasts[round_ % len(self.open_slots)]

    def learn(self, round_: int, target: float, weight: float) -> None:
        place, size = round_ % len(self.open_slots), len(self.picks)
        row, slot = self.open_rows[place], self.open_slots[place]
        self.counts[slot] += 1
        self.largest[0] = max(self.largest[0], abs(target))
        miss = abs(target - self.open_forecasts[place]) * math.sqrt(weight)
        self.error[slot] += (miss - self.error[slot]) / min(self.counts[slot], ERROR_MEMORY)
        if self.robust and miss > HUBER * self.error[slot]:
            weight *= HUBER * self.error[slot] / miss
        row[size] = target
        add_outer(weight, row, size + 1, self.grams[slot])

        since = self.counts[slot] - self.solved_at[slot]
        if since > min(STALE * min(self.counts[slot], self.memory), 2 * size):
            self.solved_at[slot] = self.counts[slot]
            fade(self.grams[slot], math.exp(-since / self.memory))
            self.solve(slot)

    def forget(self) -> None:
        for slot in range(len(self.grams)):
            fade(self.grams[slot], 0.0)
            fill(self.weights[slot], 0.0)
            self.counts[slot], self.solved_at[slot] = 0, 0

    def solve(self, slot: int) -> None:
        gram, noise = self.grams[slot], CAUTION * self.error[slot] ** 2
        share = self.shrinkage / min(self.counts[slot], self.memory)
        for i in range(len(self.penalties)):
            # The second term keeps a regressor that has barely moved from taking a huge weight.
            self.penalties[i] = share * gram[i, i] + 4 * noise
        refit(gram, self.penalties, noise, self.weights[slot], self.factor)


def new_ridge(
    picks: Sequence[int],
    *,
    ring: int,
    memory: float,
    shrinkage: float,
    slots: int = 1,
    robust: bool = True,
) -> Ridge:
    """`ring` is the most rounds from a forecast to its outcome."""
    size, factor = len(picks), new_gram(len(picks))
    return Ridge(
        picks=np.array(picks, np.int64),
        memory=float(memory),
        shrinkage=float(shrinkage),
        robust=robust,
        grams=new_gram(size, slots),
        weights=np.zeros((slots, size)),
        error=np.zeros(slots),
        counts=ints(slots),
        solved_at=ints(slots),
        largest=np.zeros(1),
        open_rows=np.zeros((ring, factor.shape[1])),
        open_forecasts=np.zeros(ring),
        open_slots=ints(ring),
        penalties=np.zeros(size),
        factor=factor,
    )
