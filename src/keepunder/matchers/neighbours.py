"""Nearest neighbours (Györfi, Udina and Walk, 2008): each expert takes a number of the nearest windows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.jit import compiled, copy
from keepunder.matchers.view import View
from keepunder.matchers.windows import WindowMatcher


@compiled
class Nearest(NamedTuple):
    shares: Floats  # of the rounds so far
    caps: Ints
    lead: int  # first rounds that do not count

    def choose(self, view: View, t: int, length: int, distances: Floats, sizes: Ints, ranks: Floats) -> None:
        copy(distances, ranks)
        for expert in range(len(sizes)):
            sizes[expert] = min(int(self.shares[expert] * max(t - self.lead, 0)), self.caps[expert])


class Neighbours(WindowMatcher):
    """Each expert takes its share of the rounds so far, up to its cap. Both rise from expert to expert."""

    def __init__(
        self,
        longest: int,
        shares: Sequence[float],
        caps: Sequence[int] | None = None,
        *,
        memory: int | None = None,
        earliest: bool = False,
        lead: int = 0,
        latest: Sequence[int] = (),
    ) -> None:
        self._cap = caps[-1] if caps else np.iinfo(np.int32).max
        names = [f"nearest {share:.0%}" for share in shares]
        if caps:
            names = [f"{name}, up to {cap}" for name, cap in zip(names, caps, strict=True)]
        caps = caps or [self._cap] * len(shares)
        nearest = Nearest(np.array(shares, float), np.array(caps, np.int64), lead)
        super().__init__(nearest, names, longest, memory, earliest, latest)

    def most(self, rounds: int) -> int:
        return min(rounds, self._cap)
