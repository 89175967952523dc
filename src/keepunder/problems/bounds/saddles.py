"""The experts of `mha`: each finds the saddle point of its own sample, with a hinge in place of a miss.

All is measured from the round's forecast, in scales of its error. The hinge is 1 where the outcome meets
the bound and falls to 0 at a `MARGIN` inside it, so a limit kept on it is kept on the misses too. Its
corner is rounded from above, which keeps that true and lets Newton's method finish in a few steps.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import clip, compiled, copy, fill, kernel, total
from keepunder.problems.bounds.context import CENTRE, SCALE
from keepunder.problems.bounds.terms import Terms
from keepunder.solver.continuation import minimise
from keepunder.solver.lagrangian import TOLERANCE, Lagrangian
from keepunder.solver.newton import Workspace, new_workspace
from keepunder.solver.region import Region, box

MARGIN = 0.5  # scales: a narrower hinge would be closer to a miss, but rest on too few errors
CORNER = 0.1  # scales to either side of a kink that are rounded, which adds at most 0.025 to a ramp
START, WIDEST = 3.0, 100.0  # the bound of an expert without a sample, and the farthest of any
LEEWAY = 0.15  # how far a bound may move inward before its tail must be listed again,
SLACK = 1.0  # and outward, as it does when a step has overshot
PASSING, NEARING = range(2)  # the two ramps: from the bound on, and from the margin on
VALUE, SLOPE, CURVATURE = range(3)


@compiled
class Tails(NamedTuple):
    """Only the few errors near a bound or beyond it have any loss, so each side keeps a list of those."""

    heights: Floats  # side x error: how far out each lies
    counts: Ints  # for each side
    floors: Floats  # no error that is left out lies above this; infinite for a new sample

    def beyond(self, i: int, side: float, floor: float, errors: Floats) -> int:
        """List at least the errors above the floor, and return the length of the list."""
        if not self.floors[i] <= floor < self.floors[i] + SLACK:
            heights, floor, count = self.heights[i], floor - LEEWAY, 0
            for j in range(len(errors)):
                heights[np.uint64(count)] = height = side * errors[j]
                count += height > floor
            self.counts[i], self.floors[i] = count, floor
        return self.counts[i]


@compiled
class HingeLosses(NamedTuple):
    """The mean losses on a sample. The variables are how far out each side's bound lies."""

    terms: Terms
    errors: Floats
    tails: Tails
    mean_error: float
    centre: float  # the forecast, in scales
    ramps: Floats  # side x ramp x derivative, at the point last measured
    kinked: bool
    tolerance: float

    def measure(self, y: Floats, blur: float, means: Floats) -> None:
        terms = self.terms
        fill(means, 0.0)
        for i, side in enumerate(terms.sides):
            heights = self.tails.heights[i, : self.tails.beyond(i, side, y[i] - MARGIN - CORNER, self.errors)]
            _mean_ramp(heights, y[i], len(self.errors), self.ramps[i, PASSING])
            _mean_ramp(heights, y[i] - MARGIN, len(self.errors), self.ramps[i, NEARING])
            means[0] += terms.slack_cost * (y[i] - side * self.mean_error) + self.objective(i, VALUE)
            for limit in range(len(terms.rates)):
                means[1 + limit] += self.amount(limit, i, VALUE)
        for limit, rate in enumerate(terms.rates):
            means[1 + limit] -= rate * (
                max(self.centre + self.mean_error, 0.0) if terms.by_amount[limit] else 1.0
            )

    def objective(self, i: int, derivative: int) -> float:
        """Its part that is not linear: the slack is the bound less the outcome, plus the shortfall."""
        return (self.terms.slack_cost + self.terms.short_cost) * self.ramps[i, PASSING, derivative]

    def amount(self, limit: int, i: int, derivative: int) -> float:
        if self.terms.by_amount[limit]:
            return self.ramps[i, PASSING, derivative]
        return self.ramps[i, NEARING, derivative] / MARGIN

    def priced(self, i: int, derivative: int, multipliers: Floats) -> float:
        result = self.objective(i, derivative)
        for limit, multiplier in enumerate(multipliers):
            result += multiplier * self.amount(limit, i, derivative)
        return result

    def add_gradient(self, y: Floats, multipliers: Floats, gradient: Floats) -> None:
        for i in range(len(y)):
            gradient[i] += self.terms.slack_cost + self.priced(i, SLOPE, multipliers)

    def add_hessian(self, working: Ints, multipliers: Floats, hessian: Floats) -> None:
        for a, i in enumerate(working):
            hessian[a, a] += self.priced(i, CURVATURE, multipliers)

    def excess_gradient(self, limit: int, working: Ints, gradient: Floats) -> None:
        for a, i in enumerate(working):
            gradient[a] = self.amount(limit, i, SLOPE)


