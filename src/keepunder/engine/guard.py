"""The guard: where there is a safe decision, it holds the limits when prices do not.

It is a budget filter, as in conservative bandits (Wu, Shariff, Lattimore and Szepesvári, 2016): it plays the
largest share of the way from the safe decision to the wanted one whose worst excess fits the budget.

With a proof (a worst case that is stated, or that needs no statement) it lets a decision through only if the
budget covers its worst case, and that of every round still open. The limit then holds after every round of
every sequence.

Without one the worst case is a presumption, and serves only as a cushion to keep in hand. An open round is
expected to spend its own allowance, less what the guard withheld. A shortage is made up over a few times the
delay, and no decision is more cautious than it needs to be to earn nearly all that caution can.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, each_grown, ints
from keepunder.engine.allowances import Allowances, allowances_with_room, new_allowances
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.ledger import CVAR, DEVIATION, LARGEST, TOTAL, Ledger, empty_ledger, ledger_with_room
from keepunder.engine.parts import Rules
from keepunder.engine.periods import WHOLE_RUN, WINDOW, Period, period_of
from keepunder.jit import compiled
from keepunder.limits import Limit

HALVINGS = 20  # of the bisection for the largest allowed share: to a millionth
ENOUGH = 0.9  # of what the safe decision earns: the last tenth would cost the most, and hardly shorten a debt
PATIENCE = 2.5  # delays, over which a shortage is made up. Below 2 / pi, such a feedback would oscillate.
FORGETTING = 20.0  # delays, in which a backlog of open cells is forgotten: a few late ones fade
WHOLE, PERIOD = range(2)  # the two budgets that a decision must fit
NEAR, FAR = range(2)  # the ends of an anchor's range


@compiled
class Guard(NamedTuple):
    """Every decided cell must be `book`ed, and `close`d when it settles. All work is O(1) a cell."""

    ledger: Ledger  # of the decisions that were played
    allowances: Allowances
    proved: bool
    certain: Flags  # for each limit
    open_cells: Ints  # for each account,
    backlog: Floats  # and about the most that have been open at once, lately
    withheld: Floats  # the open cells' summed shares of the safe decision
    reserved: Floats  # account x limit x 2: the open cells' charges, at the nearest and farthest anchor
    safe_amounts: Floats  # account x limit: what the safe decision would have come to, summed
    cushions: Floats  # for each limit, without a proof: what to keep in hand for the open cells' luck
    ramps: Floats  # and the run's budget below which caution sets in, if that is more than a worst case
    anchors: Floats  # scratch, budget x limit:
    ceilings: Floats  # the most that the decision's worst excess may be,
    least: Floats  # and without a proof, the worst excess of the safe decision
    most: Floats  # and of the wanted one

    def has_periods(self) -> bool:
        return self.allowances.period.unit != WHOLE_RUN

    def book(self, t: int, history: History, journal: Journal) -> None:
        account = history.groups[t]
        self.open_cells[account] += 1
        self.backlog[account] = max(self.backlog[account], self.open_cells[account])
        if self.has_periods():
            self.allowances.book(history, t)
        self.reserve(t, account, journal, 1.0)

    def release(self, t: int, history: History, journal: Journal) -> None:
        """Close a cell that counts toward nothing."""
        account = history.groups[t]
        self.open_cells[account] -= 1
        self.backlog[account] -= 1 / FORGETTING
        self.reserve(t, account, journal, -1.0)

    def close(self, t: int, history: History, journal: Journal, amounts: Floats, bases: Floats) -> None:
        self.release(t, history, journal)
        account, allowances = history.groups[t], self.allowances
        self.ledger.record(account, amounts, bases)
        if self.has_periods():
            allowances.pace.add(account, history.times[t])
            for limit, anchor in enumerate(allowances.anchors):
                excess = self.ledger.excess(limit, amounts[limit], bases[limit], anchor)
                allowances.charge(account, t, limit, excess)

    def reserve(self, t: int, account: int, journal: Journal, sign: float) -> None:
        if not self.proved:
            self.withheld[account] += sign * (1 - journal.shares[t])
            return
        for limit in range(len(self.certain)):
            for end in range(2):
                charge = self.open_charge(journal, t, limit, end * self.farthest_anchor(limit))
                total = self.reserved[account, limit, end] + sign * charge
                self.reserved[account, limit, end] = total if self.open_cells[account] else 0.0
            if self.has_periods():
                charge = self.open_charge(journal, t, limit, self.allowances.anchors[limit])
                self.allowances.charge(account, t, limit, sign * charge)

    def open_charge(self, journal: Journal, t: int, limit: int, anchor: float) -> float:
        """An open cell earns no credit, since it may never be scored, unless it counts all the same."""
        excess = self.worst_excess(journal, t, limit, anchor)
        return excess if excess > 0 or self.certain[limit] else 0.0

    def farthest_anchor(self, limit: int) -> float:
        measure, bound = self.ledger.measures[limit], self.ledger.bounds[limit]
        return bound if measure == CVAR else -bound / 2 if measure == DEVIATION else 0.0

    def worst_anchor(self, account: int, limit: int) -> float:
        anchor = self.ledger.anchor(account, limit)
        # For a deviation, amounts have either sign.
        return -abs(anchor) if self.ledger.measures[limit] == DEVIATION else anchor

    def worst_excess(self, journal: Journal, t: int, limit: int, anchor: float) -> float:
        return self.ledger.excess(
            limit, journal.worst_amounts[t, limit], journal.worst_bases[t, limit], anchor
        )

    def credit(self, account: int, limit: int, anchor: float) -> float:
        """What the safe decision has earned in a round, on average."""
        rounds = max(self.ledger.rounds[account], 1)
        amount, base = self.safe_amounts[account, limit] / rounds, self.ledger.bases[account, limit] / rounds
        return max(-self.ledger.excess(limit, amount, base, anchor), 0.0)

    def whole_budget(self, account: int, limit: int) -> float:
        """What is left of the run's budget. Under `--every` only a proof keeps that one too."""
        if self.ledger.measures[limit] == LARGEST:
            return 0.0
        if self.has_periods() and (not self.proved or self.ledger.measures[limit] == TOTAL):
            return np.inf
        # The charges are convex in the anchor, so they lie under the chord between its two ends.
        near, far = self.reserved[account, limit, NEAR], self.reserved[account, limit, FAR]
        anchor = self.worst_anchor(account, limit)
        along = anchor / self.farthest_anchor(limit) if anchor else 0.0
        return -self.ledger.overdraft(account, limit) - (near + along * (far - near))

    def period_budget(self, t: int, history: History, limit: int, sure_credit: float) -> float:
        """What is left in the cell's period, if the safe decision is sure to earn that much in a round."""
        if not self.has_periods() or self.ledger.measures[limit] == LARGEST:
            return np.inf
        allowances, credit = self.allowances, sure_credit
        allowances.enter(history, t)
        if not allowances.proved:
            credit = max(credit, self.credit(history.groups[t], limit, allowances.anchors[limit]))
        lump = self.ledger.bounds[limit] if self.ledger.measures[limit] == TOTAL else 0.0
        return lump + allowances.budget(history, t, limit, credit)

    def budget(self, t: int, history: History, limit: int) -> float:
        """The excess that the cell may have, with nothing advanced that needs the rules' word."""
        return min(self.whole_budget(history.groups[t], limit), self.period_budget(t, history, limit, 0.0))

    def propose(self, rules: Rules, now: Round, history: History, journal: Journal, share: float) -> None:
        """Write that share of the wanted decision into the journal, with its worst case."""
        t = now.t
        journal.shares[t] = share
        rules.retreat(now, journal.wanted[t], share, journal.decisions[t])
        rules.worst(now, history, journal.decisions[t], journal.worst_amounts[t], journal.worst_bases[t])

    def set_ceilings(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        t, account, limits = now.t, history.groups[now.t], len(self.certain)
        self.propose(rules, now, history, journal, 0.0)
        for limit in range(limits):
            self.anchors[WHOLE, limit] = self.worst_anchor(account, limit)
            for budget in range(2):
                excess = self.worst_excess(journal, t, limit, self.anchors[budget, limit])
                self.least[budget, limit] = excess if excess < 0 else 0.0
            self.ceilings[WHOLE, limit] = self.whole_budget(account, limit)
            self.ceilings[PERIOD, limit] = self.period_budget(t, history, limit, -self.least[PERIOD, limit])
        self.propose(rules, now, history, journal, 1.0)
        if not self.proved:
            for limit in range(limits):
                for budget in range(2):
                    self.most[budget, limit] = self.worst_excess(
                        journal, t, limit, self.anchors[budget, limit]
                    )
                    self.ease(account, budget, limit, journal.worst_bases[t, limit])

    def ease(self, account: int, budget: int, limit: int, base: float) -> None:
        """Ask of this cell only its part of a shortage, and no more than caution can earn."""
        if self.ledger.measures[limit] == LARGEST:  # no later round can make up for this one
            return
        least, most = self.least[budget, limit], self.most[budget, limit]
        anchor = self.anchors[budget, limit]
        credit = self.credit(account, limit, anchor)
        if self.ledger.rounds[account] == 0:
            credit = max(-self.ledger.excess(limit, 0.0, base, anchor), 0.0)
        # What cautious open cells are expected to earn counts now, or the same debt would be repaid twice.
        self.ceilings[budget, limit] += credit * self.withheld[account] - self.cushions[limit]
        span = most - least
        longer = max(self.ramps[limit] - span, 0.0) if budget == WHOLE else 0.0
        shortage = most + longer - self.ceilings[budget, limit]
        if 0 < shortage < np.inf and span > 0:
            others = PATIENCE * credit * max(self.backlog[account] - 1, 0.0)
            self.ceilings[budget, limit] = most - shortage * span / (span + longer + others)
        self.ceilings[budget, limit] = max(self.ceilings[budget, limit], ENOUGH * least)

    def refuses(self, journal: Journal, t: int, limit: int) -> bool:
        """Whether the decision in the journal is too much for this limit."""
        for budget in range(2):
            excess, ceiling = (
                self.worst_excess(journal, t, limit, self.anchors[budget, limit]),
                self.ceilings[budget, limit],
            )
            if not self.proved:  # a miss is all or nothing, but its chance is presumed to fall by degrees
                least, most = self.least[budget, limit], self.most[budget, limit]
                excess = min(excess, least + journal.shares[t] * (most - least))
            if not excess <= ceiling:
                return True
        return False

    def allows(self, journal: Journal, t: int) -> bool:
        refused = False
        for limit in range(len(self.certain)):
            refused |= self.refuses(journal, t, limit)
        return not refused

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        """Play the largest share of the wanted decision that is allowed."""
        self.set_ceilings(rules, now, history, journal)
        if self.allows(journal, now.t):
            return
        allowed, refused = 0.0, 1.0
        for _ in range(HALVINGS):
            share = (allowed + refused) / 2
            self.propose(rules, now, history, journal, share)
            if self.allows(journal, now.t):
                allowed = share
            else:
                refused = share
        self.propose(rules, now, history, journal, allowed)


def new_guard(limits: Sequence[Limit], every: str | int | None, proved: bool, hopes: bool = False) -> Guard:
    """If it `hopes`, a window's later rounds are presumed to earn as the past's did, whatever is proved.

    Where the safe decision is sure of no credit, nothing else could be played under a proof for windows.
    """
    period: Period = period_of(every)
    allowances = new_allowances(limits, period, proved and not (hopes and period.unit == WINDOW))
    count = len(limits)
    return Guard(
        ledger=empty_ledger(limits),
        allowances=allowances,
        proved=proved,
        certain=np.array([limit.certain for limit in limits], bool),
        open_cells=ints(0),
        backlog=np.zeros(0),
        withheld=np.zeros(0),
        reserved=np.zeros((0, count, 2)),
        safe_amounts=np.zeros((0, count)),
        cushions=np.zeros(count),
        ramps=np.zeros(count),
        anchors=np.array([np.zeros(count), allowances.anchors]),
        ceilings=np.zeros((2, count)),
        least=np.zeros((2, count)),
        most=np.zeros((2, count)),
    )


def guard_with_room(guard: Guard, cells: int, accounts: int) -> Guard:
    names = ("open_cells", "backlog", "withheld", "reserved", "safe_amounts")
    return guard._replace(
        ledger=ledger_with_room(guard.ledger, cells, accounts),
        allowances=allowances_with_room(guard.allowances, cells, accounts),
        **each_grown(guard, names, accounts),
    )
