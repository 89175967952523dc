"""A family of linear forecasters on one warp of the series: the plain values, or their logarithm.

One regression takes every regressor and remembers long. The others learn what it gets wrong: lately, or
at this phase of a season. They begin at zero, so they cost little until they have something to add.
"""

import math
from typing import NamedTuple

from keepunder.arrays import Floats, Ints
from keepunder.forecasting.calendar import SEASONS
from keepunder.forecasting.ridge import Ridge
from keepunder.forecasting.track import Track
from keepunder.jit import clip, compiled

MEMBERS = 2 + SEASONS  # the forecasts that one family gives


@compiled
class Warp(NamedTuple):
    """A logarithm that is straight near zero and below, scaled to have a slope of 1 at the series' mean.

    Values are standardised: the mean is at 0, and the user's zero at `zero`.
    """

    zero: float
    knee: float  # how far above zero the bend lies; infinite for no warp

    def apply(self, value: float) -> float:
        if self.knee == math.inf:
            return value
        height = (value - self.zero) / self.knee
        return (math.log1p(height) if height > 0 else height) * (self.knee - self.zero)

    def undo(self, warped: float) -> float:
        if self.knee == math.inf:
            return warped
        height = clip(warped / (self.knee - self.zero), -30.0, 30.0)
        return self.zero + self.knee * (math.expm1(height) if height > 0 else height)

    def slope(self, value: float) -> float:
        if self.knee == math.inf:
            return 1.0
        return (self.knee - self.zero) / (self.knee + max(value - self.zero, 0.0))


@compiled
class Autoregression(NamedTuple):
    warp: Warp
    track: Track
    ridges: tuple[Ridge, ...]  # the main one, the recent correction, then a correction for each season
    anchors: Floats  # a ring: what each open round's forecasts are counted from

    def note(self, row: int, value: float, forecast: float, phases: Ints, final: bool) -> None:
        warped = self.warp.apply(value)
        self.track.note(row, warped, warped - self.warp.apply(forecast), phases)
        if final:
            self.track.absorb(row, phases)

    def predict(self, now: int, anchor: float, phases: Ints, vector: Floats, forecasts: Floats) -> None:
        self.anchors[now % len(self.anchors)] = anchor
        for member, ridge in enumerate(self.ridges):
            season, slots = member - 2, len(ridge.weights)
            slot = phases[season] * slots // self.track.periods[season] if slots > 1 else 0
            part = ridge.predict(now, slot, vector)
            forecasts[member] = self.warp.undo(anchor + part)
            if member == 0:
                anchor += part

    def learn(self, round_: int, outcome: float, centre: float, scale: float) -> None:
        """Rounds count in inverse proportion to the scale of their errors, as in least absolute deviations."""
        rest = self.warp.apply(outcome) - self.anchors[round_ % len(self.anchors)]
        weight = 1 / (scale * self.warp.slope(centre))
        for member, ridge in enumerate(self.ridges):
            if len(ridge.picks):
                ridge.learn(round_, rest, weight)
            if member == 0:
                rest -= ridge.forecast(round_)
