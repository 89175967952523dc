"""A warm-started active-set Newton method for smooth and linear losses, with a certified gap.

Each step minimises a quadratic model over the working variables, damped as by Levenberg and Marquardt. The
line search meets the strong Wolfe condition on the slope alone. So the objective's value is never needed,
which spares portfolios their logarithms.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled, kernel
from keepunder.solver.lagrangian import Lagrangian, Readings, new_readings
from keepunder.solver.quadratic import Quadratic, new_quadratic
from keepunder.solver.region import Region

BOLD_STEPS = 4  # the first steps on a smooth loss may overshoot a little, which saves most line searches
REACH = 10.0  # the first trust radius, in widths of the smoothing: between two kinks the loss is flat
OVERSHOOT, UNDERSHOOT = 0.2, 0.7  # Wolfe's bounds on the slope after a step, as shares of that before it
ROUNDING = 1e-14  # a step below this share of each variable's size only clears a rounding error


@compiled
class Workspace(NamedTuple):
    gradient: Floats
    nudged_gradient: Floats  # at a slightly larger smoothing
    working: Ints  # the variables being moved
    origin: Floats  # where their step began
    model: Quadratic
    readings: Readings


def new_workspace(variables: int, limits: int) -> Workspace:
    gradient, nudged, origin = (np.zeros(variables) for _ in range(3))
    model, readings = new_quadratic(variables), new_readings(variables, limits)
    return Workspace(gradient, nudged, ints(variables), origin, model, readings)


@kernel
def descend(
    problem: Lagrangian, y: Floats, work: Workspace, smoothing: float, rough: bool, eager: bool
) -> float:
    """Go down from y, where the gradient is given. Return the gap left: infinite on failure.

    A rough descent ends with the first step that is shorter than the smoothing. An eager one tries a step
    even if the gap is small already.
    """
    region, reach, stride = problem.region, REACH * smoothing if smoothing else np.inf, np.inf
    for iteration in range(100 + 10 * len(y)):
        level = region.level(y, work.gradient)
        gap = region.gap(y, work.gradient, level)
        solved = gap <= problem.tolerance() * (0.5 if smoothing else 1.0) or (
            rough and 2 * stride < smoothing
        )
        if solved and (iteration or not eager):
            return gap
        size = region.choose(y, work.gradient, level, work.working, work.model.low, work.model.high)
        if size == 0:
            return gap if solved else np.inf
        aim(problem, y, work, size, gap / reach)
        length = _search(
            problem, y, work, size, smoothing, rough or (iteration < BOLD_STEPS and not smoothing)
        )
        if not (length or solved):
            break
        stride = _stride(region, work, size)
        reach = 4 * reach if length == 1 else max(length * reach, smoothing)
    return np.inf


@kernel
def aim(problem: Lagrangian, y: Floats, work: Workspace, size: int, damping: float) -> None:
    """Find where the quadratic model at y is least."""
    model, working, budgeted = work.model, work.working[:size], 0
    problem.curve(working, damping, model.hessian)
    for a, i in enumerate(working):
        work.origin[a] = y[i]
        model.slopes[a] = _slope_within(problem.region, work, a)
        budgeted += i < problem.region.budgeted
    model.descend(work.origin[:size], budgeted)


@kernel
def _search(
    problem: Lagrangian, y: Floats, work: Workspace, size: int, smoothing: float, bold: bool
) -> float:
    """Move toward that point until the slope has eased but not turned. Return the share gone, or 0."""
    first, is_rounding = _slope_along(problem.region, work, size), _is_rounding(problem.region, work, size)
    if np.isnan(first):
        return 0.0
    allowance = -OVERSHOOT * first if bold else min(-OVERSHOOT * first, 1e-4 * problem.tolerance())
    near, near_slope, far, far_slope, length = 0.0, first, 1.0, np.nan, 1.0
    for attempt in range(100):
        for a, i in enumerate(work.working[:size]):
            target = work.model.point[a]
            y[i] = target if length == 1 else work.origin[a] + length * (target - work.origin[a])
        problem.differentiate(y, smoothing, work.gradient)
        slope = _slope_along(problem.region, work, size)
        if first >= 0 or is_rounding:  # the model only moved a variable onto the bound that it was at
            return length
        if slope <= allowance and (length == 1 or slope >= UNDERSHOOT * first):
            return length
        if slope < 0:
            near, near_slope = length, slope
        else:  # NaN, from outside the losses' domain, counts as too far
            far, far_slope = length, slope
        secant = (0.01 * first - near_slope) / (far_slope - near_slope)
        length = near + (far - near) * (secant if attempt % 2 == 0 and 0 < secant < 1 else 0.5)
    return 0.0


@kernel
def _is_rounding(region: Region, work: Workspace, size: int) -> bool:
    """Whether the step is so short that the slopes along it are only noise."""
    for a, i in enumerate(work.working[:size]):
        magnitude = max(abs(work.origin[a]), region.upper[i] - region.lower[i])
        if abs(work.model.point[a] - work.origin[a]) > ROUNDING * magnitude:
            return False
    return True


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


@kernel
def _stride(region: Region, work: Workspace, size: int) -> float:
    """The longest move of the whole step, as a share of that variable's range."""
    stride = 0.0
    for a, i in enumerate(work.working[:size]):
        stride = max(stride, abs(work.model.point[a] - work.origin[a]) / (region.upper[i] - region.lower[i]))
    return stride
