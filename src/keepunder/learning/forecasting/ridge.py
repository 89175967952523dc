"""Online ridge regression that forgets, resists outliers and finds out which regressors matter.

It keeps the weighted Gram matrix of regressors and target, and solves it afresh every so often. Unlike
recursive least squares, this cannot wind up on a regressor that stays still, and it lets the penalties move.
Each weight's prior variance is its own last square plus a small base, so a strong
effect is hardly shrunk and a doubtful one is shrunk hard (the adaptive ridge of Grandvalet, 1998).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import clip, compiled, copy, dot, fill
from keepunder.jit.linear import add_outer, solve_in_place

HUBER = 1.5  # errors beyond this many mean errors count linearly
CAUTION = 5.0  # an effect sheds its penalty once it is some three and a half standard errors from zero


@compiled
class Ridge(NamedTuple):
    """A bank of regressions on the same regressors. Each round uses one of them, its `slot`."""

    picks: Ints  # where the regressors lie in the vector that `predict` is given
    memory: float  # in lessons of one slot
    shrinkage: float  # the base penalty, as a number of imagined rounds in which the regressor had no effect
    robust: bool  # whether to use Huber's loss
    grams: Floats  # slots x (regressors + 1) x (regressors + 1), lower triangles, with the target last
    weights: Floats  # slots x regressors
    error: Floats  # each slot's mean absolute error
    largest: Floats  # one number: the largest target so far, which no forecast may far exceed
    lessons: Ints
    solved_at: Ints  # the count of lessons at each slot's last solve
    open_rows: Floats  # a ring with the regressors and the forecast of the rounds that await an outcome
    open_slots: Ints
    factor: Floats  # scratch

    def predict(self, round_: int, slot: int, vector: Floats) -> float:
        place, count = round_ % len(self.open_slots), len(self.picks)
        row = self.open_rows[place]
        for i in range(count):
            row[i] = vector[self.picks[i]]
        self.open_slots[place] = slot
        row[count] = clip(dot(self.weights[slot], row), -2 * self.largest[0], 2 * self.largest[0])
        return row[count]

    def forecast(self, round_: int) -> float:
        return self.open_rows[round_ % len(self.open_slots), -1]

    def learn(self, round_: int, target: float, weight: float) -> None:
        place, count = round_ % len(self.open_slots), len(self.picks)
        row, slot = self.open_rows[place], self.open_slots[place]
        self.lessons[slot] += 1
        self.largest[0] = max(self.largest[0], abs(target))
        miss = abs(target - row[count]) * math.sqrt(weight)
        self.error[slot] += (miss - self.error[slot]) / min(self.lessons[slot], 64)
        if self.robust and miss > HUBER * self.error[slot]:
            weight *= HUBER * self.error[slot] / miss
        forecast, row[count] = row[count], target
        add_outer(weight, row, self.grams[slot])
        row[count] = forecast

        since = self.lessons[slot] - self.solved_at[slot]
        if since > min(self.lessons[slot] / 16, self.memory / 16, 2 * count):
            self.solved_at[slot] = self.lessons[slot]
            self.solve(slot, math.exp(-since / self.memory))

    def forget(self) -> None:
        for slot in range(len(self.grams)):
            for i in range(len(self.picks) + 1):
                fill(self.grams[slot, i], 0.0)
            fill(self.weights[slot], 0.0)
            self.lessons[slot], self.solved_at[slot] = 0, 0

    def solve(self, slot: int, decay: float) -> None:
        gram, weights, factor, count = self.grams[slot], self.weights[slot], self.factor, len(self.picks)
        noise = CAUTION * self.error[slot] ** 2
        for i in range(count + 1):
            for j in range(i + 1):
                gram[i, j] *= decay
                factor[i, j] = gram[i, j]
            if i < count:
                # The second term keeps a regressor that has barely moved from taking a huge weight.
                base = self.shrinkage * gram[i, i] / min(self.lessons[slot], self.memory) + 4 * noise
                penalty = base * noise / (noise + base * min(weights[i] ** 2, 4.0) + 1e-300)
                factor[i, i] += penalty + 1e-10 * gram[i, i] + 1e-30
        copy(factor[count, :count], weights)
        solve_in_place(factor, weights)


def new_ridge(
    picks: Sequence[int],
    *,
    ring: int,
    memory: float,
    shrinkage: float,
    slots: int = 1,
    robust: bool = True,
) -> Ridge:
    """`ring` is the most rounds from a forecast to its lesson."""
    size = len(picks) + 1
    return Ridge(
        picks=np.array(picks, np.int64),
        memory=float(memory),
        shrinkage=float(shrinkage),
        robust=robust,
        grams=np.zeros((slots, size, size)),
        weights=np.zeros((slots, size - 1)),
        error=np.zeros(slots),
        largest=np.zeros(1),
        lessons=ints(slots),
        solved_at=ints(slots),
        open_rows=np.zeros((ring, size)),
        open_slots=ints(ring),
        factor=np.zeros((size, size)),
    )
