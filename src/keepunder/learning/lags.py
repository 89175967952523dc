"""A column's earlier values, as far as a round may know them."""

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.history import History
from keepunder.jit import kernel
from keepunder.learning.calendar import Calendar

PATIENCE = 512  # rows to look back for a value, beyond the delay


@kernel
def seen(history: History, now: int, row: int, column: int) -> float:
    """The value if round `now` may know it, else NaN."""
    return history.values[row, column] if row >= 0 and history.seen_at[row] <= now else np.nan


@kernel
def latest_row(history: History, now: int, before: int, column: int) -> int:
    """The last row before `before` that has a value for round `now`, or -1."""
    newest = min(before, now - history.delay) - 1
    for row in range(newest, max(newest - PATIENCE, -1), -1):
        if not np.isnan(seen(history, now, row, column)):
            return row
    return -1


@kernel
def latest_values(history: History, now: int, column: int, out: Floats) -> None:
    """The last values, newest first, passing over empty cells. The oldest repeats if they run out."""
    row, value = now, np.nan
    for lag in range(len(out)):
        row = latest_row(history, now, row, column)
        if row >= 0:
            value = history.values[row, column]
        out[lag] = value


@kernel
def seasonal_row(history: History, calendar: Calendar, now: int, row: int, season: int, column: int) -> int:
    """The last row at the same phase of the season as `row` that has a value for round `now`, or -1."""
    period = calendar.periods[season]
    if period > 0:
        fewest = max(row - now + history.delay, 0) // period + 1
        for cycles in range(fewest, fewest + 4):
            earlier = calendar.earlier(history, row, season, cycles)
            if not np.isnan(seen(history, now, earlier, column)):
                return earlier
    return -1
