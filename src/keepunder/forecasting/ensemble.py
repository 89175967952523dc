"""The forecaster's round: linear forecasts -> their blend -> the network's correction -> the error's scale.

Each stage learns from what the stage before it really forecast, so none is flattered by a fit in sample.
All of it works on the standardised series, and on the mean over the span, not the sum.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History
from keepunder.forecasting.autoregression import MEMBERS, Autoregression
from keepunder.forecasting.calendar import CALENDAR_WIDTH, SEASONS
from keepunder.forecasting.columns import squeezed
from keepunder.forecasting.curves import Curves
from keepunder.forecasting.features import LAGS, Encoder
from keepunder.forecasting.lags import latest_row, seasonal_row, seen
from keepunder.forecasting.network import Network
from keepunder.forecasting.ridge import Ridge
from keepunder.forecasting.track import ERROR, TRACK_WIDTH, VALUE
from keepunder.forecasting.volatility import VOLATILITY_WIDTH, Volatility
from keepunder.jit import clip, compiled, inlined, kernel

# The vector that the learners pick from holds a track's regressors, then these clues, then the features.
ONE = TRACK_WIDTH
SHIFT, LOG_SIZE = ONE + 1, ONE + 2  # the network's outputs
JUMP, LEVEL, SIZE_CLUES = ONE + 3, ONE + 4, ONE + 5
SHIFT_CLUES = SIZE_CLUES + 5 + VOLATILITY_WIDTH
FEATURES = SHIFT_CLUES + 4 + 2 * SEASONS

MEAN, BLEND, JUMPED, CENTRE, USUAL, SCALE, FLOOR, CEILING = range(8)  # the columns of `Ensemble.said`
HEARD, ABSORBED, FIRST = range(3)  # the places of `Ensemble.cursors`

# A round's outlook is its centre and scale, in the user's units, and then these traits to match it by.
TRAITS = ("round", "forecast", "scale", "last value", "value before", "last error", "move", "sine", "cosine")
OUTLOOK_WIDTH = 2 + len(TRAITS)

FAMILIES = 2
JUMP_SIZE = 6.0  # usual errors
FENCE = 8.0  # spreads: a value this far from its forecast is believed only if the one before was as far out


@compiled
class Units(NamedTuple):
    origin: float
    unit: float

    def standard(self, value: float) -> float:
        return (value - self.origin) / self.unit


@compiled
class Ensemble(NamedTuple):
    encoder: Encoder
    units: Units
    own_forecasts: Ints  # the columns of `History.known` that hold the user's forecasts
    families: tuple[Autoregression, ...]
    curves: Curves
    blend: Ridge
    network: Network
    trust: Ridge  # how much of the network's shift to take
    volatility: Volatility
    said: Floats  # a ring of each recent round's forecasts, stage by stage
    phases: Ints  # a ring of its phases
    cursors: Ints  # the settled rounds heard, the rows absorbed, and the first round forecast
    run: Floats  # the blend's last few errors
    surprise: Floats  # one number: the last value's distance from its forecast
    vector: Floats  # scratch
    members: Floats
    earlier: Ints


@kernel
def forecast_rounds(ensemble: Ensemble, history: History, start: int, outlooks: Floats) -> None:
    cursors, ring = ensemble.cursors, len(ensemble.said)
    for now in range(start, start + len(outlooks)):
        while history.settled_at[cursors[HEARD]] <= now:
            round_ = history.settled[cursors[HEARD]]
            cursors[HEARD] += 1
            if round_ >= max(cursors[FIRST], now - ring) and not np.isnan(
                history.outcomes[round_, ensemble.encoder.column]
            ):
                _learn(ensemble, history, round_)
        _catch_up(ensemble, history, now)
        _forecast(ensemble, history, now)
        _write_outlook(ensemble, now, history.span, outlooks[now - start])


@inlined
def _learn(ensemble: Ensemble, history: History, round_: int) -> None:
    said, phases = ensemble.said[round_ % len(ensemble.said)], ensemble.phases[round_ % len(ensemble.said)]
    outcome = _believed(
        ensemble.units.standard(history.outcomes[round_, ensemble.encoder.column] / history.span), said
    )
    scale = said[SCALE] + 0.005  # else a spell of constant values would outweigh all others
    for family in ensemble.families:
        family.learn(round_, outcome, said[CENTRE], scale)
    ensemble.curves.ridge.learn(round_, outcome - said[MEAN], 1 / scale)
    ensemble.blend.learn(round_, outcome - said[MEAN], scale**-2)
    ensemble.network.learn(round_, clip((outcome - said[BLEND]) / said[USUAL], -30.0, 30.0))
    ensemble.trust.learn(round_, outcome - said[JUMPED], scale**-2)
    ensemble.run[ensemble.trust.lessons[0] % len(ensemble.run)] = outcome - said[BLEND]
    ensemble.volatility.learn(round_, abs(outcome - said[CENTRE]), said[USUAL], said[SCALE], phases)


@kernel
def _believed(value: float, said: Floats) -> float:
    return clip(value, said[FLOOR], said[CEILING])


@inlined
def _catch_up(ensemble: Ensemble, history: History, now: int) -> None:
    """Give the tracks every row that is due. Its forecast stands in for a value that is missing or late."""
    column, cursors, ring = ensemble.encoder.column, ensemble.cursors, len(ensemble.said)
    last_final = max(latest_row(history, now, now, column), now - ring)
    for row in range(cursors[ABSORBED], now - history.delay):
        said, value = ensemble.said[row % ring], ensemble.units.standard(seen(history, now, row, column))
        final = row <= last_final or (row == cursors[ABSORBED] and history.seen_at[row] <= now)
        if np.isnan(value):
            value = said[CENTRE]
        else:
            ensemble.surprise[0] = abs(value - said[CENTRE])
        for family in ensemble.families:
            family.note(row, _believed(value, said), said[CENTRE], ensemble.phases[row % ring], final)
        cursors[ABSORBED] += final


@inlined
def _forecast(ensemble: Ensemble, history: History, now: int) -> None:
    said, phases = ensemble.said[now % len(ensemble.said)], ensemble.phases[now % len(ensemble.said)]
    vector, members, encoder = ensemble.vector, ensemble.members, ensemble.encoder
    newest, usual = now - history.delay - 1, ensemble.volatility.usual()
    encoder.encode(history, now, vector[FEATURES:])
    for season in range(SEASONS):
        phases[season] = encoder.calendar.phase(history, now, season)
        ensemble.earlier[season] = seasonal_row(history, encoder.calendar, now, now, season, encoder.column)
    for i, family in enumerate(ensemble.families):
        anchor = family.track.describe(now, newest, history.span, phases, ensemble.earlier, vector[:ONE])
        family.predict(now, anchor, phases, vector, members[i * MEMBERS :])

    said[MEAN], dissent = _centre_members(members[: FAMILIES * MEMBERS], usual)
    members[FAMILIES * MEMBERS] = ensemble.curves.predict(now, vector)
    _add_own_forecasts(ensemble, history, now, said[MEAN], members[FAMILIES * MEMBERS + 1 :])
    said[BLEND] = said[MEAN] + ensemble.blend.predict(now, 0, members)

    _write_clues(ensemble, newest, phases, said[BLEND], dissent, usual)
    shift, vector[LOG_SIZE] = ensemble.network.predict(now, vector)
    vector[SHIFT] = shift * usual
    vector[JUMP] = _jump(ensemble.run, usual)
    said[JUMPED] = said[BLEND] + vector[JUMP]
    said[CENTRE] = said[JUMPED] + ensemble.trust.predict(now, 0, vector)
    said[USUAL], said[SCALE] = usual, ensemble.volatility.predict(now, vector)
    level, fence = ensemble.families[0].track.averages[1], max(FENCE, 20 * usual, 2 * ensemble.surprise[0])
    said[FLOOR], said[CEILING] = min(said[CENTRE], level) - fence, max(said[CENTRE], level) + fence


@inlined
def _write_outlook(ensemble: Ensemble, now: int, span: int, outlook: Floats) -> None:
    said, vector, units = ensemble.said[now % len(ensemble.said)], ensemble.vector, ensemble.units
    lags = len(vector) - LAGS - SEASONS
    waves = lags - CALENDAR_WIDTH
    outlook[0], outlook[1] = (
        (units.origin + units.unit * said[CENTRE]) * span,
        units.unit * said[SCALE] * span,
    )
    outlook[2], outlook[3], outlook[4] = now, squeezed(said[CENTRE]), math.log(said[SCALE] / said[USUAL])
    outlook[5], outlook[6] = vector[lags], vector[lags + 1]
    outlook[7], outlook[8] = vector[SHIFT_CLUES], vector[SHIFT_CLUES + 2]
    outlook[9], outlook[10] = vector[waves], vector[waves + 1]


@kernel
def _jump(errors: Floats, usual: float) -> float:
    """The least of a run of errors that are all far out on one side: the level has moved, and no model knows."""
    lowest, highest = math.inf, -math.inf
    for error in errors:
        lowest, highest = min(lowest, error), max(highest, error)
    return lowest if lowest > JUMP_SIZE * usual else highest if highest < -JUMP_SIZE * usual else 0.0


@kernel
def _centre_members(members: Floats, usual: float) -> tuple[float, float]:
    """Rein in any that bolted from the first, and count all from their mean. Return it, and their spread."""
    mean, dissent = 0.0, 0.0
    for i in range(len(members)):
        members[i] = clip(members[i], members[0] - 8 * usual, members[0] + 8 * usual)
        mean += members[i] / len(members)
    for i in range(len(members)):
        members[i] -= mean
        dissent += abs(members[i]) / len(members)
    return mean, dissent


@inlined
def _add_own_forecasts(ensemble: Ensemble, history: History, now: int, mean: float, out: Floats) -> None:
    """For each of the user's forecasts: its distance from ours, its last error, and 1 for its bias."""
    units, target = ensemble.units, ensemble.encoder.column
    last = now - history.delay - history.span
    outcome = history.outcomes[last, target] if last >= 0 and history.scored_at[last] <= now else np.nan
    for i, column in enumerate(ensemble.own_forecasts):
        distance = units.standard(history.known[now, column] / history.span) - mean
        error = (outcome - history.known[last, column]) / history.span / units.unit
        given = not np.isnan(distance)
        out[3 * i] = clip(distance, -50.0, 50.0) if given else 0.0
        out[3 * i + 1] = clip(error, -50.0, 50.0) if given and not np.isnan(error) else 0.0
        out[3 * i + 2] = given


