"""The recent rounds, kept for the classifiers that learn by going over them again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints, Points, grown, ints
from keepunder.jit import compiled

WINDOW = 16_384  # rounds: it bounds the memory, and the size of a saved state
# Rounds are drawn by local case-control sampling (Fithian and Hastie, 2014): the more wrong their score, the
# more often. This least chance bounds the weights that undo it.
LEAST_INCLUSION = 1 / 8
PATIENCE = 32  # tries for each round wanted, where most have no label


@compiled
class Memory(NamedTuple):
    """A ring with a slot for each of the last `WINDOW` rounds."""

    covariates: Points  # slots x covariates
    cells: Points  # slots x columns: what the trees read
    log_odds: Floats  # slots x classifiers: what each gave before the label was known
    informed: Ints  # how many labels they had learnt from by then
    labels: Floats
    inclusion: Floats  # the chance that a draw keeps the round; 0 until it has a label
    counts: Ints  # by label: the rounds that have ever had it
    seed: NDArray[np.uint64]

    def label(self, slot: int, label: float, expected: float) -> None:
        self.labels[slot] = label
        self.inclusion[slot] = min(LEAST_INCLUSION + 2 * abs(label - expected), 1.0)
        self.counts[int(label)] += 1

    def base_rate(self) -> float:
        """Under Jeffreys' prior."""
        return (self.incidents() + 0.5) / (self.labelled() + 1)

    def uniform(self) -> float:
        """A number in [0, 1) from Knuth's linear congruential generator, whose whole state is `seed`."""
        self.seed[0] = self.seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        return np.int64(self.seed[0] >> np.uint64(11)) / 2.0**53

    def draw(self, now: int, slots: Ints, weights: Floats) -> int:
        """Draw labelled rounds before `now`, recent ones more often, and return how many were found.

        Most rounds are quiet and plainly so, and teach little. Those are mostly passed over and the rest
        of them weighted up, so that a weighted sum estimates the mean over the rounds.
        """
        span, found, tries = min(now, WINDOW), 0, 0
        while found < len(slots) and tries < PATIENCE * len(slots):
            slot = (now - 1 - int(self.uniform() ** 2 * span)) % WINDOW
            tries += 1
            slots[found], weights[found] = slot, self.inclusion[slot]
            found += self.uniform() < self.inclusion[slot]
        total = 0.0
        for i in range(found):
            weights[i] = 1 / weights[i]
            total += weights[i]
        for i in range(found):
            weights[i] /= total
        return found

    def sample(self, size: int, generator: np.random.Generator) -> tuple[Ints, Floats]:
        """About that many labelled slots, with the inverses of their chances of being drawn.

        Called from Python.
        """
        slots = np.flatnonzero(self.inclusion)
        chances = np.minimum(self.inclusion[slots] * size / (self.inclusion[slots].sum() or 1.0), 1)
        drawn = generator.random(len(slots)) < chances
        return slots[drawn], 1 / chances[drawn]

    def incidents(self) -> int:
        return self.counts[1]

    def labelled(self) -> int:
        return self.counts[0] + self.incidents()

    def size(self) -> int:
        return min(self.labelled(), WINDOW)


def empty_memory(covariates: int, cells: int, classifiers: int) -> Memory:
    return Memory(
        covariates=np.zeros((0, covariates), np.float32),
        cells=np.zeros((0, cells), np.float32),
        log_odds=np.zeros((0, classifiers)),
        informed=ints(0),
        labels=np.zeros(0),
        inclusion=np.zeros(0),
        counts=ints(2),
        seed=np.ones(1, np.uint64),
    )


def with_slots(memory: Memory, rounds: int) -> Memory:
    """The same memory, with room for that many rounds. A short series never pays for the whole window."""
    if len(memory.labels) >= min(rounds, WINDOW):
        return memory
    rings = ("covariates", "cells", "log_odds", "informed", "labels", "inclusion")
    return memory._replace(
        **{name: grown(getattr(memory, name), min(rounds, WINDOW))[:WINDOW] for name in rings}
    )
