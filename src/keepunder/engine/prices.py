"""One price for each limit and account, steered by the realised figure, with nothing to tune.

The pressure on a limit is its summed excess, in units of the size that chance alone would give that sum,
plus a reserve. The log of the price is a base, which sums up past pressure, plus a share of today's: a
PI controller whose gains fall with time, and with the delay. The price is relative to the ratio of the
losses' spans, so their units do not matter.

The controller takes one step for each round, however many cells the round has: they were all decided at
one price, and their outcomes may all be moved by one cause.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, each_grown, ints
from keepunder.engine.ledger import RATIO, Ledger, empty_ledger, ledger_with_room
from keepunder.jit import clip, compiled
from keepunder.limits import Limit

RESERVE = 0.7  # for one limit in one group
RESERVE_GROWTH = 0.2  # more for each factor of e in one series' limits and groups, since any of them may fail
MOST_PRESSURE = 7.5
PROPORTIONAL_GAIN = 1 / 1.5
HIGHEST = 12.0  # the log price at which a limit is plainly out of reach
LAG = 3.0  # the base moves as if this many more rounds had passed for each that is open
MOST_MARGIN = 0.6  # of a round's allowance: in shorter periods, the guard must do the rest
LEAST_ACCIDENT = 10.0  # times the usual size of a round's excess
MOST_INHERITED = 3.0  # a log price beyond this says that a limit is slack or out of reach for that account
# The cells of a round are taken to err together at least this much: their common cause drifts slowly, so a
# few dozen rounds understate it. Open rounds share it too, as their forecasts overlap.
LEAST_CORRELATION, PERSISTENCE = 0.2, 0.1
LUCK = 0.55  # of the pressure on rare events, one cell a round: following that part would only swing a price
# In a long run a larger reserve against rare events costs little of the budget, and spares the guard.
SHORT_RUN, MOST_GROWTH = 1_000.0, 1.7
TRAIL = 0.9  # runs of excesses are looked for over about ten rounds
MOST_BURSTINESS = 2.0  # beyond it, a run is no luck but a wrong price
TURNOVER = 4.0  # what fades is remembered for about this fraction of the run so far: a quarter
LAPSE = 4.0  # over the age: the share of a panel's savings that lapses in each round that draws on them
SATURATED = 0.7  # of what the safe decision earns: where the experts earn this, a higher price buys little


class Conditions(NamedTuple):
    """What an account's controller needs to know besides the outcomes. All are counted in cells."""

    backlog: float  # how many are open at once
    period: float  # how many a period has; NaN without `--every`
    overdrafts: Floats  # for each limit: that of the decisions that were played,
    credits: Floats  # and what the safe decision earns; NaN if there is none


