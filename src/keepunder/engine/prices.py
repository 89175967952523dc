"""One price for each limit and account, from a PI controller with nothing to tune.

This is dual ascent on the log of the Lagrange multiplier, with a proportional term as in Stooke,
Achiam and Abbeel (2020). After t rounds, with outcomes d rounds late:

    pressure  = (debt + reserve) / its standard error / sqrt(1 + d**2 / t)
    base     += INTEGRAL_GAIN * pressure / (t + settling + LAG * d)
    log price = base + PROPORTIONAL_GAIN * pressure

The price is relative to the ratio of the losses' spans, so their units do not matter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, each_grown, ints
from keepunder.engine.debts import Debts, debts_with_room, new_debts
from keepunder.engine.excesses import Excesses, excesses_with_room, new_excesses
from keepunder.jit import clip, compiled
from keepunder.limits import Limit

RESERVE = 0.7  # standard errors, for one limit in one group: feedback holds the sum well within one of them
RESERVE_GROWTH = 0.2  # more for each factor of e in one series' limits and groups, since any of them may fail
# In a long run a larger reserve against rare events costs little of the budget, and spares the guard.
SHORT_RUN, MOST_GROWTH = 1_000.0, 1.7
PROPORTIONAL_GAIN = 1 / 1.5  # a debt of one standard error doubles the price
INTEGRAL_GAIN = 2.0  # and if it lasts while the run doubles in length, the base multiplies it by four
MOST_PRESSURE = 7.5  # at which the proportional part alone multiplies the price by 150
HIGHEST = 12.0  # the log price at which a limit is plainly out of reach
LAG = 3.0  # the base moves as if this many more rounds had passed for each that is open
MOST_INHERITED = 3.0  # a log price beyond this says that a limit is slack or out of reach for that account
LUCK = 0.55  # of the pressure on rare events, one cell a round: following that part would only swing a price
SATURATED = 0.7  # of what the safe decision earns: where the experts earn this, a higher price buys little


class Conditions(NamedTuple):
    """What an account's controller needs to know besides the outcomes. All are counted in cells."""

    backlog: float  # how many are open at once
    period: float  # how many a period has; NaN without `--every`
    overdrafts: Floats  # for each limit: that of the decisions that were played,
    credits: Floats  # and what the safe decision earns; NaN if there is none


