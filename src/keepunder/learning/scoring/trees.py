"""Boosted trees that are regrown a few at a time. They find thresholds and sharp interactions."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints, Points, ints
from keepunder.jit import compiled, fill, kernel
from keepunder.learning.scoring.memory import Memory
from keepunder.learning.scoring.odds import logit, probability

Bytes: TypeAlias = NDArray[np.uint8]

TREES = 64
DEPTH = 4
LEAVES = 2**DEPTH
BINS = 32
REGROWN = 4  # trees, on each sample
SAMPLE = 1536  # rounds
CANDIDATES = 10  # signals tried for each split
SHRINKAGE = 0.15
RIDGE = 12.0  # the curvature that a leaf needs before it is half believed
HEAD_START = 0.5  # the share of the first classifier's log-odds that the trees build on


@compiled
class Sample(NamedTuple):
    """Scratch space: the rounds that trees are being grown on."""

    slots: Ints
    weights: Floats
    log_odds: Floats
    bins: Bytes  # signals x rounds
    tile: Bytes  # some rounds x signals
    leaves: Bytes
    slopes: Floats  # rounds x 2: the log likelihood's gradient and curvature
    sums: Floats  # leaves x bins x 2: their totals
    gains: Floats  # bins

    def enter(self, signals: Points, size: int) -> None:
        """Bin the drawn rounds' signals. They are transposed a tile at a time, which stays in the cache."""
        tile, bins = self.tile, self.bins
        for first in range(0, size, len(tile)):
            slots = self.slots[first : min(first + len(tile), size)]
            for i, slot in enumerate(slots):
                for signal in range(len(bins)):
                    tile[i, signal] = _bin(signals[slot, signal])
            for signal in range(len(bins)):
                own = bins[signal, first:]
                for i in range(len(slots)):
                    own[i] = tile[i, signal]

    def differentiate(self, labels: Floats, size: int, examples: float) -> None:
        for i in range(size):
            chance, weight = probability(self.log_odds[i]), self.weights[i] * examples
            self.slopes[i, 0] = weight * (labels[self.slots[i]] - chance)
            self.slopes[i, 1] = weight * chance * (1 - chance)
            self.leaves[i] = 0

    def tally(self, signal: int, size: int, leaves: int) -> None:
        """Total the slopes in each leaf, up to and including each bin of the signal."""
        sums, bins = self.sums, self.bins[signal]
        for leaf in range(leaves):
            for cut in range(BINS):
                sums[leaf, cut, 0] = sums[leaf, cut, 1] = 0.0
        for i in range(size):
            sums[self.leaves[i], bins[i], 0] += self.slopes[i, 0]
            sums[self.leaves[i], bins[i], 1] += self.slopes[i, 1]
        for leaf in range(leaves):
            for cut in range(1, BINS):
                sums[leaf, cut, 0] += sums[leaf, cut - 1, 0]
                sums[leaf, cut, 1] += sums[leaf, cut - 1, 1]

    def best_cut(self, signal: int, size: int, leaves: int) -> tuple[float, int]:
        """The bin after which to split every leaf, and what a Newton step would then gain."""
        self.tally(signal, size, leaves)
        fill(self.gains, 0.0)
        for leaf in range(leaves):
            sums = self.sums[leaf]
            gradient, curvature = sums[BINS - 1, 0], sums[BINS - 1, 1]
            for cut in range(BINS):
                below = sums[cut, 0] ** 2 / (sums[cut, 1] + RIDGE)
                self.gains[cut] += below + (gradient - sums[cut, 0]) ** 2 / (curvature - sums[cut, 1] + RIDGE)
        best = 0
        for cut in range(BINS):
            if self.gains[cut] > self.gains[best]:
                best = cut
        return self.gains[best], best

    def split(self, signal: int, cut: int, size: int) -> None:
        leaves, bins = self.leaves, self.bins[signal]
        for i in range(size):
            leaves[i] = 2 * leaves[i] + (bins[i] > np.uint8(cut))


