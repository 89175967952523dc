"""Exponential weights at a rate set by the losses' own noise: a steady mix for faint signals.

ML-Poly drops every expert that is a little behind. Where one round says almost nothing, as in markets,
that is mostly a bet on luck. Here the weights leave the prior only as fast as evidence comes.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import compiled, dot, total
from keepunder.mixers.exponential import normalise_logs

BOLDNESS = 2.0  # about the root of the log of the number of experts, as Hedge's bound suggests


@compiled
class Hedge(NamedTuple):
    """An expert's weight is in proportion to its prior, times the exponential of its regret's t-score."""

    log_prior: Floats
    regrets: Floats
    squares: Floats  # each expert's summed squared regret
    reach: float

    def weigh(self, weights: Floats) -> None:
        usual = total(self.squares) / len(weights)  # keeps an expert close to the mix from winning on trifles
        for expert, square in enumerate(self.squares):
            evidence = self.regrets[expert] / np.sqrt(square + usual) if usual > 0 else 0.0
            weights[expert] = self.log_prior[expert] + BOLDNESS * evidence
        normalise_logs(weights)

    def learn(self, losses: Floats, weights: Floats) -> None:
        mixed = dot(weights, losses)
        for expert, loss in enumerate(losses):
            self.regrets[expert] += mixed - loss
            self.squares[expert] += (mixed - loss) ** 2


def hedge(prior: Floats) -> Hedge:
    return Hedge(np.log(prior), np.zeros(len(prior)), np.zeros(len(prior)), reach=0.01)
