"""What may tell of the blend's error: which way it will go, and how large it will be.

The learners all pick their inputs from one vector: a track's regressors, then the places named here, then
the features. Clues are in units of the usual error, so that they mean the same as time goes by.
"""

import math

from keepunder.arrays import Floats, Ints
from keepunder.jit import kernel
from keepunder.learning.calendar import SEASONS
from keepunder.learning.columns import squeezed
from keepunder.learning.forecasting.track import ERROR, TRACK_WIDTH, VALUE, Track
from keepunder.learning.forecasting.volatility import VOLATILITY_WIDTH

# A constant, the network's two outputs, a jump in the level, the blend, and the first clue to the size.
ONE, SHIFT, LOG_SIZE, JUMP, LEVEL, SIZES = range(TRACK_WIDTH, TRACK_WIDTH + 6)
OVERDUE, VOLATILITIES = SIZES + 4, SIZES + 5
SHIFTS = VOLATILITIES + VOLATILITY_WIDTH
LAST_ERROR, MOVE = SHIFTS, SHIFTS + 2
FEATURES = SHIFTS + 4 + 2 * SEASONS


@kernel
def write_clues(
    track: Track,
    newest: int,
    earlier: Ints,
    zero: float,
    blend: float,
    dissent: float,
    usual: float,
    vector: Floats,
) -> None:
    """`earlier` has the row a cycle ago in each season, and `dissent` is the linear forecasts' spread."""
    move, last_error = (blend - track.at(newest, VALUE)) / usual, track.at(newest, ERROR) / usual
    vector[LEVEL] = squeezed(blend)

    sizes = vector[SIZES:OVERDUE]
    sizes[0] = math.log(0.1 + dissent / usual) + 1
    sizes[1] = math.log((max(blend - zero, 0.0) + usual) / (max(track.level() - zero, 0.0) + usual))
    sizes[2] = math.log(0.3 + abs(move))
    sizes[3] = math.log(0.3 + abs(last_error))

    shifts = vector[SHIFTS:FEATURES]
    shifts[0], shifts[1] = last_error, track.at(newest - 1, ERROR) / usual
    shifts[2], shifts[3] = move, (track.at(newest, VALUE) - track.at(newest - 1, VALUE)) / usual
    for season, row in enumerate(earlier):
        shifts[4 + season] = track.at(row, ERROR) / usual if row >= 0 else 0.0
        shifts[4 + SEASONS + season] = track.drifts[season] / usual if track.periods[season] else 0.0
    for i in range(len(shifts)):
        shifts[i] = squeezed(shifts[i] / 1.5)