@compiled
class Steering(NamedTuple):
    ledger: Ledger  # of the wanted decisions: were it the guarded ones, the guard would do the prices' work
    spreads: Floats  # for each limit
    lowest: Floats  # the log price at which it is plainly slack
    settling: Floats
    forgives: bool  # whether an accident's debt is left to the guard, since it says nothing of the price
    margin: float  # how far below the limit a period should end, in units of what chance gives its sum
    groups: Floats  # one number: those of one series
    rounds: Ints  # for each account: how many it has been steered by,
    gathering: Ints  # the one whose cells are being heard,
    gathered: Ints  # how many have been,
    restrained: Ints  # and how many of those the guard changed
    latest: Floats  # by account and limit: that round's summed excess,
    noise: Floats  # the sum of the rounds' squared excesses, weighted by their numbers over the mean number,
    trails: Floats  # the fading sum of the last few excesses,
    clusters: Floats  # and the excesses' products with it, weighted like the noise
    offsets: Floats  # what is added to the ledger's overdraft: margins and lapsed savings,
    forgiven: Floats  # less the debts of accidents,
    released: Floats  # or the guard's savings of long ago, if they are more;
    pace: Floats  # a cell's recent mean excess,
    spells: Floats  # the largest summed excess of any stretch that ends now,
    recent: Floats  # and the sum that fades over a period
    base: Floats
    log_prices: Floats
    pooled_rounds: Floats  # one number: all accounts' rounds,
    pooled_bases: Floats  # and for each limit, the sum of their bases weighted by them

    def width(self, account: int) -> float:
        """The cells of a round, on average."""
        return max(self.ledger.rounds[account] / max(self.rounds[account], 1), 1.0)

    def lag(self, account: int, backlog: float) -> float:
        """By how many rounds outcomes are late."""
        return max(backlog / self.width(account) - 1, 0.0)

    def open_chance(self, account: int, limit: int, backlog: float) -> float:
        """How far the summed excess of the open cells may stray. Their common cause lasts for rounds."""
        share = max(backlog - 1, 0.0) / max(self.ledger.rounds[account], 1)
        lasting = 1 + PERSISTENCE * self.lag(account, backlog) * (1 - 1 / self.width(account))
        return self.chance(account, limit) * np.sqrt(share * lasting)

    def chance(self, account: int, limit: int) -> float:
        """How far the summed excess would stray by chance."""
        design_effect = 1 + LEAST_CORRELATION * (self.width(account) - 1)
        least = self.spreads[limit] ** 2 * self.ledger.rounds[account] * design_effect
        return np.sqrt(max(self.noise[account, limit], least))

    def straying(self, account: int, limit: int) -> float:
        """`chance`, allowing for excesses that come in runs (Newey and West, 1987)."""
        chance = self.chance(account, limit)
        if self.ledger.measures[limit] != RATIO:  # a risk limit's spread allows for that already
            return chance
        variance = self.noise[account, limit] + 2 * self.clusters[account, limit]
        return clip(np.sqrt(max(variance, 0.0)), chance, MOST_BURSTINESS * chance)

    def allowance(self, account: int, limit: int) -> float:
        """What a cell may spend, on average."""
        ledger = self.ledger
        base = ledger.bases[account, limit] / ledger.rounds[account]
        return -ledger.excess(limit, 0.0, base, ledger.anchor(account, limit))

    def inherit(self, account: int) -> None:
        """An account that has heard nothing starts where the others stand, as after `--start`."""
        if self.rounds[account] == 0 and self.pooled_rounds[0] > 0:
            for limit, total in enumerate(self.pooled_bases):
                self.base[account, limit] = self.log_prices[account, limit] = total / self.pooled_rounds[0]

    def pool(self, account: int, sign: float) -> None:
        weight = sign * self.rounds[account]
        self.pooled_rounds[0] += weight
        for limit, base in enumerate(self.base[account]):
            self.pooled_bases[limit] += weight * clip(base, -MOST_INHERITED, MOST_INHERITED)

    def learn(self, account: int, number: int, amounts: Floats, bases: Floats, share: float) -> None:
        """Take in a cell of the round with that number, of which the guard let that share through.

        Any other round must have been steered by.
        """
        self.gathering[account] = number
        self.gathered[account] += 1
        self.restrained[account] += share < 1
        ledger = self.ledger
        ledger.record(account, amounts, bases)
        for limit, amount in enumerate(amounts):
            excess = ledger.excess(limit, amount, bases[limit], ledger.anchor(account, limit))
            self.latest[account, limit] += excess

    def steer(self, account: int, conditions: Conditions) -> None:
        """Move the prices by the cells that have been gathered."""
        self.pool(account, -1.0)
        self.rounds[account] += 1
        rounds, limits = self.rounds[account], len(self.spreads)
        lag = self.lag(account, conditions.backlog)
        reserve = RESERVE + RESERVE_GROWTH * np.log(max(self.groups[0], 1.0) * limits)
        for limit in range(limits):
            excess, is_ratio = self.take(account, limit), self.ledger.measures[limit] == RATIO
            chance = self.chance(account, limit)
            if chance == 0:
                continue
            urgency = self.urgency(account, limit, excess, conditions.period)
            if is_ratio and excess == 0:  # with no demand, say, no price could have earned anything
                continue
            debt, age = self.ledger.overdraft(account, limit), rounds + self.settling[limit]
            if is_ratio:
                fading = min(TURNOVER / (age + 2 * TURNOVER * lag), 1.0)
                savings = debt - conditions.overdrafts[limit]
                if self.restrained[account] == 0:  # else the guard would go on doing the prices' work
                    self.released[account, limit] += fading * (savings - self.released[account, limit])
                self.pace[account, limit] += fading * (
                    excess / self.gathered[account] - self.pace[account, limit]
                )
            debt += self.offsets[account, limit] - max(
                self.forgiven[account, limit], self.released[account, limit]
            )
            is_rare = is_ratio and self.spreads[limit] > abs(self.ledger.bounds[limit])
            wanted = reserve * (clip(np.sqrt(rounds / SHORT_RUN), 1.0, MOST_GROWTH) if is_rare else 1.0)
            shortage = debt + wanted * self.straying(account, limit)
            # Over many cells chance evens out, so living on old savings would show as a long run of misses.
            if is_rare and shortage < 0 < self.pace[account, limit]:
                self.offsets[account, limit] -= LAPSE * (1 - 1 / self.width(account)) * shortage / age
            # However much was saved long ago, a bad spell may spend only as much as the prices can see.
            pressure = max(shortage / chance, self.spells[account, limit] / chance - MOST_PRESSURE)
            # The open rounds may all err alike, and no price can answer until they are heard.
            pressure = min(pressure, MOST_PRESSURE) / np.sqrt(1 + lag * lag / rounds)
            if is_rare:
                pressure *= 1 - LUCK / self.width(account)
            is_futile = pressure > 0 and self.pace[account, limit] < -SATURATED * conditions.credits[limit]
            step = 0.0 if is_futile else 2 * pressure / (age + LAG * lag)
            self.press(account, limit, step, PROPORTIONAL_GAIN * (pressure + urgency))
        self.gathered[account] = self.restrained[account] = 0
        self.pool(account, 1.0)

    def take(self, account: int, limit: int) -> float:
        """Count the gathered round's excess. An accident counts as no more than all chance so far."""
        excess, self.latest[account, limit] = self.latest[account, limit], 0.0
        past = self.rounds[account] - 1
        if self.forgives and self.ledger.measures[limit] == RATIO:
            most = 0.0
            if past >= LEAST_ACCIDENT:
                most = self.chance(account, limit) * max(1.0, LEAST_ACCIDENT / np.sqrt(past))
            elif self.spreads[limit] == 0:  # nothing tells the size of chance yet, but a round's allowance
                most = LEAST_ACCIDENT * self.allowance(account, limit) * self.width(account)
            if 0 < most < excess:
                self.forgiven[account, limit] += excess - most
                excess = most
        # The first rounds' prices were guesses, so their excesses must not set the size of chance for good.
        self.noise[account, limit] = (
            (self.noise[account, limit] + 2 * excess * excess) * (past + 1) / (past + 2)
        )
        cluster = self.clusters[account, limit] + 2 * excess * self.trails[account, limit]
        self.clusters[account, limit] = cluster * (past + 1) / (past + 2)
        self.trails[account, limit] = TRAIL * (self.trails[account, limit] + excess)
        self.spells[account, limit] = max(0.0, self.spells[account, limit] + excess)
        return excess

    def urgency(self, account: int, limit: int, excess: float, period: float) -> float:
        """Under `--every`, aim lower by a margin, and return the pressure of about the last period alone.

        That sum fades, and does not start afresh, so the price does not jump when a period begins.
        """
        if not period > 0:
            return 0.0
        cells = self.gathered[account]
        heard, period = self.ledger.rounds[account], max(period, cells)
        chance = self.chance(account, limit) * np.sqrt(period / heard)
        margin = self.margin * chance / period
        allowance = self.allowance(account, limit)
        if allowance > 0:
            margin = min(margin, MOST_MARGIN * allowance)
        self.offsets[account, limit] += cells * margin
        self.recent[account, limit] *= 1 - cells / period
        self.recent[account, limit] += excess + cells * margin
        return clip(self.recent[account, limit] / chance, 0.0, MOST_PRESSURE)

    def press(self, account: int, limit: int, step: float, push: float) -> None:
        base = self.base[account, limit] + step
        # Holding the sum within bounds, not the base alone, leaves nothing to unwind when the pressure ends.
        self.log_prices[account, limit] = clip(base + push, self.lowest[limit], HIGHEST)
        self.base[account, limit] = self.log_prices[account, limit] - push


