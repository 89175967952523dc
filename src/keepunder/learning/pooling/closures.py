"""Rows on which a series is closed, as a shop on Sundays. No blend of smooth forecasts would give it zero."""

import math

from keepunder.engine.history import History
from keepunder.jit import kernel
from keepunder.learning.pooling.decomposition import Fit, Window
from keepunder.learning.pooling.grid import ABSENT, Grid

CHANCE = 1e-3  # that so many like rows were all zero by luck, below which they were closed
FEWEST_CYCLES = 3  # two are no proof: Christmas and New Year fall on the same weekday
LOOK_BACK = 400  # slots, in which rows with the same known cell are sought: holidays are rare


@kernel
def is_closed(window: Window, fit: Fit, grid: Grid, history: History, cell: int, row: int) -> bool:
    """Whether that row ahead is like rows that were all zero: by its phase, or by one of its known cells."""
    first = grid.starts[fit.series] + max(fit.newest + 1 - LOOK_BACK, 0)
    last, phase = grid.starts[fit.series] + fit.newest, window.phases[row]
    like = 0
    while (
        fit.period > 1
        and phase + like * fit.period < fit.size
        and window.values[phase + like * fit.period] == 0
    ):
        like += 1
    if like >= FEWEST_CYCLES and _is_beyond_luck(window, fit, like, like):
        return True
    for column in window.columns[:, row] if row < window.columns.shape[1] else window.columns[:0, 0]:
        like, lately = 0, 0
        for place in range(last, first - 1, -1):
            earlier = grid.cells[place]
            if (
                earlier != ABSENT
                and grid.is_heard[place]
                and history.known[earlier, column] == history.known[cell, column]
            ):
                if history.values[earlier, 0] != 0:
                    like = 0
                    break
                like, lately = like + 1, lately + (last - place < fit.size)
        if like > 1 and _is_beyond_luck(window, fit, like, lately):
            return True
    return False


@kernel
def _is_beyond_luck(window: Window, fit: Fit, like: int, in_window: int) -> bool:
    """Given how often the window's other rows were zero."""
    zeros = 0
    for age in range(fit.size):
        zeros += window.values[age] == 0
    share = (max(zeros - in_window, 0) + 0.5) / (max(fit.size - in_window, 0) + 1)
    return like * math.log(share) < math.log(CHANCE)
