"""Each series' seasons: the user's, the clock's, or those that the panel's autocorrelations show."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, each_grown, ints
from keepunder.jit import clip, compiled, copy, dot
from keepunder.learning.calendar import DAY, WEEK, YEAR

LONGEST = 100  # slots: a longer season has too few cycles for a profile, and gives only last cycle's values
SEARCHED = 1024  # the latest slots in which a season is sought: ten cycles of the longest
FIRST_SEARCH, SEARCH_EVERY = 12, 128  # slots; until the latter, each search is a third later than the last
EVIDENCE = 0.15  # the least autocorrelation of the changes, at the period and at twice it,
CHANCE = 2.0  # and the least in standard errors
PANEL_WORTH = 200  # the panel's mean autocorrelation counts as so many of a series' own slots


@compiled
class Periods(NamedTuple):
    stated: Ints  # the user's short and long season; 0 for none
    short: Ints  # for each series: the season that has a profile,
    long: Ints  # the longer one,
    found: Ints  # the one last found in its values,
    next_search: Ints
    correlations: Floats  # for each period: summed over all searches, each weighted by its slots,
    weights: Floats  # and those weights
    changes: Floats  # scratch

    def review(self, series: int, step: float, values: Floats) -> None:
        """`step` is the usual seconds between rows, and `values` are all of the series' so far."""
        short, long = self.stated[0], self.stated[1]
        if not (short or long) and step > 0:
            short, long = round(DAY / step), round(WEEK / step)
            if short < 2:
                short, long = (long, long * round(YEAR / WEEK)) if long > 2 else (round(YEAR / step), 0)
        if short > LONGEST:
            short, long = 0, short
        if short < 2 and len(values) >= self.next_search[series]:
            self.next_search[series] = max(len(values) + min(len(values) // 3, SEARCH_EVERY), FIRST_SEARCH)
            self.found[series] = self.search(values[max(len(values) - SEARCHED, 0) :])
        self.short[series], self.long[series] = short if short > 1 else self.found[series], long

    def search(self, values: Floats) -> int:
        count = len(values) - 1
        if count < FIRST_SEARCH - 1:
            return 0
        changes, size = self.changes[:count], 0.0
        copy(values[1:], changes)
        drift = (values[-1] - values[0]) / count
        for i in range(count):
            changes[i] -= values[i] + drift
            size += abs(changes[i]) / count
        if size == 0:
            return 0
        for i in range(count):
            changes[i] = clip(changes[i] / size, -3.0, 3.0)
        best, most, power = 0, EVIDENCE, dot(changes, changes)
        for period in range(2, min(count // 3, LONGEST) + 1):
            own = min(dot(changes[period:], changes), dot(changes[2 * period :], changes)) / power
            self.correlations[period] += count * own
            self.weights[period] += count
            pooled = self.correlations[period] / self.weights[period]
            worth = min(self.weights[period] - count, PANEL_WORTH)
            both = (count * own + worth * pooled) / (count + worth)
            if both > max(
                1.1 * most, CHANCE / math.sqrt(count + worth)
            ):  # so that no multiple wins by a hair
                best, most = period, both
        return best


def new_periods(seasons: Sequence[int]) -> Periods:
    stated = np.array([*sorted(seasons)[:1], *sorted(seasons)[1:][-1:], 0, 0][:2], np.int64)
    sums = np.zeros(LONGEST + 1), np.zeros(LONGEST + 1)
    return Periods(stated, ints(0), ints(0), ints(0), ints(0), *sums, np.zeros(SEARCHED))


def periods_with_room(periods: Periods, series: int) -> Periods:
    return periods._replace(**each_grown(periods, ("short", "long", "found", "next_search"), series))
