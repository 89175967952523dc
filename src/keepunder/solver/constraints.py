"""Linear constraints, by the method of multipliers (Hestenes, 1969; Powell, 1969).

Each constraint `low <= normal @ x <= high` gets a slack variable s with those bounds, and adds

    dual * (normal @ x - s) + penalty / 2 * (normal @ x - s)**2

to the loss. That is smooth, and leaves only bounds for the active-set method, which therefore meets no
degenerate vertex. The terms vanish wherever the constraints hold, so a gap that is proved for the sum holds
for the constrained problem too.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.jit import add_scaled, clip, compiled, dot

# Of the loss's span. Each update of the duals divides the residuals by about this, while the rounding
# that it magnifies stays far below any tolerance.
PENALTY = 1e5
FEASIBLE = 1e-10  # the largest residual that counts as none; normals are scaled so that a slack spans about 1
# At a corner, a tiny residual may move the duals too slowly to be closed. Up to this, it is then let pass.
NEARLY_FEASIBLE = 1e-6


@compiled
class Constraints(NamedTuple):
    """The solver's variables are the problem's own, and then a slack for each constraint."""

    normals: Floats  # constraint x own variable
    duals: Floats  # kept from one problem to the next, as a warm start

    def own(self) -> int:
        return self.normals.shape[1]

    def residual(self, y: Floats, row: int) -> float:
        return dot(self.normals[row], y) - y[self.own() + row]

    def largest_residual(self, y: Floats) -> float:
        largest = 0.0
        for row in range(len(self.duals)):
            largest = max(largest, abs(self.residual(y, row)))
        return largest

    def place_slacks(self, y: Floats, lower: Floats, upper: Floats) -> None:
        """Set each slack as near to its constraint's value as its bounds allow."""
        for row in range(len(self.duals)):
            slack = self.own() + row
            y[slack] = clip(dot(self.normals[row], y), lower[slack], upper[slack])

    def add_gradient(self, y: Floats, penalty: float, gradient: Floats) -> None:
        for row, dual in enumerate(self.duals):
            slope = dual + penalty * self.residual(y, row)
            add_scaled(slope, self.normals[row], gradient)
            gradient[self.own() + row] -= slope

    def add_hessian(self, working: Ints, penalty: float, normal: Floats, hessian: Floats) -> None:
        """Add to the lower triangle, over the working variables. `normal` is scratch."""
        for row in range(len(self.duals)):
            for a, i in enumerate(working):
                normal[a] = self.normals[row, i] if i < self.own() else -1.0 * (i == self.own() + row)
                if normal[a] != 0:
                    add_scaled(penalty * normal[a], normal[: a + 1], hessian[a])

    def update_duals(self, y: Floats, penalty: float) -> None:
        for row in range(len(self.duals)):
            self.duals[row] += penalty * self.residual(y, row)


def new_constraints(normals: Floats) -> Constraints:
    return Constraints(np.ascontiguousarray(normals, float), np.zeros(len(normals)))
