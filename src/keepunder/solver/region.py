"""Where a decision may lie, what it costs to move it, and the optimality gap that follows from a gradient."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.jit import compiled
from keepunder.solver.constraints import FEASIBLE, Constraints, new_constraints

# Variables that may enter in one step, and one more for each that is free already. Up to this many, the
# factorisation costs less than another gradient would.
ENTRANTS = 48
BARS = (0.06, 0.2, 0.4, 0.6, 0.8)  # shares of the largest reduced gradient, tried in turn until so few enter


@compiled
class Region(NamedTuple):
    """A box whose first `budgeted` variables also keep their sum, as on a simplex, with linear constraints.

    Moving variable i costs `fees[i] * |y[i] - kinks[i]|`. So each variable's range is one or two segments,
    on each of which that cost is linear.
    """

    lower: Floats
    upper: Floats
    budgeted: int
    kinks: Floats
    fees: Floats
    centre: Floats  # the ridge is the sum of penalties * (y - centre)**2
    penalties: Floats
    constraints: Constraints  # their slacks are the last variables

    def satisfies(self, y: Floats) -> bool:
        """Place the slacks of a point within the bounds, and tell whether it meets the constraints."""
        self.constraints.place_slacks(y, self.lower, self.upper)
        return self.constraints.largest_residual(y) <= FEASIBLE

    def rising(self, y: Floats, gradient: Floats, i: int) -> float:
        """The slope met by raising a variable: infinite at its upper bound."""
        if y[i] >= self.upper[i]:
            return np.inf
        return gradient[i] + (self.fees[i] if y[i] >= self.kinks[i] else -self.fees[i])

    def falling(self, y: Floats, gradient: Floats, i: int) -> float:
        """The slope met by lowering it, with the same sign: a positive one invites the move."""
        if y[i] <= self.lower[i]:
            return -np.inf
        return gradient[i] + (self.fees[i] if y[i] > self.kinks[i] else -self.fees[i])

    def level(self, y: Floats, gradient: Floats) -> float:
        """An estimate of the budget's multiplier: the slope that free variables share at the optimum."""
        cheapest, dearest, free_sum, free = np.inf, -np.inf, 0.0, 0
        for i in range(self.budgeted):
            rising, falling = self.rising(y, gradient, i), self.falling(y, gradient, i)
            cheapest, dearest = min(cheapest, rising), max(dearest, falling)
            if rising == falling:
                free_sum, free = free_sum + rising, free + 1
        if free:
            return free_sum / free
        if np.isfinite(cheapest + dearest):
            return (cheapest + dearest) / 2
        return cheapest if np.isfinite(cheapest) else dearest

    def gap(self, y: Floats, gradient: Floats, level: float) -> float:
        """A bound on how far the value at y is above the least: what the tangent plane could still gain.

        This is the Frank-Wolfe gap, with the budget priced at `level`. By weak duality any level is valid.
        """
        gap = 0.0
        for i in range(len(y)):
            own_level = level if i < self.budgeted else 0.0
            up, down = own_level - self.rising(y, gradient, i), self.falling(y, gradient, i) - own_level
            if up > 0:
                gap += up * (self.upper[i] - y[i])
            elif down > 0:
                gap += down * (y[i] - self.lower[i])
            elif np.isnan(gradient[i]):
                return np.nan
        return gap

    def descent(self, y: Floats, gradient: Floats, level: float, i: int) -> float:
        """The negated reduced gradient: the gain per unit from raising it or, if negative, lowering it."""
        own_level = level if i < self.budgeted else 0.0
        up, down = own_level - self.rising(y, gradient, i), self.falling(y, gradient, i) - own_level
        return max(up, 0.0) - max(down, 0.0)

    def is_free(self, y: Floats, gradient: Floats, i: int) -> bool:
        """Whether a variable lies inside a segment."""
        return self.rising(y, gradient, i) == self.falling(y, gradient, i)

    def entry_bar(self, y: Floats, gradient: Floats, level: float) -> float:
        """The reduced gradient that a budgeted variable must beat to be moved off an end.

        Once the steepest have moved, most others no longer gain by it, and a step costs their number cubed.
        """
        steepest, room = 0.0, ENTRANTS
        for i in range(self.budgeted):
            if self.is_free(y, gradient, i):
                room += 1
            else:
                steepest = max(steepest, abs(self.descent(y, gradient, level, i)))
        if self.budgeted <= room:
            return BARS[0] * steepest
        for share in BARS:
            entrants = 0
            for i in range(self.budgeted):
                if not self.is_free(y, gradient, i):
                    entrants += abs(self.descent(y, gradient, level, i)) > share * steepest
            if entrants <= room:
                break
        return share * steepest

    def choose(
        self, y: Floats, gradient: Floats, level: float, working: Ints, low: Floats, high: Floats
    ) -> int:
        """List the variables to move, each with the ends of its segment, and return their number.

        They are those inside a segment, and of those at an end, the ones that gain most by leaving it.
        """
        bar, count = self.entry_bar(y, gradient, level), 0
        for i in range(len(y)):
            descent = self.descent(y, gradient, level, i)
            if self.is_free(y, gradient, i) or abs(descent) > (bar if i < self.budgeted else 0.0):
                working[count], low[count], high[count] = i, self.lower[i], self.upper[i]
                if self.fees[i] > 0 and (y[i] > self.kinks[i] or (y[i] == self.kinks[i] and descent > 0)):
                    low[count] = max(self.lower[i], self.kinks[i])
                elif self.fees[i] > 0:
                    high[count] = min(self.upper[i], self.kinks[i])
                count += 1
        return count


def box(lower: Floats, upper: Floats, centre: Floats) -> Region:
    widths = np.where(upper > lower, upper - lower, 1.0)
    kinks, fees = np.zeros((2, len(lower)))
    return Region(
        lower, upper, 0, kinks, fees, centre, widths**-2.0, new_constraints(np.zeros((0, len(lower))))
    )


def constrained(region: Region, normals: Floats, low: Floats, high: Floats) -> Region:
    """A region with no constraints yet, held to `low <= normals @ y <= high`. The ends must be finite."""
    zeros = np.zeros(len(normals))
    return Region(
        lower=np.r_[region.lower, low],
        upper=np.r_[region.upper, high],
        budgeted=region.budgeted,
        kinks=np.r_[region.kinks, zeros],
        fees=np.r_[region.fees, zeros],
        centre=np.r_[region.centre, low],
        penalties=np.r_[region.penalties, zeros],
        constraints=new_constraints(normals),
    )
