"""Solves an expert's problem, by a smoothing homotopy (Madsen and Nielsen, 1993).

Kinks are replaced by Huber's function, whose width shrinks until it hides too little to matter. Between kinks
the least point is linear in that width. So each stage first takes a predictor step along that line, which
leaves little for Newton's method to correct.
"""

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import clip, fill, kernel, total
from keepunder.solver.constraints import FEASIBLE, NEARLY_FEASIBLE
from keepunder.solver.lagrangian import NUDGE, Lagrangian
from keepunder.solver.newton import REACH, Workspace, aim, descend

SMOOTHING = 0.01  # of the box, to begin with: wide enough for several rows to give a curvature
SHARPEST = 0.025  # the least share of its smoothing that a stage hands on: the line holds no further
AIM = 0.3  # of the tolerance, for what the smoothing hides. Half is left for the gap.
STAGES = 20  # four are usual
DUAL_UPDATES = 30  # two or three are usual


@kernel
def minimise(problem: Lagrangian, y: Floats, work: Workspace) -> bool:
    """Move y from within the bounds and the budget to the least point of the region.

    Tell whether it meets the constraints, with a gap that was proved small.
    """
    return minimise_from(SMOOTHING, problem, y, work)


@kernel
def minimise_from(smoothing: float, problem: Lagrangian, y: Floats, work: Workspace) -> bool:
    """The same, with kinks smoothed over that width at first."""
    region, constraints = problem.region, problem.region.constraints
    constraints.place_slacks(y, region.lower, region.upper)
    for update in range(DUAL_UPDATES):
        # Were y left where it is, the same residual would move the duals again, and they would overshoot.
        if not _minimise_penalised(smoothing, problem, y, work, update > 0):
            fill(constraints.duals, 0.0)
            return False
        if constraints.largest_residual(y) <= FEASIBLE:
            return True
        constraints.update_duals(y, problem.penalty())
    fill(constraints.duals, 0.0)
    return constraints.largest_residual(y) <= NEARLY_FEASIBLE


@kernel
def _minimise_penalised(first: float, problem: Lagrangian, y: Floats, work: Workspace, eager: bool) -> bool:
    kinked = problem.losses.kinked
    smoothing, rough = first if kinked else 0.0, kinked
    problem.differentiate(y, smoothing, work.gradient)
    for _ in range(STAGES):
        gap = descend(problem, y, work, smoothing, rough, eager)
        if not (kinked and gap < np.inf):
            return gap < np.inf
        tolerance = problem.tolerance()
        hidden = problem.smoothing_error(y, smoothing, work.nudged_gradient)
        if gap + hidden <= tolerance:
            return True
        enough = AIM * tolerance / hidden  # what is hidden shrinks at least as fast as the smoothing
        share, rough = clip(enough, SHARPEST, 1.0), enough < SHARPEST
        _sharpen(problem, y, work, smoothing, share, gap)
        smoothing *= share
    return False


@kernel
def _sharpen(
    problem: Lagrangian, y: Floats, work: Workspace, smoothing: float, share: float, gap: float
) -> None:
    """The predictor: a Newton step for the gradient that is foreseen at that share of the smoothing."""
    region, gradient, model = problem.region, work.gradient, work.model
    size = region.choose(y, gradient, region.level(y, gradient), work.working, model.low, model.high)
    for i in work.working[:size]:
        gradient[i] += (1 - share) * (gradient[i] - work.nudged_gradient[i]) * (1 + NUDGE) / NUDGE
    if size:
        aim(problem, y, work, size, gap / (REACH * smoothing))
    for point in (model.point, work.origin):  # the step is taken back if it leaves the losses' domain
        for a, i in enumerate(work.working[:size]):
            y[i] = point[a]
        problem.differentiate(y, share * smoothing, gradient)
        if np.isfinite(total(gradient)):
            break
