"""A family of linear forecasters on one transform of the series: the plain values, or their logarithm.

One regression takes every regressor and remembers long. The others learn what it gets wrong: lately, or
at this phase of a season. They begin at zero, so they cost little until they have something to add.
Exponential smoothing runs beside them, for as long as there are too few values for regressions.
"""

import math
from typing import NamedTuple

from keepunder.arrays import Floats, Ints
from keepunder.jit import compiled
from keepunder.learning.calendar import SEASONS
from keepunder.learning.forecasting.ridge import Ridge
from keepunder.learning.forecasting.smoothing import Smoothers
from keepunder.learning.forecasting.track import VALUE, Track

MAIN, RECENT, FIRST_SEASON = range(3)  # a family's regressions
MEMBERS = FIRST_SEASON + SEASONS
LARGEST_LOG = 30.0  # far beyond any use, and far from an overflow


@compiled
class ShiftedLog(NamedTuple):
    """-pole x log(1 - value / pole), which has value 0 and slope 1 at the series' mean.

    Values are standardised, so the mean is at 0 and the user's zero at `zero`. Below that, it goes on as a
    straight line. Without a pole it is the identity.
    """

    zero: float
    pole: float  # below the zero, or minus infinity

    def apply(self, value: float) -> float:
        if self.pole == -math.inf:
            return value
        below = min(value - self.zero, 0.0)
        return below * self.slope(value) - self.pole * math.log1p((below - value) / self.pole)

    def undo(self, transformed: float) -> float:
        if self.pole == -math.inf:
            return transformed
        value = -self.pole * math.expm1(min(-transformed / self.pole, LARGEST_LOG))
        if value < self.zero:
            return self.zero + (transformed - self.apply(self.zero)) / self.slope(value)
        return value

    def slope(self, value: float) -> float:
        return 1 / (1 - max(value, self.zero) / self.pole)


@compiled
class Autoregression(NamedTuple):
    transform: ShiftedLog
    track: Track
    ridges: tuple[Ridge, ...]  # the main one, the recent correction, then a correction for each season
    smoothers: Smoothers
    anchors: Floats  # a ring: what each open round's forecasts are counted from

    def rewind(self) -> None:
        self.track.rewind()
        self.smoothers.rewind()

    def note(self, row: int, value: float, forecast: float, phases: Ints, final: bool) -> None:
        """The forecast stands in for a value that is NaN."""
        observed, forecast = not math.isnan(value), self.transform.apply(forecast)
        transformed, before = (
            self.transform.apply(value) if observed else forecast,
            self.track.at(row - 1, VALUE),
        )
        self.track.note(row, transformed, transformed - forecast, phases)
        self.smoothers.note(transformed, before, phases[0])
        if final:
            self.track.absorb(row, phases)
            self.smoothers.absorb(transformed, before, phases[0], observed)

    def smooth(self, newest: int, phases: Ints, delay: int, span: int) -> float:
        return self.transform.undo(
            self.smoothers.predict(self.track.at(newest, VALUE), phases[0], delay, span)
        )

    def predict(self, now: int, anchor: float, phases: Ints, vector: Floats, forecasts: Floats) -> None:
        self.anchors[now % len(self.anchors)] = anchor
        for member, ridge in enumerate(self.ridges):
            season, slots = member - FIRST_SEASON, len(ridge.weights)
            slot = phases[season] * slots // self.track.periods[season] if slots > 1 else 0
            part = ridge.predict(now, slot, vector)
            forecasts[member] = self.transform.undo(anchor + part)
            if member == MAIN:
                anchor += part

    def learn(self, round_: int, outcome: float, centre: float, scale: float) -> None:
        """Rounds count in inverse proportion to their errors' scale, as in least absolute deviations."""
        rest = self.transform.apply(outcome) - self.anchors[round_ % len(self.anchors)]
        weight = 1 / (scale * self.transform.slope(centre))
        for member, ridge in enumerate(self.ridges):
            if len(ridge.picks):
                ridge.learn(round_, rest, weight)
            if member == MAIN:
                rest -= ridge.forecast(round_)
