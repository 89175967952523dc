"""A shelf that is carried over, as the loop sees it.

A decision holds the order and all that it was made from. So the next one follows from it and the sales, and
a saved record needs nothing else to be counted again.
"""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, TOO_EARLY, UNSOLVED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy, fill, kernel
from keepunder.problems.bounds.terms import tidy
from keepunder.problems.replenish.fits import starting_terms
from keepunder.problems.replenish.ordering import LATER, Ordering, margin_of
from keepunder.problems.replenish.places import (
    AVAILABLE,
    CENTRE,
    EXPECTED_LOST,
    HOLDING,
    INCOMING,
    LEAD,
    ORDER,
    SHORTAGE,
    SINCE,
    STOCKOUT_CHANCE,
    WAIT,
    WHOLE,
)

TERMS = (LEAD, HOLDING, SHORTAGE)
WARM_UP = 4  # rounds. Stock that is bought on fewer is a guess, and a slow mover keeps it for years.


@compiled
class ShelfRules(NamedTuple):
    ordering: Ordering
    terms: Floats  # the lead time and the two costs,
    columns: Ints  # or the known columns that give them; -1 for none
    position: int  # the first of the known columns that hold a real position
    pack: float  # 0 for none
    rates: Floats  # for each limit
    by_amount: Flags  # whether it limits the share of demand that is lost, and not the share of rounds

    def advise(
        self,
        now: Round,
        history: History,
        samples: Samples,
        quote: Quote,
        proposals: Floats,
        multipliers: Floats,
    ) -> int:
        if len(samples.answers) == 0:  # the context alone does not do
            return UNSOLVED
        decision, known = proposals[0], history.known[now.t]
        self.carry_over(now, history, decision)
        for term, place in enumerate(TERMS):
            if self.columns[term] >= 0 and not np.isnan(known[self.columns[term]]):
                decision[place] = known[self.columns[term]]
        is_real = not np.isnan(known[self.position])
        if history.rounds[now.t] < WARM_UP and not is_real:
            return TOO_EARLY
        if is_real:
            _take_position(known[self.position :], decision)
        if np.isnan(now.context[CENTRE] + decision[LEAD] + decision[HOLDING] + decision[SHORTAGE]):
            return TOO_EARLY
        lead = int(decision[LEAD])
        decision[WAIT] = 0 if is_real else min(decision[WAIT], lead)

        ordering, piece = self.ordering, now.context[WHOLE]
        fans = samples.answers[now.t - samples.first, : lead + 1 + LATER]
        ordering.paths.draw(fans[: lead + 1], piece > 0)
        ordering.project(decision[AVAILABLE], decision[INCOMING:], lead)
        margin = margin_of(fans, self.price(now, decision) / decision[HOLDING], piece)
        decision[ORDER] = tidy(ordering.order(margin, self.pack))
        lost, chance = ordering.shortfall(decision[ORDER])
        now.context[EXPECTED_LOST], now.context[STOCKOUT_CHANCE] = np.float32(lost), np.float32(chance)
        decision[INCOMING + lead - 1 if lead else AVAILABLE] += decision[ORDER]
        return ADVISED

    def carry_over(self, now: Round, history: History, decision: Floats) -> None:
        """The shelf as the last round left it. Sales that are not known count as the forecast."""
        last = now.t - int(now.context[SINCE])
        if last == now.t or np.isnan(now.played[last, ORDER]):
            fill(decision, 0.0)
            copy(self.terms, decision[LEAD:])
            decision[WAIT] = np.inf
            return
        before, sold = now.played[last], np.nan_to_num(np.rint(now.context[CENTRE]))
        if history.scored_at[last] <= history.rows[now.t]:
            sold = history.recorded(last)
        copy(before, decision)
        copy(before[INCOMING + 1 :], decision[INCOMING:])
        decision[ORDER], decision[WAIT], decision[-1] = 0.0, max(before[WAIT] - 1, 0.0), 0.0
        decision[AVAILABLE] = tidy(max(before[AVAILABLE] - sold, 0.0) + before[INCOMING])

    def price(self, now: Round, decision: Floats) -> float:
        """Of a lost sale. An account's first order has only its own forecast to set a limit's price by."""
        price = decision[SHORTAGE]
        for limit, by_amount in enumerate(self.by_amount):
            if np.isnan(now.prices[limit]):
                cost, size = starting_terms(now.context, decision, by_amount)
                now.prices[limit] = cost / (self.rates[limit] * size) if size > 0 else 0.0
            price += now.prices[limit]
        return price

    def finish(self, now: Round, decision: Floats) -> None:
        pass

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        """There is one expert, so nothing to weigh."""
        fill(losses, 0.0)

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        """The keeper goes by the forecasts, since many items have sold nothing yet."""
        fill(spans, 1.0)

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        demand, counts = history.outcomes[now.t, 0], decision[WAIT] == 0
        lost = max(tidy(demand - decision[AVAILABLE]), 0.0)
        for limit, by_amount in enumerate(self.by_amount):
            amounts[limit] = counts * (lost if by_amount else np.sign(lost))
            bases[limit] = counts * (demand if by_amount else 1.0)
        left = max(decision[AVAILABLE] - history.recorded(now.t), 0.0)
        return decision[HOLDING] * left + decision[SHORTAGE] * lost if counts else np.nan

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        """No order can change what its own round loses, so there is no guard to ask."""
        fill(amounts, 0.0)
        fill(bases, 0.0)

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        copy(wanted, decision)

    def with_room(self, rows: int) -> "ShelfRules":
        return self


@kernel
def _take_position(position: Floats, decision: Floats) -> None:
    """It has what is on hand, and then what is due in this round and each one after it."""
    fill(decision[INCOMING:], 0.0)
    decision[AVAILABLE] = position[0]
    for rounds, due in enumerate(position[1:]):
        decision[INCOMING + rounds - 1 if rounds else AVAILABLE] += 0.0 if np.isnan(due) else due
