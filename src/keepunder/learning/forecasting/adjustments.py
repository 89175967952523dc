"""The series with its accidents taken out, as in intervention analysis (Box and Tiao, 1975).

The learners see only the adjusted series, which runs on as if no level or unit had ever changed:

    value = offset + gain x (adjusted + effect)

A gain of 0 stands for a value that is stuck, and an effect of NaN for a day that is closed. Either leaves the
row out.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, grown
from keepunder.engine.history import History
from keepunder.jit import compiled


@compiled
class Units(NamedTuple):
    """The mean and the standard deviation of the adjusted series."""

    origin: float
    unit: float

    def standard(self, value: float) -> float:
        return (value - self.origin) / self.unit

    def distance(self, value: float, offset: float, gain: float) -> float:
        """How many standard deviations a value of the user's lies from the mean, in that regime."""
        return abs(self.standard((value - offset) / gain)) if gain else math.inf


@compiled
class Adjustments(NamedTuple):
    offsets: Floats  # for each row
    gains: Floats
    effects: Floats

    def adjusted(self, row: int, value: float) -> float:
        """NaN for a row that is left out."""
        if self.gains[row] == 0:
            return math.nan
        return (value - self.offsets[row]) / self.gains[row] - self.effects[row]


def adjustments_with_room(adjustments: Adjustments, rows: int) -> Adjustments:
    offsets, gains, effects = adjustments
    return Adjustments(grown(offsets, rows), grown(gains, rows, 1.0), grown(effects, rows))


def adjusted_history(adjustments: Adjustments, history: History, column: int, rows: slice) -> History:
    """A history with the values and outcomes of those rows alone, and that column adjusted."""
    offsets, gains, effects = (array[rows] for array in adjustments)
    gains = np.where(gains == 0, np.nan, gains)
    values, outcomes = np.zeros(history.values.shape), np.zeros(history.outcomes.shape)
    values[rows] = history.values[rows]
    values[rows, column] = (values[rows, column] - offsets) / gains - effects
    outcomes[rows, column] = (history.outcomes[rows, column] / history.span - offsets) / gains - effects
    return history._replace(values=values, outcomes=outcomes)
