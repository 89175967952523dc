"""The returns of nested samples, laid out for the solver, with all that can be shared among them.

Good portfolios hold few assets. So a leg's returns are copied in only when they are first needed, and most
legs are ruled out by a bound, with no look at their rows at all.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows, ints
from keepunder.jit import compiled, dot, fill
from keepunder.jit.vectors import DOUBLES, aligned_zeros, padded
from keepunder.problems.portfolio.sums import add_rows


@compiled
class Columns(NamedTuple):
    """All in the table's units. Each sum over the rows is kept with the number of rows that it covers."""

    sums: Floats  # for each asset: of its returns,
    squares: Floats  # and of their squares
    returns: Floats  # asset x row
    copied: Ints
    products: Floats  # asset x asset
    multiplied: Ints
    weights: Floats  # for each row: those of the last call to `reweigh`
    weighted: Floats  # for each asset: the sum of its weighted returns is this,
    margin: Floats  # give or take this

    def extend(self, table: Floats, rows: Rows, done: int) -> None:
        """Take in a sample, whose first `done` rows are the last one."""
        add_rows(table, rows, done, self.sums, self.squares)
        fill(self.weights[done : len(rows)], 0.0)
        if done == 0:
            for asset in range(len(self.copied)):
                self.copied[asset], self.weighted[asset], self.margin[asset] = 0, 0.0, 0.0

    def fetch(self, table: Floats, rows: Rows, asset: int) -> None:
        done = self.copied[asset]
        if done == len(rows):
            return
        if done == 0:
            for other in range(len(self.copied)):
                self.multiplied[max(asset, other), min(asset, other)] = 0
        source, new, target = table[:, asset], rows[done:], self.returns[asset, done:]
        for i in range(len(new)):
            target[i] = source[np.uint32(new[i])]
        self.copied[asset] = len(rows)

    def product(self, one: int, other: int, size: int) -> float:
        """The sum of the products of two fetched assets' returns."""
        a, b = max(one, other), min(one, other)
        done = self.multiplied[a, b]
        if done < size:
            new = dot(self.returns[a, done:size], self.returns[b, done:size])
            self.products[a, b], self.multiplied[a, b] = new + (self.products[a, b] if done else 0.0), size
        return self.products[a, b]

    def reweigh(self, weights: Floats) -> None:
        """Carry every asset's weighted sum over to new weights, without touching its returns.

        The change is the mean change of weight times the sum of the returns, plus a covariance, which
        Cauchy and Schwarz bound. The same bound applies from scratch, and the tighter one is kept.
        """
        size, old = len(weights), self.weights
        change, change_squared, whole, whole_squared = 0.0, 0.0, 0.0, 0.0
        for i in range(size):
            weight, step = weights[i], weights[i] - old[i]
            change, change_squared = change + step, change_squared + step * step
            whole, whole_squared = whole + weight, whole_squared + weight * weight
            old[i] = weight
        moved = np.sqrt(max(change_squared * (1 + 1e-12) - change**2 / size, 0.0))
        spread = np.sqrt(max(whole_squared * (1 + 1e-12) - whole**2 / size, 0.0))
        sums, squares = self.sums, self.squares
        for asset in range(len(sums)):
            norm = np.sqrt(squares[asset])
            carried, fresh = self.margin[asset] + norm * moved, norm * spread
            start, mean = (self.weighted[asset], change / size) if carried < fresh else (0.0, whole / size)
            self.weighted[asset], self.margin[asset] = start + mean * sums[asset], min(carried, fresh)

    def weigh_exactly(self, table: Floats, rows: Rows, asset: int) -> None:
        self.fetch(table, rows, asset)
        self.weighted[asset], self.margin[asset] = dot(self.weights[: len(rows)], self.returns[asset]), 0.0


def new_columns(assets: int, rows: int) -> Columns:
    return Columns(
        sums=np.zeros(assets),
        squares=np.zeros(assets),
        returns=aligned_zeros((assets, padded(rows, DOUBLES))),
        copied=ints(assets),
        products=np.zeros((assets, assets)),
        multiplied=ints(assets, assets),
        weights=aligned_zeros((rows,)),
        weighted=np.zeros(assets),
        margin=np.zeros(assets),
    )
