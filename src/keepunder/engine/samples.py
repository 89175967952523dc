"""What the matchers hand to the experts: for each round of a block, the past rounds that resemble it."""

from typing import NamedTuple

from keepunder.arrays import Floats, Ints, Rows


class Samples(NamedTuple):
    """In round `first + b`, expert `e` learns from `table[rows[b, starts[e] :][: sizes[b, e]]]`.

    Experts with the same start are nested: each one's sample begins with the previous one's.
    """

    first: int  # the block's first round
    table: Floats  # what followed each past round, in the terms that the problem's experts work with
    rows: Rows  # rounds x slots
    starts: Ints  # experts
    sizes: Ints  # rounds x experts
    context: Floats  # rounds x whatever else the problem needs of each, such as a centre and a scale
