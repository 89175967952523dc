"""The Newton step: lowers a quadratic model within bounds and a budget, by an active-set method."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import add_scaled, clip, compiled
from keepunder.linear import solve_in_place


@compiled
class Quadratic(NamedTuple):
    """A model in `size` variables, of which the first `budgeted` keep their sum."""

    point: Floats  # moved by `descend`
    slopes: Floats  # the gradient at that point
    hessian: Floats  # positive definite
    low: Floats
    high: Floats
    fixed: Ints  # scratch: -1 for a variable held at its low end, 1 at its high end, else 0
    free: Ints
    factor: Floats
    step: Floats

    def descend(self, size: int, budgeted: int) -> None:
        """Head for the least point. Fix each variable at the bound that it meets, and free it if that was wrong."""
        for i in range(size):
            self.fixed[i] = 0
        for _ in range(4 * size):
            count = 0
            for i in range(size):
                self.free[count] = i
                count += self.fixed[i] == 0
            if count and not self.stride(self.free[:count], size, budgeted):
                continue
            if not self.release(size, budgeted, self.slopes[self.free[0]] if budgeted else 0.0):
                return

    def stride(self, free: Ints, size: int, budgeted: int) -> bool:
        """Take as much of the Newton step as the bounds allow, and tell whether that was all of it."""
        step, length, blocker = self.step[: len(free)], 1.0, -1
        self.newton_step(free, budgeted, step)
        for a, i in enumerate(free):
            room = (self.high[i] if step[a] > 0 else self.low[i]) - self.point[i]
            if step[a] != 0 and room / step[a] < length:
                length, blocker = room / step[a], a
        for a, i in enumerate(free):
            self.point[i] = clip(self.point[i] + length * step[a], self.low[i], self.high[i])
            add_scaled(length * step[a], self.hessian[i, :size], self.slopes)
            if a == blocker:
                self.fixed[i] = 1 if step[a] > 0 else -1
                self.point[i] = self.high[i] if step[a] > 0 else self.low[i]
        return blocker < 0

    def release(self, size: int, budgeted: int, level: float) -> bool:
        """Free the fixed variable that pulls hardest away from its bound, if any does."""
        keenest, hardest = -1, 0.0
        for i in range(size):
            pull = self.fixed[i] * (self.slopes[i] - (i < budgeted) * level)
            if pull > hardest:
                keenest, hardest = i, pull
        if keenest >= 0:
            self.fixed[keenest] = 0
        return keenest >= 0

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
