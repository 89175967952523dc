"""The forecaster's round: look for accidents, teach the learners, and forecast in the user's units."""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.history import History
from keepunder.engine.layout import Layout
from keepunder.jit import compiled, fill, kernel
from keepunder.learning.columns import squeezed
from keepunder.learning.forecasting.adjustments import Adjustments
from keepunder.learning.forecasting.breaks import MEAN_DISTANCE, SUSPECT, Breaks, new_breaks
from keepunder.learning.forecasting.conditions import Conditions, new_conditions
from keepunder.learning.forecasting.ensemble import Ensemble, forecast_round, learn_outcomes
from keepunder.learning.forecasting.regressors import CALENDAR, LAGGED, LAST_ERROR, MOVE, put
from keepunder.learning.forecasting.rivals import RIVALS, SAME, UNRELATED
from keepunder.learning.lags import latest_row, seen


class Traits(NamedTuple):
    """What rounds are matched by. All but the first are of about unit size."""

    round: float
    forecast: float
    scale: float  # the logarithm of its ratio to the usual error
    last_value: float
    value_before: float
    last_error: float
    move: float  # from the last value to the forecast
    sine: float  # of the first season's phase
    cosine: float


# The columns of a round's forecast. It is taken for certain on a closed day, or while the value is stuck.
FORECAST, ERROR_SCALE, IS_CERTAIN, FIRST_TRAIT = range(4)
FORECAST_WIDTH = FIRST_TRAIT + len(Traits._fields)

CERTAIN = 1e-9  # the scale of a closed day or a stuck value, in standard deviations of the series
WHOLE = 0.3  # the least scale while all values are whole: about the error of rounding to them
LULL = 0.25  # of the long-run error: the least scale between bursts, or the next is a million scales
WARM_UP = 8  # values, before which no scale is good enough to call a value wild
ROUGHNESS_MEMORY = 100  # values, which give a mean error to within a tenth


@compiled
class Accidents(NamedTuple):
    """What is known of the series' outliers, breaks and closed days. It outlives any ensemble."""

    adjustments: Adjustments
    breaks: Breaks
    conditions: Conditions
    heard: Ints  # one number: the first row whose value has not been looked at
    values: Ints  # one number: how many have been
    resolution: Floats  # one number: the least scale, in the user's units
    roughness: Floats  # one number: how far a single value lies from the forecast mean over a longer span,
    widening: Floats  # and that in scales of the last round, which `breaks` has its scales multiplied by


def new_accidents(layout: Layout) -> Accidents:
    """With no room yet for rows, or for open rounds."""
    return Accidents(
        adjustments=Adjustments(np.zeros(0), np.zeros(0), np.zeros(0)),
        breaks=new_breaks(),
        conditions=new_conditions(layout),
        heard=ints(1),
        values=ints(1),
        resolution=np.full(1, WHOLE),
        roughness=np.zeros(1),
        widening=np.ones(1),
    )


@kernel
def forecast_rounds(
    ensemble: Ensemble, accidents: Accidents, history: History, start: int, live: int, out: Floats
) -> None:
    """Play the rounds from `start` on. Those before `live` are only learnt anew, and `out` has the others."""
    adjustments, breaks = accidents.adjustments, accidents.breaks
    for now in range(start, live + len(out)):
        variance = 0.0
        if now >= live:
            _hear_values(ensemble, accidents, history, now)
            if history.span == 1:
                count = accidents.conditions.find(history, ensemble.encoder.calendar, now)
                adjustments.effects[now], variance = accidents.conditions.effect(count)
        learn_outcomes(ensemble, adjustments, history, now, breaks.is_bursty())
        held = breaks.opened[0] if breaks.opened[0] >= 0 else now
        turns = RIVALS if now >= live and held < now else 1
        for turn in range(turns):  # the leader's comes last, so that the learners are left as it has them
            rival = (breaks.leader[0] - turns + 1 + turn) % RIVALS
            if now >= live:
                _suppose(ensemble, accidents, rival, held, now)
            forecast_round(ensemble, adjustments, history, now, held)
            if now >= live:
                _record(ensemble, accidents, rival, now, history.span, variance, turns == 1)
        if now >= live:
            _write(ensemble, accidents, now, history.span, out[now - live])


@kernel
def _hear_values(ensemble: Ensemble, accidents: Accidents, history: History, now: int) -> None:
    """Values are looked at in the order of their rows. One that comes after a later one is passed over."""
    breaks, conditions, column = accidents.breaks, accidents.conditions, ensemble.encoder.column
    latest = latest_row(history, now, now, column)
    for row in range(max(accidents.heard[0], now - len(breaks.centres) + 1), latest + 1):
        value, count = seen(history, now, row, column), 0
        if np.isnan(value):
            continue
        accidents.resolution[0] *= value == np.rint(value)
        if history.span == 1:
            count = conditions.find(history, ensemble.encoder.calendar, row)
            conditions.count_zeros(count, row, value)
        accidents.values[0] += 1
        if history.span > 1:
            _learn_roughness(accidents, row, value)
        if accidents.values[0] <= WARM_UP or np.isnan(breaks.scale(row) + accidents.adjustments.effects[row]):
            conditions.explain(count, 0.0, False)
        elif not _is_effect(accidents, row, value, count):
            _hear_break(ensemble, accidents, row, value, now)
    accidents.heard[0] = max(accidents.heard[0], latest + 1)


@kernel
def _learn_roughness(accidents: Accidents, row: int, value: float) -> None:
    breaks, leader = accidents.breaks, accidents.breaks.leader[0]
    gain, count = breaks.rivals.gains[leader], min(accidents.values[0], ROUGHNESS_MEMORY)
    if gain * breaks.scale(row) > 0:
        error = min(abs(value - breaks.centre(row, leader)), SUSPECT * breaks.scale(row)) / gain
        accidents.roughness[0] += (error - accidents.roughness[0]) / count


