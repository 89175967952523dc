"""The grids of experts that the literature uses, by the names that `--matcher` and `--method` give them."""

from typing import Protocol

import numpy as np

from keepunder.matchers.correlation import Correlation
from keepunder.matchers.histogram import Histogram
from keepunder.matchers.kernel import Kernel
from keepunder.matchers.neighbours import Neighbours
from keepunder.matchers.panel import Panel
from keepunder.matchers.recent import WHOLE, Recent
from keepunder.matchers.view import Matcher


class Settings(Protocol):
    """What a problem says of how to match the past."""

    @property
    def method(self) -> str: ...
    @property
    def matcher(self) -> str | None: ...
    @property
    def windows(self) -> int | None: ...
    @property
    def resolutions(self) -> int | None: ...
    @property
    def memory(self) -> int | None: ...

    @property
    def lead(self) -> int: ...

    def own_matcher(self) -> Matcher | None: ...


PRESETS = {"mha": "histogram", "bh": "histogram", "bk": "kernel", "bnn": "neighbours", "corn": "correlation"}


def asked_matcher(problem: Settings, coordinates: int, *, pooled: bool = False) -> Matcher | None:
    """The matcher that the user named or the method implies, or None if the problem is free to choose."""
    if own := problem.own_matcher():
        return own
    name = problem.matcher or PRESETS.get(problem.method)
    windows, memory = problem.windows or 5, problem.memory
    if name == "histogram":
        return Histogram(coordinates, windows, problem.resolutions or 5, pooled=pooled, memory=memory)
    if name == "correlation":
        return Correlation(windows, [0.1], memory=memory)
    count, whole = problem.resolutions or 10, Recent([memory or WHOLE])
    if name == "kernel":
        return Panel([whole, Kernel(windows, [1 / level for level in range(1, count + 1)], memory=memory)])
    if name == "neighbours":
        shares = (0.02 + 0.5 * np.arange(count) / max(count - 1, 1)).tolist()
        return Panel([whole, Neighbours(windows, shares, memory=memory, earliest=True, lead=problem.lead)])
    return None
