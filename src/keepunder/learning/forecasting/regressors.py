"""The one vector from which all the regressions and the network pick their inputs, block by block.

Those that tell of the forecast's error are in units of the usual error, so that they keep their meaning.
"""

import math
from itertools import accumulate
from typing import NamedTuple

from keepunder.arrays import Floats, Ints
from keepunder.jit import kernel
from keepunder.learning.calendar import CALENDAR_WIDTH, SEASONS
from keepunder.learning.columns import squeezed
from keepunder.learning.features import LAGS
from keepunder.learning.forecasting.track import ERROR, TRACK_WIDTH, VALUE, Track
from keepunder.learning.forecasting.volatility import VOLATILITY_WIDTH


class Sizes(NamedTuple):
    """What may tell how large the error will be. Each is a logarithm, kept from minus infinity by a floor."""

    disagreement: float  # among the linear forecasts
    height: float  # of the forecast above zero, over that of the recent level
    move: float  # from the last value to the forecast
    last_error: float
    overdue: float  # values that should have arrived by now


class Shifts(NamedTuple):
    """What may tell which way the error will go."""

    last_error: float
    error_before: float
    move: float
    last_step: float


# Where each block begins. The sum is of the widths of those before it.
(
    ONE,  # a constant, after a track's regressors
    SHIFT,  # the network's two outputs
    LOG_SIZE,
    LEVEL,  # of the stacked forecast
    SIZES,
    VOLATILITIES,
    SHIFTS,
    SEASONAL_ERRORS,
    DRIFTS,
    CALENDAR,
    LAGGED,
    SEASONAL_LAGS,
    INPUTS,  # all that comes from the user's columns
) = accumulate(
    (
        TRACK_WIDTH,
        1,
        1,
        1,
        1,
        len(Sizes._fields),
        VOLATILITY_WIDTH,
        len(Shifts._fields),
        SEASONS,
        SEASONS,
        CALENDAR_WIDTH,
        LAGS,
        SEASONS,
    )
)
LAST_ERROR, MOVE = (SHIFTS + Shifts._fields.index(name) for name in ("last_error", "move"))
DEVIATION = 1.5  # usual errors: about the shifts' standard deviation, since the network wants inputs near 1


@kernel
def put(values: tuple[float, ...], out: Floats) -> None:
    for i in range(len(values)):
        out[i] = values[i]


@kernel
def write_sizes(
    track: Track, newest: int, zero: float, forecast: float, disagreement: float, usual: float, vector: Floats
) -> None:
    sizes = Sizes(
        disagreement=math.log(0.1 + disagreement / usual) + 1,
        height=math.log((max(forecast - zero, 0.0) + usual) / (max(track.level() - zero, 0.0) + usual)),
        move=math.log(0.3 + abs(forecast - track.at(newest, VALUE)) / usual),
        last_error=math.log(0.3 + abs(track.at(newest, ERROR)) / usual),
        overdue=math.log1p(track.unseen[0]),
    )
    put(sizes, vector[SIZES:])


@kernel
def write_shifts(
    track: Track, newest: int, earlier: Ints, forecast: float, usual: float, vector: Floats
) -> None:
    """`earlier` has the row a cycle ago in each season."""
    vector[LEVEL] = squeezed(forecast)
    shifts = Shifts(
        last_error=track.at(newest, ERROR),
        error_before=track.at(newest - 1, ERROR),
        move=forecast - track.at(newest, VALUE),
        last_step=track.at(newest, VALUE) - track.at(newest - 1, VALUE),
    )
    put(shifts, vector[SHIFTS:])
    errors, drifts = vector[SEASONAL_ERRORS:], vector[DRIFTS:]
    for season, row in enumerate(earlier):
        errors[season] = track.at(row, ERROR) if row >= 0 else 0.0
        drifts[season] = track.drifts[season] if track.periods[season] else 0.0
    for place in range(SHIFTS, CALENDAR):
        vector[place] = squeezed(vector[place] / (DEVIATION * usual))
