"""A portfolio's losses on a sample, for the solver.

With a row's portfolio return r, the priced loss is the mean of

    -log(1 + r) + square_price * r**2 + tail_price * hinge(-r - threshold)

plus terms that do not depend on the row. As in a generalised linear model, a leg's gradient is then one dot
product, and the Hessian is a weighted sum of the rows' outer products.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Rows
from keepunder.engine.parts import FIRST_LIMIT
from keepunder.jit import add_scaled, clip, compiled, dot, fill, total
from keepunder.jit.vectors import aligned_zeros
from keepunder.problems.portfolio.columns import Columns
from keepunder.problems.portfolio.risk import Risk, hinge

FLOOR = 1e-3  # below this share of wealth the logarithm goes on as a parabola, so that leverage meets no pole
FAR = 0.2  # within this of zero, a row's curvature is taken as 1: Newton's steps hardly notice the difference


@compiled
class Scratch(NamedTuple):
    scores: Floats  # for each row: the portfolio's return,
    slopes: Floats  # and a derivative in it
    special: Rows  # the rows whose curvature is out of the ordinary,
    curvatures: Floats  # by how much,
    corners: Floats  # the part of that which is CVaR's,
    returns: Floats  # each working leg's returns in them,
    weighted: Floats  # and one leg's times the curvatures
    moved: Flags  # for each leg: whether the solver is moving it
    threshold: Floats  # these three are one number each: where CVaR's corner began when last measured,
    width: Floats  # how wide it was,
    steepness: Floats  # and one over that. Were it worked out in place, LLVM would divide in every row.


def new_scratch(legs: int, rows: int) -> Scratch:
    return Scratch(
        **{
            name: aligned_zeros((rows,)) for name in ("scores", "slopes", "curvatures", "corners", "weighted")
        },
        special=np.zeros(rows, np.int32),
        returns=np.zeros((legs + 2, rows)),
        moved=np.zeros(legs, bool),
        threshold=np.zeros(1),
        width=np.zeros(1),
        steepness=np.zeros(1),
    )


@compiled
class PortfolioLosses(NamedTuple):
    """A leg's return is its asset's entry in the table, times its factor, plus its shift."""

    table: Floats
    rows: Rows
    factors: Floats
    shifts: Floats
    held: Floats  # for each leg
    unused: int  # the places of the two variables that follow the legs
    threshold: int
    columns: Columns
    scratch: Scratch
    risk: Risk
    rate: float
    saddle: bool  # whether the multipliers depend on the excesses
    kinked: bool
    tolerance: float

    def asset(self, leg: int) -> int:
        return leg - self.table.shape[1] if leg >= self.table.shape[1] else leg

    def measure(self, y: Floats, smoothing: float, means: Floats) -> None:
        size, risk, columns = len(self.rows), self.risk, self.columns
        scores = self.scratch.scores[:size]
        fill(scores, self.rate + dot(self.shifts, y))
        for leg, factor in enumerate(self.factors):
            if y[leg] != 0:
                columns.fetch(self.table, self.rows, self.asset(leg))
                add_scaled(y[leg] * factor, columns.returns[self.asset(leg), :size], scores)
        threshold, width = (
            y[self.threshold],
            max(risk.rounding, smoothing * risk.cvar.value if smoothing else 0.0, 1e-100),
        )
        self.scratch.threshold[0], self.scratch.width[0], excesses = threshold, width, means[FIRST_LIMIT:]
        self.scratch.steepness[0] = 1 / width
        if self.saddle and risk.cvar.is_set():
            beyond = 0.0
            for i in range(size):
                beyond += hinge(-scores[i] - threshold, width)
            risk.cvar.put(threshold + beyond / (size * risk.tail) - risk.cvar.value, excesses)
        if self.saddle and risk.volatility.is_set():
            risk.volatility.put(dot(scores, scores) / size - risk.volatility.value**2, excesses)

    def add_gradient(self, y: Floats, multipliers: Floats, gradient: Floats) -> None:
        mean_slope, in_tail = self.weigh_rows(multipliers)
        gradient[self.threshold] += self.risk.tail_price(multipliers) * (self.risk.tail - in_tail)
        dearest = 0.0 if y[self.unused] > 0 else -np.inf
        for leg in range(len(self.factors)):
            if self.in_play(y, leg):
                self.columns.weigh_exactly(self.table, self.rows, self.asset(leg))
                gradient[leg] += self.least_gradient(leg, mean_slope)
                dearest = max(dearest, gradient[leg]) if y[leg] > 0 else dearest
        for leg, factor in enumerate(self.factors):
            if not self.in_play(y, leg):  # screening: a bound will do for a leg dearer than all those held
                if factor != 0 and gradient[leg] + self.least_gradient(leg, mean_slope) <= dearest:
                    self.columns.weigh_exactly(self.table, self.rows, self.asset(leg))
                gradient[leg] += self.least_gradient(leg, mean_slope)

    def in_play(self, y: Floats, leg: int) -> bool:
        return y[leg] > 0 or self.held[leg] > 0 or self.scratch.moved[leg]

    def weigh_rows(self, multipliers: Floats) -> tuple[float, float]:
        """Weigh each row by the priced loss's slope there. Return the mean slope, and the tail's share."""
        size, scratch = len(self.rows), self.scratch
        scores, slopes = scratch.scores[:size], scratch.slopes[:size]
        tail_price, square_price = self.risk.tail_price(multipliers), self.risk.square_price(multipliers)
        threshold, steepness, in_tail, summed = scratch.threshold[0], scratch.steepness[0], 0.0, 0.0
        for i in range(size):  # each slope is kept as its excess over -1, the logarithm's own at zero
            inverse = 1 / max(1 + scores[i], FLOOR)
            beyond = clip((-scores[i] - threshold) * steepness, 0.0, 1.0)
            growth = 1 + inverse * ((1 + scores[i]) * inverse - 2)
            slope = growth + 2 * square_price * scores[i] - tail_price * beyond
            slopes[i], summed, in_tail = slope, summed + slope, in_tail + beyond
        if self.risk.tracking_error.is_set():
            summed += self.add_benchmark(-2 * self.risk.tracking_error.of(multipliers), slopes)
        self.columns.reweigh(slopes)
        return summed / size - 1, in_tail / size

    def add_benchmark(self, factor: float, slopes: Floats) -> float:
        """Add that multiple of the benchmark's return to each row's slope, and return the sum added."""
        leg, summed = self.risk.benchmark, 0.0
        self.columns.fetch(self.table, self.rows, leg)
        for i, entry in enumerate(self.columns.returns[leg, : len(slopes)]):
            added = factor * (self.rate + self.factors[leg] * entry + self.shifts[leg])
            slopes[i], summed = slopes[i] + added, summed + added
        return summed

    def least_gradient(self, leg: int, mean_slope: float) -> float:
        columns, factor, asset = self.columns, self.factors[leg], self.asset(leg)
        summed = factor * (columns.weighted[asset] - columns.sums[asset])
        return (summed - abs(factor) * columns.margin[asset]) / len(self.rows) + self.shifts[leg] * mean_slope

    def add_hessian(self, working: Ints, multipliers: Floats, hessian: Floats) -> None:
        """Most rows have about the same curvature. Their part comes from sums that nested samples share."""
        size, columns, moved = len(self.rows), self.columns, self.scratch.moved
        tail_price, square_price = self.risk.tail_price(multipliers), self.risk.square_price(multipliers)
        for leg in range(len(moved)):
            moved[leg] = False
        for a, leg in enumerate(working):
            if leg >= len(moved):
                break
            moved[leg], asset = True, self.asset(leg)
            columns.fetch(self.table, self.rows, asset)
            mean = self.factors[leg] * columns.sums[asset] / size
            for b, other in enumerate(working[: a + 1]):
                other_mean = self.factors[other] * columns.sums[self.asset(other)] / size
                product = columns.product(asset, self.asset(other), size)
                moment = self.factors[leg] * self.factors[other] * product / size
                moment += (mean + self.shifts[leg]) * self.shifts[other] + self.shifts[leg] * other_mean
                hessian[a, b] += (1 + 2 * square_price) * moment
        count = self.find_special_rows(tail_price)
        if count:
            self.add_special_rows(working, count, hessian)

    def find_special_rows(self, tail_price: float) -> int:
        """List the rows on CVaR's corner or far along the logarithm, and return their number."""
        scratch, count = self.scratch, 0
        scores, threshold, width = scratch.scores[: len(self.rows)], scratch.threshold[0], scratch.width[0]
        any_far = False
        for i in range(len(scores)):
            any_far |= abs(scores[i]) > FAR
        if not (any_far or tail_price):
            return 0
        for i in range(len(scores)):
            scratch.special[np.uint32(count)] = i
            count += (abs(scores[i]) > FAR) | (abs(scores[i] + threshold + width / 2) < width / 2)
        for k, i in enumerate(scratch.special[:count]):
            on_corner = tail_price / width if 0 < -scores[i] - threshold < width else 0.0
            scratch.corners[k] = on_corner / len(scores)
            scratch.curvatures[k] = (on_corner + 1 / max(1 + scores[i], FLOOR) ** 2 - 1) / len(scores)
        return count

    def add_special_rows(self, working: Ints, count: int, hessian: Floats) -> None:
        scratch, legs = self.scratch, len(self.factors)
        special, weighted, corners = (
            scratch.special[:count],
            scratch.weighted[:count],
            scratch.corners[:count],
        )
        for a, leg in enumerate(working):
            if leg < legs:
                returns, own = self.columns.returns[self.asset(leg)], scratch.returns[a]
                factor, shift = self.factors[leg], self.shifts[leg]
                for k in range(count):
                    own[k] = factor * returns[np.uint32(special[k])] + shift
                    weighted[k] = scratch.curvatures[k] * own[k]
                for b in range(a + 1):
                    hessian[a, b] += dot(weighted, scratch.returns[b])
            elif leg == self.threshold:  # which only the corner feels
                hessian[a, a] += total(corners)
                for b in range(a):
                    hessian[a, b] += dot(corners, scratch.returns[b]) if working[b] < legs else 0.0

    def excess_gradient(self, limit: int, working: Ints, gradient: Floats) -> None:
        size, scratch, legs = len(self.rows), self.scratch, len(self.factors)
        scores, slopes, is_cvar = scratch.scores[:size], scratch.slopes[:size], limit == self.risk.cvar.place
        threshold, steepness, depth = scratch.threshold[0], scratch.steepness[0], -1 / self.risk.tail
        for i in range(size):
            beyond = clip((-scores[i] - threshold) * steepness, 0.0, 1.0)
            slopes[i] = depth * beyond if is_cvar else 2 * scores[i]
        mean_slope = total(slopes) / size
        for a, leg in enumerate(working):
            if leg < legs:
                summed = dot(slopes, self.columns.returns[self.asset(leg)])
                gradient[a] = self.factors[leg] * summed / size + self.shifts[leg] * mean_slope
            else:
                gradient[a] = 1 + mean_slope if is_cvar and leg == self.threshold else 0.0
