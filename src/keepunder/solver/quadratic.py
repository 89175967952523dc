"""The Newton step: lowers a quadratic model within bounds and a budget, by an active-set method.

The primal-dual method (Hintermüller, Ito and Kunisch, 2002) changes many bounds at once, and nearly always
settles in a few steps. Else the primal one does (Nocedal and Wright, 2006, section 16.5), a bound at a time.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import add_scaled, clip, compiled, copy
from keepunder.jit.linear import solve_in_place

FEW = 8  # variables, up to which the primal method is as fast
MOST_STEPS = 20  # of the primal-dual method, which by then is cycling


@compiled
class Quadratic(NamedTuple):
    """A model in `size` variables, of which the first `budgeted` keep their sum."""

    point: Floats  # where `descend` ends
    slopes: Floats  # the gradient at that point
    hessian: Floats  # positive definite
    low: Floats
    high: Floats
    fixed: Ints  # scratch: -1 for a variable held at its low end, 1 at its high end, else 0
    free: Ints
    factor: Floats
    step: Floats

    def descend(self, start: Floats, budgeted: int) -> None:
        """Go from the start, at which the slopes are given, to the least point."""
        size = len(start)
        copy(start, self.point)
        if size > FEW and self.primal_dual(size, budgeted):
            return
        for i in range(size):
            self.move(i, start[i], size)
            self.fixed[i] = 0
        for _ in range(4 * size):  # one bound at a time is slow, but always goes downhill
            free = self.free[: self.list_free(size)]
            arrived = len(free) == 0 or self.primal_step(free, size, budgeted)
            if arrived and not self.release(size, budgeted, 1.0):
                return

    def primal_dual(self, size: int, budgeted: int) -> bool:
        """Take whole Newton steps, fixing and freeing many variables at once. Tell whether that settled."""
        for i in range(size):
            self.fixed[i] = 0
        for _ in range(MOST_STEPS):
            free = self.free[: self.list_free(size)]
            if len(free) == 0:
                return False
            self.newton_step(free, budgeted, self.step[: len(free)])
            spilt, stopped = self.peg(free, size, budgeted)
            if budgeted and self.list_free(budgeted) == 0:
                return False
            if spilt:  # one variable keeps the budget, even out of bounds, until the next step shares it out
                self.move(self.free[0], self.point[self.free[0]] + spilt, size)
            if not stopped and not self.release(size, budgeted, 0.0):
                return True
        return False

    def peg(self, free: Ints, size: int, budgeted: int) -> tuple[float, bool]:
        """Step, and fix what goes out of bounds. Return the budget spilt, and whether any was fixed.

        As in Bitran and Hax (1981), budgeted variables are fixed on one side only, that of the larger spill:
        sharing it out may well bring the others back.
        """
        lean, spilt, stopped = 0.0, 0.0, False
        for a, i in enumerate(free):
            target = self.point[i] + self.step[a]
            lean += (i < budgeted) * (target - clip(target, self.low[i], self.high[i]))
        for a, i in enumerate(free):
            target = self.point[i] + self.step[a]
            within = clip(target, self.low[i], self.high[i])
            if within != target and (i >= budgeted or (target - within) * lean >= 0):
                self.fixed[i], stopped = 1 if target > within else -1, True
                spilt, target = spilt + (i < budgeted) * (target - within), within
            self.move(i, target, size)
        return spilt, stopped

    def primal_step(self, free: Ints, size: int, budgeted: int) -> bool:
        """Take as much of the Newton step as the bounds allow, and tell whether that was all of it."""
        step, length, blocker = self.step[: len(free)], 1.0, -1
        self.newton_step(free, budgeted, step)
        for a, i in enumerate(free):
            room = (self.high[i] if step[a] > 0 else self.low[i]) - self.point[i]
            if step[a] != 0 and room / step[a] < length:
                length, blocker = room / step[a], a
        for a, i in enumerate(free):
            target = clip(self.point[i] + length * step[a], self.low[i], self.high[i])
            if a == blocker:
                self.fixed[i], target = (1, self.high[i]) if step[a] > 0 else (-1, self.low[i])
            self.move(i, target, size)
        return blocker < 0

    def move(self, i: int, target: float, size: int) -> None:
        if target != self.point[i]:
            add_scaled(target - self.point[i], self.hessian[i, :size], self.slopes)
            self.point[i] = target

    def list_free(self, size: int) -> int:
        count = 0
        for i in range(size):
            self.free[count] = i
            count += self.fixed[i] == 0
        return count

    def release(self, size: int, budgeted: int, share: float) -> bool:
        """Free the variables whose multipliers have the wrong sign, by that share of the worst or more."""
        level, hardest, pulls = self.slopes[self.free[0]], 0.0, self.step
        for i in range(size):
            pulls[i] = self.fixed[i] * (self.slopes[i] - (level if i < budgeted else 0.0))
            hardest = max(hardest, pulls[i])
        for i in range(size):
            if pulls[i] > 0 and pulls[i] >= share * hardest:
                self.fixed[i] = 0
        return hardest > 0

    def newton_step(self, free: Ints, budgeted: int, step: Floats) -> None:
        """The step to the least point over the free variables. The first budgeted one balances the others."""
        hessian, first = self.hessian, free[0]
        balanced = int(first < budgeted)
        others, moves = free[balanced:], step[balanced:]
        for a, i in enumerate(others):
            tied = i < budgeted
            moves[a] = tied * self.slopes[first] - self.slopes[i]
            for b in range(a + 1):
                j = others[b]
                cross = (j < budgeted) * (hessian[i, first] - tied * hessian[first, first])
                self.factor[a, b] = hessian[i, j] - tied * hessian[first, j] - cross
        solve_in_place(self.factor, moves)
        if balanced:
            step[0] = 0.0
            for a, i in enumerate(others):
                step[0] -= (i < budgeted) * moves[a]


def new_quadratic(size: int) -> Quadratic:
    point, slopes, low, high, step = (np.zeros(size) for _ in range(5))
    hessian, factor = np.zeros((size, size)), np.zeros((size, size))
    return Quadratic(point, slopes, hessian, low, high, ints(size), ints(size), factor, step)
