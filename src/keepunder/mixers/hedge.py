"""Hedge (Freund and Schapire, 1997), at a second-order rate: a steady mix for faint signals.

ML-Poly drops every expert that is a little behind. Where one round says almost nothing, as in markets,
that is mostly a bet on luck. Here the weights leave the prior only as fast as evidence comes.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.parts import GRADIENT
from keepunder.jit import compiled, dot, total
from keepunder.mixers.exponential import normalise_logs

RATE = 2.0  # about the root of the log of the number of experts, as Hedge's bound suggests


@compiled
class Hedge(NamedTuple):
    """An expert's weight goes with prior * exp(RATE * R / sqrt(V + mean V)).

    R is its summed regret, and V the sum of its squared regrets.
    """

    log_prior: Floats
    regrets: Floats
    squares: Floats  # each expert's summed squared regret
    reach: float

    def weigh(self, weights: Floats) -> None:
        usual = total(self.squares) / len(weights)  # keeps an expert close to the mix from winning on trifles
        for expert, square in enumerate(self.squares):
            evidence = self.regrets[expert] / np.sqrt(square + usual) if usual > 0 else 0.0
            weights[expert] = self.log_prior[expert] + RATE * evidence
        normalise_logs(weights)

    def learn(self, losses: Floats, weights: Floats) -> None:
        mixed = dot(weights, losses)
        for expert, loss in enumerate(losses):
            self.regrets[expert] += mixed - loss
            self.squares[expert] += (mixed - loss) ** 2


def hedge(prior: Floats) -> Hedge:
    return Hedge(np.log(prior), np.zeros(len(prior)), np.zeros(len(prior)), reach=GRADIENT)
