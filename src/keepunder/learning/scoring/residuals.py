"""The stack's recent residuals in each leaf of the random forest.

Incidents of one kind come in runs, as a campaign of spam or fraud does. Rows that share leaves are alike in
the ways that matter (the proximity of Breiman, 2001), so the latest errors among them foretell the next.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import compiled, kernel
from keepunder.learning.scoring.memory import WINDOW, Memory
from keepunder.learning.scoring.odds import probability
from keepunder.learning.scoring.trees import Trees

HORIZON = 128  # rounds. Of 30, 100 and 300, the middle did best on real streams
RIDGE = 0.25  # the curvature of one round at even odds, which halves that round's step


@compiled
class Residuals(NamedTuple):
    """Trees x nodes. A round counts for e times as much as one that is `HORIZON` rounds older."""

    gradients: Floats
    curvatures: Floats
    origin: int  # the round that counts for 1

    def step(self, trees: Trees, now: int) -> float:
        """The mean Newton step of the leaves at which the last walk ended."""
        ridge, total = RIDGE * math.exp((now - self.origin) / HORIZON), 0.0
        for tree, leaf in enumerate(trees.reached):
            total += self.gradients[tree, leaf] / (self.curvatures[tree, leaf] + ridge)
        return total / len(trees.reached)

    def add(self, trees: Trees, t: int, label: float, chance: float) -> None:
        weight = math.exp((t - self.origin) / HORIZON)
        for tree, leaf in enumerate(trees.reached):
            self.gradients[tree, leaf] += weight * (label - chance)
            self.curvatures[tree, leaf] += weight * chance * (1 - chance)


def residuals_in(trees: Trees, memory: Memory, now: int) -> Residuals:
    """For a forest that may be new. The last of the memory's log-odds are the stack's."""
    residuals = Residuals(np.zeros(trees.values.shape), np.zeros(trees.values.shape), now)
    _recall(residuals, trees, memory, now)
    return residuals


@kernel
def _recall(residuals: Residuals, trees: Trees, memory: Memory, now: int) -> None:
    for t in range(max(now - 3 * HORIZON, 0), now):
        slot = t % WINDOW
        if memory.inclusion[slot] > 0:
            trees.walk(memory.cells[slot])
            residuals.add(trees, t, memory.labels[slot], probability(memory.log_odds[slot, -1]))