@kernel
def ramp(height: float) -> tuple[float, float]:
    """The larger of the height and 0, with its corner filled in by a parabola; and its slope."""
    above = height + CORNER if height > -CORNER else 0.0
    bent = above if above < 2 * CORNER else 2 * CORNER
    return above - bent + bent * bent * (0.25 / CORNER), bent * (0.5 / CORNER)


@kernel
def _mean_ramp(heights: Floats, start: float, size: int, out: Floats) -> None:
    """The mean ramp beyond `start` in a sample of that size, and its derivatives in `start`."""
    values, slopes, bending = 0.0, 0.0, 0.0
    for i in range(len(heights)):
        height = heights[i] - start
        value, slope = ramp(height)
        values += value
        slopes += slope
        bending += 0.5 / CORNER if abs(height) < CORNER else 0.0
    out[VALUE], out[SLOPE], out[CURVATURE] = values / size, -slopes / size, bending / size


@compiled
class Saddles(NamedTuple):
    terms: Terms
    region: Region
    last: Floats  # expert x side: the answers of the round before
    errors: Floats  # scratch
    tails: Tails
    ramps: Floats
    workspace: Workspace

    def advise(
        self, now: Round, samples: Samples, quote: Quote, proposals: Floats, multipliers: Floats
    ) -> int:
        centre, scale = now.context[CENTRE], now.context[SCALE]
        for expert in range(len(proposals)):
            (rows, _), y = samples.of(now.t, expert), self.last[expert]
            for i in range(len(rows)):
                self.errors[i] = clip(samples.table[np.uint32(rows[i]), 0], -WIDEST, WIDEST)
            if len(rows) == 0:
                copy(self.region.centre, y)
                fill(multipliers[expert], 0.0)
            elif not self.solve(self.errors[: len(rows)], centre / scale, quote, y, multipliers[expert]):
                return UNSOLVED
            for i, side in enumerate(self.terms.sides):
                proposals[expert, i] = centre + side * scale * y[i]
        return ADVISED

    def solve(self, errors: Floats, centre: float, quote: Quote, y: Floats, multipliers: Floats) -> bool:
        work, mean = self.workspace, total(errors) / len(errors)
        fill(self.tails.floors, np.inf)
        losses = HingeLosses(self.terms, errors, self.tails, mean, centre, self.ramps, False, TOLERANCE)
        problem = Lagrangian(losses, self.region, quote, len(errors), multipliers, work.readings)
        return minimise(problem, y, work)

    def stand_ins(self, now: Round, outcome: float, proposal: Floats, losses: Floats) -> None:
        terms, scale, outcome = self.terms, now.context[SCALE], _within_reach(now, outcome)
        losses[0], short, hinge = 0.0, 0.0, 0.0
        for i, side in enumerate(terms.sides):
            height = side * (outcome - proposal[i]) / scale
            short += ramp(height)[0]
            hinge += ramp(height + MARGIN)[0] / MARGIN
            losses[0] -= terms.slack_cost * height
        losses[0] += (terms.slack_cost + terms.short_cost) * short
        for limit, rate in enumerate(terms.rates):
            losses[1 + limit] = short - rate * outcome / scale if terms.by_amount[limit] else hinge - rate

    def gauge(self, now: Round, outcome: float, spans: Floats) -> None:
        """Near the best decision, a loss varies by about its own mean."""
        level = max(_within_reach(now, outcome) / now.context[SCALE], 1.0)  # a shortfall is about a scale
        spans[0] = self.terms.slack_cost * len(self.terms.sides)
        for limit, rate in enumerate(self.terms.rates):
            spans[1 + limit] = rate * (level if self.terms.by_amount[limit] else 1.0)

    def with_room(self, rows: int) -> "Saddles":
        tails = self.tails._replace(heights=grown(self.tails.heights, rows, axis=1))
        return self._replace(errors=grown(self.errors, rows), tails=tails)


@kernel
def _within_reach(now: Round, outcome: float) -> float:
    """The method assumes bounded losses: one error of a million scales would rule its sums for ever."""
    reach = WIDEST * now.context[SCALE]
    return clip(outcome, now.context[CENTRE] - reach, now.context[CENTRE] + reach)


def new_saddles(terms: Terms, experts: int) -> Saddles:
    ones = np.ones(len(terms.sides))
    region = box(-WIDEST * ones, WIDEST * ones, START * ones)._replace(penalties=ones / START**2)
    ramps, workspace = np.zeros((len(ones), 2, 3)), new_workspace(len(ones), len(terms.rates))
    tails = Tails(np.zeros((len(ones), 0)), ints(len(ones)), np.zeros(len(ones)))
    return Saddles(terms, region, np.tile(region.centre, (experts, 1)), np.zeros(0), tails, ramps, workspace)
