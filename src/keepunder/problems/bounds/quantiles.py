"""The default experts. At given prices, the best bound on a sample is one of its quantiles.

The convex surrogate of every limit is the shortfall, so each price simply adds to the underage cost. The
newsvendor's critical fractile then gives the share of outcomes to let pass:

    tail = cost of slack / (cost of slack + cost of shortfall + prices)
"""

import math
from typing import NamedTuple

from keepunder.arrays import Floats
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, Quote
from keepunder.engine.samples import Samples
from keepunder.jit import compiled, kernel
from keepunder.jit.vectors import prefetch
from keepunder.problems.bounds.context import CENTRE, REACH_ABOVE, SCALE
from keepunder.problems.bounds.tails import FEWEST_PEAKS, tail_quantile
from keepunder.problems.bounds.terms import PRICED_SHARE, Terms

LUMP = 6.0  # about the largest of some hundred exponential lumps, over their mean
FEWEST = (
    2 * FEWEST_PEAKS
)  # errors, or the tail would be most of them; on fewer, they are taken as exponential


@compiled
class Quantiles(NamedTuple):
    terms: Terms

    def advise(
        self, now: Round, samples: Samples, quote: Quote, proposals: Floats, multipliers: Floats
    ) -> int:
        terms = self.terms
        tail, everything = terms.tail(now, quote), samples.of(now.t, 0)[0]
        _fetch_tails(samples, now.t, tail)
        for i, side in enumerate(terms.sides):
            farthest = side * terms.safe(now, side)
            for expert in range(len(samples.starts)):
                rows, error = samples.of(now.t, expert)[0], -side * math.log(tail)
                if len(rows) >= FEWEST:
                    error = tail_quantile(samples.table, rows, everything, side, tail, terms.miss_rate())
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
        centre, scale = now.context[CENTRE], now.context[SCALE]
        # Twice a miss's mean size is about the scale. Lumpy demand, whose scale is as large as its mean, is
        # missed by more, as the largest error tells. In steady demand that error was an accident.
        lumpiness = scale / max(centre, scale)
        spans[0] = max(scale, min(now.context[REACH_ABOVE] / LUMP, LUMP * lumpiness * scale))
        for limit, by_amount in enumerate(terms.by_amount):
            if by_amount:
                spans[1 + limit] = terms.allowed_shortfall(limit, outcome)
            else:
                spans[1 + limit] = spans[0] / (PRICED_SHARE * terms.short_cost)

    def with_room(self, rows: int) -> "Quantiles":
        return self


@kernel
def _fetch_tails(samples: Samples, t: int, tail: float) -> None:
    """Another thread wrote the samples. Asked for one by one, they would take longer to come than to use."""
    for expert in range(len(samples.starts)):
        rows = samples.of(t, expert)[0]
        for depth in (0, int(tail * len(rows))):
            prefetch(rows, depth)
            prefetch(rows, len(rows) - 1 - depth)
