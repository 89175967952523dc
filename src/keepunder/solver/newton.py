"""A warm-started active-set Newton method for smooth, kinked and linear losses, with a certified gap.

It needs gradients but never the objective's value, which spares portfolios their logarithms. Kinks are
rounded off, less and less, until what the rounding hides is within the tolerance too.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled, kernel
from keepunder.solver.lagrangian import Lagrangian
from keepunder.solver.quadratic import Quadratic, new_quadratic
from keepunder.solver.region import Region

FIRST_BLUR, LAST_BLUR = 1e-2, 1e-11
BOLD_STEPS = 4  # the first steps on a smooth loss may overshoot a little, which saves most line searches


@compiled
class Workspace(NamedTuple):
    gradient: Floats
    working: Ints  # the variables being moved
    origin: Floats  # where their step began
    model: Quadratic
    means: Floats  # these three are the Lagrangian's scratch
    exact_means: Floats
    normal: Floats


def new_workspace(variables: int, limits: int) -> Workspace:
    gradient, origin, normal = (np.zeros(variables) for _ in range(3))
    means, exact_means = np.zeros(1 + limits), np.zeros(1 + limits)
    return Workspace(gradient, ints(variables), origin, new_quadratic(variables), means, exact_means, normal)


@kernel
def minimise(problem: Lagrangian, y: Floats, work: Workspace) -> bool:
    """Move y, which must lie in the region, to the least point. Tell whether the gap was proved small."""
    region, kinked = problem.region, problem.losses.kinked
    blur = FIRST_BLUR if kinked else 0.0
    problem.differentiate(y, blur, work.gradient)
    for iteration in range(100 + 10 * len(y) + 400 * kinked):
        tolerance, level = problem.tolerance(), region.level(y, work.gradient)
        gap = region.gap(y, work.gradient, level)
        hidden = problem.blur_error(y, blur) if kinked else 0.0
        if gap + hidden <= tolerance:
            return True
        if gap <= hidden and blur > LAST_BLUR:
            blur /= 10
            problem.differentiate(y, blur, work.gradient)
            continue
        size = region.choose(y, work.gradient, level, work.working, work.model.low, work.model.high)
        if size == 0:
            return False
        _aim(problem, y, work, size)
        if not _search(problem, y, work, size, blur, iteration < BOLD_STEPS and not kinked):
            return False
    return False


@kernel
def _aim(problem: Lagrangian, y: Floats, work: Workspace, size: int) -> None:
    """Find where the quadratic model at y is least."""
    model, working, budgeted = work.model, work.working[:size], 0
    problem.curve(working, model.hessian)
    for a, i in enumerate(working):
        work.origin[a] = y[i]
        model.slopes[a] = _slope_within(problem.region, work, a)
        budgeted += i < problem.region.budgeted
    model.descend(work.origin[:size], budgeted)


@kernel
def _search(problem: Lagrangian, y: Floats, work: Workspace, size: int, blur: float, bold: bool) -> bool:
    """Move toward that point until the slope has eased but not turned. Tell whether that was found."""
    first = _slope_along(problem.region, work, size)
    if np.isnan(first):
        return False
    allowance = -0.2 * first if bold else min(-0.2 * first, 1e-4 * problem.tolerance())
    near, near_slope, far, far_slope, length = 0.0, first, 1.0, np.nan, 1.0
    for attempt in range(100):
        for a, i in enumerate(work.working[:size]):
            target = work.model.point[a]
            y[i] = target if length == 1 else work.origin[a] + length * (target - work.origin[a])
        problem.differentiate(y, blur, work.gradient)
        slope = _slope_along(problem.region, work, size)
        if first >= 0:  # the model only swept a rounding error up to its bound
            return True
        if slope <= allowance and (length == 1 or slope >= 0.7 * first):
            return True
        if slope < 0:
            near, near_slope = length, slope
        else:  # NaN, from outside the losses' domain, counts as too far
            far, far_slope = length, slope
        secant = (0.01 * first - near_slope) / (far_slope - near_slope)
        length = near + (far - near) * (secant if attempt % 2 == 0 and 0 < secant < 1 else 0.5)
    return False


@kernel
def _slope_within(region: Region, work: Workspace, a: int) -> float:
    """The slope of the a-th working variable within its segment."""
    i = work.working[a]
    return work.gradient[i] + (region.fees[i] if work.model.low[a] >= region.kinks[i] else -region.fees[i])


@kernel
def _slope_along(region: Region, work: Workspace, size: int) -> float:
    # The budgeted moves sum to zero, so their common slope is taken out, lest its rounding drown the rest.
    common, slope = _slope_within(region, work, 0), 0.0
    for a in range(size):
        own = _slope_within(region, work, a) - (common if work.working[a] < region.budgeted else 0.0)
        slope += own * (work.model.point[a] - work.origin[a])
    return slope
