"""Solves an expert's problem. Kinks are rounded off, less and less, until that hides too little to matter.

Between kinks the least point moves along a straight line as the blur shrinks. So each stage follows that
line first, which leaves little for Newton's method to do.
"""

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import clip, fill, kernel, total
from keepunder.solver.constraints import FEASIBLE, NEARLY_FEASIBLE
from keepunder.solver.lagrangian import NUDGE, Lagrangian
from keepunder.solver.newton import REACH, Workspace, aim, descend

FIRST_BLUR = 0.01
SHARPEST = 0.025  # the least share of its blur that a stage hands on
STAGES = 20
DUAL_UPDATES = 30  # two or three are usual


@kernel
def minimise(problem: Lagrangian, y: Floats, work: Workspace) -> bool:
    """Move y from within the bounds and the budget to the least point of the region.

    Tell whether it meets the constraints, with a gap that was proved small.
    """
    region, constraints = problem.region, problem.region.constraints
    constraints.place_slacks(y, region.lower, region.upper)
    for update in range(DUAL_UPDATES):
        # Were y left where it is, the same residual would move the duals again, and they would overshoot.
        if not _minimise_penalised(problem, y, work, update > 0):
            fill(constraints.duals, 0.0)
            return False
        if constraints.largest_residual(y) <= FEASIBLE:
            return True
        constraints.update_duals(y, problem.penalty())
    fill(constraints.duals, 0.0)
    return constraints.largest_residual(y) <= NEARLY_FEASIBLE


@kernel
def _minimise_penalised(problem: Lagrangian, y: Floats, work: Workspace, eager: bool) -> bool:
    kinked = problem.losses.kinked
    blur, rough = FIRST_BLUR if kinked else 0.0, kinked
    problem.differentiate(y, blur, work.gradient)
    for _ in range(STAGES):
        gap = descend(problem, y, work, blur, rough, eager)
        if not (kinked and gap < np.inf):
            return gap < np.inf
        tolerance = problem.tolerance()
        hidden = problem.blur_error(y, blur, work.nudged_gradient)
        if gap + hidden <= tolerance:
            return True
        enough = 0.3 * tolerance / hidden  # what is hidden shrinks at least as fast as the blur
        share, rough = clip(enough, SHARPEST, 1.0), enough < SHARPEST
        _sharpen(problem, y, work, blur, share, gap)
        blur *= share
    return False


@kernel
def _sharpen(problem: Lagrangian, y: Floats, work: Workspace, blur: float, share: float, gap: float) -> None:
    """Take the Newton step for the gradient that is foreseen at that share of the blur, and measure there."""
    region, gradient, model = problem.region, work.gradient, work.model
    size = region.choose(y, gradient, region.level(y, gradient), work.working, model.low, model.high)
    for i in work.working[:size]:
        gradient[i] += (1 - share) * (gradient[i] - work.nudged_gradient[i]) * (1 + NUDGE) / NUDGE
    if size:
        aim(problem, y, work, size, gap / (REACH * blur))
    for point in (model.point, work.origin):  # the step is taken back if it leaves the losses' domain
        for a, i in enumerate(work.working[:size]):
            y[i] = point[a]
        problem.differentiate(y, share * blur, gradient)
        if np.isfinite(total(gradient)):
            break
