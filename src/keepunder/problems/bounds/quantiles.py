"""The default experts. At given prices, the best bound on a sample is one of its quantiles.

Every limit's stand-in is the shortfall, so each price simply adds to its cost. The newsvendor's rule then
gives the share of outcomes to let pass: the cost of slack, over the costs of slack and shortfall together.
"""

import math
from typing import NamedTuple

from keepunder.arrays import Floats, Rows
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, kernel, total
from keepunder.problems.bounds.scout import CENTRE, REACH_ABOVE, SCALE
from keepunder.problems.bounds.terms import Terms

FIRST_SURCHARGE = 0.1  # the price on misses starts at this share of the objective's cost of a shortfall
FEWEST = 12  # errors; on fewer, an expert takes them to have exponential tails
EXTREMES = 8  # the errors from which the tail beyond a sample is drawn


@compiled
class Quantiles(NamedTuple):
    terms: Terms

    def advise(
        self, now: Round, samples: Samples, quote: Quote, proposals: Floats, multipliers: Floats
    ) -> int:
        terms = self.terms
        self.temper(now.prices, quote)
        tail = terms.slack_cost / (terms.slack_cost + terms.short_cost + total(now.prices))
        for i, side in enumerate(terms.sides):
            farthest = side * terms.safe(now, side)
            for expert in range(len(samples.starts)):
                rows, _ = samples.of(now.t, expert)
                enough = len(rows) >= FEWEST
                error = tail_quantile(samples.table, rows, side, tail) if enough else -side * math.log(tail)
                bound = now.context[CENTRE] + now.context[SCALE] * error
                proposals[expert, i] = max(side * min(side * bound, farthest), terms.floor(now))
        return ADVISED

    def temper(self, prices: Floats, quote: Quote) -> None:
        """Narrow the prices' swings, which would else pass in full to the share of outcomes let through.

        A price on misses needs least room: the objective alone already aims at the allowed share.
        """
        for limit, by_amount in enumerate(self.terms.by_amount):
            start = quote.scales[0] / quote.scales[1 + limit]
            prices[limit] = start * (prices[limit] / start) ** (0.6 if by_amount else 0.4)

    def stand_ins(self, now: Round, outcome: float, proposal: Floats, losses: Floats) -> None:
        terms = self.terms
        slack, short = terms.gaps(outcome, proposal)
        losses[0] = terms.slack_cost * slack + terms.short_cost * short
        for limit in range(len(terms.rates)):
            losses[1 + limit] = short

    def gauge(self, now: Round, outcome: float, spans: Floats) -> None:
        """Set where prices start. The size of a miss tells what share of misses a fill rate allows."""
        terms = self.terms
        spans[0] = max(now.context[SCALE], now.context[REACH_ABOVE] / 6)  # about twice a miss's mean size
        for limit, rate in enumerate(terms.rates):
            if terms.by_amount[limit]:
                spans[1 + limit] = 4 * rate * outcome / terms.slack_cost
            else:
                spans[1 + limit] = spans[0] / (FIRST_SURCHARGE * terms.short_cost)

    def with_room(self, rows: int) -> "Quantiles":
        return self


@kernel
def tail_quantile(table: Floats, rows: Rows, side: float, tail: float) -> float:
    """The error that a new one passes with the chance `tail`, on that side. The rows rise in error.

    Of n errors, the k-th from the edge is passed with a chance of k / (n + 1). Beyond the first, the tail
    is taken to be exponential, so that any level has a finite bound.
    """
    count = len(rows)
    edge, inward = (count - 1, -1) if side > 0 else (0, 1)
    depth = min(tail * (count + 1), count) - 1
    if depth >= 0:
        outer = table[rows[edge + inward * int(depth)], 0]
        inner = table[rows[edge + inward * math.ceil(depth)], 0]
        return outer + (depth - int(depth)) * (inner - outer)
    mean_excess = -table[rows[edge + inward * EXTREMES], 0]
    for i in range(EXTREMES):
        mean_excess += table[rows[edge + inward * i], 0] / EXTREMES
    return table[rows[edge], 0] - mean_excess * math.log(tail * (count + 1))
