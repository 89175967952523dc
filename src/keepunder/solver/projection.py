"""The point of a region that is nearest to a given one, and the constraints that clash if there is none."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.parts import Quote
from keepunder.jit import compiled, dot, kernel
from keepunder.solver.continuation import minimise
from keepunder.solver.lagrangian import Lagrangian
from keepunder.solver.newton import Workspace, new_workspace
from keepunder.solver.region import Region

TOLERANCE = 1e-7  # of the squared distance across the region

Item = TypeVar("Item")


@compiled
class Distance(NamedTuple):
    """Half of `(x - target) @ metric @ (x - target)`, over the first variables, as the solver's loss."""

    metric: Floats  # positive semidefinite, and scaled so that the region is about 1 across
    target: Floats
    offset: Floats  # scratch: x - target
    unit: Floats  # one number, 1: the loss's span
    kinked: bool
    tolerance: float

    def measure(self, y: Floats, smoothing: float, means: Floats) -> None:
        for i, target in enumerate(self.target):
            self.offset[i] = y[i] - target

    def add_gradient(self, y: Floats, multipliers: Floats, gradient: Floats) -> None:
        for i in range(len(self.target)):
            gradient[i] += dot(self.metric[i], self.offset)

    def add_hessian(self, working: Ints, multipliers: Floats, hessian: Floats) -> None:
        for a, i in enumerate(working):
            if i < len(self.target):
                for b in range(a + 1):
                    hessian[a, b] += self.metric[i, working[b]]

    def excess_gradient(self, limit: int, working: Ints, gradient: Floats) -> None:
        pass


def new_distance(metric: Floats) -> Distance:
    return Distance(metric, np.zeros(len(metric)), np.zeros(len(metric)), np.ones(1), False, TOLERANCE)


@kernel
def project(distance: Distance, region: Region, y: Floats, work: Workspace) -> bool:
    """Move y from within the bounds to the nearest point that meets the constraints too, if there is one.

    If not, y ends where the sum of the squared residuals is least.
    """
    none = distance.unit[:0]
    quote = Quote(none, none, distance.unit, 0.0)
    return minimise(Lagrangian(distance, region, quote, 1, none, work.readings), y, work)


def is_feasible(region: Region, start: Floats) -> bool:
    """Whether any point meets the constraints. The start must be within the bounds and the budget.

    This is a phase I problem: the squared residuals are minimised, with no distance to weigh against them.
    """
    return project(new_distance(np.zeros((0, 0))), region, start.copy(), new_workspace(len(start), 0))


def clashing(items: Sequence[Item], feasible: Callable[[Sequence[Item]], bool]) -> list[Item]:
    """Some of the items that cannot all hold, though without any one of them the rest can; else nothing.

    This is the deletion filter of Chinneck and Dravnieks (1991).
    """
    if feasible(items):
        return []
    needed: list[Item] = []
    for place, item in enumerate(items):
        if feasible([*needed, *items[place + 1 :]]):
            needed.append(item)
    return needed
