"""What a single condition does to the series, learnt from its first few rounds, which no regression could.

A condition is one value of a known flag or category, or one phase of a season. It is *closed* once its values
have been zero more often in a row than the share of zeros around them explains, as on a shop's Sundays. And
if one of its first values is wild, that is taken for its *effect*, as with a new kind of customer, and not
for an accident.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import compiled, kernel
from keepunder.learning.calendar import SEASONS, Calendar
from keepunder.learning.columns import CODES

CLOSED = 8.0  # nats: chance gives such a run of zeros once in 3,000
MOST_EVIDENCE = 2.5  # from one zero, so that it takes four
SHARE_MEMORY = 16  # rounds: short, so that zeros on all days soon count against none of them
NOVEL = 3  # a condition's first values: later, a wild one is more likely an outlier than its effect
EFFECT_MEMORY = 64  # its values, by when the regressions have taken over


@compiled
class Conditions(NamedTuple):
    """The arrays from `evidence` to `effects` have an entry for each condition."""

    starts: Ints  # where the conditions of each known column begin, then those of each season, then their end
    evidence: Floats  # of being closed: the sum of -log(share of zeros), over its present run of zeros
    last_rows: Ints
    visits: Ints
    effects: Floats  # on the adjusted series
    zero_share: Floats  # one number
    holding: Ints  # scratch

    def find(self, history: History, calendar: Calendar, row: int) -> int:
        """List in `holding` the conditions that hold in the row, and return their number."""
        count, columns = 0, len(self.starts) - 1 - SEASONS
        for source in range(columns + SEASONS):
            size = self.starts[source + 1] - self.starts[source]
            if size:
                is_column = source < columns
                code = (
                    history.known[row, source]
                    if is_column
                    else calendar.phase(history, row, source - columns)
                )
                if 0 <= code < size and code == int(code):
                    self.holding[count] = self.starts[source] + int(code)
                    count += 1
        return count

    def effect(self, count: int) -> tuple[float, float]:
        """Of the conditions found, or NaN if one is closed; and its variance, over the noise's."""
        effect, variance = 0.0, 0.0
        for condition in self.holding[:count]:
            effect += math.nan if self.evidence[condition] >= CLOSED else self.effects[condition]
            if self.effects[condition]:
                variance += 2 / self.visits[condition]  # twice a mean's, since the noise may be its own too
        return effect, variance

    def count_zeros(self, count: int, row: int, value: float) -> None:
        """A stretch of rows counts once. One day open, after many closed, is undone by one more zero."""
        for condition in self.holding[:count]:
            if value != 0:
                self.evidence[condition] = CLOSED - 1 if self.evidence[condition] >= CLOSED else 0.0
            elif self.last_rows[condition] != row - 1:
                self.evidence[condition] += min(-math.log(self.zero_share[0]), MOST_EVIDENCE)
            self.last_rows[condition] = row
        self.zero_share[0] += (max(value == 0, 1e-9) - self.zero_share[0]) / min(row + 2, SHARE_MEMORY)

    def explain(self, count: int, error: float, wild: bool) -> bool:
        """Learn the effects of the columns' conditions. Tell whether one takes all of a wild error."""
        explained = False
        for condition in self.holding[:count]:
            if condition < self.starts[-1 - SEASONS]:
                self.visits[condition] += 1
                if wild and not explained and self.visits[condition] <= NOVEL:
                    self.effects[condition] += error
                    explained = True
                elif self.effects[condition] and not wild:
                    self.effects[condition] += error / min(self.visits[condition], EFFECT_MEMORY)
        return explained


@kernel
def leave_out_closed(
    conditions: Conditions, history: History, calendar: Calendar, rows: Ints, effects: Floats
) -> None:
    """Mark those of the rows that fall under a condition which has since proved closed."""
    for row in rows:
        if np.isnan(conditions.effect(conditions.find(history, calendar, row))[0]):
            effects[row] = np.nan


def new_conditions(layout: Layout) -> Conditions:
    """A column of numbers has the conditions 0 and 1."""
    starts = np.cumsum(
        [0, *(CODES if name in layout.categories else 2 for name in layout.known), *[0] * SEASONS]
    )
    count = starts[-1]
    return Conditions(
        starts, np.zeros(count), ints(count), ints(count), np.zeros(count), np.full(1, 0.5), ints(len(starts))
    )


def with_seasons(conditions: Conditions, before: Ints, periods: Ints) -> Conditions:
    """The seasons keep what was learnt of their phases, up to the first whose period has changed."""
    ends = conditions.starts[-1 - SEASONS] + np.cumsum(periods)
    kept = conditions.starts[-1 - SEASONS + int(np.cumprod(before == periods).sum())]
    arrays = {
        name: grown(getattr(conditions, name)[:kept], ends[-1])
        for name in ("evidence", "last_rows", "visits", "effects")
    }
    return conditions._replace(starts=np.r_[conditions.starts[:-SEASONS], ends], **arrays)
