"""What was decided in each round, and on whose advice."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, grown, ints
from keepunder.engine.history import History
from keepunder.jit import compiled

PLAYED = ("decisions", "shares", "worst_amounts", "worst_bases")  # the parts of a journal that must stand


class Round(NamedTuple):
    """What a problem's rules are told of a round, both when it is decided and when it is scored."""

    t: int
    context: Floats  # from the scout
    prices: Floats  # for each limit
    anchors: Floats  # for each limit: the ledger's value at risk or mean; under mha, the largest multiplier
    previous: Floats  # the decision of the round before; NaN if there was none
    played: Floats  # the decisions of all earlier rounds


@compiled
class Journal(NamedTuple):
    """A row for each round, kept for good."""

    context: Floats
    prices: Floats
    anchors: Floats
    wanted: Floats  # the decision before the guard saw it
    decisions: Floats  # NaN where none could be made yet
    shares: Floats  # how much of the wanted decision the guard let through
    worst_amounts: Floats  # what the guard charges each limit while the round is open
    worst_bases: Floats
    is_open: Flags

    def round(self, t: int) -> Round:
        previous = self.decisions[t - 1]  # for round 0 this is the last, spare row, which is blank
        return Round(t, self.context[t], self.prices[t], self.anchors[t], previous, self.decisions[:t])


def empty_journal(context: int, variables: int, limits: int) -> Journal:
    widths = (context, limits, limits, variables, variables)
    context_, prices, anchors, wanted, decisions = (np.zeros((0, width)) for width in widths)
    worst = np.zeros((0, limits))
    return Journal(context_, prices, anchors, wanted, decisions, np.zeros(0), worst, worst, np.zeros(0, bool))


def journal_with_room(journal: Journal, rounds: int) -> Journal:
    return Journal(*(grown(array, rounds + 1, 0 if array.dtype == bool else np.nan) for array in journal))


@compiled
class Advice(NamedTuple):
    """What the experts said. Each series has a ring of slots that keeps it until the outcome arrives."""

    depth: int  # the slots of one series
    rounds: Ints  # the cell that each slot holds
    proposals: Floats  # slot x expert x variable
    multipliers: Floats  # slot x expert x limit
    weights: Floats  # slot x expert
    mixed: Floats  # slot x variable

    def slot(self, history: History, t: int) -> int:
        return history.series[t] * self.depth + history.rows[t] % self.depth

    def is_taken(self, history: History, journal: Journal, t: int) -> bool:
        """Whether the cell's slot holds advice whose outcome is overdue. Called from Python."""
        row = history.rows.item(t)
        held = self.rounds.item(history.series.item(t) * self.depth + row % self.depth)
        is_own = (
            held >= 0 and (row - history.rows.item(held)) % self.depth == 0
        )  # and no twin from a doubling
        return is_own and history.seen_at.item(held) > row and journal.is_open.item(held)


def empty_advice(depth: int, experts: int, variables: int, limits: int) -> Advice:
    shapes = (experts, variables), (experts, limits), (experts,), (variables,)
    return Advice(depth, ints(0), *(np.zeros((0, *shape)) for shape in shapes))


def advice_with_room(advice: Advice, series: int) -> Advice:
    if len(advice.rounds) >= series * advice.depth:
        return advice
    slots = max(series * advice.depth, 2 * len(advice.rounds))
    rest = (grown(array, slots) for array in advice[2:])
    return Advice(advice.depth, grown(advice.rounds, slots, -1), *rest)


def doubled(advice: Advice) -> Advice:
    """Rings of twice the slots. Each cell is now in two of them, and is sought in the right one."""
    slots = np.tile(np.arange(len(advice.rounds)).reshape(-1, advice.depth), 2).ravel()
    return Advice._make([2 * advice.depth, *(array[slots] for array in advice[1:])])
