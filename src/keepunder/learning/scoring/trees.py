"""Decision trees in arrays, and the walk from their roots to a row's leaves."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Points
from keepunder.jit import compiled

Places: TypeAlias = NDArray[np.uint16]  # unsigned, which spares each look-up the test for a negative index


@compiled
class Trees(NamedTuple):
    """Arrays of trees x nodes. A node asks whether `low < cell <= high`: a threshold, or one category.

    A leaf is its own child, and no cell is within its range.
    """

    columns: Places
    low: Points
    high: Points
    children: Places  # the child for "no", which that for "yes" follows
    values: Points  # at a leaf: a Newton step,
    curvatures: Points  # and the curvature that it rests on
    reached: Places  # for each tree: the leaf at which the last walk ended

    def walk(self, cells: Points) -> float:
        """The sum of the row's leaves. All trees take each step together, so no look-up waits for another."""
        reached, moved, total = self.reached, True, 0.0
        for tree in range(len(reached)):
            reached[tree] = 0
        while moved:
            moved = False
            for tree in range(len(reached)):
                node = reached[tree]
                cell = cells[self.columns[tree, node]]
                within = (self.low[tree, node] < cell) & (cell <= self.high[tree, node])
                reached[tree] = self.children[tree, node] + within
                moved |= reached[tree] != node
        for tree in range(len(reached)):
            total += self.values[tree, reached[tree]]
        return total

    def set_split(self, tree: int, node: int, column: int, low: float, high: float, child: int) -> None:
        self.columns[tree, node], self.children[tree, node] = column, child
        self.low[tree, node], self.high[tree, node] = low, high

    def set_leaf(self, tree: int, node: int, value: float, curvature: float) -> None:
        self.set_split(tree, node, 0, 0.0, 0.0, node)
        self.values[tree, node], self.curvatures[tree, node] = value, curvature


def stumps(count: int, nodes: int) -> Trees:
    """Trees that are one leaf of 0, with room for that many nodes."""
    columns, children = (np.zeros((count, nodes), np.uint16) for _ in range(2))
    low, high, values, curvatures = (np.zeros((count, nodes), np.float32) for _ in range(4))
    return Trees(columns, low, high, children, values, curvatures, np.zeros(count, np.uint16))
