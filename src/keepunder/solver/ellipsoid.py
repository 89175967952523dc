"""The ellipsoid method (Yudin and Nemirovski, 1976) on a box: slow, but it needs only subgradients.

It takes over when Newton's method cannot prove its gap, as on a user's own function with kinks in it.
"""

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import dot, fill, kernel
from keepunder.solver.lagrangian import Lagrangian
from keepunder.solver.newton import Workspace


@kernel
def enclose(problem: Lagrangian, y: Floats, work: Workspace) -> bool:
    """Shrink the ellipsoid {y + axes @ z : |z| <= 1}, which holds a least point, until the gap is small."""
    region, size = problem.region, len(y)
    axes, cut, reach = work.model.hessian, work.gradient, work.origin
    for i in range(size):
        y[i] = (region.lower[i] + region.upper[i]) / 2
        fill(axes[i], 0.0)
        axes[i, i] = np.sqrt(size) * (region.upper[i] - y[i])
    for _ in range(200 * size * (size + 1)):  # each 2 n (n + 1) cuts divide the gap by e
        fill(cut, 0.0)
        inside = True
        for i in range(size):
            if inside and not region.lower[i] <= y[i] <= region.upper[i]:
                inside, cut[i] = False, np.sign(y[i] - region.lower[i])
        if inside:
            problem.differentiate(y, 0.0, cut)
        for j in range(size):
            reach[j] = dot(axes[:, j], cut)
        gap = np.sqrt(dot(reach, reach))  # the most that the tangent plane falls within the ellipsoid
        if inside and gap <= problem.tolerance():
            return True
        if not 0 < gap < np.inf:
            return False
        _halve(y, axes, reach, gap)
    return False


@kernel
def _halve(y: Floats, axes: Floats, reach: Floats, norm: float) -> None:
    """Become the smallest ellipsoid that holds the half on the low side of the cut."""
    size = len(y)
    along = size / (size + 1)
    across = size / np.sqrt(size * size - 1) if size > 1 else 1.0
    for i in range(size):
        shift = dot(axes[i], reach) / norm
        y[i] -= shift / (size + 1)
        for j in range(size):
            axes[i, j] = across * axes[i, j] + (along - across) * shift * reach[j] / norm
