"""Long series in few points, so that a page stays small and quick."""

import numpy as np

from keepunder.arrays import Floats, Ints


def extremes(x: Ints | Floats, y: Floats, points: int) -> Ints:
    """The places of both ends, and of the lowest and highest value in each stretch of `x`.

    Drawn as a line they look like the whole series. Drawn as dots, every stretch that had one still has.
    """
    if len(y) <= points:
        return np.arange(len(y))
    starts = _stretches(x, points // 2 - 1)
    sizes, kept = np.diff(starts, append=len(y)), [np.array([0, len(y) - 1])]
    for extreme in (np.minimum, np.maximum):
        places = np.flatnonzero(y == np.repeat(extreme.reduceat(y, starts), sizes))
        kept.append(places[np.searchsorted(places, starts)])
    return np.unique(np.concatenate(kept))


def means(x: Ints | Floats, y: Floats, points: int) -> tuple[Ints, Floats]:
    """The first place and the mean of each stretch. Unlike extremes, means of parts add up to the whole's."""
    starts = _stretches(x, points) if len(y) > points else np.arange(len(y))
    return starts, np.add.reduceat(y, starts) / np.diff(starts, append=len(y))


def _stretches(x: Ints | Floats, count: int) -> Ints:
    return np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], count, endpoint=False)))
