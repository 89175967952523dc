"""Grows one regression tree on binned rows, by the second-order gain of Chen and Guestrin (2016).

With G and H a node's summed gradient and curvature, its value is the Newton step `G / (H + ridge)`, and a
split gains the children's `G**2 / (H + ridge)` less the parent's.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled
from keepunder.jit.chance import stirred
from keepunder.learning.scoring.bins import BINS, Bins
from keepunder.learning.scoring.trees import Trees

Order: TypeAlias = NDArray[np.uint32]

GRADIENT, CURVATURE = range(2)  # side by side, so that a row's pair is one fetch from memory
FEWEST = 8  # rows in a node that may be split: below it, scanning the bins costs more than reading the rows


@compiled
class Growth(NamedTuple):
    """How trees are grown."""

    depth: int
    tries: int  # columns drawn at each node
    least_gain: float
    ridge: float
    shrinkage: float  # the share of the Newton step that a leaf takes


@compiled
class Grower(NamedTuple):
    bins: Bins
    columns: Ints  # those that may be split on
    slopes: Floats  # rows x 2: the log likelihood's gradient and curvature
    fitted: Floats  # for each row: the sum of its leaves in the trees grown so far
    order: Order  # the rows, with those of each node together
    spare: Order  # scratch, like the rest
    starts: Ints  # for each node: where its rows lie in `order`
    stops: Ints
    depths: Ints
    sums: Floats  # bins x 2
    tried: Ints  # for each column: the draw that last tried it
    draws: Ints  # one number

    def draw(self, choices: int) -> int:
        self.draws[0] += 1
        return stirred(self.draws[0]) % choices

    def grow(self, growth: Growth, size: int, trees: Trees, tree: int) -> None:
        """Grow a tree on the first rows of `order`, level by level, while it has room."""
        nodes, node, edges = 1, 0, self.bins.edges
        self.set_span(0, 0, size, 0)
        while node < nodes:
            start, stop, depth = self.starts[node], self.stops[node], self.depths[node]
            rows, gradient, curvature, column = self.order[start:stop], 0.0, 0.0, -1
            for row in rows:
                gradient += self.slopes[row, GRADIENT]
                curvature += self.slopes[row, CURVATURE]
            if depth < growth.depth and nodes + 2 <= trees.values.shape[1] and len(rows) >= FEWEST:
                column, first, last = self.best_split(growth, rows, gradient, curvature)
            if column >= 0:
                trees.set_split(tree, node, column, edges[column, first], edges[column, last + 1], nodes)
                middle = start + self.partition(rows, column, first, last)
                self.set_span(nodes, start, middle, depth + 1)
                self.set_span(nodes + 1, middle, stop, depth + 1)
                nodes += 2
            else:
                value = growth.shrinkage * gradient / (curvature + growth.ridge)
                trees.set_leaf(tree, node, value, curvature + growth.ridge)
                for row in rows:
                    self.fitted[row] += value
            node += 1

    def set_span(self, node: int, start: int, stop: int, depth: int) -> None:
        self.starts[node], self.stops[node], self.depths[node] = start, stop, depth

    def best_split(
        self, growth: Growth, rows: Order, gradient: float, curvature: float
    ) -> tuple[int, int, int]:
        """Of some columns drawn at random, the best, with its range of bins. -1 if none gains enough."""
        best = growth.least_gain + gradient**2 / (curvature + growth.ridge)
        split, before = (-1, 0, 0), self.draws[0]
        for _ in range(growth.tries):
            column = self.columns[self.draw(len(self.columns))]
            if self.tried[column] <= before:
                self.tried[column] = self.draws[0]
                score, first, last = self.best_range(column, rows, gradient, curvature, growth.ridge)
                if score > best:
                    best, split = score, (column, first, last)
        return split

    def best_range(
        self, column: int, rows: Order, gradient: float, curvature: float, ridge: float
    ) -> tuple[float, int, int]:
        """The greatest score of two children, and the second's bins: one category, or all above a cut."""
        sums, places, used = self.sums, self.bins.places[column], self.bins.used[column]
        for place in range(used):
            sums[place, GRADIENT] = sums[place, CURVATURE] = 0.0
        for row in rows:
            sums[places[row], GRADIENT] += self.slopes[row, GRADIENT]
            sums[places[row], CURVATURE] += self.slopes[row, CURVATURE]
        is_category = self.bins.is_category[column]
        best, first, inside, weight = 0.0, 0, 0.0, 0.0
        for place in range(used - 1, 0, -1):
            inside = sums[place, GRADIENT] + (0.0 if is_category else inside)
            weight = sums[place, CURVATURE] + (0.0 if is_category else weight)
            score = inside**2 / (weight + ridge) + (gradient - inside) ** 2 / (curvature - weight + ridge)
            if score > best:
                best, first = score, place
        return best, first, first if is_category else BINS - 1

    def partition(self, rows: Order, column: int, first: int, last: int) -> int:
        """Put the rows outside those bins first, and return their number."""
        places, spare, outside, inside = self.bins.places[column], self.spare, 0, 0
        for row in rows:
            within = (first <= places[row]) & (places[row] <= last)
            rows[np.uint32(outside)] = spare[np.uint32(inside)] = row
            inside += within
            outside += 1 - within
        for i in range(inside):
            rows[np.uint32(outside + i)] = spare[i]
        return outside


def new_grower(bins: Bins, columns: Ints, nodes: int, seed: int) -> Grower:
    width, rows = bins.places.shape
    return Grower(
        bins=bins,
        columns=columns,
        slopes=np.zeros((rows, 2)),
        fitted=np.zeros(rows),
        order=np.arange(rows, dtype=np.uint32),
        spare=np.zeros(rows, np.uint32),
        starts=ints(nodes),
        stops=ints(nodes),
        depths=ints(nodes),
        sums=np.zeros((BINS, 2)),
        tried=ints(width),
        draws=ints(1, fill=seed << 32),
    )
