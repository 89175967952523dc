"""Bounds on a forecast, as the loop sees them. A decision begins with one number for each side."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.engine.journal import Round
from keepunder.engine.parts import TOO_EARLY, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, copy
from keepunder.problems.bounds.context import CENTRE, SCALE
from keepunder.problems.bounds.terms import Terms

# Without a worst case, the guard keeps this much in hand, and moves the bounds outward as it runs down:
PRESUMED_SHORTFALL = 5.0  # scales: about the largest of a thousand errors with moderately heavy tails
PRESUMED_MISSES = 2.0  # so the bounds widen before the last miss that the budget covers, not after it


class Response(Protocol):
    """How each expert turns its sample and the prices into bounds, and the convex losses behind that."""

    def advise(
        self, now: Round, samples: Samples, quote: Quote, proposals: Floats, multipliers: Floats
    ) -> int: ...

    def stand_ins(self, now: Round, outcome: float, proposal: Floats, losses: Floats) -> None: ...

    def gauge(self, now: Round, outcome: float, spans: Floats) -> None: ...

    def with_room(self, rows: int) -> Self: ...


@compiled
class BoundRules(NamedTuple):
    terms: Terms
    response: Response

    def advise(
        self,
        now: Round,
        history: History,
        samples: Samples,
        quote: Quote,
        proposals: Floats,
        multipliers: Floats,
    ) -> int:
        if np.isnan(now.context[CENTRE]):
            return TOO_EARLY
        return self.response.advise(now, samples, quote, proposals, multipliers)

    def finish(self, now: Round, decision: Floats) -> None:
        for i, side in enumerate(self.terms.sides):
            decision[i] = max(self.terms.rounded(now, side, decision[i], True), self.terms.floor(now))
        if len(self.terms.sides) == 2 and decision[0] > decision[1]:
            decision[0], decision[1] = decision[1], decision[0]

    def stand_ins(self, now: Round, history: History, proposal: Floats, losses: Floats) -> None:
        self.response.stand_ins(now, history.outcomes[now.t, 0], proposal, losses)

    def gauge(self, now: Round, history: History, spans: Floats) -> None:
        self.response.gauge(now, history.outcomes[now.t, 0], spans)

    def realise(
        self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats
    ) -> float:
        outcome = history.outcomes[now.t, 0]
        slack, short = self.terms.gaps(outcome, decision)
        self.charge(short, outcome, 1.0, amounts, bases)
        return self.terms.slack_cost * slack + self.terms.short_cost * short

    def worst(self, now: Round, history: History, decision: Floats, amounts: Floats, bases: Floats) -> None:
        """The worst outcome lies at a safe bound."""
        short = 0.0
        for i, side in enumerate(self.terms.sides):
            short = max(short, side * (self.terms.safe(now, side) - decision[i]))
        presumed = np.isnan(self.terms.worst_case)
        if presumed:
            short = min(short, PRESUMED_SHORTFALL * now.context[SCALE])
        outcome = decision[len(self.terms.sides) - 1] + short if short > 0 else 0.0
        self.charge(short, outcome, PRESUMED_MISSES if presumed else 1.0, amounts, bases)

    def charge(self, short: float, outcome: float, misses: float, amounts: Floats, bases: Floats) -> None:
        for limit, by_amount in enumerate(self.terms.by_amount):
            amounts[limit], bases[limit] = (short, outcome) if by_amount else (misses * np.sign(short), 1.0)

    def retreat(self, now: Round, wanted: Floats, share: float, decision: Floats) -> None:
        terms = self.terms
        copy(wanted, decision)
        for i, side in enumerate(terms.sides):
            far = terms.cautious(now, side, wanted[i], share)
            if share < 1 and side * wanted[i] < side * far:
                bound = terms.rounded(now, side, far + share * (wanted[i] - far), np.isnan(terms.worst_case))
                decision[i] = side * max(side * bound, side * wanted[i])

    def with_room(self, rows: int) -> "BoundRules":
        return self._replace(response=self.response.with_room(rows))
