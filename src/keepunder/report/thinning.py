"""Long series in few points, so that a page stays small and quick."""

from collections.abc import Sequence

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.report.blocks import Trace


def thinned(traces: Sequence[Trace], points: int) -> list[Trace]:
    """Each trace in about that many points, all of them real ones.

    Lines over the same rounds keep the same ones, and among them every round that has a dot. So what is
    drawn above and below a miss is what was decided and what happened in that very round.
    """
    dots = {
        at: _only(trace, extremes(trace.x, trace.y, points // 2))
        for at, trace in enumerate(traces)
        if trace.style == "dots"
    }
    lines = [trace for trace in traces if trace.style not in ("dots", "stack")]
    result = []
    for at, trace in enumerate(traces):
        if at in dots or trace.style == "stack" or len(trace.x) <= points:
            result.append(dots.get(at, trace))
        else:
            fellows = [line for line in lines if np.array_equal(line.x, trace.x)]
            share = max(points // (2 * len(fellows)), 4)
            kept = [line.x[extremes(line.x, line.y, share)] for line in fellows]
            kept += [each.x for each in dots.values()]
            result.append(_only(trace, np.flatnonzero(np.isin(trace.x, np.concatenate(kept)))))
    return result


def _only(trace: Trace, places: Ints) -> Trace:
    return trace._replace(x=trace.x[places], y=trace.y[places])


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
