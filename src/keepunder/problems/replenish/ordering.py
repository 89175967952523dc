"""The quantity to buy, by marginal analysis on paths of demand up to the order's arrival. A unit is bought if

    price of a lost sale x P(it sells on arrival) > holding cost x E(rounds that it lies idle)

With no lead time and steady demand it lies idle for that one round or not at all. That is the newsvendor's
rule, and optimal. With a lead time it is Morton's myopic rule (1971), which buys too much (Zipkin, 2008), so
that round counts for more. And what is left of a purchase for a peak lies idle until the shelf is down to
what later rounds need: the surplus over that, divided by their mean demand, is added.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.jit import compiled, dot, fill, kernel
from keepunder.learning.demand.quantiles import HIGH, mean_of
from keepunder.problems.replenish.paths import PATHS, Paths, new_paths

LATER = 2  # rounds after an order's arrival that stand for all later ones; eight did no better
# With g = L / (L + HALFWAY) for the lead time L, the round of arrival counts 1 + CAUTION x g, and the later
# rounds need 1 - CAUTION x g of the stock that they would with no lead time. The three were chosen together,
# on Poisson and geometric demands and on real assortments.
HALFWAY, CAUTION, SURPLUS_WEIGHT = 2.0, 0.8, 1.25
FINEST = 2.0**-12  # of the largest need: the step of an order that is not counted in pieces or packs


@compiled
class Margin(NamedTuple):
    """What decides whether one more unit pays, besides the paths."""

    price: float  # of a lost sale, in holding costs
    caution: float  # the extra weight of the round of arrival
    kept: float  # the share of the stock on arrival that the later rounds need,
    pace: float  # and their mean demand
    piece: float  # 1 if demand is counted in pieces, and else 0


@kernel
def margin_of(fans: Floats, price: float, piece: float) -> Margin:
    """The fans run to `LATER` rounds past the arrival. A piece is added to each, as slow movers' are rough.

    The pace is at least half the mean of all the rounds, since a shop that closes for two days opens again.
    """
    lead = len(fans) - 1 - LATER
    caution, high, later, overall = CAUTION * lead / (lead + HALFWAY), 0.0, 0.0, 0.0
    for step in range(len(fans)):
        mean = mean_of(fans[step])
        overall += mean / len(fans)
        if step > lead:
            high, later = high + max(fans[step, HIGH], 0.0) / LATER, later + mean / LATER
    kept = (1 - caution) * (high + piece / 2) / max(max(fans[lead, HIGH], 0.0) + piece / 2, 1e-300)
    return Margin(price, caution, kept, max(later, overall / 2) + piece, piece)


@compiled
class Ordering(NamedTuple):
    paths: Paths
    shelf: Floats  # for each path: the stock when the order arrives, without it,
    needs: Floats  # and that round's demand less that stock

    def project(self, available: float, incoming: Floats, lead: int) -> None:
        """`incoming` arrives in the next round and those after it."""
        shelf, needs, demands = self.shelf, self.needs, self.paths.demands
        fill(shelf, available)
        for step in range(lead):
            for path in range(PATHS):
                shelf[path] = max(shelf[path] - demands[step, path], 0.0) + incoming[step]
        for path in range(PATHS):
            needs[path] = demands[lead, path] - shelf[path]

    def shortfall(self, order: float) -> tuple[float, float]:
        """The demand that is expected to be lost in the round of arrival, and the chance that any is."""
        lost, chance, needs, weights = 0.0, 0.0, self.needs, self.paths.weights
        for path in range(PATHS):
            lost += weights[path] * max(needs[path] - order, 0.0)
            chance += weights[path] * (needs[path] > order)
        return lost, chance

    def pays(self, low: float, high: float, margin: Margin, shelf: float) -> bool:
        """For the units from `low` to `high`, given the mean shelf.

        Only a pack's first unit bears more than the newsvendor's cost: once that sells, another is needed.
        """
        first, needs, weights = low + margin.piece, self.needs, self.paths.weights
        needed = margin.kept * (first + shelf)
        sold, opened, surplus = 0.0, 0.0, 0.0
        for path in range(PATHS):
            sold += weights[path] * min(max(needs[path] - low, 0.0), high - low)
            opened += weights[path] * (needs[path] > low)
            surplus += weights[path] * max(first - needs[path] - needed, 0.0)
        sold /= high - low
        idle = 1 - sold + margin.caution * (1 - opened) + SURPLUS_WEIGHT * surplus / margin.pace
        return margin.price * sold > idle

    def order(self, margin: Margin, pack: float) -> float:
        """In whole packs, unless `pack` is 0. Each unit pays less than the last, so bisection finds it."""
        most = 0.0
        for need in self.needs:
            most = max(most, need)
        if most == 0:
            return 0.0
        step, shelf = pack or margin.piece or FINEST * most, dot(self.paths.weights, self.shelf)
        enough, too_many = 0, math.ceil(min(most / step, 2.0**50)) + 1
        while too_many - enough > 1:
            middle = (enough + too_many) // 2
            if self.pays((middle - 1) * step, middle * step, margin, shelf):
                enough = middle
            else:
                too_many = middle
        return enough * step


def new_ordering(longest_lead: int) -> Ordering:
    return Ordering(new_paths(longest_lead), np.zeros(PATHS), np.zeros(PATHS))
