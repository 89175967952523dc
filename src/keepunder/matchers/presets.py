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

# The grids of Li and Hoi's OLPS toolbox, with which the classic strategies' published figures were made.
WINDOWS, EXPERTS_A_WINDOW = 5, 10
FEWEST, MOST = 0.02, 0.52  # nearest neighbours, as shares of the past
LEAST_CORRELATION = 0.1
RESOLUTIONS = 5  # up to 32 cells a coordinate: finer ones stay empty in any history of realistic length


class Method(Protocol):
    @property
    def matcher(self) -> str | None: ...


class Settings(Protocol):
    """What a problem says of how to match the past."""

    @property
    def approach(self) -> Method: ...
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


def asked_matcher(
    problem: Settings, coordinates: int, *, pooled: bool = False, most: int | None = None
) -> Matcher | None:
    """The matcher that the user named or the method implies, or None if the problem is free to choose.

    Without `--memory`, no sample has more than `most` rounds.
    """
    if own := problem.own_matcher():
        return own
    name, windows = problem.matcher or problem.approach.matcher, problem.windows or WINDOWS
    memory = problem.memory or most
    if name == "histogram":
        resolutions = problem.resolutions or RESOLUTIONS
        return Histogram(coordinates, windows, resolutions, pooled=pooled, memory=problem.memory, most=memory)
    if name == "correlation":
        return Correlation(windows, [LEAST_CORRELATION], memory=memory)
    count, whole = problem.resolutions or EXPERTS_A_WINDOW, Recent([memory or WHOLE])
    if name == "kernel":
        return Panel([whole, Kernel(windows, [1 / level for level in range(1, count + 1)], memory=memory)])
    if name == "neighbours":
        shares = (FEWEST + (MOST - FEWEST) * np.arange(count) / max(count - 1, 1)).tolist()
        return Panel([whole, Neighbours(windows, shares, memory=memory, earliest=True, lead=problem.lead)])
    return None
