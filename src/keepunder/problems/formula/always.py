"""What holds in every round besides the bounds: linear constraints, and a choice of one variable of several.

Experts and the mixer treat the choice as a set of probabilities. The decision then draws one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.errors import SettingError
from keepunder.formulas import Linear, parse_linear
from keepunder.jit import clip, compiled
from keepunder.jit.chance import GOLDEN
from keepunder.problems.formula import Formula
from keepunder.solver.newton import Workspace, new_workspace
from keepunder.solver.projection import Distance, clashing, is_feasible, new_distance, project
from keepunder.solver.region import Region, box, constrained

POLISHES = 20  # sweeps of Kaczmarz's method, which take a residual from the solver's tolerance to rounding


@compiled
class Always(NamedTuple):
    region: Region  # its bounds on the choices are those of the latest draw
    choices: Ints  # the variables of which one is 1
    distance: Distance
    y: Floats  # scratch
    work: Workspace

    def admit(self, t: int, decision: Floats) -> None:
        """Draw round t's choice, and move the other variables as little as the constraints then need."""
        if len(self.choices):
            self.draw(t, decision)
        self.meet(decision)

    def draw(self, t: int, decision: Floats) -> None:
        left, chosen = (0.5 + t * GOLDEN) % 1, self.choices[0]
        for i in self.choices:
            if left >= 0 and decision[i] > 1e-9:
                chosen, left = i, left - decision[i]
        for i in self.choices:
            self.region.lower[i] = self.region.upper[i] = 1.0 * (i == chosen)

    def meet(self, decision: Floats) -> None:
        region, y, own = self.region, self.y, self.region.constraints.own()
        for i in range(own):
            y[i] = self.distance.target[i] = clip(decision[i], region.lower[i], region.upper[i])
        if not region.satisfies(y):
            project(self.distance, region, y, self.work)
        for _ in range(POLISHES):
            region.constraints.place_slacks(y, region.lower, region.upper)
            if region.constraints.largest_residual(y) <= 1e-16:
                break
            for row in range(len(region.constraints.duals)):
                self.polish(row)
        for i in range(own):
            nearer = region.lower[i] if 2 * y[i] < region.lower[i] + region.upper[i] else region.upper[i]
            decision[i] = nearer if abs(y[i] - nearer) < 1e-20 * (region.upper[i] - region.lower[i]) else y[i]

    def polish(self, row: int) -> None:
        region, y, normal = self.region, self.y, self.region.constraints.normals[row]
        region.constraints.place_slacks(y, region.lower, region.upper)
        residual, norm = region.constraints.residual(y, row), 0.0
        for i, entry in enumerate(normal):
            norm += entry * entry * self.can_move(i, -residual * entry)
        for i, entry in enumerate(normal):
            if self.can_move(i, -residual * entry):
                y[i] = clip(y[i] - residual * entry / norm, region.lower[i], region.upper[i])

    def can_move(self, i: int, direction: float) -> bool:
        if direction > 0:
            return self.y[i] < self.region.upper[i]
        return direction < 0 and self.y[i] > self.region.lower[i]


def constraints_of(problem: Formula) -> list[Linear]:
    variables = list(problem.decision)
    constraints = [parse_linear(text, variables) for text in problem.always]
    if problem.choose:
        text = f"exactly one of {', '.join(problem.choose)}"
        constraints.append(Linear(text, np.isin(variables, problem.choose).astype(float), 1.0, 1.0))
    return constraints


def region_of(bounds: Floats, constraints: Sequence[Linear]) -> Region:
    """Each constraint is scaled by its range over the box, and an end that it lacks is put beyond that."""
    lower, upper = bounds
    normals = np.array([each.coefficients for each in constraints]).reshape(-1, len(lower))
    spans = np.abs(normals) @ (upper - lower)
    spans[spans == 0] = 1.0
    normals /= spans[:, None]
    least, most = (
        np.array([[each.least for each in constraints], [each.most for each in constraints]]) / spans
    )
    lowest = np.minimum(normals * lower, normals * upper).sum(axis=1)
    most = np.where(np.isfinite(least), most, np.minimum(most, lowest + 2))
    least = np.where(np.isfinite(least), least, np.minimum(lowest, most) - 1)
    return constrained(box(lower, upper, np.clip(0.0, lower, upper)), normals, least, most)


def new_always(problem: Formula) -> Always:
    bounds = np.array(list(problem.decision.values())).T
    region = region_of(bounds, constraints_of(problem))
    choices = np.flatnonzero(np.isin(list(problem.decision), problem.choose))
    distance = new_distance(np.diag(region.penalties[: len(problem.decision)]))
    return Always(region, choices, distance, region.lower.copy(), new_workspace(len(region.lower), 0))


def holds(problem: Formula, decision: Floats) -> bool:
    """Whether a decision meets the constraints, to within rounding."""
    return not _broken(constraints_of(problem), decision[: len(problem.decision)])


def _broken(constraints: Sequence[Linear], decision: Floats) -> list[Linear]:
    return [
        each
        for each in constraints
        if not each.least - (slack := 1e-12 * np.abs(each.coefficients) @ np.abs(decision))
        <= each.coefficients @ decision
        <= each.most + slack
    ]


def check_always(problem: Formula) -> None:
    """Every choice must be possible, and the safe decision allowed."""
    constraints, variables = constraints_of(problem), list(problem.decision)
    for chosen in problem.choose or [""]:
        bounds = np.array(list(problem.decision.values())).T
        for name in problem.choose:
            bounds[:, variables.index(name)] = name == chosen

        def feasible(some: Sequence[Linear], bounds: Floats = bounds) -> bool:
            region = region_of(bounds, some)
            return is_feasible(region, region.lower)

        if clash := clashing(constraints, feasible):
            given = f" that chooses {chosen}" if chosen else ""
            words = "; ".join(each.text for each in clash)
            raise SettingError(f"No decision{given} within its bounds can meet all of: {words}.")
    if problem.safe:
        if broken := _broken(constraints, np.array(list(problem.safe.values()))):
            raise SettingError(f"the safe decision does not meet: {broken[0].text}")
        if any(problem.safe[name] not in (0, 1) for name in problem.choose):
            raise SettingError(f"the safe decision must choose one of {', '.join(problem.choose)}")
