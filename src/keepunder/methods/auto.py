"""The default method: shared prices steered by the ledger, then the brake and the guard.

The brake is a CUSUM test (Page, 1954): it plays safe in a long bad spell, however much was saved before it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, grown, ints
from keepunder.engine.guard import Guard, guard_with_room, new_guard
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.parts import FIRST_LIMIT, OBJECTIVE, Quote, Rules, Stance
from keepunder.engine.prices import Conditions, Steering, new_steering, steering_with_room
from keepunder.engine.scales import AccountScales, new_account_scales, scales_with_room
from keepunder.jit import add_scaled, compiled
from keepunder.limits import Limit
from keepunder.methods.unpriced import let_through

BRAKE = 10.0  # the excess of a spell that trips the brake, in standard errors of the whole run's sum
GUARDED_MARGIN = 1.0  # standard errors, for `--every`: chance would break one period in six, unguarded
UNGUARDED_MARGIN = 2.5  # chance would break one in 160
CUSHION = 1.5  # standard deviations of the open cells' summed excess, which the guard keeps in hand
RAMP = 0.35  # of the run's standard error: caution sets in when half of the prices' reserve has gone
SLACK = 0.7  # a log price that has fallen this share of the way to its floor hardly moves decisions
STRAINED = 2.0  # a log price this far above its start shows that a limit is being fought for


@compiled
class Auto(NamedTuple):
    steering: Steering
    guard: Guard
    guarded: bool  # whether the problem has a safe decision
    brakes: Flags  # for each limit
    grouped: bool  # whether a series has several accounts
    met: Ints  # how many accounts have been heard,
    series: Ints  # of how many series,
    last_series: Ints  # and the highest number among those
    heard_at: Floats  # for each account: the time of its latest outcome
    scales: AccountScales
    amounts: Floats  # scratch, for each limit
    bases: Floats
    overdrafts: Floats
    credits: Floats
    safe: Floats  # scratch: a decision

    def steer(self, account: int) -> None:
        if self.steering.excesses.gathered[account] == 0:
            return
        guard, period = self.guard, np.nan
        if guard.has_periods():
            period = guard.allowances.usual_cells(account, self.heard_at[account])
        for limit in range(len(self.credits)):
            self.overdrafts[limit] = guard.ledger.overdraft(account, limit)
            self.credits[limit] = guard.credit(account, limit, 0.0) if self.guarded else np.nan
        self.steering.steer(
            account, Conditions(guard.backlog[account], period, self.overdrafts, self.credits)
        )

    def quote(self, now: Round, group: int) -> Quote:
        self.steer(group)
        self.steering.inherit(group)
        self.scales.look_up(group)
        means = self.scales.means
        for limit in range(len(now.prices)):
            now.prices[limit] = (
                means[OBJECTIVE] / means[FIRST_LIMIT + limit] * np.exp(self.steering.log_prices[group, limit])
            )
            now.anchors[limit] = self.steering.excesses.ledger.anchor(group, limit)
        return Quote(now.prices, now.prices, means, 0.0)

    def settle(self, now: Round, multipliers: Floats) -> None:
        pass

    def trips(self, account: int, limit: int) -> bool:
        excesses = self.steering.excesses
        least = excesses.spreads[limit] ** 2 * excesses.ledger.rounds[account]
        error = np.sqrt(max(excesses.ledger.variations[account, limit], least))
        if not self.guard.proved:  # the cells of one round may all be moved by one cause
            error = max(error, excesses.error(account, limit))
        return self.brakes[limit] and self.guard.ledger.spells[account, limit] > BRAKE * error

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        if not self.guarded:
            let_through(journal, now.t)
            return
        account, excesses = history.groups[now.t], self.steering.excesses
        backlog = self.guard.backlog[account]
        for limit in range(len(self.amounts)):
            self.guard.cushions[limit] = CUSHION * excesses.open_error(account, limit, backlog)
            self.guard.ramps[limit] = (
                RAMP * excesses.long_run_error(account, limit) * excesses.is_ratio(limit)
            )
            if self.trips(account, limit):
                self.guard.propose(rules, now, history, journal, 0.0)
                return
        self.guard.restrain(rules, now, history, journal)

    def book(self, now: Round, history: History, journal: Journal) -> None:
        self.guard.book(now.t, history, journal)

    def give_up(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        self.guard.release(now.t, history, journal)

    def learn(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> None:
        t, account = now.t, history.groups[now.t]
        if self.grouped and self.steering.excesses.ledger.rounds[account] == 0:
            self.meet(history.series[t])
        number = history.rounds[t]
        if number != self.steering.excesses.gathering[account]:
            self.steer(account)
        self.scales.learn(account, rules, now, history)
        rules.realise(now, history, journal.wanted[t], self.amounts, self.bases)
        self.steering.learn(account, number, self.amounts, self.bases, journal.shares[t])
        self.heard_at[account] = history.times[t]
        if self.guarded:
            rules.retreat(now, journal.wanted[t], 0.0, self.safe)
            rules.realise(now, history, self.safe, self.amounts, self.bases)
            add_scaled(1.0, self.amounts, self.guard.safe_amounts[account])
            rules.realise(now, history, journal.decisions[t], self.amounts, self.bases)
        self.guard.close(t, history, journal, self.amounts, self.bases)

    def meet(self, series: int) -> None:
        """Count a new account. Series are numbered as they first appear."""
        self.met[0] += 1
        if series > self.last_series[0]:
            self.series[0] += 1
            self.last_series[0] = series
        self.steering.groups[0] = self.met[0] / self.series[0]

    def strained(self, group: int, limit: int) -> bool:
        return bool(self.steering.log_prices[group, limit] > STRAINED)

    def stance(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> Stance:
        account, limits = int(history.groups[now.t]), range(len(self.amounts))
        binding = self.steering.log_prices[account] > SLACK * self.steering.lowest
        if not self.guarded or journal.shares[now.t] == 1:
            return Stance(binding.tolist())
        if any(tripped := [self.trips(account, limit) for limit in limits]):
            return Stance((binding | tripped).tolist(), "brake")
        with np.errstate(all="ignore"):
            self.guard.propose(rules, now, history, journal, 1.0)
            refused = [self.guard.refuses(journal, now.t, limit) for limit in limits]
        return Stance((binding | refused).tolist(), "guard")

    def with_room(self, rounds: int, groups: int) -> "Auto":
        return self._replace(
            steering=steering_with_room(self.steering, rounds, groups),
            guard=guard_with_room(self.guard, rounds, groups),
            heard_at=grown(self.heard_at, groups),
            scales=scales_with_room(self.scales, groups),
        )


def auto(
    limits: Sequence[Limit],
    variables: int,
    *,
    guarded: bool,
    proved: bool,
    grouped: bool,
    every: str | int | None,
) -> Auto:
    count, proved = len(limits), proved and guarded
    return Auto(
        steering=new_steering(
            limits, guarded and not proved, GUARDED_MARGIN if guarded else UNGUARDED_MARGIN
        ),
        guard=new_guard(limits, every, proved),
        guarded=guarded,
        brakes=np.array([limit.brakes for limit in limits], bool),
        grouped=grouped,
        met=ints(1),
        series=ints(1),
        last_series=ints(1, fill=-1),
        heard_at=np.zeros(0),
        scales=new_account_scales(count),
        amounts=np.zeros(count),
        bases=np.zeros(count),
        overdrafts=np.zeros(count),
        credits=np.zeros(count),
        safe=np.zeros(variables),
    )
