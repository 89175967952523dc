"""No prices and no guard, as the classic strategies were published. Limits are measured, not kept."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.parts import Quote, Rules, Stance
from keepunder.engine.scales import Scales, new_scales
from keepunder.jit import compiled, copy, fill, kernel


@kernel
def let_through(journal: Journal, t: int) -> None:
    copy(journal.wanted[t], journal.decisions[t])
    journal.shares[t] = 1.0


@compiled
class Unpriced(NamedTuple):
    scales: Scales
    zeros: Floats

    def quote(self, now: Round, group: int) -> Quote:
        fill(now.prices, 0.0)
        fill(now.anchors, 0.0)
        return Quote(self.zeros, self.zeros, self.scales.means, 0.0)

    def settle(self, now: Round, multipliers: Floats) -> None:
        pass

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        let_through(journal, now.t)

    def book(self, now: Round, history: History, journal: Journal) -> None:
        pass

    def give_up(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        pass

    def learn(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> None:
        self.scales.learn(rules, now, history)

    def strained(self, group: int, limit: int) -> bool:
        return False

    def stance(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> Stance:
        return Stance(None)

    def with_room(self, rounds: int, groups: int) -> "Unpriced":
        return self


def unpriced(limits: int) -> Unpriced:
    return Unpriced(new_scales(limits), np.zeros(limits))
