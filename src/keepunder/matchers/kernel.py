"""The moving-window kernel (Györfi, Lugosi and Udina, 2006): experts take the windows within a radius."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.jit import compiled, copy, kernel
from keepunder.matchers.view import View
from keepunder.matchers.windows import WindowMatcher


@kernel
def count_within(ranks: Floats, bounds: Floats, sizes: Ints) -> None:
    for expert, bound in enumerate(bounds):
        count = 0
        for i in range(len(ranks)):
            count += ranks[i] <= bound
        sizes[expert] = count


@compiled
class Within(NamedTuple):
    squared_radii: Floats

    def choose(self, view: View, t: int, length: int, distances: Floats, sizes: Ints, ranks: Floats) -> None:
        copy(distances, ranks)
        count_within(ranks, self.squared_radii, sizes)


class Kernel(WindowMatcher):
    def __init__(self, longest: int, radii: Sequence[float], *, memory: int | None = None) -> None:
        names = [f"within {radius:.3g}" for radius in sorted(radii)]
        super().__init__(Within(np.sort(radii) ** 2.0), names, longest, memory, earliest=False)
