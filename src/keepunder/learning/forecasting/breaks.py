"""Tells an outlier from a change of level or unit, or from a stuck value.

This is a multi-process model (Harrison and Stevens, 1976). A suspect value opens a *trial*, in which rival
regimes each forecast from their own adjusted past, and the most probable is played. The trial ends when the
values are as before, or when a rival has led for long enough to be adopted. The regime that it replaces is
remembered, so the end of an outage is followed at once. A series that keeps having bursts which no rival
explains holds no trials: bursts are its nature, and the learners' to learn.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import compiled, fill
from keepunder.learning.forecasting.adjustments import Units
from keepunder.learning.forecasting.rivals import (
    ODDS,
    RESCALED,
    RIVALS,
    SAME,
    SHIFTED,
    STUCK,
    UNRELATED,
    Rivals,
    new_rivals,
)

WILD = 6.0  # scales: normal errors go this far twice in a million rounds,
SUSPECT = 3.5  # and this far once in two hundred, which is as often as trials can be afforded
ORDINARY = 2.0  # scales: an error within this ends a trial that no rival leads,
GAINING = 1.5  # unless one has gained this many nats
LASTING = 4  # values after the first, from which a regime is more than a few glitches
ADOPTED = 20  # values, which give a regime's level to within a quarter of the noise
LONGEST = 64  # rows of a trial
DECISIVE = 12.0  # nats: a rival with less of a lead does little that the learners would not
CLEAR = 3.0  # of its own errors: how far a rival must stand from the present regime, to be more than a burst
REMEMBERED = (
    1024  # rows since the former regime was left, which is time for a yearly one to return in daily data
)
EXPLAINS = 0.25  # the share of a wild error that the former regime may leave, and be taken to have returned
BURST = 12  # rows: a third wild value within these is part of a burst, since a clean break has only two
BURSTY = 6.0  # such values, among the last `REMEMBERED` rows or so
RANGE = 3.0  # standard deviations from the mean, within which a regime's values lie
MEAN_DISTANCE = 0.8  # of a normal variable from its mean, in standard deviations


@compiled
class Breaks(NamedTuple):
    rivals: Rivals
    centres: (
        Floats  # a ring of rounds x rivals: the learners' forecasts of the adjusted series, with the effects,
    )
    scales: Floats  # and one of their scales
    wild_rows: Ints  # the last two
    leader: Ints  # one number, as are all that follow
    opened: Ints  # the first row of the trial, or -1
    former_offset: Floats
    former_gain: Floats
    left_at: Ints  # the row in which the former regime was left
    last_value: Floats
    bursts: Floats  # a fading count of the wild values in bursts

    def adjusted_centre(self, row: int, rival: int) -> float:
        return self.centres[row % len(self.centres), rival]

    def centre(self, row: int, rival: int) -> float:
        return self.rivals.offsets[rival] + self.rivals.gains[rival] * self.adjusted_centre(row, rival)

    def learnt_scale(self, row: int, rival: int) -> float:
        """A rival that ignores the learners has the present regime's."""
        source = rival if self.rivals.gains[rival] else SAME
        return self.rivals.gains[source] * self.scales[row % len(self.scales), source]

    def scale(self, row: int) -> float:
        """The leader's. A rival's allows for the few values that it was drawn from."""
        rivals, leader = self.rivals, self.leader[0]
        if leader in (SAME, STUCK):
            return self.learnt_scale(row, SAME) if leader == SAME else 0.0
        scale = rivals.noise(leader) if rivals.is_noisy(leader) else self.learnt_scale(row, leader)
        return scale * math.sqrt(1 + 2 / max(rivals.counts[leader], 1))

    def is_wild(self, row: int, value: float) -> bool:
        return abs(value - self.centre(row, self.leader[0])) > WILD * self.scale(row)

    def unchanged(self, row: int) -> float:
        """What the present regime makes of the leader's forecast of the adjusted series."""
        return self.rivals.offsets[SAME] + self.rivals.gains[SAME] * self.adjusted_centre(row, self.leader[0])

    def is_bursty(self) -> bool:
        return self.bursts[0] > BURSTY

    def count_bursts(self, row: int, value: float) -> None:
        self.bursts[0] *= 1 - 1 / REMEMBERED
        if self.is_wild(row, value):
            self.bursts[0] += row - self.wild_rows[0] < BURST
            self.wild_rows[0], self.wild_rows[1] = self.wild_rows[1], row

    def ends_trial(self, row: int, value: float, units: Units) -> bool:
        """Whether the trial is over before this value, which may then open another."""
        leader, count = self.leader[0], self.rivals.counts[self.leader[0]]
        if self.opened[0] < 0 or row - self.opened[0] >= LONGEST:
            return self.opened[0] >= 0
        if self.has_regrown(row, value, units):
            return True
        if not self.is_wild(row, value):
            return leader != SAME and count >= ADOPTED
        if leader == SAME:
            return self.has_returned(row, value)
        error = abs(value - self.centre(row, leader))
        return count >= LASTING or abs(value - self.unchanged(row)) < EXPLAINS * error

    def is_proven(self, row: int, units: Units) -> bool:
        """Whether the leader is to be adopted. An unrelated one must lie where the series seldom does."""
        rivals, leader = self.rivals, self.leader[0]
        return (
            rivals.counts[leader] >= LASTING
            and rivals.evidence(leader) > rivals.evidence(SAME) + DECISIVE
            and abs(self.centre(row, leader) - self.unchanged(row)) > CLEAR * rivals.noise(leader)
            and not (
                leader == UNRELATED
                and units.distance(rivals.offsets[leader], rivals.offsets[SAME], rivals.gains[SAME]) < 1
            )
        )

    def adopt(self, row: int, units: Units) -> None:
        rivals, leader = self.rivals, self.leader[0]
        offset, gain = rivals.offsets[leader], rivals.gains[leader]
        if leader == UNRELATED:
            gain = rivals.noise(leader) / (MEAN_DISTANCE * units.unit)
            offset -= gain * self.adjusted_centre(row, leader)
        self.switch(row, offset, gain)
        place = row % len(self.centres)
        fill(self.centres[place], self.centres[place, leader])
        fill(self.scales[place], self.scales[place, leader])

    def close(self) -> None:
        self.leader[0], self.opened[0] = SAME, -1

    def switch(self, row: int, offset: float, gain: float) -> None:
        rivals = self.rivals
        self.former_offset[0], self.former_gain[0], self.left_at[0] = (
            rivals.offsets[SAME],
            rivals.gains[SAME],
            row,
        )
        rivals.offsets[SAME], rivals.gains[SAME] = offset, gain

    def has_returned(self, row: int, value: float) -> bool:
        """Whether the former regime explains a wild value. The learners may have drifted since."""
        rest = abs(value - self.former_offset[0] - self.former_gain[0] * self.adjusted_centre(row, SAME))
        drift = WILD * math.sqrt(LONGEST) * self.former_gain[0] * self.scales[row % len(self.scales), SAME]
        return row - self.left_at[0] <= REMEMBERED and rest <= min(
            EXPLAINS * abs(value - self.centre(row, SAME)), drift
        )

    def has_regrown(self, row: int, value: float, units: Units) -> bool:
        """Whether a collapsed series has crept out of the present regime's range, into the former's."""
        offset, gain, former_gain = self.rivals.offsets[SAME], self.rivals.gains[SAME], self.former_gain[0]
        return (
            row - self.left_at[0] <= REMEMBERED
            and 0 < 2 * gain < former_gain
            and units.distance(value, self.former_offset[0], former_gain)
            < RANGE
            < units.distance(value, offset, gain) - 1
        )

    def hear(self, row: int, value: float, units: Units) -> bool:
        """Take the row's value. Tell whether another regime is played from it on."""
        rivals, leader, repeats = self.rivals, self.leader[0], value == self.last_value[0]
        self.last_value[0] = value
        if self.opened[0] >= 0:
            self.weigh(row, value)
            return self.leader[0] != leader
        error, gain = abs(value - self.centre(row, SAME)), rivals.gains[SAME]
        regrown = self.has_regrown(row, value, units)
        if error <= (ORDINARY if repeats else SUSPECT) * self.scale(row) and not regrown:
            return False
        offset, former_gain, age = self.former_offset[0], self.former_gain[0], row - self.left_at[0]
        is_bursty = self.is_bursty()
        was_lull = gain == 0 and (is_bursty or units.distance(rivals.offsets[SAME], offset, former_gain) < 1)
        if (
            was_lull
            or regrown
            or (not is_bursty and self.is_wild(row, value) and self.has_returned(row, value))
        ):
            self.switch(row, offset, former_gain)
            if was_lull or age == 1:  # not to be taken up again on a single value
                self.left_at[0] = row - REMEMBERED - 1
            return True
        if gain == 0:  # a stuck value has moved: perhaps it will do so once in as many rounds as it stood
            rivals.gains[SAME] = error / min(age + LASTING, LONGEST) / (MEAN_DISTANCE * units.unit)
            rivals.offsets[SAME] -= rivals.gains[SAME] * self.adjusted_centre(row, SAME)
        if not is_bursty:
            self.opened[0] = row
            rivals.begin(SAME, row, rivals.offsets[SAME], rivals.gains[SAME], 0.0)
            for rival in range(SHIFTED, RIVALS):
                self.enter(rival, row, value, gain or former_gain, 0.0)
        return gain == 0

    def enter(self, rival: int, row: int, value: float, shifted_gain: float, evidence: float) -> None:
        """Start a rival from this value. A change of unit shows only in a level clear of zero."""
        rivals, centre = self.rivals, self.adjusted_centre(row, rival)
        gain = shifted_gain if rival == SHIFTED else 0.0
        if rival == RESCALED:
            gain, level = rivals.gains[SAME], rivals.offsets[SAME] + rivals.gains[SAME] * centre
            ratio = value / level if abs(level) > ORDINARY * self.learnt_scale(row, SAME) else 0.0
            gain, evidence = (gain * ratio, evidence) if 1e-100 < ratio < 1e100 else (gain, -math.inf)
        rivals.begin(rival, row, value - gain * centre, gain, evidence)

    def weigh(self, row: int, value: float) -> None:
        """Score the rivals, and move each by a running mean. One that falls behind a fresh start takes it."""
        rivals, best = self.rivals, -math.inf
        is_over = abs(value - self.centre(row, SAME)) < ORDINARY * self.learnt_scale(row, SAME)
        for rival in range(RIVALS):
            centre = self.centre(row, rival)
            rivals.score(rival, value - centre, self.learnt_scale(row, rival))
            step = (value - centre) / (rivals.counts[rival] + 1)
            if rival == RESCALED and -0.5 * abs(centre) < step * np.sign(centre) < abs(centre):
                rivals.offsets[rival] *= 1 + step / centre
                rivals.gains[rival] *= 1 + step / centre
            elif rival in (SHIFTED, UNRELATED):
                rivals.offsets[rival] += step
            if rivals.evidence(rival) > best and (rival != STUCK or rivals.counts[rival] > 1):
                best, self.leader[0] = rivals.evidence(rival), rival
        for rival in range(SHIFTED, RIVALS):
            is_over &= not rivals.evidence(rival) > best - ODDS[rival] + GAINING
            if not rivals.evidence(rival) >= best - ODDS[rival]:
                self.enter(rival, row, value, rivals.gains[SHIFTED], best)
        if is_over or self.is_bursty():
            self.close()


def new_breaks(ring: int) -> Breaks:
    return Breaks(
        rivals=new_rivals(),
        centres=np.zeros((ring, RIVALS)),
        scales=np.full((ring, RIVALS), np.nan),
        wild_rows=ints(2, fill=-BURST),
        leader=ints(1),
        opened=ints(1, fill=-1),
        former_offset=np.zeros(1),
        former_gain=np.ones(1),
        left_at=ints(1, fill=-REMEMBERED - 1),
        last_value=np.zeros(1),
        bursts=np.zeros(1),
    )
