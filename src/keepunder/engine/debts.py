"""The debt that a price answers to: the summed excess, corrected for what says nothing of the price.

    debt = summed excess + margins + lapsed savings - max(accidents, the guard's savings)

margins           under `--every`, each round aims below the limit, so that most periods hold by themselves
lapsed savings    over many cells luck evens out, so living on old savings would show as a run of misses
accidents         an outlier's excess is winsorised, as in Huber's estimate, and left to the guard to repay
guard's savings   what the guard has repaid, by playing safer than was wanted, is not asked of the price again
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, each_grown
from keepunder.engine.excesses import Excesses
from keepunder.jit import compiled

MOST_MARGIN = 0.6  # of a round's allowance: in shorter periods, the guard must do the rest
LEAST_ACCIDENT = 10.0  # times the usual size of a round's excess, which no light-tailed one reaches
FADING = 4.0  # over the age: what fades is remembered for about the last quarter of the run


@compiled
class Debts(NamedTuple):
    """Each is by account and limit."""

    offsets: Floats  # the margins and the lapsed savings
    accidents: Floats
    repaid: Floats  # the guard's savings, as they stood some time ago
    pace: Floats  # a cell's recent mean excess

    def debt(self, excesses: Excesses, account: int, limit: int) -> float:
        excused = max(self.accidents[account, limit], self.repaid[account, limit])
        return excesses.ledger.overdraft(account, limit) + (self.offsets[account, limit] - excused)

    def winsorise(self, excesses: Excesses, account: int, limit: int) -> float:
        """The gathered round's excess, but no more than the standard error of all the rounds before it."""
        excess, past, most = excesses.latest[account, limit], excesses.rounds[account] - 1, 0.0
        if past >= LEAST_ACCIDENT:
            most = excesses.error(account, limit) * max(1.0, LEAST_ACCIDENT / np.sqrt(past))
        elif excesses.spreads[limit] == 0:  # nothing tells the usual size yet, but a round's allowance
            most = LEAST_ACCIDENT * excesses.allowance(account, limit) * excesses.width(account)
        if not 0 < most < excess:
            return excess
        self.accidents[account, limit] += excess - most
        return most

    def add_margin(self, excesses: Excesses, account: int, limit: int, wanted: float) -> float:
        """Aim that much lower for each gathered cell, if it can spare it. Return the sum."""
        allowance = excesses.allowance(account, limit)
        margin = excesses.gathered[account] * (
            min(wanted, MOST_MARGIN * allowance) if allowance > 0 else wanted
        )
        self.offsets[account, limit] += margin
        return margin

    def follow(self, account: int, limit: int, excess: float, savings: float, age: float, lag: float) -> None:
        """Take a cell's mean excess, and the guard's savings: NaN while it acts, or it would never stop."""
        fading = min(FADING / (age + 2 * FADING * lag), 1.0)
        if not np.isnan(savings):
            self.repaid[account, limit] += fading * (savings - self.repaid[account, limit])
        self.pace[account, limit] += fading * (excess - self.pace[account, limit])

    def lapse(self, excesses: Excesses, account: int, limit: int, surplus: float, age: float) -> None:
        """Part of a panel's surplus lapses in each round that draws on it."""
        if surplus > 0 and self.pace[account, limit] > 0:
            self.offsets[account, limit] += FADING * (1 - 1 / excesses.width(account)) * surplus / age


def new_debts(limits: int) -> Debts:
    return Debts(*(np.zeros((0, limits)) for _ in Debts._fields))


def debts_with_room(debts: Debts, accounts: int) -> Debts:
    return Debts(**each_grown(debts, Debts._fields, accounts))
