"""The levels of a fan of demand, and the gradient of its pinball loss."""

from statistics import NormalDist

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import kernel

# As many as one vector of the network's outputs holds. Most are high: orders are read there, and a slow
# mover's whole chance of a sale lies there.
LEVELS = np.array([10, 100, 220, 360, 500, 610, 700, 790, 850, 900, 935, 960, 975, 988, 995, 999]) / 1000
KNOTS = len(LEVELS)
LOW, MEDIAN, UPPER_MIDDLE, HIGH = (LEVELS.tolist().index(level) for level in (0.1, 0.5, 0.7, 0.9))
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
MASSES = np.diff(np.r_[0, (LEVELS[1:] + LEVELS[:-1]) / 2, 1])  # the probability nearest to each knot
BALANCE = 1 / np.sqrt(LEVELS * (1 - LEVELS) + 0.01)  # makes the knots' gradients about equal in size


@kernel
def mean_of(fan: Floats) -> float:
    """Of the demand, which is 0 where a quantile is below it."""
    mean = 0.0
    for knot in range(KNOTS):
        mean += MASSES[knot] * (0.0 if fan[knot] < 0 else fan[knot])
    return mean


@kernel
def write_gradient(fan: Floats, outcome: float, is_censored: bool, weight: float) -> None:
    """Replace each quantile by its loss's slope: P(demand < quantile) - level.

    A censored outcome is a lower bound. Its mass is spread over the fan's own tail beyond it (Portnoy, 2003).
    """
    passed = 0.0  # the level at which the fan reaches the outcome
    for knot in range(KNOTS * is_censored):
        if fan[knot] <= outcome:
            passed = LEVELS[knot]
        elif knot and fan[knot - 1] <= outcome:
            share = (outcome - fan[knot - 1]) / (fan[knot] - fan[knot - 1])
            passed += share * (LEVELS[knot] - LEVELS[knot - 1])
    for knot, level in enumerate(LEVELS):
        under = 0.0
        if fan[knot] > outcome:
            under = max(level - passed, 0.0) / (1 - min(passed, level)) if is_censored else 1.0
        fan[knot] = weight * (under - level) * BALANCE[knot]