@compiled
class Trees(NamedTuple):
    """Oblivious trees: all nodes of a level ask the same question, so a leaf is just the answers' bits.

    The oldest tree is dropped and regrown on what the others leave unexplained. So the forest follows the
    recent past at a steady cost, and is never refitted from nothing.
    """

    signals: Ints  # trees x levels
    cuts: Ints
    values: Floats  # trees x leaves
    oldest: Ints  # one number
    sample: Sample

    def predict(self, memory: Memory, slot: int) -> float:
        log_odds, signals = _head_start(memory, slot, logit(memory.base_rate())), memory.signals[slot]
        for tree in range(TREES):
            leaf = 0
            for level in range(DEPTH):
                leaf = 2 * leaf + (_bin(signals[self.signals[tree, level]]) > self.cuts[tree, level])
            log_odds += self.values[tree, leaf]
        return log_odds

    def learn(self, memory: Memory, now: int) -> None:
        """Regrow the oldest trees on a fresh sample."""
        sample, base = self.sample, logit(memory.base_rate())
        size = memory.draw(now, sample.slots[: memory.size() // 3 + 1], sample.weights)
        for i in range(size):
            sample.log_odds[i] = _head_start(memory, sample.slots[i], base)
        sample.enter(memory.signals, size)
        for tree in range(TREES):
            self.apply(tree, 1.0, size)
        for _ in range(REGROWN):
            tree = self.oldest[0] = (self.oldest[0] + 1) % TREES
            self.apply(tree, -1.0, size)
            sample.differentiate(memory.labels, size, 2.0 * size)
            self.grow(tree, memory, size)
            self.apply(tree, 1.0, size)

    def apply(self, tree: int, sign: float, size: int) -> None:
        """Add the tree to the sample's log-odds, or take it off."""
        sample, values = self.sample, self.values[tree]
        for i in range(size):
            sample.leaves[i] = 0
        for level in range(DEPTH):
            sample.split(self.signals[tree, level], self.cuts[tree, level], size)
        for i in range(size):
            sample.log_odds[i] += sign * values[sample.leaves[i]]

    def grow(self, tree: int, memory: Memory, size: int) -> None:
        sample = self.sample
        for level in range(DEPTH):
            best, chosen, chosen_cut = -1.0, 0, 0
            for attempt in range(CANDIDATES):
                signal = self.candidate(memory, attempt % 2 == 0, size)
                gain, cut = sample.best_cut(signal, size, 2**level)
                if gain > best:
                    best, chosen, chosen_cut = gain, signal, cut
            self.signals[tree, level], self.cuts[tree, level] = chosen, chosen_cut
            sample.split(chosen, chosen_cut, size)
        sample.tally(0, size, LEAVES)
        for leaf in range(LEAVES):
            gradient, curvature = sample.sums[leaf, BINS - 1, 0], sample.sums[leaf, BINS - 1, 1]
            self.values[tree, leaf] = SHRINKAGE * gradient / (curvature + RIDGE)

    def candidate(self, memory: Memory, proven: bool, size: int) -> int:
        """A signal that some tree already uses, or else any that varies. Few of many may matter."""
        if proven:
            return self.signals[int(memory.uniform() * TREES), int(memory.uniform() * DEPTH)]
        bins, signal = self.sample.bins, 0
        for _ in range(8):
            signal = int(memory.uniform() * len(bins))
            for i in range(size):
                if bins[signal, i] != bins[signal, 0]:
                    return signal
        return signal


@kernel
def _head_start(memory: Memory, slot: int, base: float) -> float:
    return base + HEAD_START * (memory.log_odds[slot, 0] - base)


@kernel
def _bin(signal: np.float32) -> np.int32:
    """Bins that are about equally likely for a signal of unit size, with some to spare for its tails."""
    return np.int32(
        np.float32(BINS / 2) * (np.float32(1) + signal / np.sqrt(np.float32(2) + signal * signal))
    )


def new_trees(signals: int) -> Trees:
    sample = Sample(
        slots=ints(SAMPLE),
        weights=np.zeros(SAMPLE),
        log_odds=np.zeros(SAMPLE),
        bins=np.zeros((signals, SAMPLE), np.uint8),
        tile=np.zeros((32, signals), np.uint8),
        leaves=np.zeros(SAMPLE, np.uint8),
        slopes=np.zeros((SAMPLE, 2)),
        sums=np.zeros((LEAVES, BINS, 2)),
        gains=np.zeros(BINS),
    )
    first_guesses = np.arange(TREES * DEPTH).reshape(TREES, DEPTH) % signals
    return Trees(first_guesses, ints(TREES, DEPTH), np.zeros((TREES, LEAVES)), ints(1), sample)
