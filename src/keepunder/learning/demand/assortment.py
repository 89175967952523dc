"""A chained index of the whole assortment's demand, which items that come and go do not move.

A round's index is the items' demand over their shares, and an item's share is its recent demand over the
index. It shows a season or a holiday that no slow mover could show alone.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows, each_grown, grown, ints
from keepunder.engine.history import History
from keepunder.jit import compiled
from keepunder.learning.demand.levels import OUTLIER, SETTLED
from keepunder.learning.demand.seasons import Seasons, new_seasons, seasons_with_room
from keepunder.learning.demand.transform import Transform
from keepunder.learning.pooling.grid import LONG_GAP, RECENT, SPARSEST, Pacing, new_pacing, pacing_with_room

SHARE_FADE = 0.92  # a share rests on about the last dozen rows
LEVEL_FADES = np.array([0.0, 0.75, 0.92])  # of the index's last value, its recent mean and its level
MOVES = len(LEVEL_FADES) - 1


@compiled
class Assortment(NamedTuple):
    pacing: Pacing  # of one series, whose cells are the rounds
    sold: Floats  # for each slot, with the items weighted as Poisson counts: their demand,
    expected: Floats  # their shares,
    seasons: Seasons  # the index, which is the ratio of the two, and its level before that slot;
    moves: Floats  # the logs of its last value and its recent mean over that level,
    numbers: Rows  # and the slot's own number
    demands: Floats  # for each series: the fading sum of its demands,
    indices: Floats  # that of the index in their rounds, but for the last,
    last: Ints  # and the slot of that

    def open(self, history: History, cell: int) -> None:
        """Begin a round, whose first cell this is."""
        pacing, number, time = self.pacing, history.rounds[cell], history.times[cell]
        before = pacing.slots[number - 1] if number else -1
        slot = before + (pacing.gap_in_slots(0, time - pacing.last_times[0]) if number else 1)
        pacing.slots[number] = slot = slot if slot < SPARSEST * number + LONG_GAP else before + 1
        pacing.last_times[0] = time
        level = self.smoothed(slot, LEVEL_FADES[-1])
        self.seasons.levels[slot] = level if number >= SETTLED else np.nan
        for move in range(MOVES):
            self.moves[slot, move] = math.log(self.smoothed(slot, LEVEL_FADES[move]) / level)

    def smoothed(self, slot: int, fade: float) -> float:
        summed, mass, weight = 0.0, 0.0, 1.0
        for earlier in range(slot - 1, max(slot - RECENT, -1), -1):
            index = self.seasons.demands[earlier]
            if not np.isnan(index):
                summed, mass, weight = summed + weight * index, mass + weight, weight * fade
        return summed / mass if mass else 1.0

    def add(self, history: History, cell: int, demand: float, transform: Transform) -> None:
        series, slot = history.series[cell], self.pacing.slots[history.rounds[cell]]
        if self.last[series] >= 0:
            index = self.seasons.demands[self.last[series]]
            self.indices[series] = SHARE_FADE * self.indices[series] + index
            weight = 1 / math.sqrt(transform.unit * (max(transform.level, demand / OUTLIER) + transform.unit))
            self.sold[slot] += weight * demand
            self.expected[slot] += weight * self.demands[series] / self.indices[series]
        usual = 1.0 if np.isnan(self.seasons.levels[slot]) else self.seasons.levels[slot]
        index = (self.sold[slot] + 1) / (self.expected[slot] + 1 / usual)  # few sales say little
        self.seasons.demands[slot] = min(max(index, 1e-15), 1e15)
        self.demands[series], self.last[series] = SHARE_FADE * self.demands[series] + demand, slot


def new_assortment() -> Assortment:
    by_slot = np.zeros(0), np.zeros(0), new_seasons(), np.zeros((0, MOVES)), np.zeros(0, np.int32)
    return Assortment(new_pacing(), *by_slot, np.zeros(0), np.zeros(0), ints(0))


def assortment_with_room(assortment: Assortment, rounds: int, series: int) -> Assortment:
    pacing = pacing_with_room(assortment.pacing, rounds, 1)
    slots = SPARSEST * len(pacing.slots) + LONG_GAP
    return assortment._replace(
        pacing=pacing,
        seasons=seasons_with_room(assortment.seasons, slots),
        numbers=np.arange(slots, dtype=np.int32),
        last=grown(assortment.last, series, -1),
        **each_grown(assortment, ("sold", "expected", "moves"), slots),
        **each_grown(assortment, ("demands", "indices"), series),
    )
