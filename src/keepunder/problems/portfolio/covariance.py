"""Forecasts of risk: of any portfolio's volatility in the next round, and of the assets' covariance."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled, dot, total
from keepunder.problems.portfolio.context import Context
from keepunder.problems.portfolio.listings import ABSENT
from keepunder.problems.portfolio.market import FIRST_VOLATILITY, QUICK, fill_gaps, winsorised

RECENT = 64  # rows, which hold 98% of the weight at the quick rate of decay
DECAY = 0.995  # of the covariance, in a round: it remembers most of a year of days
ASYMMETRY = 0.5  # a fall counts 1 + this, a rise 1 - this, as in GJR-GARCH: volatility follows falls
CALMEST = 0.2  # of the typical volatility. Below it an asset is taken for stale, not for safe.


@compiled
class Covariance(NamedTuple):
    recent: Floats  # a ring of the latest rows of returns
    rows: Ints  # one number: how many have been learnt
    products: Floats  # asset x asset: decaying sums, in the lower triangle
    mass: Floats  # one number: the same sum of 1

    def latest(self) -> int:
        return (self.rows[0] - 1) % RECENT

    def learn(self, returns: Floats, then: Context) -> None:
        """Take a round's returns, and the context in which it was decided."""
        self.rows[0] += 1
        row = self.recent[self.latest()]
        fill_gaps(returns, then.statuses, row)
        for asset, scale in enumerate(then.scales):
            row[asset] = winsorised(row[asset], scale)
        spread = dot(row, row) / len(row) - (total(row) / len(row)) ** 2
        for i, value in enumerate(row):
            products = self.products[i]
            for j in range(i + 1):
                products[j] = DECAY * products[j] + value * row[j]
            if then.statuses[i] == ABSENT:  # with the mean return alone, it would list as the safest of all
                products[i] += spread
        self.mass[0] = DECAY * self.mass[0] + 1

    def volatility(self, weights: Floats) -> float:
        """From what those weights would have returned lately, by an exponentially weighted mean square."""
        rows, squares, count, decay = self.rows[0], 0.0, 0.0, 1.0
        for age in range(min(rows, RECENT)):
            gain = dot(self.recent[(rows - 1 - age) % RECENT], weights)
            squares += decay * gain * gain * (1 + ASYMMETRY if gain < 0 else 1 - ASYMMETRY)
            count, decay = count + decay, QUICK * decay
        exposure, prior = 0.0, 1 / (1 + rows) ** 2  # a first row or two may be calm by chance
        for asset in range(self.recent.shape[1]):
            exposure += abs(weights[asset])
        if rows >= RECENT:
            return np.sqrt(squares / count)
        return np.sqrt((squares + prior * (FIRST_VOLATILITY * exposure) ** 2) / (count + prior))

    def usual_volatility(self, weights: Floats) -> float:
        """By the covariance, with its long memory."""
        summed = 0.0
        for i, weight in enumerate(weights):
            summed += weight * (2 * dot(self.products[i, :i], weights) + weight * self.products[i, i])
        return np.sqrt(max(summed, 0.0) / max(self.mass[0], 1.0))

    def typical(self) -> float:
        """The assets' mean sum of squares."""
        summed = 0.0
        for asset in range(len(self.products)):
            summed += self.products[asset, asset]
        return summed / len(self.products)

    def variance(self, asset: int) -> float:
        """Of one round's return."""
        return self.products[asset, asset] / max(self.mass[0], 1.0)

    def write(self, shrinkage: float, matrix: Floats) -> None:
        """Write the covariance in units of the mean variance, shrunk toward its diagonal by that share.

        Until there are a few rows, it leans on a prior in which all assets move alike.
        """
        assets, typical, rows = len(self.products), self.typical(), self.mass[0]
        prior = 1 / (1 + rows) ** 2 if typical > 0 else 1.0
        unit = (1 - prior) / typical if typical > 0 else 0.0
        for i in range(assets):
            for j in range(i):
                matrix[i, j] = matrix[j, i] = (1 - shrinkage) * (unit * self.products[i, j] + prior)
            matrix[i, i] = max(unit * self.products[i, i] + prior, CALMEST**2)

    def scarcity(self) -> float:
        """From 0, with far more rows than assets, to 1."""
        return len(self.products) / (len(self.products) + self.mass[0])


def new_covariance(assets: int) -> Covariance:
    return Covariance(np.zeros((RECENT, assets)), ints(1), np.zeros((assets, assets)), np.zeros(1))
