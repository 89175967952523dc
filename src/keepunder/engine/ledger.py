"""The accounts of what happened: each limit's figure, in each group, exactly as the user stated it.

Every limit is brought to one form, "the rounds' excesses sum to at most zero":

    ratio       amount - bound * base
    CVaR        anchor + max(amount - anchor, 0) / tail - bound     (Rockafellar and Uryasev, 2000)
    deviation   (amount - anchor)**2 - bound**2

The last two hold if the sum is at most zero at any one anchor, the same for all rounds. The sum is least
at the value at risk, or at the mean. Summing each round's excess at its own anchor would prove nothing.

A total has its whole budget from the start, so a round's excess is its amount. A ceiling on the largest
amount saves up nothing: each round must meet it alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.tail import admit
from keepunder.jit import clip, compiled, fill, kernel
from keepunder.limits import Limit, Measure

RATIO, CVAR, DEVIATION, TOTAL, LARGEST = map(int, Measure)


@compiled
class Ledger(NamedTuple):
    measures: Ints  # these three have an entry for each limit
    bounds: Floats
    tails: Floats
    rounds: Ints  # for each group
    bases: Floats  # sums, by group and limit: of the bases,
    amounts: Floats  # the amounts,
    squares: Floats  # their squares,
    positives: Floats  # the positive ones,
    largest: Floats  # and those in the tail; for a ceiling on the largest, that one
    variations: Floats  # by group and limit: the sum of squared excesses,
    spells: Floats  # and the largest summed excess of any stretch that ends now
    heaps: Floats  # group x CVaR limit x 2 x rounds
    heap_of: Ints  # each limit's place among the heaps

    def record(self, group: int, amounts: Floats, bases: Floats) -> None:
        for limit, amount in enumerate(amounts):
            self.bases[group, limit] += bases[limit]
            self.amounts[group, limit] += amount
            self.squares[group, limit] += amount * amount
            self.positives[group, limit] += max(amount, 0.0)
            if self.measures[limit] == CVAR:
                heaps = self.heaps[group, self.heap_of[limit]]
                self.largest[group, limit] += admit(
                    amount, heaps[0], heaps[1], self.rounds[group], self.tails[limit]
                )
            elif self.measures[limit] == LARGEST:
                self.largest[group, limit] = max(self.largest[group, limit], amount)
        self.rounds[group] += 1
        for limit, amount in enumerate(amounts):
            excess = self.excess(limit, amount, bases[limit], self.anchor(group, limit))
            self.variations[group, limit] += excess * excess
            self.spells[group, limit] = max(0.0, self.spells[group, limit] + excess)

    def clear(self, group: int) -> None:
        self.rounds[group] = 0
        for sums in (self.bases, self.amounts, self.squares, self.positives, self.largest):
            fill(sums[group], 0.0)
        fill(self.variations[group], 0.0)
        fill(self.spells[group], 0.0)

    def figure(self, group: int, limit: int) -> float:
        rounds = self.rounds[group]
        if self.measures[limit] == TOTAL:
            return self.amounts[group, limit]
        if self.measures[limit] == LARGEST and rounds:
            return self.largest[group, limit]
        if self.measures[limit] == CVAR and rounds:
            size = self.tails[limit] * rounds
            return (self.largest[group, limit] + (size - int(size)) * self.quantile(group, limit)) / size
        mean = self.amounts[group, limit] / self.bases[group, limit]
        if self.measures[limit] == DEVIATION and rounds:
            return np.sqrt(max(self.squares[group, limit] / rounds - mean * mean, 0.0))
        return mean

    def quantile(self, group: int, limit: int) -> float:
        return -self.heaps[group, self.heap_of[limit], 1, 0]

    def anchor(self, group: int, limit: int) -> float:
        """The best anchor of those at which an amount near zero has no excess, so that retreat is safe."""
        if self.measures[limit] in (RATIO, TOTAL, LARGEST) or self.rounds[group] == 0:
            return 0.0
        if self.measures[limit] == CVAR:
            return clip(self.quantile(group, limit), 0.0, self.bounds[limit])
        mean = self.amounts[group, limit] / self.rounds[group]
        return clip(mean, -self.bounds[limit] / 2, self.bounds[limit] / 2)

    def excess(self, limit: int, amount: float, base: float, anchor: float) -> float:
        bound = self.bounds[limit]
        if self.measures[limit] == CVAR:
            return anchor + max(amount - anchor, 0.0) / self.tails[limit] - bound
        if self.measures[limit] == DEVIATION:
            return (amount - anchor) ** 2 - bound**2
        return amount if self.measures[limit] == TOTAL else amount - bound * base

    def overdraft(self, group: int, limit: int) -> float:
        """The sum of the excesses so far, at today's anchor. Below zero, it is the budget saved."""
        rounds, bound, anchor = self.rounds[group], self.bounds[limit], self.anchor(group, limit)
        if self.measures[limit] == TOTAL:
            return self.amounts[group, limit] - bound
        if self.measures[limit] == LARGEST:
            return 0.0
        if self.measures[limit] == RATIO:
            return self.amounts[group, limit] - bound * self.bases[group, limit]
        if self.measures[limit] == DEVIATION:
            squares, amounts = self.squares[group, limit], self.amounts[group, limit]
            return squares - 2 * anchor * amounts + rounds * anchor**2 - rounds * bound**2
        if anchor == 0:
            return self.positives[group, limit] / self.tails[limit] - rounds * bound
        return rounds * (self.figure(group, limit) - bound)


def final_figures(ledger: Ledger) -> Floats:
    """Each group's figure for each limit, NaN where nothing has been counted."""
    figures = np.empty_like(ledger.amounts)
    _write_figures(ledger, figures)
    return figures


@kernel
def _write_figures(ledger: Ledger, figures: Floats) -> None:
    for group in range(len(figures)):
        for limit in range(figures.shape[1]):
            figures[group, limit] = ledger.figure(group, limit)


def empty_ledger(limits: Sequence[Limit]) -> Ledger:
    measures = np.array([limit.measure for limit in limits], np.int64)
    sums = {name: np.zeros((0, len(limits))) for name in _SUMS}
    return Ledger(
        measures=measures,
        bounds=np.array([limit.bound for limit in limits], float),
        tails=np.array([limit.tail for limit in limits], float),
        rounds=ints(0),
        heaps=np.zeros((0, int((measures == CVAR).sum()), 2, 0)),
        heap_of=np.cumsum(measures == CVAR, dtype=np.int64) - 1,
        **sums,
    )


def ledger_with_room(ledger: Ledger, rounds: int, groups: int) -> Ledger:
    heaps = grown(grown(ledger.heaps, groups), rounds + 1, axis=3)
    return ledger._replace(
        heaps=heaps, **{name: grown(getattr(ledger, name), groups) for name in ("rounds", *_SUMS)}
    )


_SUMS = ("bases", "amounts", "squares", "positives", "largest", "variations", "spells")
