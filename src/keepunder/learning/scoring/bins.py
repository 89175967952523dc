"""Cuts each column of a table into at most `BINS` ranges, so that a split is found in one pass."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Flags, Ints, Points, ints
from keepunder.jit import compiled, kernel

Bytes: TypeAlias = NDArray[np.uint8]

BINS = 64  # a power of 2. Each tried split scans them all, and finer ones gained nothing on the benchmarks
EMPTY = -np.inf  # how an empty cell is written. It has the first bin to itself


@compiled
class Bins(NamedTuple):
    places: Bytes  # columns x rows: each cell's bin
    edges: Points  # columns x (`BINS` + 1): bin b holds the cells above edge b, up to edge b + 1
    used: Ints  # for each column: its number of bins
    is_category: Flags

    def cut_numbers(self, column: int, ranked: Points) -> None:
        """Give each bin its share of the rows that are left, so that a common value wastes no bins."""
        first, used = 0, 2
        for i in range(1, len(ranked)):
            full = (i - first) * (BINS - used + 1) >= len(ranked) - first
            if full and used < BINS and EMPTY < ranked[i - 1] < ranked[i]:
                self.edges[column, used], first = (float(ranked[i - 1]) + ranked[i]) / 2, i
                used += 1
        self.used[column] = used

    def cut_codes(self, column: int, highest: float) -> None:
        """A bin for each of the first codes. The rest go with the empty cells."""
        used = self.used[column] = int(min(max(highest, 0.0) + 2, BINS))
        for code in range(used - 1):
            self.edges[column, code + 2] = code

    def place(self, column: int, cell: float) -> int:
        """By a binary search without branches."""
        edges, found, step = self.edges[column], 0, BINS // 2
        while step:
            found += step * (edges[np.uint32(found + step)] < cell)
            step //= 2
        return found if cell <= edges[self.used[column]] else 0


def binned(cells: Points, is_category: Flags) -> Bins:
    """`cells` is rows x columns."""
    rows, columns = cells.shape
    edges = np.full((columns, BINS + 1), np.inf, np.float32)
    edges[:, :2] = EMPTY
    bins = Bins(np.empty((columns, rows), np.uint8), edges, ints(columns), is_category)
    _fill(bins, cells, np.sort(np.ascontiguousarray(cells.T)))
    return bins


@kernel
def _fill(bins: Bins, cells: Points, ranked: Points) -> None:
    for column in range(len(ranked)):
        if bins.is_category[column]:
            bins.cut_codes(column, ranked[column, -1])
        else:
            bins.cut_numbers(column, ranked[column])
        for row in range(len(cells)):
            bins.places[column, row] = bins.place(column, cells[row, column])