@inlined
def _write_clues(
    ensemble: Ensemble, newest: int, phases: Ints, blend: float, dissent: float, usual: float
) -> None:
    """What may tell of the blend's error, in units of the usual error so that it means the same as time goes by."""
    vector, family = ensemble.vector, ensemble.families[0]
    track, zero = family.track, family.warp.zero
    move, last_error = (blend - track.at(newest, VALUE)) / usual, track.at(newest, ERROR) / usual
    vector[LEVEL] = squeezed(blend)

    sizes = vector[SIZE_CLUES:SHIFT_CLUES]
    sizes[0] = math.log(0.1 + dissent / usual) + 1
    sizes[1] = math.log((max(blend - zero, 0.0) + usual) / (max(track.averages[1] - zero, 0.0) + usual))
    sizes[2] = math.log(0.3 + abs(move))
    sizes[3] = math.log(0.3 + abs(last_error))
    sizes[4] = (
        math.log1p(newest + 1 - ensemble.cursors[ABSORBED]) if newest >= ensemble.cursors[ABSORBED] else 0.0
    )
    ensemble.volatility.describe(phases, sizes[5:])

    shifts = vector[SHIFT_CLUES:FEATURES]
    shifts[0], shifts[1] = last_error, track.at(newest - 1, ERROR) / usual
    shifts[2], shifts[3] = move, (track.at(newest, VALUE) - track.at(newest - 1, VALUE)) / usual
    for season, row in enumerate(ensemble.earlier):
        shifts[4 + season] = track.at(row, ERROR) / usual if row >= 0 else 0.0
        shifts[4 + SEASONS + season] = track.drifts[season] / usual if track.periods[season] else 0.0
    for i in range(len(shifts)):
        shifts[i] = squeezed(shifts[i] / 1.5)
