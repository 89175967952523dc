"""One price for each limit and group, steered by the realised figure, with nothing to tune.

The pressure on a limit is its summed excess, in units of the size that chance alone would give that sum,
plus a reserve. The log of the price is a base, which sums up past pressure, plus a share of today's: a
PI controller whose gains fall with time. The price is relative to the ratio of the losses' spans, so
their units do not matter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, grown
from keepunder.engine.ledger import Ledger, empty_ledger, ledger_with_room
from keepunder.jit import clip, compiled
from keepunder.limits import Limit

RESERVE = 0.7  # for one limit in one group
RESERVE_GROWTH = 0.2  # more for each factor of e in their number, since any one of them may fail
MOST_PRESSURE = 7.5
PROPORTIONAL_GAIN = 1 / 1.5
HIGHEST = 12.0  # the log price at which a limit is plainly out of reach


@compiled
class Steering(NamedTuple):
    ledger: Ledger  # of the wanted decisions: were it the guarded ones, the guard would do the prices' work
    spreads: Floats  # for each limit
    lowest: Floats  # the log price at which it is plainly slack
    settling: Floats
    base: Floats  # by group and limit
    log_prices: Floats
    groups_met: Floats  # one number

    def chance(self, group: int, limit: int) -> float:
        """How far the summed excess would stray by chance."""
        least = self.spreads[limit] ** 2 * self.ledger.rounds[group]
        return np.sqrt(max(self.ledger.variations[group, limit], least))

    def learn(self, group: int, amounts: Floats, bases: Floats) -> None:
        ledger = self.ledger
        if ledger.rounds[group] == 0:
            self.groups_met[0] += 1
        ledger.record(group, amounts, bases)
        reserve = RESERVE + RESERVE_GROWTH * np.log(max(self.groups_met[0] * len(amounts), 1.0))
        for limit in range(len(amounts)):
            chance = self.chance(group, limit)
            if chance > 0:
                # However much was saved long ago, a bad spell may spend only as much as the prices can see.
                pressure = max(
                    ledger.overdraft(group, limit) / chance + reserve,
                    ledger.spells[group, limit] / chance - MOST_PRESSURE,
                )
                self.press(group, limit, min(pressure, MOST_PRESSURE))

    def press(self, group: int, limit: int, pressure: float) -> None:
        push = PROPORTIONAL_GAIN * pressure
        base = self.base[group, limit] + 2 * pressure / (self.ledger.rounds[group] + self.settling[limit])
        # Holding the sum within bounds, not the base alone, leaves nothing to unwind when the pressure ends.
        self.log_prices[group, limit] = clip(base + push, self.lowest[limit], HIGHEST)
        self.base[group, limit] = self.log_prices[group, limit] - push


def new_steering(limits: Sequence[Limit]) -> Steering:
    spreads, blank = np.array([limit.spread for limit in limits], float), np.zeros((0, len(limits)))
    lowest = np.log([limit.slack_price for limit in limits])
    settling = np.array([limit.settling for limit in limits], float)
    return Steering(empty_ledger(limits), spreads, lowest, settling, blank, blank, np.zeros(1))


def steering_with_room(steering: Steering, rounds: int, groups: int) -> Steering:
    arrays = {name: grown(getattr(steering, name), groups) for name in ("base", "log_prices")}
    return steering._replace(ledger=ledger_with_room(steering.ledger, rounds, groups), **arrays)
