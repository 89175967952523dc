"""A portfolio's limits as the compiled code knows them, and their convex surrogates."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import clip, compiled, kernel
from keepunder.problems.portfolio.settings import LIMITS, Settings

# The default method fixes CVaR's threshold, and smooths the hinge from there. These are shares of the limit.
# They centre it on 0.7, about the ratio of value at risk to CVaR in daily returns.
CORNER_START, CORNER_WIDTH = 0.5, 0.4
LEAST_CUSHION = 1e-4  # keeps the price of a drawdown finite
USUAL_TAIL, CVAR_IN_DEVIATIONS = 0.05, 2.4  # a normal law gives 2.06, and returns have heavier tails
TAIL_EXPONENT = 0.3  # one over the tail index, which is 3 to 4 for daily returns


@compiled
class RiskLimit(NamedTuple):
    """One limit. An array with an entry for each limit is read and written through it."""

    place: int  # -1 if the limit is not set
    value: float  # infinite if it is not set

    def is_set(self) -> bool:
        return self.place >= 0

    def of(self, entries: Floats) -> float:
        return entries[self.place] if self.place >= 0 else 0.0

    def put(self, entry: float, entries: Floats) -> None:
        if self.place >= 0:
            entries[self.place] = entry


@compiled
class Risk(NamedTuple):
    """The surrogates are functions of a round's return r, and the benchmark's return b.

    CVaR:            threshold + max(-r - threshold, 0) / tail - cvar (Rockafellar and Uryasev, 2000)
    volatility:      r**2 - volatility**2
    drawdown:        r**2, at a price that rises as the room under the limit shrinks
    turnover:        none: its price is added to the fees
    tracking error:  (r - b)**2 - tracking_error**2
    """

    cvar: RiskLimit
    volatility: RiskLimit
    drawdown: RiskLimit
    turnover: RiskLimit
    tracking_error: RiskLimit
    tail: float
    rounding: float  # the corner's width, where it is part of the surrogate; else the solver smooths it
    benchmark: int  # its place among the assets, or -1

    def tail_price(self, prices: Floats) -> float:
        """Of a unit of loss beyond the threshold."""
        return self.cvar.of(prices) / self.tail

    def square_price(self, prices: Floats) -> float:
        """Of a unit of squared return, tracking error's part included."""
        return self.volatility.of(prices) + self.drawdown.of(prices) + self.tracking_error.of(prices)

    def deviation_of_cvar(self) -> float:
        """About the volatility at which the CVaR is at its limit. The tail is taken as a power law."""
        return self.cvar.value / (CVAR_IN_DEVIATIONS * (USUAL_TAIL / self.tail) ** TAIL_EXPONENT)

    def cushion(self, kept: float) -> float:
        """The share of today's wealth that may be lost, when it is that share of its peak."""
        return clip(1 - (1 - self.drawdown.value) / max(kept, 1e-9), LEAST_CUSHION, 1.0)


@kernel
def hinge(excess: float, width: float) -> float:
    """max(excess, 0), smoothed by Huber's parabola over [0, width]."""
    bent = clip(excess, 0.0, width)
    return bent * bent * (0.5 / width) + max(excess - width, 0.0)


def new_risk(problem: Settings, benchmark: int) -> Risk:
    stated = [name for name in LIMITS if getattr(problem, name)]
    bounds = {
        name: RiskLimit(stated.index(name), getattr(problem, name))
        if name in stated
        else RiskLimit(-1, np.inf)
        for name in LIMITS
    }
    rounding = 0.0 if problem.approach.saddles else CORNER_WIDTH * (problem.cvar or 0.0)
    return Risk(**bounds, tail=problem.tail, rounding=rounding, benchmark=benchmark)
