"""Keeps an alarm's limits: each sets a cut on the scores, and the guard has the last word."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.guard import Guard, guard_with_room, new_guard
from keepunder.engine.history import History
from keepunder.engine.journal import Journal, Round
from keepunder.engine.parts import Quote, Rules, Stance
from keepunder.engine.periods import WINDOW, period_of
from keepunder.jit import clip, compiled
from keepunder.jit.chance import GOLDEN
from keepunder.learning.scoring.ensemble import INCIDENTS, USUAL
from keepunder.learning.scoring.odds import SURE, logit, probability
from keepunder.limits import Limit
from keepunder.problems.alarm import (
    ALARM,
    ESTIMATED,
    FALSE_ALARMS,
    MAX_ALARMS,
    NEEDED,
    PRECISION,
    RECALL,
    SCORE,
)
from keepunder.problems.alarm.allowance import FOR_PRECISION, FOR_RECALL, GUARDED, Balance
from keepunder.problems.alarm.arrivals import Arrivals, arrivals_with_room, new_arrivals
from keepunder.problems.alarm.cuts import MEMORY, STEP, Cuts, Offer, bounded, cuts_with_room, new_cuts
from keepunder.problems.alarm.labelling import Labelling, labelling_with_room, new_labelling
from keepunder.problems.alarm.terms import Terms

LAST_ALARMS = 2.0  # with b false alarms in hand, one needs this / b times the usual odds, since an incident
# that begins on an empty budget earns none, and is missed to its end
LEAST_ODDS = 0.01  # of the usual ones: below it no alarm is raised, however much budget is left
UNTAUGHT_AGE = 50.0  # rounds: the scores given before any incident is known are soon forgotten
DEAREST = 50.0  # times a risk's gain: the highest price shown, lest a few empty budgets swamp the mean
DEEP_DEBT = 2.0  # standard deviations of the budget, beyond which bad luck no longer explains a debt
TRUSTED = 30  # incidents to learn from before precision rests on the scores: the first high ones run too high


@compiled
class AlarmKeeper(NamedTuple):
    terms: Terms
    guard: Guard
    cuts: Cuts
    labelling: Labelling
    arrivals: Arrivals
    ages: Floats  # for each account: its rounds, of which those before any incident count for few
    refunds: Floats  # for each account: how many of its open alarms are expected to prove true
    unit: Floats  # one number: the first weight above 0
    last_cut: Ints  # one number: the last round whose cuts were set
    binding: Floats  # for each limit: the chance of an incident at which it cut that round
    amounts: Floats  # scratch, for each limit
    bases: Floats

    def quote(self, now: Round, group: int) -> Quote:
        """The experts need no prices."""
        return Quote(now.prices, now.prices, now.prices, 0.0)

    def settle(self, now: Round, multipliers: Floats) -> None:
        pass

    def excess(self, limit: int, alarm: float, label: float, weight: float) -> float:
        amount, base = self.terms.charge(limit, alarm, label, weight)
        return self.guard.ledger.excess(limit, amount, base, 0.0)

    def ranks_by_odds(self, limit: int) -> bool:
        """Else by weight times chance, since every alarm costs the same. Without weights the two agree."""
        return self.terms.weights < 0 or self.terms.kinds[limit] in (FALSE_ALARMS, PRECISION)

    def log_weight(self, weight: float) -> float:
        return math.log(weight / self.unit[0]) if weight > 0 else -math.inf

    def offer(self, limit: int, chance: float, weight: float, tie_break: float) -> Offer:
        risk = 0.0 if self.terms.kinds[limit] == RECALL else 1.0
        merit = self.log_weight(weight) + (logit(chance) if self.ranks_by_odds(limit) else math.log(chance))
        safe = self.excess(limit, 1 - risk, chance, weight)
        cost, size = (
            self.excess(limit, risk, chance, weight) - safe,
            self.excess(limit, risk, 1 - risk, weight),
        )
        return Offer((2 * risk - 1) * bounded(merit) + tie_break, cost, -safe, size)

    def chance_needed(self, limit: int, cut: float, weight: float) -> float:
        """The cut as a chance of an incident, for a round of this weight."""
        if weight == 0:
            return 1.0
        merit = clip(
            (-cut if self.terms.kinds[limit] == RECALL else cut) - self.log_weight(weight), -SURE, SURE
        )
        chance = probability(merit) if self.ranks_by_odds(limit) else min(math.exp(merit), 1.0)
        return (
            min(chance, 1 - self.guard.ledger.bounds[limit])
            if self.terms.kinds[limit] == PRECISION
            else chance
        )

    def allowance(self, t: int, history: History, limit: int) -> float:
        """What the risks of a round like this one may cost, on average."""
        account, kind, guarded = history.groups[t], self.terms.kinds[limit], self.terms.is_guarded(limit)
        period, to_come = self.arrivals.usual(account), self.arrivals.to_come(account)
        earnings, risk = self.cuts.earnings[account, limit], self.cuts.rounds_a_risk(account, limit)
        if guarded and self.arrivals.period.unit == WINDOW:  # an alarm's cost comes back a window later
            alarms = self.guard.ledger.bounds[limit] if kind == MAX_ALARMS else period / risk
            return max(self.guard.budget(t, history, limit), 1.0) * math.sqrt(1 + alarms) / period
        if kind == MAX_ALARMS:  # with none left, the usual pace shows which alarms are being withheld
            left = self.guard.budget(t, history, limit)
            return left / to_come if left >= 1 else self.guard.ledger.bounds[limit] / period
        budget = self.guard.budget(t, history, limit) if guarded else self.guard.whole_budget(account, limit)
        variance, waiting = self.cuts.long_run_variance(account, limit), self.guard.open_cells[account]
        balance = Balance(budget, earnings, variance, risk, self.ages[account], float(waiting))
        if guarded:
            return balance.guarded_allowance(to_come)
        if kind == RECALL:
            return balance.floor_allowance(FOR_RECALL, period)
        return balance.floor_allowance(FOR_PRECISION, period)

    def deposit(self, account: int, limit: int) -> tuple[float, float]:
        """The guard counts a true alarm as false until its label comes, which is felt if that takes long.

        Return the share of a true alarm that is therefore reckoned a cost, and what comes back in a round.
        """
        waiting = self.guard.open_cells[account]
        span = waiting + GUARDED.risks / self.guard.ledger.bounds[limit]
        return waiting / span, self.refunds[account] / span

    def is_credible(self, now: Round, account: int, limit: int, chance: float) -> bool:
        """Whether a score may be believed by a floor on precision. A deep debt shows that they run high."""
        if now.context[INCIDENTS] < TRUSTED:
            return self.labelling.is_selective(account)  # else no label would ever come
        spread = math.sqrt(self.guard.ledger.variations[account, limit] + 1)  # at least one alarm's
        beyond = -self.guard.whole_budget(account, limit) / spread - DEEP_DEBT
        return beyond <= 0 or logit(chance) > logit(1 - self.guard.ledger.bounds[limit]) + beyond

    def set_cuts(self, now: Round, history: History, wanted: Floats) -> None:
        """Set the round's cuts and prices, and write whether an alarm is wanted."""
        t, account, weight = now.t, history.groups[now.t], self.terms.weight(history, now.t)
        chance, tie_break = wanted[SCORE], ((t + 1) * GOLDEN % 1 - 0.5) * STEP
        self.last_cut[0], self.unit[0] = t, self.unit[0] or weight
        self.arrivals.note(account, history.times[t])
        age = self.ages[account] + 1
        self.ages[account] = age if now.context[INCIDENTS] else min(age, UNTAUGHT_AGE)
        least = 0.0 if self.terms.seeks_silence() else probability(now.context[USUAL] + math.log(LEAST_ODDS))
        alarm = weight > 0 and chance > least
        now.context[NEEDED], now.context[ESTIMATED] = least, 0.0
        for limit, kind in enumerate(self.terms.kinds):
            offer, rate = self.offer(limit, chance, weight, tie_break), (MEMORY + 1) / (age + MEMORY)
            if kind == MAX_ALARMS:  # the budget lapses with the period, so it is its own rounds that compete
                rate = min(max(rate, 2 / self.arrivals.usual(account)), max(rate, 1 / UNTAUGHT_AGE))
            deposit, refund = self.deposit(account, limit) if kind == FALSE_ALARMS else (0.0, 0.0)
            self.cuts.add(account, limit, offer, deposit * chance, rate)
            cut = self.cuts.cut(account, limit, self.allowance(t, history, limit) + refund)
            if kind == RECALL and self.guard.whole_budget(account, limit) < offer.size:
                cut = math.inf  # a miss could not be paid for
            raises = (offer.cost <= 0 or offer.merit > cut) != (kind == RECALL)
            alarm &= raises and (kind != PRECISION or self.is_credible(now, account, limit, chance))
            needed = self.binding[limit] = self.chance_needed(limit, cut, weight)
            now.context[NEEDED] = max(now.context[NEEDED], needed)
            now.prices[limit], now.anchors[limit] = self.price(limit, needed, weight), 0.0
            quiet, incident = self.excess(limit, raises, 0.0, weight), self.excess(limit, raises, 1.0, weight)
            mean, square = quiet + chance * (incident - quiet), quiet**2 + chance * (incident**2 - quiet**2)
            self.cuts.note(account, limit, mean, square, rate)
        wanted[ALARM] = alarm

    def price(self, limit: int, chance: float, weight: float) -> float:
        """What the objective gains for a unit of excess, at the cut."""
        gain = 1.0 if self.terms.kinds[limit] == RECALL else weight * chance
        return gain / max(self.offer(limit, chance, weight, 0.0).cost, gain / DEAREST, 1e-300)

    def refuses(self, now: Round, history: History, journal: Journal, limit: int) -> bool:
        """Whether the alarm in the journal must be withheld for this limit's sake."""
        if not self.terms.is_guarded(limit):
            return False
        if self.guard.refuses(journal, now.t, limit):
            return True
        if self.terms.kinds[limit] != FALSE_ALARMS:
            return False
        in_hand = self.guard.whole_budget(history.groups[now.t], limit)
        return logit(journal.decisions[now.t, SCORE]) < now.context[USUAL] + math.log(LAST_ALARMS / in_hand)

    def restrain(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        self.set_cuts(now, history, journal.wanted[now.t])
        self.guard.set_ceilings(rules, now, history, journal)
        for limit in range(len(self.amounts)):
            if journal.decisions[now.t, ALARM] and self.refuses(now, history, journal, limit):
                self.guard.propose(rules, now, history, journal, 0.0)

    def book(self, now: Round, history: History, journal: Journal) -> None:
        if self.last_cut[0] != now.t:  # a saved decision
            self.set_cuts(now, history, journal.wanted[now.t])
        self.guard.book(now.t, history, journal)
        decision = journal.decisions[now.t]
        self.refunds[history.groups[now.t]] += decision[ALARM] * decision[SCORE]

    def give_up(self, rules: Rules, now: Round, history: History, journal: Journal) -> None:
        self.learn(rules, now, history, journal, now.prices)

    def learn(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> None:
        t, account, decision = now.t, history.groups[now.t], journal.decisions[now.t]
        self.refunds[account] -= decision[ALARM] * decision[SCORE]
        self.labelling.note(account, decision[ALARM] == 1, history.has_outcome(t))
        now.context[ESTIMATED] = not history.has_outcome(t) and self.labelling.is_selective(account)
        rules.realise(now, history, decision, self.amounts, self.bases)
        self.guard.close(t, history, journal, self.amounts, self.bases)

    def strained(self, group: int, limit: int) -> bool:
        return False

    def stance(
        self, rules: Rules, now: Round, history: History, journal: Journal, multipliers: Floats
    ) -> Stance:
        binding = self.binding >= now.context[NEEDED]
        if journal.shares[now.t] == 1:
            return Stance(binding.tolist())
        with np.errstate(all="ignore"):
            self.guard.propose(rules, now, history, journal, 1.0)
            refused = [self.refuses(now, history, journal, limit) for limit in range(len(binding))]
        return Stance((binding | refused).tolist(), "guard")

    def with_room(self, rounds: int, groups: int) -> "AlarmKeeper":
        return self._replace(
            guard=guard_with_room(self.guard, rounds, groups),
            cuts=cuts_with_room(self.cuts, groups),
            labelling=labelling_with_room(self.labelling, groups),
            arrivals=arrivals_with_room(self.arrivals, groups),
            ages=grown(self.ages, groups),
            refunds=grown(self.refunds, groups),
        )


def alarm_keeper(terms: Terms, limits: Sequence[Limit], every: str | int | None) -> AlarmKeeper:
    """The guard also keeps the books of the unguarded limits, in which an open round counts as expected."""
    booked = [
        dataclasses.replace(limit, certain=kind != FALSE_ALARMS)
        for limit, kind in zip(limits, terms.kinds, strict=True)
    ]
    return AlarmKeeper(
        terms=terms,
        guard=new_guard(booked, every, proved=True, hopes=True),
        cuts=new_cuts(len(limits)),
        labelling=new_labelling(),
        arrivals=new_arrivals(period_of(every)),
        ages=np.zeros(0),
        refunds=np.zeros(0),
        unit=np.zeros(1),
        last_cut=ints(1, fill=-1),
        binding=np.zeros(len(limits)),
        amounts=np.zeros(len(limits)),
        bases=np.zeros(len(limits)),
    )
