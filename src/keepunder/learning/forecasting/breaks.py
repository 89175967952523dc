"""Tells an outlier from a change of level or unit, or from a stuck value.

This is changepoint detection by a multi-process model (Harrison and Stevens, 1976). A suspect value opens a
*trial*, a sequential test in which rival regimes each forecast from their own adjusted past, and the most
probable, the *leader*, is played. The trial ends when the values are as before, or when a rival has led for
long enough to be adopted. The regime that it replaces is remembered, so the end of an outage is followed at
once. A series that keeps having bursts which no rival explains holds no trials, and is left to the learners.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.jit import clip, compiled, fill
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
GAINING = 0.7  # unless one has just gained this many nats
LASTING = 4  # values after the first, from which a regime is more than a few glitches
ADOPTED = 20  # values, which give a regime's level to within a quarter of the noise
LONGEST = 64  # rows of a trial, in which each round costs five forecasts and teaches nothing
DECISIVE = 12.0  # nats: a rival with less of a lead does little that the learners would not
CLEAR = 3.0  # of its own errors: how far a rival must stand from the present regime, to be more than a burst
REMEMBERED = 1024  # rows since the former regime was left: time for a yearly one to return in daily data
JUMP = 8.0  # scales: a single value must lie this far out to bring the former regime back
EXPLAINS = 0.25  # the share of a wild error that the former regime may leave, and be taken to have returned
BURST = 12  # rows: a third wild value within these is part of a burst, since a clean break has only two
BURSTY = 6.0  # such values, among the last `REMEMBERED` rows or so
PATTERNED = 0.25  # of the standard deviation: with errors so small, twenty values are no sample of a regime
USUAL = 0.8  # standard deviations from the mean: values that stay so near are a lull, as zeros between bursts
RANGE = 3.0  # standard deviations from the mean, within which a regime's values lie
STRAY = 8.0  # and beyond which they cannot be its own growth, however deep the collapse was
MEAN_DISTANCE = 0.8  # of a normal variable from its mean, in standard deviations


@compiled
class Breaks(NamedTuple):
    rivals: Rivals
    centres: Floats  # a ring of rounds x rivals: the forecasts of the adjusted series, with the effects,
    scales: Floats  # and one of their scales
    wild_rows: Ints  # the last two
    leader: Ints  # one number, as are all that follow
    opened: Ints  # the first row of the trial, or -1
    opening_error: Floats
    former_offset: Floats
    former_gain: Floats
    left_at: Ints  # the row in which the former regime was left
    last_value: Floats
    strays: Ints  # values in a row that lie in the former regime's range, and not in the present one's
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

    def tally(self, row: int, value: float, units: Units) -> None:
        """Bring `strays` and `bursts` up to date."""
        offset, gain, former_gain = self.rivals.offsets[SAME], self.rivals.gains[SAME], self.former_gain[0]
        collapsed = row - self.left_at[0] <= REMEMBERED and 0 < 2 * gain < former_gain
        is_former = units.distance(value, self.former_offset[0], former_gain) < RANGE
        # Between the two regimes, on a logarithmic scale.
        halfway = clip(math.sqrt(former_gain / gain), RANGE, STRAY) if collapsed else math.inf
        strays = is_former and units.distance(value, offset, gain) > halfway
        self.strays[0] = self.strays[0] + 1 if strays else 0
        self.bursts[0] *= 1 - 1 / REMEMBERED
        if self.is_wild(row, value):
            self.bursts[0] += row - self.wild_rows[0] < BURST
            self.wild_rows[0], self.wild_rows[1] = self.wild_rows[1], row

    def ends_trial(self, row: int, value: float, units: Units) -> bool:
        """Whether the trial is over before this value, which may then open another."""
        leader, count = self.leader[0], self.rivals.counts[self.leader[0]]
        if self.opened[0] < 0:
            return False
        if row - self.opened[0] >= LONGEST or self.has_regrown():
            return True
        if not self.is_wild(row, value):
            return leader != SAME and count >= ADOPTED
        error = abs(value - self.centre(row, leader))
        if EXPLAINS * error > self.opening_error[0] + self.rivals.errors[leader]:  # it dwarfs all before it
            return True
        if leader == SAME:
            return self.has_returned(row, value, units)
        if abs(value - self.unchanged(row)) < EXPLAINS * error:
            return True
        fits_unit = abs(value - self.centre(row, RESCALED)) <= WILD * self.learnt_scale(row, RESCALED)
        return count >= LASTING and not (fits_unit and leader == SHIFTED)

    def is_proven(self, row: int, units: Units) -> bool:
        """Whether the leader is to be adopted. A lull or a burst may lead for a while, but must not be."""
        rivals, leader = self.rivals, self.leader[0]
        jump, noise = abs(self.centre(row, leader) - self.unchanged(row)), rivals.noise(leader)
        if leader == RESCALED:  # a larger unit brings more noise, which makes the change no less plain
            noise *= min(rivals.gains[SAME] / rivals.gains[leader], 1.0)
        is_louder = rivals.gains[leader] > 0 and rivals.loudness(leader) > CLEAR
        mean = rivals.offsets[leader] + rivals.gains[leader] * units.origin
        is_lull = units.distance(mean, rivals.offsets[SAME], rivals.gains[SAME]) < USUAL
        return (
            rivals.counts[leader] >= LASTING
            and rivals.evidence(leader) > rivals.evidence(SAME) + DECISIVE
            and jump > (WILD if is_louder else CLEAR) * noise
            and not (leader == RESCALED and is_louder)
            and not (leader in (RESCALED, UNRELATED) and is_lull)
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
        self.former_offset[0], self.former_gain[0] = rivals.offsets[SAME], rivals.gains[SAME]
        self.left_at[0] = row
        rivals.offsets[SAME], rivals.gains[SAME] = offset, gain

    def has_returned(self, row: int, value: float, units: Units) -> bool:
        """Whether the former regime explains a wild value. The learners may have drifted since."""
        offset, gain = self.former_offset[0], self.former_gain[0]
        rest = abs(value - offset - gain * self.adjusted_centre(row, SAME))
        scale = self.scales[row % len(self.scales), SAME]
        drift = gain * max(WILD * math.sqrt(LONGEST) * scale, RANGE * units.unit)
        error = abs(value - self.centre(row, SAME))
        is_explained = error > JUMP * self.scale(row) and rest <= min(EXPLAINS * error, drift)
        return is_explained and row - self.left_at[0] <= REMEMBERED

    def has_regrown(self) -> bool:
        """Whether a collapsed series has crept out of the present regime's range, into the former's."""
        return self.strays[0] >= LASTING

    def hear(self, row: int, value: float, units: Units) -> bool:
        """Take the row's value. Tell whether another regime is played from it on."""
        rivals, leader, repeats = self.rivals, self.leader[0], value == self.last_value[0]
        self.last_value[0] = value
        if self.opened[0] >= 0:
            self.weigh(row, value, units.unit)
            return self.leader[0] != leader
        error, gain = abs(value - self.centre(row, SAME)), rivals.gains[SAME]
        regrown = self.has_regrown()
        if error <= (ORDINARY if repeats else SUSPECT) * self.scale(row) and not regrown:
            return False
        offset, former_gain, age = self.former_offset[0], self.former_gain[0], row - self.left_at[0]
        is_bursty = self.is_bursty()
        was_lull = gain == 0 and (
            is_bursty or units.distance(rivals.offsets[SAME], offset, former_gain) < USUAL
        )
        if was_lull or regrown or (not is_bursty and self.has_returned(row, value, units)):
            self.switch(row, offset, former_gain)
            if was_lull or age == 1:  # not to be taken up again on a single value
                self.left_at[0] = row - REMEMBERED - 1
            return True
        if gain == 0:  # a stuck value has moved: perhaps it will do so once in as many rounds as it stood
            rivals.gains[SAME] = error / min(age + LASTING, LONGEST) / (MEAN_DISTANCE * units.unit)
            rivals.offsets[SAME] -= rivals.gains[SAME] * self.adjusted_centre(row, SAME)
        if not is_bursty:
            self.opened[0], self.opening_error[0] = row, error
            rivals.begin(SAME, row, rivals.offsets[SAME], rivals.gains[SAME], 0.0)
            for rival in range(SHIFTED, RIVALS):
                self.enter(rival, row, value, gain or former_gain, 0.0, units.unit)
        return gain == 0

    def enter(
        self, rival: int, row: int, value: float, shifted_gain: float, evidence: float, unit: float
    ) -> None:
        """Start a rival from this value. A change of unit shows only in a level clear of zero."""
        rivals, centre = self.rivals, self.adjusted_centre(row, rival)
        gain = shifted_gain if rival == SHIFTED else 0.0
        if rival == UNRELATED and self.scales[row % len(self.scales), SAME] < PATTERNED * unit:
            evidence = -math.inf
        if rival == RESCALED:
            gain, level = rivals.gains[SAME], rivals.offsets[SAME] + rivals.gains[SAME] * centre
            ratio = value / level if abs(level) > ORDINARY * self.learnt_scale(row, SAME) else 0.0
            gain, evidence = (gain * ratio, evidence) if 1e-100 < ratio < 1e100 else (gain, -math.inf)
        rivals.begin(rival, row, value - gain * centre, gain, evidence)

    def weigh(self, row: int, value: float, unit: float) -> None:
        """Score the rivals, and move each by a running mean. One that falls behind a fresh start takes it."""
        rivals, best = self.rivals, -math.inf
        is_over = abs(value - self.centre(row, SAME)) < ORDINARY * self.learnt_scale(row, SAME)
        by_same = 0.0
        for rival in range(RIVALS):
            centre, before = self.centre(row, rival), rivals.evidence(rival)
            rivals.score(rival, value - centre, self.learnt_scale(row, rival))
            gained = rivals.evidence(rival) - before
            by_same = gained if rival == SAME else by_same
            is_over &= not gained > by_same + GAINING
            step = (value - centre) / (rivals.counts[rival] + 1)
            if rival == RESCALED and -0.5 * abs(centre) < step * np.sign(centre) < abs(centre):
                rivals.offsets[rival] *= 1 + step / centre
                rivals.gains[rival] *= 1 + step / centre
            elif rival in (SHIFTED, UNRELATED):
                rivals.offsets[rival] += step
            may_lead = rivals.counts[rival] > 1 or rival not in (RESCALED, STUCK)  # one value may be chance
            if may_lead and rivals.evidence(rival) > best:
                best, self.leader[0] = rivals.evidence(rival), rival
        for rival in range(SHIFTED, RIVALS):
            if not rivals.evidence(rival) >= best - ODDS[rival]:
                self.enter(rival, row, value, rivals.gains[SHIFTED], best, unit)
        if (is_over and self.leader[0] == SAME) or self.is_bursty():
            self.close()


def breaks_with_ring(breaks: Breaks, ring: int) -> Breaks:
    """With room for at least that many open rounds. A longer ring starts empty, and so ends any trial."""
    if ring <= len(breaks.centres):
        return breaks
    breaks.close()
    return breaks._replace(centres=np.zeros((ring, RIVALS)), scales=np.full((ring, RIVALS), np.nan))


def new_breaks() -> Breaks:
    return Breaks(
        rivals=new_rivals(),
        centres=np.zeros((0, RIVALS)),
        scales=np.zeros((0, RIVALS)),
        wild_rows=ints(2, fill=-BURST),
        leader=ints(1),
        opened=ints(1, fill=-1),
        opening_error=np.zeros(1),
        former_offset=np.zeros(1),
        former_gain=np.ones(1),
        left_at=ints(1, fill=-REMEMBERED - 1),
        last_value=np.zeros(1),
        strays=ints(1),
        bursts=np.zeros(1),
    )
