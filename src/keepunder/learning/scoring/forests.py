"""Gradient-boosted trees (Friedman, 2001) and a random forest (Breiman, 2001), on the table's own cells.

Both are fitted anew as the labels grow in number, each time on a fresh draw of rows, and the last few fits
are averaged. Between fits the forest's leaves take in each label, so a case that repeats is known at once.
The sizes are the largest that leave the whole job five times as fast as LightGBM in benchmarks/alarms.py.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Points, ints
from keepunder.jit import clip, compiled, kernel
from keepunder.learning.scoring.bins import binned
from keepunder.learning.scoring.growth import CURVATURE, GRADIENT, Grower, Growth, new_grower
from keepunder.learning.scoring.memory import Memory
from keepunder.learning.scoring.odds import SURE, logit, probability
from keepunder.learning.scoring.trees import Trees, stumps

ROWS = 2500  # drawn for a fit
# Few trees, since they are fitted again and again. Boosted ones are shallow and bagged ones deep, as usual.
BOOSTED_TREES, BOOSTED_FITS, BOOSTED_DEPTH = 24, 2, 5
BAGGED_TREES, BAGGED_FITS, BAGGED_DEPTH, BAGGED_NODES = 12, 2, 20, 511
SHRINKAGE = 0.25  # with so few trees, less would leave the fit unfinished
LEAST_GAIN = 1.5  # a boosted split must do better than chance, which gains 1 on average
RIDGE = 2.0  # the curvature at which a boosted leaf takes half of its step
PRIOR_ROWS = 0.2  # at the base rate, in each leaf of the forest; its trees are smoothed by their number
FRESH = 3.0  # a label since the fit counts as this many in a leaf, since like cases come in runs
FARTHEST = 30.0  # a pure leaf would give infinite odds: chances stay within this factor of the base rate's


@compiled
class Forests(NamedTuple):
    boosted: Trees
    bagged: Trees
    base_rate: Floats  # one number: in the rows of the last fit
    fits: Ints  # one number

    def boosted_log_odds(self, cells: Points) -> float:
        steps = self.boosted.walk(cells) / min(self.fits[0], BOOSTED_FITS)
        return clip(logit(self.base_rate[0]) + steps, -SURE, SURE)

    def bagged_log_odds(self, cells: Points) -> float:
        """A leaf holds its rows' mean label, less the base rate."""
        base = self.base_rate[0]
        chance = base + self.bagged.walk(cells) / (BAGGED_TREES * min(self.fits[0], BAGGED_FITS))
        return logit(clip(chance, base / FARTHEST, 1 - (1 - base) / FARTHEST))

    def learn(self, label: float) -> None:
        """Add the label to the leaves at which the forest's last walk ended."""
        trees = self.bagged
        for tree in range(BAGGED_TREES * min(self.fits[0], BAGGED_FITS)):
            leaf = trees.reached[tree]
            trees.curvatures[tree, leaf] += FRESH
            error = label - self.base_rate[0] - trees.values[tree, leaf]
            trees.values[tree, leaf] += FRESH * error / trees.curvatures[tree, leaf]


def unfitted_forests() -> Forests:
    return Forests(stumps(0, 1), stumps(0, 1), np.zeros(1), ints(1))


def refitted(forests: Forests, memory: Memory, is_category: Flags, usable: Flags) -> Forests:
    """Replace the oldest fit's trees, with splits on the usable columns. Without any, nothing is fitted."""
    fit = int(forests.fits[0])
    slots, weights = memory.sample(ROWS, np.random.default_rng(fit))
    cells, labels = memory.cells[slots], memory.labels[slots]
    if not len(slots) or not len(columns := np.flatnonzero(usable & (cells != cells[0]).any(axis=0))):
        return forests
    if fit == 0:
        forests = forests._replace(
            boosted=stumps(BOOSTED_TREES * BOOSTED_FITS, 2 ** (BOOSTED_DEPTH + 1)),
            bagged=stumps(BAGGED_TREES * BAGGED_FITS, BAGGED_NODES),
        )
    base = forests.base_rate[0] = (weights @ labels + 0.5) / (weights.sum() + 1)
    grower = new_grower(binned(cells, is_category), columns, BAGGED_NODES, fit)
    tries = 2 + len(columns) // 2  # drawn with replacement, so about 40% of many columns
    growth = Growth(BOOSTED_DEPTH, tries, LEAST_GAIN, RIDGE, SHRINKAGE)
    _boost(grower, growth, labels, weights, base, forests.boosted, fit % BOOSTED_FITS * BOOSTED_TREES)
    growth = Growth(BAGGED_DEPTH, tries, 0.0, PRIOR_ROWS, 1.0)
    _bag(grower, growth, labels, weights, base, forests.bagged, fit % BAGGED_FITS * BAGGED_TREES)
    forests.fits[0] += 1
    return forests


@kernel
def _boost(
    grower: Grower, growth: Growth, labels: Floats, weights: Floats, base: float, trees: Trees, first: int
) -> None:
    """Each tree takes a Newton step on the log loss that the trees before it leave."""
    start = logit(base)
    for tree in range(first, first + BOOSTED_TREES):
        for row in range(len(labels)):
            chance = probability(start + grower.fitted[row])
            grower.slopes[row, GRADIENT] = weights[row] * (labels[row] - chance)
            grower.slopes[row, CURVATURE] = weights[row] * chance * (1 - chance)
            grower.order[row] = row
        grower.grow(growth, len(labels), trees, tree)


@kernel
def _bag(
    grower: Grower, growth: Growth, labels: Floats, weights: Floats, base: float, trees: Trees, first: int
) -> None:
    """Each tree fits the labels by least squares, on two thirds of the rows: as many as a bootstrap finds."""
    for row in range(len(labels)):
        grower.slopes[row, GRADIENT], grower.slopes[row, CURVATURE] = (
            weights[row] * (labels[row] - base),
            weights[row],
        )
    for tree in range(first, first + BAGGED_TREES):
        size = 0
        for row in range(len(labels)):
            grower.order[size] = row
            size += grower.draw(3) > 0
        grower.grow(growth, size, trees, tree)
