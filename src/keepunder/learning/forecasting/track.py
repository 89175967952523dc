"""A series' track: its recent values and errors, its moving averages, and a profile for each season."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled, copy, fill
from keepunder.learning.calendar import SEASONS

MEMORIES = (
    512.0,
    64.0,
    16.0,
    4.0,
)  # of the moving averages, in rounds: far apart, so each tells something new
STEPS = 6  # differences between the last values
PROFILE_MEMORY = 10  # cycles: a profile's noise then adds a twentieth to the error's variance

# The columns of `Track.recent`. Each season has one for the value's departure from its level and profile.
VALUE, ERROR, DEPARTURE = 0, 1, 2
# `Track.describe` writes these runs of regressors.
AVERAGES, DIFFERENCES, ERRORS, SEASONAL = accumulate((0, len(MEMORIES) + 1, STEPS, 2))
# And for each season these, of which the old ones are from a cycle ago.
PROFILE, LEVEL, DRIFT, LAST_DEPARTURE, DEPARTURE_BEFORE = range(5)
OLD_DEPARTURE, OLD_STEP, OLD_STEP_BEFORE, OLD_ERROR = range(5, 9)
PER_SEASON = 9
TRACK_WIDTH = SEASONAL + SEASONS * PER_SEASON


@compiled
class Track(NamedTuple):
    recent: Floats  # a ring of rows x columns, whose length is a power of two
    averages: Floats  # one for each of the `MEMORIES`
    absorbed_averages: Floats  # the same, without the rows that may yet be overwritten
    levels: Floats  # for each season, the level without the season
    drifts: Floats  # for each season, the recent mean departure
    profiles: Floats  # seasons x phases
    visits: Ints  # seasons x phases
    periods: Ints
    absorbed: Ints  # one number
    unseen: Ints  # one number: the rows that were noted since the last one that has been seen

    def at(self, row: int, column: int) -> float:
        return self.recent[row & (len(self.recent) - 1), column]

    def level(self) -> float:
        return self.averages[1]

    def rewind(self) -> None:
        """Forget the rows that were noted and not absorbed."""
        copy(self.absorbed_averages, self.averages)

    def note(self, row: int, value: float, error: float, phases: Ints) -> None:
        """Make the row's value available as a lag. It may be a guess, to be overwritten."""
        cells = self.recent[row & (len(self.recent) - 1)]
        cells[VALUE], cells[ERROR] = value, error
        for i in range(len(MEMORIES)):
            self.averages[i] += (value - self.averages[i]) / min(self.absorbed[0] + 1, MEMORIES[i])
        for season in range(SEASONS):
            cells[DEPARTURE + season] = value - self.levels[season] - self.profiles[season, phases[season]]

    def absorb(self, row: int, phases: Ints) -> None:
        """Keep the row just noted, and move the profiles toward it (Holt and Winters, without a trend)."""
        self.absorbed[0] += 1
        copy(self.averages, self.absorbed_averages)
        for season in range(SEASONS):
            departure, phase = self.at(row, DEPARTURE + season), phases[season]
            self.visits[season, phase] += 1
            moved = departure / min(self.absorbed[0], max(self.periods[season], 16))
            self.levels[season] += moved
            memory = min(self.visits[season, phase], PROFILE_MEMORY)
            self.profiles[season, phase] += (departure - moved) / memory
            self.drifts[season] += (departure - self.drifts[season]) / 4

    def describe(self, now: int, newest: int, span: int, phases: Ints, earlier: Ints, out: Floats) -> float:
        """Write the regressors for the mean of `span` values from `now` on, less the anchor returned.

        They are differences, such as each moving average less the next slower one. These are nearly
        uncorrelated, which suits a ridge penalty, and a trend or a new level does not change their meaning.
        """
        fill(out, 0.0)
        averages, differences, errors = (
            out[AVERAGES:DIFFERENCES],
            out[DIFFERENCES:ERRORS],
            out[ERRORS:SEASONAL],
        )
        anchor = averages[0] = self.averages[0]
        for i in range(1, len(MEMORIES)):
            averages[i] = self.averages[i] - self.averages[i - 1]
        averages[-1] = self.at(newest, VALUE) - self.averages[-1]
        for i in range(min(STEPS, self.absorbed[0] - 1)):
            differences[i] = self.at(newest - i, VALUE) - self.at(newest - i - 1, VALUE)
        for i in range(len(errors)):
            errors[i] = self.at(newest - i, ERROR)
        for season in range(SEASONS):
            period, column = self.periods[season], DEPARTURE + season
            if period == 0 or self.absorbed[0] <= period:
                continue
            part, row = out[SEASONAL + season * PER_SEASON :], earlier[season]
            for ahead in range(span):
                part[PROFILE] += self.profiles[season, (phases[season] + ahead) % period] / span
            part[LEVEL], part[DRIFT] = self.levels[season] - anchor, self.drifts[season]
            part[LAST_DEPARTURE] = self.at(newest, column)
            part[DEPARTURE_BEFORE] = self.at(newest - 1, column)
            if row >= 0:
                before = row - (now - newest)
                part[OLD_DEPARTURE], part[OLD_ERROR] = self.at(row, column), self.at(row, ERROR)
                part[OLD_STEP] = self.at(row, VALUE) - self.at(before, VALUE)
                part[OLD_STEP_BEFORE] = self.at(before, VALUE) - self.at(before - 1, VALUE)
        return anchor


def regressors(periods: Ints, *, essential: bool) -> list[int]:
    """The places that `Track.describe` fills, or those few of them that a short memory can afford."""
    seasons = [SEASONAL + PER_SEASON * season for season in range(SEASONS) if periods[season]]
    if not essential:
        return [*range(SEASONAL), *(start + i for start in seasons for i in range(PER_SEASON))]
    seasonal = [start + i for start in seasons for i in (PROFILE, LAST_DEPARTURE, OLD_STEP)]
    return [*range(AVERAGES + 2, DIFFERENCES + 2), ERRORS, *seasonal]  # fast averages, first steps


def new_track(periods: Ints, reach: int) -> Track:
    """`reach` is the most rows back that a lag may lie."""
    longest = max(int(periods.max()), 1)
    return Track(
        recent=np.zeros((1 << reach.bit_length(), DEPARTURE + SEASONS)),
        averages=np.zeros(len(MEMORIES)),
        absorbed_averages=np.zeros(len(MEMORIES)),
        levels=np.zeros(SEASONS),
        drifts=np.zeros(SEASONS),
        profiles=np.zeros((SEASONS, longest)),
        visits=ints(SEASONS, longest),
        periods=periods,
        absorbed=ints(1),
        unseen=ints(1),
    )
