"""The quantity to buy: the last unit that pays, with the shelf run down each path to the order's arrival.

A unit pays if its chance of saving a sale on arrival, times the price of a lost sale, covers its expected
holding cost. With no lead time that is the newsvendor's rule, and optimal. With one it is Morton's myopic
rule (1971), which buys too much (Zipkin, 2008): stock that is left over lies where demand was low, and later
orders cannot see that. So holding counts for more, and in part for the rounds after the first too.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import compiled, copy, fill
from keepunder.problems.replenish.paths import PATHS, Paths, new_paths
from keepunder.problems.replenish.scout import BEYOND

# With g = L / (L + HALFWAY) for the lead time L, holding counts 1 + FIRST x g in the round of arrival and g
# in each later one. It was chosen against the exact optimum for Poisson and geometric demands.
HALFWAY, FIRST = 2.0, 0.5
FINEST = 2.0**-12  # of the largest need: the step of an order that is not counted in pieces or packs


@compiled
class Ordering(NamedTuple):
    paths: Paths
    needs: Floats  # round from the arrival on x path: the units of the order that would have sold by its end
    shelf: Floats  # scratch, for each path

    def project(self, available: float, incoming: Floats, lead: int) -> None:
        """Write `needs`. `incoming` arrives in the next round and those after it."""
        shelf, demands = self.shelf, self.paths.demands
        fill(shelf, available)
        for step in range(lead):
            for path in range(PATHS):
                shelf[path] = max(shelf[path] - demands[step, path], 0.0) + incoming[step]
        for step in range(BEYOND):
            needs = self.needs[step]
            copy(demands[lead + step], needs)
            for path in range(PATHS):
                needs[path] += self.needs[step - 1, path] if step else -shelf[path]

    def sold(self, step: int, low: float, high: float) -> float:
        """The expected share of the units from `low` to `high` that have sold by the end of that round."""
        summed, needs, weights = 0.0, self.needs[step], self.paths.weights
        for path in range(PATHS):
            summed += weights[path] * min(max(needs[path] - low, 0.0), high - low)
        return summed / (high - low)

    def pays(self, low: float, high: float, lead: int, holding: float, price: float) -> bool:
        """Past the first round a pack is idle only while it is unopened. Else the next order would buy it."""
        later, saved = lead / (lead + HALFWAY), self.sold(0, low, high)
        idle, opened = 1 - saved, low + max(FINEST * (high - low), 1e-12 * low)
        for step in range(BEYOND):
            idle += later * (1.0 if step else FIRST) * (1 - self.sold(step, low, opened))
        return price * saved > holding * idle

    def order(self, lead: int, holding: float, price: float, step: float) -> float:
        """A multiple of the step, unless that is 0. The cost is convex, so bisection finds it."""
        most = 0.0
        for need in self.needs[0]:
            most = max(most, need)
        if most == 0:
            return 0.0
        step = step or FINEST * most
        enough, too_many = 0, math.ceil(min(most / step, 2.0**50)) + 1
        while too_many - enough > 1:
            middle = (enough + too_many) // 2
            if self.pays((middle - 1) * step, middle * step, lead, holding, price):
                enough = middle
            else:
                too_many = middle
        return enough * step


def new_ordering(longest_lead: int) -> Ordering:
    return Ordering(
        new_paths(longest_lead, longest_lead + BEYOND), np.zeros((BEYOND, PATHS)), np.zeros(PATHS)
    )
