"""The recent rounds, kept for the classifiers that learn by going over them again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints, Points, grown, ints
from keepunder.jit import compiled

WINDOW = 16_384  # rounds
DULLEST = 1 / 8  # the chance that a draw keeps a round which held no surprise


@compiled
class Memory(NamedTuple):
    """A ring with a slot for each of the last `WINDOW` rounds."""

    signals: Points  # slots x signals
    cells: Points  # slots x columns: what the trees read
    log_odds: Floats  # slots x classifiers: what each said before the label was known
    informed: Ints  # how many labels they had learnt from by then
    labels: Floats
    interest: Floats  # the chance that a draw keeps the round; 0 until it has a label
    counts: Ints  # quiet rounds and incidents ever labelled
    seed: NDArray[np.uint64]

    def label(self, slot: int, label: float, expected: float) -> None:
        self.labels[slot] = label
        self.interest[slot] = min(DULLEST + 2 * abs(label - expected), 1.0)
        self.counts[int(label)] += 1

    def base_rate(self) -> float:
        return (self.counts[1] + 0.5) / (self.labelled() + 1)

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
        while found < len(slots) and tries < 32 * len(slots):
            slot = (now - 1 - int(self.uniform() ** 2 * span)) % WINDOW
            tries += 1
            slots[found], weights[found] = slot, self.interest[slot]
            found += self.uniform() < self.interest[slot]
        total = 0.0
        for i in range(found):
            weights[i] = 1 / weights[i]
            total += weights[i]
        for i in range(found):
            weights[i] /= total
        return found

    def sample(self, size: int, generator: np.random.Generator) -> tuple[Ints, Floats]:
        """About that many labelled slots, chosen by their interest, with the weights that undo the choice.

        Called from Python.
        """
        slots = np.flatnonzero(self.interest)
        chances = np.minimum(self.interest[slots] * size / (self.interest[slots].sum() or 1.0), 1)
        drawn = generator.random(len(slots)) < chances
        return slots[drawn], 1 / chances[drawn]

    def labelled(self) -> int:
        return self.counts[0] + self.counts[1]

    def size(self) -> int:
        return min(self.labelled(), WINDOW)


def empty_memory(signals: int, cells: int, classifiers: int) -> Memory:
    return Memory(
        signals=np.zeros((0, signals), np.float32),
        cells=np.zeros((0, cells), np.float32),
        log_odds=np.zeros((0, classifiers)),
        informed=ints(0),
        labels=np.zeros(0),
        interest=np.zeros(0),
        counts=ints(2),
        seed=np.ones(1, np.uint64),
    )


def with_slots(memory: Memory, rounds: int) -> Memory:
    """The same memory, with room for that many rounds. A short series never pays for the whole window."""
    if len(memory.labels) >= min(rounds, WINDOW):
        return memory
    rings = ("signals", "cells", "log_odds", "informed", "labels", "interest")
    return memory._replace(
        **{name: grown(getattr(memory, name), min(rounds, WINDOW))[:WINDOW] for name in rings}
    )
