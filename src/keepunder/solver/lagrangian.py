"""An expert's problem, with the multipliers taken out of it.

On a sample of n rows, with mean objective u and mean excesses c, the expert wants the saddle point of

    u(y) + sum_j m_j c_j(y) + (U |y|^2 - sum_j m_j^2 C_j^2 / U) * ridge / n

where U and C_j are the losses' spans and each m_j lies within the quote's bounds. For a given y the best
m_j is c_j times `stiffness` = n U / (2 C_j^2), clipped to its bounds. That leaves a smooth convex function
of y alone: the objective plus a Huber penalty on each excess.
Solving for y, not for m, matters: with linear losses the right multipliers do not determine the decision.
Where the bounds coincide, the multipliers are simply prices.
"""

from typing import NamedTuple, Protocol

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.parts import FIRST_LIMIT, OBJECTIVE, Quote
from keepunder.jit import clip, compiled, copy, dot
from keepunder.solver.constraints import PENALTY
from keepunder.solver.region import Region

TOLERANCE = 1e-6  # of the priced loss's span, unless a problem has reason to set its own
NUDGE = 1e-3  # the relative change of the smoothing from which derivatives in it are taken
LEAST_DAMPING = 1e-9  # of the span: it keeps a linear loss's Hessian definite, and is far below any tolerance


class SampleLosses(Protocol):
    """The mean losses on one expert's sample. Derivatives are taken at the point last measured."""

    @property
    def kinked(self) -> bool:
        """Whether smoothing makes any difference."""

    @property
    def tolerance(self) -> float:
        """The gap to be proved, as a share of the priced loss's span."""

    def measure(self, y: Floats, smoothing: float, means: Floats) -> None:
        """Write the objective and each excess, with kinks smoothed from below over that relative width.

        They must be convex in y and the smoothing together, as Huber's function is. The solver only needs
        the objective's change with the smoothing, and excesses whose multipliers are free.
        """

    def add_gradient(self, y: Floats, multipliers: Floats, gradient: Floats) -> None:
        """Add the Lagrangian's. A lower bound will do for a variable at its lower end that has not moved."""

    def add_hessian(self, working: Ints, multipliers: Floats, hessian: Floats) -> None:
        """Add the lower triangle of the Lagrangian's, over the working variables."""

    def excess_gradient(self, limit: int, working: Ints, gradient: Floats) -> None:
        """Write one limit's, over the working variables."""


@compiled
class Readings(NamedTuple):
    """Scratch. The first three each hold the mean objective, and then the mean excesses."""

    latest: Floats
    smoothed: Floats
    exact: Floats
    normal: Floats  # one limit's gradient


def new_readings(variables: int, limits: int) -> Readings:
    latest, smoothed, exact = (np.zeros(1 + limits) for _ in range(3))
    return Readings(latest, smoothed, exact, np.zeros(variables))


@compiled
class Lagrangian(NamedTuple):
    losses: SampleLosses
    region: Region
    quote: Quote
    rows: int
    multipliers: Floats  # at the point last evaluated
    readings: Readings

    def stiffness(self, limit: int) -> float:
        return self.rows * self.quote.scales[OBJECTIVE] / (2 * self.quote.scales[FIRST_LIMIT + limit] ** 2)

    def multiplier(self, limit: int, excess: float) -> float:
        return clip(excess * self.stiffness(limit), self.quote.lowest[limit], self.quote.highest[limit])

    def ridge(self) -> float:
        return self.quote.ridge * self.quote.scales[OBJECTIVE] / self.rows

    def scale(self) -> float:
        """The span of the priced loss, against which gaps are judged."""
        return self.quote.scales[OBJECTIVE] + dot(self.multipliers, self.quote.scales[FIRST_LIMIT:])

    def tolerance(self) -> float:
        return self.losses.tolerance * self.scale()

    def penalty(self) -> float:
        """On the squared residuals of the region's constraints. Unlike `scale`, it does not move with y."""
        return PENALTY * (
            self.quote.scales[OBJECTIVE] + dot(self.quote.highest, self.quote.scales[FIRST_LIMIT:])
        )

    def differentiate(self, y: Floats, smoothing: float, gradient: Floats) -> None:
        own = self.region.constraints.own()
        self.losses.measure(y[:own], smoothing, self.readings.latest)
        for limit in range(len(self.multipliers)):
            self.multipliers[limit] = self.multiplier(limit, self.readings.latest[FIRST_LIMIT + limit])
        ridge, region = self.ridge(), self.region
        for i in range(len(y)):
            gradient[i] = 2 * ridge * region.penalties[i] * (y[i] - region.centre[i])
        region.constraints.add_gradient(y, self.penalty(), gradient)
        self.losses.add_gradient(y[:own], self.multipliers, gradient[:own])

    def curve(self, working: Ints, damping: float, hessian: Floats) -> None:
        """Write the Hessian over the working variables, damped by that much and enough to be definite."""
        size, ridge, damping = len(working), self.ridge(), damping + LEAST_DAMPING * self.scale()
        for a in range(size):
            for b in range(a + 1):
                hessian[a, b] = 0.0
        constraints, normal, count = self.region.constraints, self.readings.normal, size
        while count and working[count - 1] >= constraints.own():  # the losses know nothing of the slacks
            count -= 1
        self.losses.add_hessian(working[:count], self.multipliers, hessian)
        constraints.add_hessian(working, self.penalty(), normal, hessian)
        for limit, multiplier in enumerate(self.multipliers):
            if self.quote.lowest[limit] < multiplier < self.quote.highest[limit]:
                self.losses.excess_gradient(limit, working[:count], normal)
                stiffness = self.stiffness(limit)
                for a in range(count):
                    for b in range(a + 1):
                        hessian[a, b] += stiffness * normal[a] * normal[b]
        for a, i in enumerate(working):
            width = self.region.upper[i] - self.region.lower[i] if a < count else 1.0
            own = max(hessian[a, a], 0.0) * (1 + 1e-11)  # more than rounding can take from a singular one
            hessian[a, a] = own + 2 * ridge * self.region.penalties[i] + damping / width**2
            for b in range(a):
                hessian[b, a] = hessian[a, b]

    def smoothing_error(self, y: Floats, smoothing: float, nudged_gradient: Floats) -> float:
        """What the gap at y, just found with this smoothing, must be raised by for the exact losses.

        Smoothed losses are convex in the decision and the smoothing together, so their tangent plane bounds
        the exact ones from below. At y it falls short only by what the rows near a kink contribute.
        """
        exact, smoothed, nudged = self.readings.exact, self.readings.smoothed, self.readings.latest
        copy(self.readings.latest, smoothed)
        self.losses.measure(y[: self.region.constraints.own()], 0.0, exact)
        self.differentiate(y, smoothing * (1 + NUDGE), nudged_gradient)
        error = abs(
            exact[OBJECTIVE] - smoothed[OBJECTIVE] - (smoothed[OBJECTIVE] - nudged[OBJECTIVE]) / NUDGE
        )
        for limit in range(len(self.multipliers)):
            at = FIRST_LIMIT + limit
            multiplier = self.multipliers[limit] = self.multiplier(limit, smoothed[at])
            shortfall = exact[at] - smoothed[at]
            error += multiplier * abs(shortfall - (smoothed[at] - nudged[at]) / NUDGE)
            error += (self.multiplier(limit, exact[at]) - multiplier) * shortfall
        return error if np.isfinite(error) else np.inf
