"""Seasonal lags: what happened at this point of earlier cycles, to an item or to the whole assortment."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Rows, grown
from keepunder.jit import compiled
from keepunder.learning.perceptron import Singles
from keepunder.learning.pooling.grid import ABSENT

CYCLES, CYCLE_FADE = 8, 0.8  # each weighs so much beside the next newer one: a ninth would add 4%
NEAR = 2  # slots to either side, for a season that shifts a little or is hidden by noise


class SeasonalMean(NamedTuple):
    """Weighted means over the earlier cycles; all zero if there is none."""

    demand: float
    level: float  # as it stood when the same forecast would have been made
    mass: float


@compiled
class Seasons(NamedTuple):
    """These have an entry for each cell, which is NaN where there is nothing to go by."""

    demands: Singles
    levels: Singles

    def mean(self, cells: Rows, origin: int, distance: int, period: int, near: int) -> SeasonalMean:
        """Of the slot that lies that far after the origin, with a triangular window of `near` to each side.

        `cells` are those of one series, by slot. Only the slots before the origin are read.
        """
        demand, level, mass, weight = 0.0, 0.0, 0.0, 1.0
        for cycle in range(1, 1 + min(origin // period, CYCLES) if period > 1 else 0):
            then = origin - cycle * period
            if cells[then] == ABSENT or np.isnan(self.levels[cells[then]]):
                continue
            summed, count = 0.0, 0
            for slot in range(max(then + distance - near, 0), min(then + distance + near + 1, origin)):
                if cells[slot] != ABSENT and not np.isnan(self.demands[cells[slot]]):
                    own = 1 + near - abs(slot - then - distance)
                    summed, count = summed + own * self.demands[cells[slot]], count + own
            demand, mass = demand + weight * summed, mass + weight * count
            level += weight * count * self.levels[cells[then]]
            weight *= CYCLE_FADE
        return SeasonalMean(demand / mass, level / mass, mass) if mass else SeasonalMean(0.0, 0.0, 0.0)


def new_seasons() -> Seasons:
    return Seasons(np.zeros(0, np.float32), np.zeros(0, np.float32))


def seasons_with_room(seasons: Seasons, cells: int) -> Seasons:
    return Seasons(*(grown(array, cells, np.nan) for array in seasons))
