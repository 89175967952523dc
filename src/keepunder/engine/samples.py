"""What the matchers hand to the experts: for each round of a stretch, the past rounds that resemble it."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, Rows
from keepunder.jit import compiled


@compiled
class Samples(NamedTuple):
    """In round `first + b`, expert `e` learns from `table[rows[b, starts[e] :][: sizes[b, e]]]`.

    Experts with the same start are nested: each one's sample begins with the previous one's.
    """

    first: int  # the stretch's first round
    table: Floats  # what followed each past round, in the terms that the problem's experts work with
    rows: Rows  # rounds x slots
    starts: Ints  # experts
    sizes: Ints  # rounds x experts
    context: Floats  # rounds x whatever else the problem needs of each, such as a centre and a scale
    pooled: bool = False  # each sample is given as one row of the table: the mean of `sizes[b, e]` rounds
    answers: Floats = np.zeros((0, 0, 0))  # round x expert x variable, for those that the scout solved for

    def largest(self) -> int:
        """The most rows that any sample has."""
        return 1 if self.pooled else self.sizes.item(self.sizes.argmax())

    def place(self, t: int, step: int) -> int:
        """In `context`, which has all the stretch's rows for a horizon's first step, then for the next."""
        return step * len(self.sizes) + t - self.first

    def of(self, t: int, expert: int) -> tuple[Rows, int]:
        """The rows that an expert learns from in round `t`, and how many of them the expert before it had."""
        sizes, start = self.sizes[t - self.first], self.starts[expert]
        size = min(sizes[expert], 1) if self.pooled else sizes[expert]
        shared = sizes[expert - 1] if expert and start == self.starts[expert - 1] else 0
        return self.rows[t - self.first, start : start + size], shared


def blank_samples(
    first: int, stop: int, table: Floats, lists: Ints, capacity: int, context: Floats
) -> Samples:
    """Room for a stretch in which expert `e` takes its sample from the head of list number `lists[e]`."""
    rows = np.empty((stop - first, (lists.item(-1) + 1) * capacity), np.int32)
    sizes = np.zeros((stop - first, len(lists)), np.int64)
    return Samples(first, table, rows, lists * capacity, sizes, context)


def without_rows(first: int, stop: int, context: Floats) -> Samples:
    """For one expert that needs no past rounds, since the context says it all."""
    return blank_samples(first, stop, np.zeros((0, 1)), np.zeros(1, np.int64), 0, context)


def joined(left: Samples, right: Samples) -> Samples:
    """The experts of both, over the left one's table and context."""
    rows, sizes = np.concatenate((left.rows, right.rows), 1), np.concatenate((left.sizes, right.sizes), 1)
    starts = np.concatenate((left.starts, right.starts + left.rows.shape[1]))
    return Samples(left.first, left.table, rows, starts, sizes, left.context)
