"""The plainest view: a round's known cells, and the latest values seen before it."""

from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, grown, ints
from keepunder.engine.history import History
from keepunder.jit import compiled, kernel
from keepunder.matchers.view import View


@compiled
class _Cells(NamedTuple):
    """For each coordinate. An empty cell keeps the last value that was there."""

    latest: Floats
    rows: Ints  # where that came from
    counts: Floats
    means: Floats
    squares: Floats  # summed about the mean
    heard: Ints  # one number


class Latest:
    """Coordinates are weighed so that a typical distance between points is about 1, whatever their units."""

    def __init__(self, coordinates: int) -> None:
        self.coordinates = coordinates
        counts, means, squares = (np.zeros(coordinates) for _ in range(3))
        self._cells = _Cells(np.full(coordinates, np.nan), ints(coordinates), counts, means, squares, ints(1))
        self._points = np.zeros((coordinates, 0))

    def view(self, history: History, start: int, stop: int, table: Floats, context: Floats) -> View:
        self._points = grown(self._points, stop, axis=1)
        view = View(start, stop, self._points, np.empty((stop - start, self.coordinates)), table, context)
        _look(self._cells, history, view)
        return view


@kernel
def _look(cells: _Cells, history: History, view: View) -> None:
    known = history.known.shape[1]
    for t in range(view.start, view.stop):
        for place in history.newly_settled(cells.heard, t):
            row = history.settled[place] + history.span - 1
            _note(cells, known, row, history.values[row])
        _note(cells, 0, t, history.known[t])
        for i, value in enumerate(cells.latest):
            view.points[i, t] = value
            variance = cells.squares[i] / cells.counts[i]
            view.weights[t - view.start, i] = 1 / (2 * len(cells.latest) * variance) if variance > 0 else 0.0


@kernel
def _note(cells: _Cells, first: int, row: int, values: Floats) -> None:
    for i, value in enumerate(values, first):
        if not np.isnan(value) and row >= cells.rows[i]:
            cells.latest[i], cells.rows[i] = value, row
            cells.counts[i] += 1
            step = value - cells.means[i]
            cells.means[i] += step / cells.counts[i]
            cells.squares[i] += step * (value - cells.means[i])
