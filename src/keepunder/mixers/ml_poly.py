"""ML-Poly (Gaillard, Stoltz and van Erven, 2014): a mix with no rate to set and no unit of loss."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.parts import GRADIENT
from keepunder.jit import compiled, dot

ROUNDING = 1e-11  # differences below this share of the losses are noise, which a scale-free rule would follow
TINY = 1e-300  # replaces squares that are too small for a float


@compiled
class MLPoly(NamedTuple):
    """An expert's weight goes with max(R, 0) / (V + B), for its summed regret R and squared regrets V.

    B is the largest squared regret of any round. Scored by the gradient, it competes with the best blend of
    the experts, not only with the best one.
    """

    regrets: Floats
    squares: Floats  # each expert's summed squared regret
    largest: Floats  # one number: the largest squared regret of any round
    reach: float

    def weigh(self, weights: Floats) -> None:
        mass, largest = 0.0, max(self.largest[0], TINY)
        for expert, regret in enumerate(self.regrets):
            weights[expert] = regret / (self.squares[expert] + largest) if regret > 0 else 0.0
            mass += weights[expert]
        for expert in range(len(weights)):
            weights[expert] = weights[expert] / mass if mass > 0 else 1 / len(weights)

    def learn(self, losses: Floats, weights: Floats) -> None:
        mixed = dot(weights, losses)
        if not np.isfinite(mixed):
            return
        for expert, loss in enumerate(losses):
            regret = mixed - loss
            if abs(regret) > ROUNDING * abs(mixed):
                self.regrets[expert] += regret
                self.squares[expert] += regret * regret
                self.largest[0] = max(self.largest[0], regret * regret)


def ml_poly(experts: int, reach: float = GRADIENT) -> MLPoly:
    return MLPoly(np.zeros(experts), np.zeros(experts), np.zeros(1), reach)
