"""What was decided in each round, and on whose advice."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, grown, ints
from keepunder.jit import compiled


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
    """What the experts said, in a ring of slots that keeps it until the round's outcome arrives."""

    rounds: Ints  # the round that each slot holds
    proposals: Floats  # slot x expert x variable
    multipliers: Floats  # slot x expert x limit
    weights: Floats  # slot x expert
    mixed: Floats  # slot x variable


def empty_advice(slots: int, experts: int, variables: int, limits: int) -> Advice:
    return Advice(
        rounds=ints(slots, fill=-1),
        proposals=np.zeros((slots, experts, variables)),
        multipliers=np.zeros((slots, experts, limits)),
        weights=np.zeros((slots, experts)),
        mixed=np.zeros((slots, variables)),
    )


def doubled(advice: Advice) -> Advice:
    """A ring of twice the slots. Round `t` is still found at `t` modulo their number."""
    rounds = np.tile(advice.rounds, 2)
    rest = (np.concatenate((array, array)) for array in advice[1:])
    return Advice(np.where(rounds % len(rounds) == np.arange(len(rounds)), rounds, -1), *rest)
