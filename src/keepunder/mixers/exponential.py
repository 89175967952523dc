"""Exponential weights: the Weak Aggregating Algorithm (Kalnishkan and Vyugin, 2005), and mixing by wealth."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import add_scaled, compiled, kernel


@compiled
class Exponential(NamedTuple):
    """After n rounds, an expert's weight is in proportion to prior * exp(-summed loss / n**decay)."""

    log_prior: Floats
    decay: float
    totals: Floats
    rounds: Floats  # one number
    reach: float = 1.0

    def weigh(self, weights: Floats) -> None:
        rate = max(self.rounds[0], 1.0) ** -self.decay
        for expert in range(len(weights)):
            weights[expert] = self.log_prior[expert] - rate * self.totals[expert]
        normalise_logs(weights)

    def learn(self, losses: Floats, weights: Floats) -> None:
        add_scaled(1.0, losses, self.totals)
        self.rounds[0] += 1


@kernel
def normalise_logs(weights: Floats) -> None:
    """Turn the logs of weights into weights that sum to 1, without overflow."""
    top, mass = -np.inf, 0.0
    for log_weight in weights:
        top = max(top, log_weight)
    for expert in range(len(weights)):
        weights[expert] = np.exp(weights[expert] - top) if top > -np.inf else 1.0  # all may have lost all
        mass += weights[expert]
    for expert in range(len(weights)):
        weights[expert] /= mass


def weak_aggregating(prior: Floats) -> Exponential:
    return Exponential(np.log(prior), 0.5, np.zeros(len(prior)), np.zeros(1))


def by_wealth(prior: Floats) -> Exponential:
    """On log losses, this gives each expert its share of the money and lets it run."""
    return weak_aggregating(prior)._replace(decay=0.0)
