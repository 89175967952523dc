"""A series' recent past as level + season + the effects of known columns, with the scale of what is left.

It is a pure function of the grid, so the same code describes today's cell and any old one.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, Rows, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import add_scaled, compiled, copy, dot, fill, kernel, total
from keepunder.learning.pooling.grid import ABSENT, RECENT, Grid
from keepunder.learning.pooling.periods import LONGEST

CYCLES = 10  # in a seasonal profile: an eleventh would add a twenty-fifth to their weight
CYCLE_WEIGHTS: Floats = 0.85 ** np.arange(CYCLES, dtype=float)
LEVEL_WEIGHTS: Floats = 0.6 ** np.arange(RECENT, dtype=float)  # quick: the network can pull toward slow ones
SCALE_WEIGHTS: Floats = 0.97 ** np.arange(RECENT, dtype=float)  # slow: a mean size takes some thirty changes
WILD_CHANGE = 16.0  # times the mean change: a step in the level counts as no more
FIRST_SCALE, LEAST_SCALE = 0.1, 1e-6  # of the level: before any change is seen, and ever
LONG_RUN, LONG_RUN_SHARE = 512, 0.1  # slots, and the share of their mean change that a lull leaves at least
CATEGORIES = 64  # that are told apart: a window has no more rows
LEAST_COUNT = 0.1  # added to the scale of whole numbers, which may not have changed yet


class Fit(NamedTuple):
    series: int
    newest: int  # the slot that the window ends with
    age: int  # the slots since the last break
    size: int  # of the window
    period: int  # 1 for no season
    strength: float  # the share of the profile that is signal, and is taken out
    level: float
    scale: float


@compiled
class Window(NamedTuple):
    """Scratch that holds the last decomposition. Its arrays of values run from the newest back."""

    columns: Ints  # known column x row ahead: its place in `History.known`
    is_category: Flags
    values: Floats
    adjusted: Floats  # less the season and the effects
    profile: Floats  # for each phase
    distances: Ints  # for each row ahead: its slots after the newest,
    phases: Ints  # its place in the profile,
    bases: Floats  # and its level, season and effects together
    departures: Floats  # known column x row ahead, and last the newest row: from its mean, in its deviations
    means: Floats  # for each cycle: its mean,
    slopes: Floats  # its trend,
    gains: Floats  # how large its season is beside the newest cycle's,
    shrinks: Floats  # the inverse of that,
    weights: Floats  # and its weight
    readings: Floats  # one known column,
    sums: Floats  # and if it is a category, each one's values
    counts: Floats

    def decompose(self, grid: Grid, history: History, cell: int, slot: int, newest: int, period: int) -> Fit:
        """For the cell in that slot, from its series' values up to the slot `newest`."""
        series, period = int(history.series[cell]), max(period, 1)
        start = grid.starts[series]
        first = grid.regimes[start + newest]
        size = min(newest + 1 - first, max(CYCLES * period, RECENT))
        past, values = grid.values[start + newest + 1 - size : start + newest + 1], self.values[:size]
        for i in range(size):
            values[i] = past[np.uint64(size - 1 - i)]
        copy(values, self.adjusted)
        strength, cycles = self.remove_season(size, period, grid.non_negative[series])
        self.look_ahead(grid, start, slot, int(history.rows[cell]), newest, period, strength)

        recent = self.adjusted[: min(size, RECENT)]
        for column in range(len(self.columns)):
            self.remove_effect(column, grid, history, cell, start + newest, recent)
        level = dot(recent, LEVEL_WEIGHTS) / total(LEVEL_WEIGHTS[: len(recent)])
        for row in range(len(self.bases)):
            self.bases[row] += level
        scale = _scale(recent, values[: len(recent)]) * (1 + strength / max(cycles, 1))  # it is in sample
        longer = grid.values[start + max(newest + 1 - LONG_RUN, first) : start + newest + 1]
        scale = max(scale, LONG_RUN_SHARE * mean_change(longer, 1))
        scale = scale + LEAST_COUNT * grid.whole[series] or 1.0
        return Fit(series, newest, newest + 1 - first, size, period, strength, level, scale)

    def remove_season(self, size: int, period: int, is_non_negative: bool) -> tuple[float, int]:
        """A weighted mean of the detrended cycles, shrunk by James and Stein's rule. Return its strength."""
        profile, cycles = self.profile[:period], min(size // period, CYCLES)
        fill(profile, 0.0)
        if period == 1 or cycles < 2:
            return 0.0, 0
        means, gains, weights = self.means[:cycles], self.gains[:cycles], self.weights[:cycles]
        for cycle in range(cycles):
            means[cycle] = total(self.values[cycle * period : (cycle + 1) * period]) / period
        floor = 0.1 * total(means) / cycles if is_non_negative else 0.0  # such seasons grow with the level
        slopes, shrinks, squares = self.slopes[:cycles], self.shrinks[:cycles], 0.0
        for cycle in range(cycles):  # quotients are stored, or the compiler would divide in the inner loop
            newer, older = max(cycle - 1, 0), min(cycle + 1, cycles - 1)
            gains[cycle] = (means[cycle] + floor) / (means[0] + floor) if floor > 0 else 1.0
            weights[cycle] = CYCLE_WEIGHTS[cycle] * min(gains[cycle], 1.0) ** 2
            slopes[cycle] = (means[older] - means[newer]) / ((older - newer) * period)
            shrinks[cycle] = 1 / gains[cycle]
        mass = total(weights)
        for cycle in range(cycles):
            weights[cycle] /= mass
        for cycle in range(cycles):
            values, slope, shrink, weight = (
                self.values[cycle * period :],
                slopes[cycle],
                shrinks[cycle],
                weights[cycle],
            )
            line = means[cycle] - slope * (period - 1) / 2
            for phase in range(period):
                departure = (values[phase] - line - slope * phase) * shrink
                profile[phase] += weight * departure
                squares += weight * departure * departure
        signal, effective = dot(profile, profile), 1 / dot(weights, weights)
        strength = max(1 - (squares - signal) / max(effective - 1, 1e-3) / signal, 0.0) if signal > 0 else 0.0
        for first in range(0, size, period):
            gain = gains[min(first // period, cycles - 1)]
            add_scaled(-strength * gain, profile[: min(period, size - first)], self.adjusted[first:])
        return strength, cycles

    def look_ahead(
        self, grid: Grid, start: int, slot: int, row: int, newest: int, period: int, strength: float
    ) -> None:
        """The rows to come are taken to skip the slots that the last two cycles skipped, as weekends."""
        cells, own, phase = grid.cells[start:], slot, (newest - slot) % period
        may_skip = period > 1 and slot > row  # its slots outnumber its rows
        for ahead in range(len(self.distances)):
            self.distances[ahead], self.phases[ahead] = slot - newest, phase
            self.bases[ahead] = strength * self.profile[phase]
            slot, phase = slot + 1, phase - 1 if phase else period - 1
            while may_skip and is_skipped(cells, slot, own, period):
                slot, phase = slot + 1, phase - 1 if phase else period - 1

    def remove_effect(
        self, column: int, grid: Grid, history: History, cell: int, place: int, recent: Floats
    ) -> None:
        """Regress the changes on the column's, and shrink the slope by the non-negative garrote.

        A category counts as the mean value of its rows.
        """
        places, readings, departures = (
            self.columns[column],
            self.readings[: len(recent)],
            self.departures[column],
        )
        for i in range(len(readings)):
            earlier = grid.cells[place - i]
            readings[i] = history.known[earlier, places[0]] if earlier != ABSENT else np.nan
        if self.is_category[column]:
            self.encode(readings, recent)
        mean, count = 0.0, 0
        for i in range(len(readings)):
            if not np.isnan(readings[i]):
                mean, count = mean + readings[i], count + 1
        mean /= max(count, 1)
        for i in range(len(readings)):
            readings[i] = 0.0 if np.isnan(readings[i]) else readings[i] - mean
        slope, deviation = (
            _slope_of_changes(readings, recent),
            math.sqrt(dot(readings, readings) / max(count, 1)),
        )
        add_scaled(-slope, readings, recent)
        deviation = max(deviation, 1e-9 * abs(mean))  # rounding can leave a constant column some
        for row in range(len(places)):
            departure = self.number(column, history.known[cell, places[row]]) - mean
            departure = 0.0 if np.isnan(departure) or count == 0 else departure
            self.bases[row] += slope * departure
            departures[row] = _in_deviations(departure, deviation)
        departures[-1] = _in_deviations(readings[0], deviation)

    def encode(self, codes: Floats, values: Floats) -> None:
        """Put each category's mean in place of its code, shrunk by one imagined row at the overall mean."""
        mean = total(values) / len(values)
        fill(self.sums, mean)
        fill(self.counts, 1.0)
        for i, code in enumerate(codes):
            if not np.isnan(code):
                self.sums[int(code) % CATEGORIES] += values[i]
                self.counts[int(code) % CATEGORIES] += 1
        for i, code in enumerate(codes):
            codes[i] = self.mean_of(code)

    def mean_of(self, code: float) -> float:
        return (
            np.nan
            if np.isnan(code)
            else self.sums[int(code) % CATEGORIES] / self.counts[int(code) % CATEGORIES]
        )

    def number(self, column: int, reading: float) -> float:
        return self.mean_of(reading) if self.is_category[column] else reading


@kernel
def mean_change(values: Floats, lag: int) -> float:
    summed, later = 0.0, values[min(lag, len(values)) :]
    for i in range(len(later)):
        summed += abs(values[i] - later[i])
    return summed / max(len(later), 1)


@kernel
def is_skipped(cells: Rows, slot: int, own: int, period: int) -> bool:
    before = slot - period * ((slot - own - 1) // period + 1)  # the last such phase up to the cell's own slot
    return before >= period and cells[before] == ABSENT and cells[before - period] == ABSENT


@kernel
def _in_deviations(departure: float, deviation: float) -> float:
    """Within four, which is also what a first departure ever comes to."""
    return departure / (deviation + abs(departure) / 4) if departure else 0.0


@kernel
def _slope_of_changes(readings: Floats, values: Floats) -> float:
    both, of_readings, of_values = 0.0, 0.0, 0.0
    for i in range(len(readings) - 1):
        reading, value = readings[i] - readings[i + 1], values[i] - values[i + 1]
        both, of_readings, of_values = (
            both + reading * value,
            of_readings + reading * reading,
            of_values + value * value,
        )
    if len(readings) < 6 or of_readings == 0 or of_values == 0:
        return 0.0
    explained = both / of_readings * (both / of_values)
    evidence = (len(readings) - 3) * explained / max(1 - explained, 1e-12)  # the squared t statistic
    return both / of_readings * max(1 - 4 / evidence, 0.0) if evidence > 0 else 0.0


@kernel
def _scale(adjusted: Floats, values: Floats) -> float:
    """The mean absolute change, with the latest weighted most, and wild ones cut back."""
    size, changes = 0.0, len(adjusted) - 1
    for i in range(len(values)):
        size += abs(values[i]) / len(values)
    prior = 0.5 ** len(values)
    mass, scale = total(SCALE_WEIGHTS[:changes]) + prior, np.inf
    for _ in range(3):
        summed, most = prior * FIRST_SCALE * size, WILD_CHANGE * scale
        for i in range(changes):
            summed += SCALE_WEIGHTS[i] * min(abs(adjusted[i] - adjusted[i + 1]), most)
        scale = summed / mass
    return max(scale, LEAST_SCALE * size)


def new_window(layout: Layout, rows: int) -> Window:
    """For forecasts of that many rows. Known columns are taken as usual past the layout's foresight."""
    count, longest = len(layout.known), max(CYCLES * LONGEST, RECENT)
    firsts = [0, *(len(layout.forecasts) + count * row for row in range(1, layout.foresight))]
    return Window(
        columns=np.arange(count)[:, None] + np.array(firsts[:rows]),
        is_category=np.array([name in layout.categories for name in layout.known], bool),
        values=np.zeros(longest),
        adjusted=np.zeros(longest),
        profile=np.zeros(LONGEST),
        distances=ints(rows),
        phases=ints(rows),
        bases=np.zeros(rows),
        departures=np.zeros((count, len(firsts[:rows]) + 1)),
        means=np.zeros(CYCLES),
        slopes=np.zeros(CYCLES),
        gains=np.zeros(CYCLES),
        shrinks=np.zeros(CYCLES),
        weights=np.zeros(CYCLES),
        readings=np.zeros(RECENT),
        sums=np.zeros(CATEGORIES),
        counts=np.zeros(CATEGORIES),
    )
