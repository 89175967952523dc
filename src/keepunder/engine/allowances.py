"""Each account's budget within its period, for the guard under `--every`.

A period's budget is advanced, as an error budget is: a decision may draw on what the safe decision would
earn in the rounds that are still to come. Otherwise every period would begin with nothing, and so with the
safe decision. A proof counts only on credit that the safe decision is sure of, and on the rounds without
which the period is judged as covered in part.

Excesses are taken at one fixed anchor, which bounds the CVaR or deviation of any set of rounds.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, each_grown, grown, ints
from keepunder.engine.history import History
from keepunder.engine.periods import COVERED, WHOLE_RUN, Pace, Period, new_pace, pace_with_room
from keepunder.jit import compiled, fill
from keepunder.limits import Limit, Measure

NOT_BEGUN = -(2**62)
HEAVY_TAILS = 0.88  # value at risk over CVaR: the ratio of daily returns is about this share of the normal's


@compiled
class Allowances(NamedTuple):
    """Each account has a ring of slots: one for a calendar period, or one for each round of a window."""

    period: Period
    proved: bool
    anchors: Floats  # for each limit
    pace: Pace
    keys: Ints  # for each account: the period or round of its latest slot,
    turns: Ints  # how many slots it has begun,
    decided: Floats  # how many cells it has had,
    fewest: Floats  # and `Pace.fewest` of its calendar period
    cells: Ints  # account x slot
    spent: Floats  # account x slot x limit: the excesses, with what open cells are charged
    turn_of: Ints  # for each cell

    def enter(self, history: History, t: int) -> None:
        """Begin a new slot, if the cell needs one. A cell with no time, or an earlier one, does not."""
        account, seconds, key = history.groups[t], history.times[t], history.rounds[t]
        if self.period.on_calendar():
            key = self.keys[account] if np.isnan(seconds) else self.period.number(seconds)
        if key > self.keys[account]:
            self.keys[account] = key
            self.turns[account] += 1
            slot = self.turns[account] % self.period.rounds
            self.cells[account, slot] = 0
            fill(self.spent[account, slot], 0.0)
            if self.period.on_calendar():
                self.fewest[account] = self.pace.fewest(account, self.period, seconds)
        self.turn_of[t] = self.turns[account]

    def book(self, history: History, t: int) -> None:
        self.enter(history, t)
        account = history.groups[t]
        self.cells[account, self.turns[account] % self.period.rounds] += 1
        self.decided[account] += 1

    def charge(self, account: int, t: int, limit: int, excess: float) -> None:
        """A cell whose slot has gone is in no period that a decision can still change."""
        if self.turns[account] - self.turn_of[t] < self.period.rounds:
            self.spent[account, self.turn_of[t] % self.period.rounds, limit] += excess

    def budget(self, history: History, t: int, limit: int, credit: float) -> float:
        """What the cell may spend, if each later round earns that credit. It must have been entered."""
        account = history.groups[t]
        if not self.period.on_calendar():
            return self.window_budget(account, limit, credit)
        coming = self.fewest[account] - self.cells[account, 0] - 1
        if not self.proved:
            seconds = history.times[t]
            left = self.period.start(self.keys[account] + 1) - seconds
            coming = COVERED * self.pace.rounds_in(account, left, seconds) - 1
        return (credit * coming if coming > 0 else 0.0) - self.spent[account, 0, limit]

    def window_budget(self, account: int, limit: int, credit: float) -> float:
        """The least that is left in any window that holds the latest round."""
        size, turn = self.period.rounds, self.turns[account]
        if not self.proved:
            credit *= COVERED * self.pace.scored[account] / turn
        least, spent, slot = np.inf, 0.0, turn % size
        for back in range(min(size, turn)):
            spent += self.spent[account, slot, limit]
            least = min(least, credit * (size - 1 - back) - spent)
            slot = slot - 1 if slot else size - 1
        return least

    def usual_cells(self, account: int, seconds: float) -> float:
        """How many cells a period has, or NaN if there is no telling yet."""
        if self.period.on_calendar():
            return self.pace.rounds_in(account, self.period.length(self.keys[account]), seconds)
        return self.period.rounds * self.decided[account] / self.turns[account]


def new_allowances(limits: Sequence[Limit], period: Period, proved: bool) -> Allowances:
    anchors, slots = np.array([_anchor(limit) for limit in limits], float), period.rounds
    by_account = ints(0), ints(0), np.zeros(0), np.zeros(0)
    rings = ints(0, slots), np.zeros((0, slots, len(limits)))
    return Allowances(period, proved, anchors, new_pace(), *by_account, *rings, ints(0))


def allowances_with_room(allowances: Allowances, cells: int, accounts: int) -> Allowances:
    if allowances.period.unit == WHOLE_RUN:
        return allowances
    names = ("turns", "decided", "fewest", "cells", "spent")
    return allowances._replace(
        pace=pace_with_room(allowances.pace, accounts),
        keys=grown(allowances.keys, accounts, NOT_BEGUN),
        turn_of=grown(allowances.turn_of, cells),
        **each_grown(allowances, names, accounts),
    )


def _anchor(limit: Limit) -> float:
    """About the value at risk of losses that sit at a CVaR limit. The bound is flat around it."""
    if limit.measure != Measure.CVAR or limit.tail >= 0.5:
        return 0.0
    quantile = NormalDist().inv_cdf(1 - limit.tail)
    return HEAVY_TAILS * limit.bound * quantile * limit.tail / NormalDist().pdf(quantile)
