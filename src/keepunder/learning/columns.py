"""Bring the user's columns to one scale, whatever their units, outliers, categories and empty cells."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats
from keepunder.jit import compiled, kernel

CODES = 512  # categories beyond these are taken to have no effect


@compiled
class Scales(NamedTuple):
    centre: Floats
    spread: Floats  # 0 for a column that has not varied yet
    is_category: Flags
    effects: Floats  # columns x codes: the target's mean in each category, in standard deviations

    def standard(self, column: int, value: float) -> float:
        """The value in standard deviations, squeezed. An empty cell is 0."""
        if np.isnan(value):
            return 0.0
        if self.is_category[column]:
            return self.effects[column, int(value)] if 0 <= value < CODES else 0.0
        distance = value - self.centre[column]
        if self.spread[column] == 0:
            return math.copysign(3.0, distance) if distance else 0.0
        return squeezed(distance / self.spread[column])


@kernel
def squeezed(value: float) -> float:
    """Unchanged up to 3, and from there on bent smoothly to stay within 6."""
    return value if abs(value) < 3 else math.copysign(6 - 9 / abs(value), value)


def learn_scales(cells: Floats, is_category: Flags, target: Floats) -> Scales:
    """`cells` has a row for each round and `target` what followed them, NaN where that is not known."""
    count = len(is_category)
    scales = Scales(
        np.zeros(count), np.zeros(count), is_category, np.zeros((count, CODES * is_category.any()))
    )
    for column, values in enumerate(cells.T):
        if is_category[column]:
            scales.effects[column] = _effects(values, target)
        else:
            scales.centre[column], scales.spread[column] = centre_and_spread(values)
    return scales


def centre_and_spread(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation, with wild values pulled in to the edge of the others."""
    values = np.sort(values[np.isfinite(values)])
    if len(values) == 0 or values[0] == values[-1]:
        return (float(values[0]) if len(values) else 0.0), 0.0
    tail = (len(values) + 15) // 20
    low, high = values[tail], values[-1 - tail]
    if low < high:  # else it is the rare values that carry the meaning, as in a column of holidays
        values = values.clip(low - 2 * (high - low), high + 2 * (high - low))
    size = np.abs(values).max()  # squares of very large or small units would leave the range of floats
    return float(values.mean()), float((values / size).std() * size)


def standardised(values: Floats) -> Floats:
    centre, spread = centre_and_spread(values)
    return ((values - centre) / (spread or 1.0)).clip(-6, 6)


def _effects(codes: Floats, target: Floats) -> Floats:
    """Each category's mean target, shrunk as if it had five more rounds at the overall mean."""
    usable = (codes >= 0) & (codes < CODES) & ~np.isnan(target)
    index = codes[usable].astype(np.int64)
    return np.bincount(index, standardised(target)[usable], CODES) / (np.bincount(index, minlength=CODES) + 5)
