"""The forecaster's round: linear forecasts -> their blend -> the network's correction -> the error's scale.

Each stage learns from what the stage before it really forecast, so none is flattered by a fit in sample.
All of it works on the standardised series, and on the mean over the span, not the sum.
"""

import math
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History
from keepunder.jit import clip, compiled, kernel
from keepunder.learning.calendar import CALENDAR_WIDTH, SEASONS
from keepunder.learning.columns import squeezed
from keepunder.learning.features import LAGS, Encoder
from keepunder.learning.forecasting.autoregression import MEMBERS, Autoregression
from keepunder.learning.forecasting.clues import (
    FEATURES,
    JUMP,
    LAST_ERROR,
    LOG_SIZE,
    MOVE,
    ONE,
    OVERDUE,
    SHIFT,
    VOLATILITIES,
    write_clues,
)
from keepunder.learning.forecasting.curves import Curves
from keepunder.learning.forecasting.network import Network
from keepunder.learning.forecasting.ridge import Ridge
from keepunder.learning.forecasting.volatility import Volatility
from keepunder.learning.lags import latest_row, seasonal_row, seen

MEAN, BLEND, JUMPED, CENTRE, USUAL, SCALE, FLOOR, CEILING = range(8)  # the columns of `Ensemble.said`
HEARD, ABSORBED, FIRST = range(3)  # the places of `Ensemble.cursors`

# A round's outlook is its centre and scale, in the user's units, and then these traits to match it by.
TRAITS = ("round", "forecast", "scale", "last value", "value before", "last error", "move", "sine", "cosine")
OUTLOOK_WIDTH = 2 + len(TRAITS)

FAMILIES = 2
JUMP_RUN, JUMP_SIZE = 5, 6.0  # so many errors in a row, each of so many usual errors, are a jump
FENCE = 8.0  # spreads: a value this far from its forecast is believed only if the one before was as far out
WIDENING = 2.0  # with each such value in a row, so that a short run of glitches is never believed in full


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
    trust: Ridge  # how much of the network's shift to take, and how much less than all of a jump
    volatility: Volatility
    said: Floats  # a ring of each recent round's forecasts, stage by stage
    phases: Ints  # a ring of its phases
    cursors: Ints  # the settled rounds heard, the rows absorbed, and the first round forecast
    run: Floats  # the blend's last few errors
    surprise: Floats  # one number: the last value's distance from its forecast
    fence: Floats  # one number: how far from its forecast the latest value may be believed to lie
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
            outcome = history.outcomes[round_, ensemble.encoder.column] / history.span
            if round_ >= max(cursors[FIRST], now - ring) and not np.isnan(outcome):
                _learn(ensemble, round_, ensemble.units.standard(outcome))
        _catch_up(ensemble, history, now)
        _blend(ensemble, history, now)
        _refine(ensemble, now)
        _write_outlook(ensemble, now, history.span, outlooks[now - start])


@kernel
def _learn(ensemble: Ensemble, round_: int, outcome: float) -> None:
    said, phases = ensemble.said[round_ % len(ensemble.said)], ensemble.phases[round_ % len(ensemble.said)]
    outcome = _believed(outcome, said)
    scale = said[SCALE] + 0.005  # else a spell of constant values would outweigh all others
    # A wild error's lesson counts for ever less, or one such round would outweigh all that follow it.
    scale *= max(abs(outcome - said[CENTRE]) / _plain_fence(said[USUAL]), 1.0) ** 2
    for family in ensemble.families:
        family.learn(round_, outcome, said[CENTRE], scale)
    ensemble.curves.ridge.learn(round_, outcome - said[MEAN], 1 / scale)
    ensemble.blend.learn(round_, outcome - said[MEAN], scale**-2)
    ensemble.network.learn(round_, clip((outcome - said[BLEND]) / said[USUAL], -30.0, 30.0))
    ensemble.trust.learn(round_, outcome - said[JUMPED], scale**-2)
    ensemble.run[ensemble.trust.lessons[0] % len(ensemble.run)] = outcome - said[BLEND]
    ensemble.volatility.learn(round_, abs(outcome - said[CENTRE]), said[USUAL], said[SCALE], phases)


@kernel
def _plain_fence(usual: float) -> float:
    return max(FENCE, 20 * usual)


@kernel
def _believed(value: float, said: Floats) -> float:
    return clip(value, said[FLOOR], said[CEILING])


@kernel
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


@kernel
def _blend(ensemble: Ensemble, history: History, now: int) -> None:
    """Blend the linear forecasts, the curves and the user's own, and write the clues to its error."""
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

    plain = ensemble.families[0]
    write_clues(plain.track, newest, ensemble.earlier, plain.warp.zero, said[BLEND], dissent, usual, vector)
    vector[OVERDUE] = math.log1p(max(newest + 1 - ensemble.cursors[ABSORBED], 0))
    ensemble.volatility.describe(phases, vector[VOLATILITIES:])


@kernel
def _refine(ensemble: Ensemble, now: int) -> None:
    """Correct the blend, size its error, and fence in the values that will be believed."""
    said, vector = ensemble.said[now % len(ensemble.said)], ensemble.vector
    usual = ensemble.volatility.usual()
    shift, vector[LOG_SIZE] = ensemble.network.predict(now, vector)
    vector[SHIFT] = shift * usual
    vector[JUMP] = _jump(ensemble.run, usual)
    said[JUMPED] = said[BLEND] + vector[JUMP]
    said[CENTRE] = said[JUMPED] + ensemble.trust.predict(now, 0, vector)
    said[USUAL], said[SCALE] = usual, ensemble.volatility.predict(now, vector)
    level = ensemble.families[0].track.level()
    widened = min(2 * ensemble.surprise[0], WIDENING * ensemble.fence[0])
    fence = ensemble.fence[0] = max(_plain_fence(usual), widened)
    said[FLOOR], said[CEILING] = min(said[CENTRE], level) - fence, max(said[CENTRE], level) + fence


@kernel
def _write_outlook(ensemble: Ensemble, now: int, span: int, outlook: Floats) -> None:
    said, vector, units = ensemble.said[now % len(ensemble.said)], ensemble.vector, ensemble.units
    lags = len(vector) - LAGS - SEASONS
    waves = lags - CALENDAR_WIDTH
    outlook[0] = (units.origin + units.unit * said[CENTRE]) * span
    outlook[1] = units.unit * said[SCALE] * span
    traits = (  # as in TRAITS
        float(now),
        squeezed(said[CENTRE]),
        math.log(said[SCALE] / said[USUAL]),
        vector[lags],
        vector[lags + 1],
        vector[LAST_ERROR],
        vector[MOVE],
        vector[waves],
        vector[waves + 1],
    )
    for i, trait in enumerate(traits):
        outlook[2 + i] = trait


@kernel
def _jump(errors: Floats, usual: float) -> float:
    """The least of a run of errors that are all far out on one side, as when the level has just moved."""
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


@kernel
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
