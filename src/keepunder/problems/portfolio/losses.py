"""A portfolio's losses on a sample, for the solver.

Every loss is a function of one score per row, the portfolio's return, so a gradient is one dot product for
each leg. Good portfolios hold few assets, and most of those products are never needed.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows, ints
from keepunder.jit import add_scaled, clip, compiled, dot, fill, kernel, total
from keepunder.problems.portfolio.sums import add_rows

FLOOR = 1e-3  # below this share of wealth the logarithm goes on as a parabola, so that leverage meets no pole


@compiled
class Risk(NamedTuple):
    """The limits' convex stand-ins, as functions of a round's return r. An absent limit has index -1.

    CVaR:        threshold + max(-r - threshold, 0) / tail - cvar, with the corner rounded off
    volatility:  r**2 - volatility**2
    """

    cvar_at: int
    cvar: float
    tail: float
    rounding: float  # the corner's width, where it is part of the stand-in; else the solver blurs it
    volatility_at: int
    volatility: float


@kernel
def hinge(excess: float, width: float) -> float:
    """max(excess, 0), bending evenly over [0, width]."""
    bent = clip(excess, 0.0, width)
    return bent * bent / (2 * width) + max(excess - width, 0.0)


@compiled
class Columns(NamedTuple):
    """The returns of nested samples, a leg to a row. A leg is copied in only when it is first needed."""

    returns: Floats  # leg x row
    copied: Ints  # for each leg, how many rows
    shifts: Floats  # for each leg: what the expert adds to its returns,
    shifted: Floats  # and what has been added to the copied ones
    totals: Floats  # each asset's sum and sum of squares in the table, over the sample
    scores: Floats  # for each row: the portfolio's return,
    slopes: Floats  # the priced loss's derivative in it,
    scratch: Floats  # and room for two more numbers
    more_scratch: Floats
    corner: Floats  # the threshold and the width last measured with


def new_columns(assets: int, legs: int, rows: int) -> Columns:
    per_leg, per_row = (np.zeros(legs) for _ in range(2)), (np.zeros(rows) for _ in range(4))
    return Columns(np.zeros((legs, rows)), ints(legs), *per_leg, np.zeros((2, assets)), *per_row, np.zeros(2))


@kernel
def extend(columns: Columns, table: Floats, rows: Rows, done: int) -> None:
    """Take in a sample, whose first `done` rows are the last one."""
    add_rows(table, rows, done, columns.totals)
    for leg in range(len(columns.copied) if done == 0 else 0):
        columns.copied[leg] = 0


@compiled
class PortfolioLosses(NamedTuple):
    table: Floats
    rows: Rows
    factors: Floats  # for each leg: what turns the table's entries into its returns
    held: Floats  # for each leg
    columns: Columns
    risk: Risk
    rate: float
    saddle: bool  # whether the multipliers depend on the excesses
    kinked: bool

    def fetch(self, leg: int) -> None:
        columns = self.columns
        done, factor, shift = columns.copied[leg], self.factors[leg], columns.shifts[leg]
        if shift != columns.shifted[leg]:
            returns, change = columns.returns[leg], shift - columns.shifted[leg]
            for i in range(done):
                returns[i] += change
            columns.shifted[leg] = shift
        if done < len(self.rows):
            source, rows = self.table[:, leg % self.table.shape[1]], self.rows[done:]
            target = columns.returns[leg, done:]
            for i in range(len(rows)):
                target[i] = factor * source[np.uint32(rows[i])] + shift
            columns.copied[leg] = len(self.rows)

    def measure(self, y: Floats, blur: float, means: Floats) -> None:
        size, risk = len(self.rows), self.risk
        scores = self.columns.scores[:size]
        fill(scores, self.rate)
        for leg in range(len(self.factors)):
            if y[leg] != 0:
                self.fetch(leg)
                add_scaled(y[leg], self.columns.returns[leg, :size], scores)
        threshold, width = y[-1], max(risk.rounding, blur * risk.cvar, 1e-100)
        self.columns.corner[0], self.columns.corner[1] = threshold, width
        if self.saddle and risk.cvar_at >= 0:
            beyond = 0.0
            for i in range(size):
                beyond += hinge(-scores[i] - threshold, width)
            means[1 + risk.cvar_at] = threshold + beyond / (size * risk.tail) - risk.cvar
        if self.saddle and risk.volatility_at >= 0:
            means[1 + risk.volatility_at] = dot(scores, scores) / size - risk.volatility**2

    def prices(self, multipliers: Floats) -> tuple[float, float]:
        """The prices of a unit of loss beyond the threshold, and of a unit of squared return."""
        risk = self.risk
        tail_price = multipliers[risk.cvar_at] / risk.tail if risk.cvar_at >= 0 else 0.0
        return tail_price, multipliers[risk.volatility_at] if risk.volatility_at >= 0 else 0.0

    def add_gradient(self, y: Floats, multipliers: Floats, gradient: Floats) -> None:
        size, columns = len(self.rows), self.columns
        scores, slopes = columns.scores[:size], columns.slopes[:size]
        tail_price, square_price = self.prices(multipliers)
        threshold, steepness, in_tail = columns.corner[0], 1 / columns.corner[1], 0.0
        for i in range(size):
            inverse, beyond = (
                1 / max(1 + scores[i], FLOOR),
                clip((-scores[i] - threshold) * steepness, 0.0, 1.0),
            )
            slopes[i] = (
                inverse * ((1 + scores[i]) * inverse - 2) + 2 * square_price * scores[i] - tail_price * beyond
            )
            in_tail += beyond
        gradient[-1] += tail_price * (self.risk.tail - in_tail / size)

        dearest = 0.0 if y[-2] > 0 else -np.inf
        for leg in range(len(self.factors)):
            if y[leg] > 0 or self.held[leg] > 0:
                self.fetch(leg)
                gradient[leg] += dot(slopes, columns.returns[leg]) / size
                dearest = max(dearest, gradient[leg]) if y[leg] > 0 else dearest
        self.screen(y, slopes, dearest, gradient)

    def screen(self, y: Floats, slopes: Floats, dearest: float, gradient: Floats) -> None:
        """Fill in the legs that are not held. A bound will do for one that is dearer than all that are.

        A leg's gradient is its mean return times the mean slope, plus a covariance, which is at most the
        product of the two standard deviations.
        """
        size, columns = len(slopes), self.columns
        share, assets = 1 / size, columns.totals.shape[1]
        mean_slope = total(slopes) * share
        slope_variance = max(dot(slopes, slopes) * share - mean_slope**2, 0.0) + 1e-13 * mean_slope**2
        for leg, factor in enumerate(self.factors):
            if y[leg] == 0 and self.held[leg] == 0 and factor != 0:
                asset = leg - assets if leg >= assets else leg
                from_mean = (factor * columns.totals[0, asset] * share + columns.shifts[leg]) * mean_slope
                from_covariance = abs(factor) * np.sqrt(columns.totals[1, asset] * share * slope_variance)
                if columns.copied[leg] < size and from_mean - from_covariance > dearest:
                    gradient[leg] += from_mean - from_covariance
                else:
                    self.fetch(leg)
                    gradient[leg] += dot(slopes, columns.returns[leg]) * share

    def add_hessian(self, working: Ints, multipliers: Floats, hessian: Floats) -> None:
        size, columns, legs = len(self.rows), self.columns, len(self.factors)
        scores, curvatures, weighted = (
            columns.scores[:size],
            columns.scratch[:size],
            columns.more_scratch[:size],
        )
        tail_price, square_price = self.prices(multipliers)
        threshold, width = columns.corner[0], columns.corner[1]
        for i in range(size):
            weighted[i] = tail_price / (width * size) if 0 < -scores[i] - threshold < width else 0.0
            curvatures[i] = (1 / max(1 + scores[i], FLOOR) ** 2 + 2 * square_price) * (1 / size) + weighted[i]
        for leg in working:
            if leg < legs:
                self.fetch(leg)
        if working[-1] > legs:  # the threshold moves too
            last = len(working) - 1
            hessian[last, last] += total(weighted)
            for b, leg in enumerate(working):
                hessian[last, b] += dot(weighted, columns.returns[leg]) if leg < legs else 0.0
        for a, leg in enumerate(working):
            if leg < legs:
                returns = columns.returns[leg]
                for i in range(size):
                    weighted[i] = curvatures[i] * returns[i]
                for b in range(a + 1):
                    hessian[a, b] += dot(weighted, columns.returns[working[b]])

    def excess_gradient(self, limit: int, working: Ints, gradient: Floats) -> None:
        size, columns, legs = len(self.rows), self.columns, len(self.factors)
        scores, slopes, is_cvar = columns.scores[:size], columns.scratch[:size], limit == self.risk.cvar_at
        threshold, width = columns.corner[0], columns.corner[1]
        for i in range(size):
            slopes[i] = (
                -clip((-scores[i] - threshold) / width, 0.0, 1.0) / self.risk.tail
                if is_cvar
                else 2 * scores[i]
            )
        for a, leg in enumerate(working):
            if leg < legs:
                gradient[a] = dot(slopes, columns.returns[leg]) / size
            else:
                gradient[a] = 1 + total(slopes) / size if is_cvar and leg > legs else 0.0
