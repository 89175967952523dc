"""The guard and the brake: where there is a safe decision, they hold the limits when prices do not.

The guard lets a decision through only if the budget saved so far covers its worst case, and that of every
round still open. If the worst case is true, the limit holds after every round of every sequence. The
brake plays safe during a long bad spell, however much was saved before it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.ledger import DEVIATION, Ledger, empty_ledger, ledger_with_room
from keepunder.engine.parts import Rules
from keepunder.engine.prices import Steering
from keepunder.jit import compiled
from keepunder.limits import Limit

BRAKE = 10.0  # the excess of a spell that trips the brake, in units of what chance would give the whole run
HALVINGS = 20


@compiled
class Guard(NamedTuple):
    ledger: Ledger  # of the decisions that were played
    waiting: Ints  # the rounds that were open when last looked at, in order
    counts: Ints  # how many those are, and how many rounds have been looked at
    anchors: Floats  # scratch, for each limit
    budgets: Floats

    def trips(self, steering: Steering, group: int, limit: int) -> bool:
        return self.ledger.spells[group, limit] > BRAKE * steering.chance(group, limit)

    def brakes(self, steering: Steering, group: int) -> bool:
        tripped = False
        for limit in range(len(self.budgets)):
            tripped |= self.trips(steering, group, limit)
        return tripped

    def list_open(self, t: int, journal: Journal) -> int:
        """Bring `waiting` up to date for round `t`, and return its length."""
        waiting, listed, count = self.waiting, self.counts[0], 0
        for row in range(self.counts[1], t):
            waiting[listed] = row
            listed += 1
        for i in range(listed):
            waiting[count] = waiting[i]
            count += journal.is_open[waiting[i]]
        self.counts[0], self.counts[1] = count, t
        return count

    def count_budgets(self, t: int, history: History, journal: Journal) -> None:
        """What is left once each open round has had its worst. It earns no credit: it may never be scored."""
        ledger, group, waiting = self.ledger, history.groups[t], self.waiting[: self.list_open(t, journal)]
        for limit in range(len(self.budgets)):
            anchor, budget = ledger.anchor(group, limit), -ledger.overdraft(group, limit)
            if ledger.measures[limit] == DEVIATION:
                anchor = -abs(anchor)  # the worst amount may come with either sign
            for row in waiting:
                if history.groups[row] == group:
                    budget -= max(0.0, self.worst_excess(journal, row, limit, anchor))
            self.anchors[limit], self.budgets[limit] = anchor, budget

    def worst_excess(self, journal: Journal, t: int, limit: int, anchor: float) -> float:
        return self.ledger.excess(
            limit, journal.worst_amounts[t, limit], journal.worst_bases[t, limit], anchor
        )

    def allows(self, rules: Rules, now: Round, history: History, journal: Journal, share: float) -> bool:
        """Write that share of the wanted decision into the journal, and tell whether the budgets cover it."""
        t = now.t
        journal.shares[t] = share
        rules.retreat(now, journal.wanted[t], share, journal.decisions[t])
        rules.worst(now, history, journal.decisions[t], journal.worst_amounts[t], journal.worst_bases[t])
        for limit in range(len(self.budgets)):
            if not self.worst_excess(journal, t, limit, self.anchors[limit]) <= self.budgets[limit]:
                return False
        return True

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal, most: float) -> None:
        """Play the largest share, up to `most`, that is allowed."""
        self.count_budgets(now.t, history, journal)
        if self.allows(rules, now, history, journal, most) or most == 0:
            return
        allowed, refused = 0.0, most
        for _ in range(HALVINGS):
            share = (allowed + refused) / 2
            if self.allows(rules, now, history, journal, share):
                allowed = share
            else:
                refused = share
        self.allows(rules, now, history, journal, allowed)


def new_guard(limits: Sequence[Limit]) -> Guard:
    count = len(limits)
    return Guard(empty_ledger(limits), ints(0), ints(2), np.zeros(count), np.zeros(count))


def guard_with_room(guard: Guard, rounds: int, groups: int) -> Guard:
    return guard._replace(
        ledger=ledger_with_room(guard.ledger, rounds, groups), waiting=grown(guard.waiting, rounds)
    )
