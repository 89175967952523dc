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
from keepunder.jit import compiled, kernel
from keepunder.problems.bounds.scout import CENTRE, REACH_ABOVE, SCALE
from keepunder.problems.bounds.terms import PRICED_SHARE, Terms

FEWEST = 12  # errors; on fewer, an expert takes them to have exponential tails
EXTREMES = 8  # the errors from which the tail beyond a sample is drawn


@compiled
class Quantiles(NamedTuple):
    terms: Terms

    def advise(
        self, now: Round, samples: Samples, quote: Quote, proposals: Floats, multipliers: Floats
    ) -> int:
        terms = self.terms
        tail = terms.tail(now, quote)
        for i, side in enumerate(terms.sides):
            farthest = side * terms.safe(now, side)
            for expert in range(len(samples.starts)):
                rows, _ = samples.of(now.t, expert)
                enough = len(rows) >= FEWEST
                error = tail_quantile(samples.table, rows, side, tail) if enough else -side * math.log(tail)
                bound = now.context[CENTRE] + now.context[SCALE] * error
                proposals[expert, i] = max(side * min(side * bound, farthest), terms.floor(now))
        return ADVISED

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
                spans[1 + limit] = spans[0] / (PRICED_SHARE * terms.short_cost)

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