_BY_ACCOUNT = ("rounds", "gathering", "gathered", "restrained")
_BY_LIMIT = (
    "latest",
    "noise",
    "trails",
    "clusters",
    "offsets",
    "forgiven",
    "released",
    "pace",
    "spells",
    "recent",
    "base",
    "log_prices",
)


def new_steering(limits: Sequence[Limit], forgives: bool, margin: float) -> Steering:
    return Steering(
        ledger=empty_ledger(limits),
        spreads=np.array([limit.spread for limit in limits], float),
        lowest=np.log([limit.slack_price for limit in limits]),
        settling=np.array([limit.settling for limit in limits], float),
        forgives=forgives,
        margin=margin,
        groups=np.zeros(1),
        pooled_rounds=np.zeros(1),
        pooled_bases=np.zeros(len(limits)),
        rounds=ints(0),
        gathering=ints(0),
        gathered=ints(0),
        restrained=ints(0),
        **{name: np.zeros((0, len(limits))) for name in _BY_LIMIT},
    )


def steering_with_room(steering: Steering, cells: int, accounts: int) -> Steering:
    arrays = each_grown(steering, (*_BY_ACCOUNT, *_BY_LIMIT), accounts)
    return steering._replace(ledger=ledger_with_room(steering.ledger, cells, accounts), **arrays)