@compiled
class Steering(NamedTuple):
    excesses: Excesses
    debts: Debts
    lowest: Floats  # for each limit: the log price at which it is plainly slack
    settling: Floats
    forgives: bool  # whether an accident's debt is left to the guard
    margin: float  # how far below the limit a period should end, in standard errors of its sum
    groups: Floats  # one number: those of one series
    restrained: Ints  # for each account: how many of the gathered cells the guard changed
    recent: Floats  # by account and limit: the summed excess, fading over a period
    base: Floats
    log_prices: Floats
    pooled_rounds: Floats  # one number: all accounts' rounds,
    pooled_bases: Floats  # and for each limit, the sum of their bases weighted by them

    def learn(self, account: int, number: int, amounts: Floats, bases: Floats, share: float) -> None:
        """Take in a cell of the round with that number, of which the guard let that share through."""
        self.restrained[account] += share < 1
        self.excesses.gather(account, number, amounts, bases)

    def steer(self, account: int, conditions: Conditions) -> None:
        """Move the prices by the cells that have been gathered: one step for the round."""
        excesses = self.excesses
        self.pool(account, -1.0)
        excesses.rounds[account] += 1
        for limit in range(len(self.lowest)):
            excess = excesses.latest[account, limit]
            if self.forgives and excesses.is_ratio(limit):
                excess = self.debts.winsorise(excesses, account, limit)
            excesses.close(account, limit, excess)
            if excesses.error(account, limit) != 0:
                self.control(account, limit, excess, conditions)
        excesses.gathered[account] = self.restrained[account] = 0
        self.pool(account, 1.0)

    def control(self, account: int, limit: int, excess: float, conditions: Conditions) -> None:
        excesses, debts = self.excesses, self.debts
        age, lag = excesses.rounds[account] + self.settling[limit], excesses.lag(account, conditions.backlog)
        of_period = self.period_pressure(account, limit, excess, conditions.period)
        if excesses.is_ratio(limit):
            if excess == 0:  # with no demand, say, no price could have earned anything
                return
            savings = excesses.ledger.overdraft(account, limit) - conditions.overdrafts[limit]
            savings = np.nan if self.restrained[account] else savings
            debts.follow(account, limit, excess / excesses.gathered[account], savings, age, lag)
        shortage = debts.debt(excesses, account, limit) + self.reserve(account, limit)
        if excesses.is_rare(limit):
            debts.lapse(excesses, account, limit, -shortage, age)
        pressure = self.pressure(account, limit, shortage, lag)

        # Anti-windup: the base stands still while a higher price would buy little, and holding the sum
        # within bounds, not the base alone, leaves nothing to unwind when the pressure ends.
        is_futile = pressure > 0 and debts.pace[account, limit] < -SATURATED * conditions.credits[limit]
        base = self.base[account, limit] + (
            0.0 if is_futile else INTEGRAL_GAIN * pressure / (age + LAG * lag)
        )
        proportional = PROPORTIONAL_GAIN * (pressure + of_period)
        self.log_prices[account, limit] = clip(base + proportional, self.lowest[limit], HIGHEST)
        self.base[account, limit] = self.log_prices[account, limit] - proportional

    def reserve(self, account: int, limit: int) -> float:
        """How far below the limit the summed excess is to stay."""
        excesses = self.excesses
        errors = RESERVE + RESERVE_GROWTH * np.log(max(self.groups[0], 1.0) * len(self.lowest))
        if excesses.is_rare(limit):
            errors *= clip(np.sqrt(excesses.rounds[account] / SHORT_RUN), 1.0, MOST_GROWTH)
        return errors * excesses.long_run_error(account, limit)

    def pressure(self, account: int, limit: int, shortage: float, lag: float) -> float:
        excesses = self.excesses
        error = excesses.error(account, limit)
        # However much was saved long ago, a bad spell may spend only as much as the prices can see.
        pressure = max(shortage / error, excesses.spells[account, limit] / error - MOST_PRESSURE)
        # The open rounds may all err alike, and no price can answer until they are heard.
        pressure = min(pressure, MOST_PRESSURE) / np.sqrt(1 + lag * lag / excesses.rounds[account])
        return pressure * (1 - LUCK / excesses.width(account)) if excesses.is_rare(limit) else pressure

    def period_pressure(self, account: int, limit: int, excess: float, period: float) -> float:
        """Under `--every`, aim lower by a margin, and return the pressure of about the last period alone.

        That sum fades, and does not start afresh, so the price does not jump when a period begins.
        """
        if not period > 0:
            return 0.0
        excesses, cells = self.excesses, self.excesses.gathered[account]
        period = max(period, cells)
        error = excesses.error(account, limit) * np.sqrt(period / excesses.ledger.rounds[account])
        margin = self.debts.add_margin(excesses, account, limit, self.margin * error / period)
        self.recent[account, limit] = self.recent[account, limit] * (1 - cells / period) + (excess + margin)
        return clip(self.recent[account, limit] / error, 0.0, MOST_PRESSURE)

    def inherit(self, account: int) -> None:
        """An account that has heard nothing starts where the others stand, as after `--start`."""
        if self.excesses.rounds[account] == 0 and self.pooled_rounds[0] > 0:
            for limit, total in enumerate(self.pooled_bases):
                self.base[account, limit] = self.log_prices[account, limit] = total / self.pooled_rounds[0]

    def pool(self, account: int, sign: float) -> None:
        weight = sign * self.excesses.rounds[account]
        self.pooled_rounds[0] += weight
        for limit, base in enumerate(self.base[account]):
            self.pooled_bases[limit] += weight * clip(base, -MOST_INHERITED, MOST_INHERITED)


_BY_LIMIT = ("recent", "base", "log_prices")


def new_steering(limits: Sequence[Limit], forgives: bool, margin: float) -> Steering:
    return Steering(
        excesses=new_excesses(limits),
        debts=new_debts(len(limits)),
        lowest=np.log([limit.slack_price for limit in limits]),
        settling=np.array([limit.settling for limit in limits], float),
        forgives=forgives,
        margin=margin,
        groups=np.zeros(1),
        restrained=ints(0),
        pooled_rounds=np.zeros(1),
        pooled_bases=np.zeros(len(limits)),
        **{name: np.zeros((0, len(limits))) for name in _BY_LIMIT},
    )


def steering_with_room(steering: Steering, cells: int, accounts: int) -> Steering:
    return steering._replace(
        excesses=excesses_with_room(steering.excesses, cells, accounts),
        debts=debts_with_room(steering.debts, accounts),
        **each_grown(steering, ("restrained", *_BY_LIMIT), accounts),
    )