@kernel
def _is_effect(accidents: Accidents, row: int, value: float, count: int) -> bool:
    """Learn the conditions' effects. Tell whether the value's error is all put down to a new one."""
    breaks, leader = accidents.breaks, accidents.breaks.leader[0]
    if breaks.rivals.gains[leader] == 0:
        return False
    error = (value - breaks.centre(row, leader)) / breaks.rivals.gains[leader]
    explained = accidents.conditions.explain(count, error, breaks.is_wild(row, value))
    if explained:
        accidents.adjustments.effects[row] += error
    return explained


@kernel
def _hear_break(ensemble: Ensemble, accidents: Accidents, row: int, value: float, now: int) -> None:
    breaks, changed = accidents.breaks, False
    first = breaks.opened[0] if breaks.opened[0] >= 0 else row  # the first row that may be adjusted otherwise
    breaks.tally(row, value, ensemble.units)
    if breaks.ends_trial(row, value, ensemble.units):
        changed, proven = breaks.leader[0] != SAME, breaks.is_proven(row, ensemble.units)
        _suppose(ensemble, accidents, breaks.leader[0] if proven else SAME, first, now - 1)
        if proven:
            _adopt(ensemble, breaks, row)
        breaks.close()
        first = first if breaks.has_regrown() and not proven else row
    changed |= breaks.hear(row, value, ensemble.units)
    if breaks.opened[0] < 0 and (changed or first < row):
        _suppose(ensemble, accidents, SAME, first, now - 1)
    if (
        changed or breaks.leader[0] != SAME
    ):  # the open rounds were forecast from a past that may be adjusted otherwise
        ensemble.teachable[0] = now


@kernel
def _adopt(ensemble: Ensemble, breaks: Breaks, row: int) -> None:
    """What the learners knew of their own errors does not hold once the noise has changed."""
    rivals, leader, volatility = breaks.rivals, breaks.leader[0], ensemble.volatility
    if leader == UNRELATED:
        volatility.restart(MEAN_DISTANCE, rivals.counts[leader])
        for ridge in (ensemble.stacking, ensemble.trust, volatility.regression):
            ridge.forget()
    elif rivals.gains[leader] > 0 and rivals.is_noisy(leader):
        volatility.restart(volatility.usual() * rivals.loudness(leader), rivals.counts[leader])
    breaks.adopt(row, ensemble.units)


@kernel
def _suppose(ensemble: Ensemble, accidents: Accidents, rival: int, first: int, last: int) -> None:
    """Adjust those rows as the rival would, leaving out any before its first, and restore its forecasts."""
    adjustments, breaks, rivals = accidents.adjustments, accidents.breaks, accidents.breaks.rivals
    for row in range(max(first, last + 1 - len(breaks.centres)), last + 1):
        adjustments.offsets[row] = rivals.offsets[rival]
        adjustments.gains[row] = rivals.gains[rival] if rival == SAME or row >= rivals.firsts[rival] else 0.0
        centre = breaks.centres[row % len(breaks.centres), rival] - _plain_effect(adjustments, row)
        if row > last - ensemble.stages.depth():
            ensemble.stages.centres[ensemble.stages.place(row)] = ensemble.units.standard(centre)


@kernel
def _plain_effect(adjustments: Adjustments, row: int) -> float:
    return 0.0 if np.isnan(adjustments.effects[row]) else adjustments.effects[row]


@kernel
def _record(
    ensemble: Ensemble, accidents: Accidents, rival: int, now: int, span: int, variance: float, alone: bool
) -> None:
    """Keep the round's forecast for the rival. Outside a trial it stands for all, should one open later."""
    breaks, units, stages = accidents.breaks, ensemble.units, ensemble.stages
    centre = units.origin + units.unit * stages.centres[stages.place(now)]
    centre += _plain_effect(accidents.adjustments, now)
    least = accidents.resolution[0] / (breaks.rivals.gains[rival] or 1.0) / span
    if breaks.is_bursty():
        least = max(least, LULL * units.unit * ensemble.volatility.long_run())
    scale = max(units.unit * stages.scales[stages.place(now)], least)
    accidents.widening[0] = max(accidents.roughness[0] / scale, 1.0)
    scale *= math.sqrt(1 + variance) * accidents.widening[0]
    place, rivals = now % len(breaks.centres), slice(0, RIVALS) if alone else slice(rival, rival + 1)
    fill(breaks.centres[place, rivals], centre)
    fill(breaks.scales[place, rivals], scale)


@kernel
def _write(ensemble: Ensemble, accidents: Accidents, now: int, span: int, out: Floats) -> None:
    breaks, stages, regressors = accidents.breaks, ensemble.stages, ensemble.regressors
    centre, scale = breaks.centre(now, breaks.leader[0]), breaks.scale(now) / accidents.widening[0]
    if np.isnan(accidents.adjustments.effects[now]):
        centre, scale = 0.0, 0.0
    out[FORECAST], out[ERROR_SCALE] = centre * span, (scale or CERTAIN * ensemble.units.unit) * span
    out[IS_CERTAIN] = scale == 0
    place, lags, waves = stages.place(now), regressors[LAGGED:], regressors[CALENDAR:]
    traits = Traits(
        round=float(now),
        forecast=squeezed(stages.centres[place]),
        scale=math.log(scale / ensemble.units.unit / stages.usual[place] or 1.0),
        last_value=lags[0],
        value_before=lags[1],
        last_error=regressors[LAST_ERROR],
        move=regressors[MOVE],
        sine=waves[0],
        cosine=waves[1],
    )
    put(traits, out[FIRST_TRAIT:])
