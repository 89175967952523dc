"""The default method: shared prices steered by the ledger, then the brake and the guard."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.guard import Guard, guard_with_room, new_guard
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.parts import Quote, Rules
from keepunder.engine.prices import Steering, new_steering, steering_with_room
from keepunder.engine.scales import Scales, new_scales
from keepunder.jit import compiled
from keepunder.limits import Limit
from keepunder.methods.unpriced import let_through


@compiled
class Auto(NamedTuple):
    steering: Steering
    guard: Guard
    guarded: bool  # whether the problem has a safe decision
    scales: Scales
    amounts: Floats  # scratch, for each limit
    bases: Floats

    def quote(self, now: Round, group: int) -> Quote:
        for limit in range(len(now.prices)):
            steered = np.exp(self.steering.log_prices[group, limit])
            now.prices[limit] = self.scales.exchange_rate(limit) * steered
            now.anchors[limit] = self.steering.ledger.anchor(group, limit)
        return Quote(now.prices, now.prices, self.scales.means, 0.0)

    def settle(self, now: Round, multipliers: Floats) -> None:
        pass

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        if self.guarded:
            most = 0.0 if self.guard.brakes(self.steering, history.groups[now.t]) else 1.0
            self.guard.restrain(rules, now, history, journal, most)
        else:
            let_through(journal, now.t)

    def learn(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> None:
        group = history.groups[now.t]
        self.scales.learn(rules, now, history)
        rules.realise(now, history, journal.wanted[now.t], self.amounts, self.bases)
        self.steering.learn(group, self.amounts, self.bases)
        if self.guarded:
            rules.realise(now, history, journal.decisions[now.t], self.amounts, self.bases)
            self.guard.ledger.record(group, self.amounts, self.bases)

    def with_room(self, rounds: int, groups: int) -> "Auto":
        steering = steering_with_room(self.steering, rounds, groups)
        return self._replace(steering=steering, guard=guard_with_room(self.guard, rounds, groups))


def auto(limits: Sequence[Limit], guarded: bool) -> Auto:
    count = len(limits)
    return Auto(
        new_steering(limits), new_guard(limits), guarded, new_scales(count), np.zeros(count), np.zeros(count)
    )
