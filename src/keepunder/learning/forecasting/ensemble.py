"""The learners' round: candidates -> their average -> a blend -> a network's shift -> the error's scale.

Each stage learns from what the stage before it really forecast, so none is flattered by a fit in sample.
All of it works on the adjusted series, standardised, and on the mean over the span, not the sum.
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
from keepunder.learning.forecasting.adjustments import Adjustments, Units
from keepunder.learning.forecasting.autoregression import MEMBERS, Autoregression
from keepunder.learning.forecasting.averaging import Average
from keepunder.learning.forecasting.curves import Curves
from keepunder.learning.forecasting.external import Externals
from keepunder.learning.forecasting.network import Network
from keepunder.learning.forecasting.regressors import (
    FEATURES,
    LOG_SIZE,
    ONE,
    SHIFT,
    VOLATILITIES,
    write_shifts,
    write_sizes,
)
from keepunder.learning.forecasting.ridge import Ridge
from keepunder.learning.forecasting.track import VALUE
from keepunder.learning.forecasting.volatility import Volatility
from keepunder.learning.lags import latest_row, seasonal_row, seen

# The columns of `Ensemble.issued`. `SPREAD` is the factor that the user's quantiles put on the usual error.
LINEAR, BASE, BLEND, CENTRE, SPREAD, USUAL, SCALE, FLOOR, CEILING, STAGES = range(10)

FAMILIES = 2
REGRESSIONS = FAMILIES * MEMBERS
FENCE = 8.0  # standard deviations: a value this far from its forecast and the recent level is an outlier,
FENCE_ERRORS = 20.0  # if it is this many usual errors away too
REIN = 8.0  # usual errors: the farthest that a member may stray, so that a broken one does little harm
# Once the regressions have had time to learn, the smoothers must be clearly better to lead, or chance would
# keep swapping the two. The odds against them grow by a nat in so many outcomes, up to so many nats.
HANDICAP_PACE, HANDICAP = 40.0, 12.0
CALM = 0.005  # added to a scale that weighs a lesson, or a spell of constant values would outweigh all others


@compiled
class Ensemble(NamedTuple):
    encoder: Encoder
    units: Units
    families: tuple[Autoregression, ...]
    externals: Externals
    average: Average  # of the candidates: the regressions' mean, each family's smoothers, and the externals'
    curves: Curves
    blend: Ridge  # what all the members add to that average
    network: Network
    trust: Ridge  # how much of the network's shift to take
    volatility: Volatility
    issued: Floats  # a ring of each recent round's forecasts, stage by stage,
    candidates: Floats  # one of its candidates,
    phases: Ints  # and one of its phases
    heard: Ints  # one number: the settled rounds so far
    absorbed: Ints  # one number: the first row that the tracks do not have for good
    teachable: Ints  # one number: the first round whose outcome may be learnt from
    last_outcome: Floats  # one number
    vector: Floats  # scratch
    members: Floats
    earlier: Ints

    def stages(self, round_: int, stage: int) -> float:
        return self.issued[round_ % len(self.issued), stage]


@kernel
def learn_outcomes(
    ensemble: Ensemble, adjustments: Adjustments, history: History, now: int, bursty: bool
) -> None:
    """In a `bursty` series, a run of large or small errors is no change of scale."""
    for place in history.newly_settled(ensemble.heard, now):
        round_, outcome = history.settled[place], 0.0
        if round_ >= max(ensemble.teachable[0], now - len(ensemble.issued)):
            for row in range(round_, round_ + history.span):
                outcome += adjustments.adjusted(row, history.values[row, ensemble.encoder.column])
            outcome = ensemble.units.standard(outcome / history.span)
            is_believed = ensemble.stages(round_, FLOOR) <= outcome <= ensemble.stages(round_, CEILING)
            is_apart = round_ % history.span == 0  # sums that overlap share their outliers
            if is_believed or (is_apart and not np.isnan(outcome)):
                _learn(ensemble, round_, outcome, is_apart and not bursty)


@kernel
def _learn(ensemble: Ensemble, round_: int, outcome: float, watched: bool) -> None:
    place = round_ % len(ensemble.issued)
    issued, candidates = ensemble.issued[place], ensemble.candidates[place]
    error, repeats = abs(outcome - issued[CENTRE]), outcome == ensemble.last_outcome[0]
    ensemble.last_outcome[0] = outcome
    outcome, scale = clip(outcome, issued[FLOOR], issued[CEILING]), issued[SCALE] + CALM
    for smoothers in range(1, 1 + FAMILIES):
        ensemble.average.priors[smoothers] = math.exp(
            -min(ensemble.average.lessons[0] / HANDICAP_PACE, HANDICAP)
        )
    ensemble.average.learn(candidates, outcome, issued[USUAL], FENCE_ERRORS)
    ensemble.externals.learn(round_, candidates[1 + FAMILIES :], outcome, issued[CENTRE])
    for family in ensemble.families:
        family.learn(round_, outcome, issued[CENTRE], scale)
    ensemble.curves.ridge.learn(round_, outcome - issued[LINEAR], 1 / scale)
    ensemble.blend.learn(round_, outcome - issued[BASE], scale**-2)
    ensemble.network.learn(round_, clip((outcome - issued[BLEND]) / issued[USUAL], -30.0, 30.0))
    ensemble.trust.learn(round_, outcome - issued[BLEND], scale**-2)
    usual, scale = issued[USUAL] / issued[SPREAD], issued[SCALE] / issued[SPREAD]
    believed = abs(outcome - issued[CENTRE]) / issued[SPREAD]
    ensemble.volatility.learn(round_, believed, usual, scale, ensemble.phases[place])
    if watched and not repeats:  # zeros in a row, or a sensor's steps, say nothing of the noise
        ensemble.volatility.watch(min(error / issued[SPREAD], 10 * believed), scale)


@kernel
def forecast_round(
    ensemble: Ensemble, adjustments: Adjustments, history: History, now: int, held: int
) -> None:
    """Write the round's row of `issued`. Rows from `held` on may yet be adjusted otherwise."""
    _catch_up(ensemble, adjustments, history, now, held)
    _describe(ensemble, history, now)
    _blend(ensemble, adjustments, history, now)
    _refine(ensemble, now)


@kernel
def _catch_up(ensemble: Ensemble, adjustments: Adjustments, history: History, now: int, held: int) -> None:
    """Give the tracks every row that is due. Its forecast stands in for one that is missing or far out."""
    column, ring = ensemble.encoder.column, len(ensemble.issued)
    latest = max(latest_row(history, now, now, column), now - ring)
    for family in ensemble.families:
        family.rewind()
    unseen = 0
    for row in range(ensemble.absorbed[0], now - history.delay):
        issued = ensemble.issued[row % ring]
        value = ensemble.units.standard(adjustments.adjusted(row, seen(history, now, row, column)))
        believed = clip(value, issued[FLOOR], issued[CEILING])
        value = believed if abs(value - believed) <= issued[CEILING] - issued[FLOOR] else np.nan
        settled = row <= latest or (unseen == 0 and history.seen_at[row] <= now)
        final = settled and (row < held or row <= now - ring)
        for family in ensemble.families:
            family.note(row, value, issued[CENTRE], ensemble.phases[row % ring], final)
        ensemble.absorbed[0] += final
        unseen += not settled
    ensemble.families[0].track.unseen[0] = unseen


@kernel
def _describe(ensemble: Ensemble, history: History, now: int) -> None:
    """Write the round's features, as the encoder would, but with the lags of the adjusted series."""
    encoder, track, features = ensemble.encoder, ensemble.families[0].track, ensemble.vector[FEATURES:]
    phases, lags = ensemble.phases[now % len(ensemble.phases)], len(features) - LAGS - SEASONS
    encoder.encode_inputs(history, now, features[: lags - CALENDAR_WIDTH])
    encoder.calendar.encode(history, now, features[lags - CALENDAR_WIDTH : lags])
    for lag in range(LAGS):
        features[lags + lag] = squeezed(track.at(now - history.delay - 1 - lag, VALUE))
    for season in range(SEASONS):
        phases[season] = encoder.calendar.phase(history, now, season)
        row = ensemble.earlier[season] = seasonal_row(
            history, encoder.calendar, now, now, season, encoder.column
        )
        features[lags + LAGS + season] = squeezed(track.at(row, VALUE)) if row >= 0 else 0.0


@kernel
def _blend(ensemble: Ensemble, adjustments: Adjustments, history: History, now: int) -> None:
    """Average the candidates, add what the members together tell beyond that, and describe its error."""
    place, newest = now % len(ensemble.issued), now - history.delay - 1
    issued, candidates, phases = ensemble.issued[place], ensemble.candidates[place], ensemble.phases[place]
    vector, members, externals = ensemble.vector, ensemble.members, ensemble.externals
    for i, family in enumerate(ensemble.families):
        anchor = family.track.describe(now, newest, history.span, phases, ensemble.earlier, vector[:ONE])
        family.predict(now, anchor, phases, vector, members[i * MEMBERS :])
        candidates[1 + i] = family.smooth(newest, phases, history.delay, history.span)
    reach = max(1.0, REIN * ensemble.volatility.usual())  # a trend in logarithms may run away
    candidates[FAMILIES] = clip(candidates[FAMILIES], candidates[1] - reach, candidates[1] + reach)
    given = candidates[1 + FAMILIES :]
    for i, column in enumerate(externals.columns):
        given[i] = _user_forecast(ensemble, adjustments, now, history.known[now, column] / history.span)
    issued[SPREAD] = externals.complete(now, given)
    usual = issued[USUAL] = ensemble.volatility.usual() * issued[SPREAD]

    linear, disagreement = _centre_members(members[:REGRESSIONS], REIN * usual)
    issued[LINEAR] = candidates[0] = linear
    base = issued[BASE] = ensemble.average.of(candidates)
    members[REGRESSIONS] = ensemble.curves.predict(now, vector)
    for i in range(REGRESSIONS + 1):  # the regressions' details matter as far as their mean does
        members[i] *= ensemble.average.weights[0]
    for i in range(1 + FAMILIES):
        members[REGRESSIONS + 1 + i] = clip(candidates[i] - base, -REIN * usual, REIN * usual)
    externals.describe(given, base, REIN * usual, members[REGRESSIONS + 2 + FAMILIES :])
    blend = issued[BLEND] = base + ensemble.blend.predict(now, 0, members)

    plain = ensemble.families[0]
    write_sizes(plain.track, newest, plain.warp.zero, blend, disagreement, usual, vector)
    write_shifts(plain.track, newest, ensemble.earlier, blend, usual, vector)
    ensemble.volatility.describe(phases, vector[VOLATILITIES:])


@kernel
def _user_forecast(ensemble: Ensemble, adjustments: Adjustments, now: int, forecast: float) -> float:
    """Adjusted as the values are, unless it plainly has not followed them to a new level or unit."""
    adjusted = ensemble.units.standard(adjustments.adjusted(now, forecast))
    plain = ensemble.units.standard(forecast)
    level = ensemble.families[0].track.level()
    return plain if abs(plain - level) < FENCE / 2 < abs(adjusted - level) / 2 else adjusted


@kernel
def _refine(ensemble: Ensemble, now: int) -> None:
    """Correct the blend, size its error, and fence in the values that will be believed."""
    issued, vector = ensemble.issued[now % len(ensemble.issued)], ensemble.vector
    shift, vector[LOG_SIZE] = ensemble.network.predict(now, vector)
    vector[SHIFT] = shift * issued[USUAL]
    centre = issued[CENTRE] = issued[BLEND] + ensemble.trust.predict(now, 0, vector)
    issued[SCALE] = ensemble.volatility.predict(now, vector) * issued[SPREAD]
    level, fence = ensemble.families[0].track.level(), max(FENCE, FENCE_ERRORS * issued[USUAL])
    issued[FLOOR], issued[CEILING] = min(centre, level) - fence, max(centre, level) + fence


@kernel
def _centre_members(members: Floats, reach: float) -> tuple[float, float]:
    """Keep all within reach of the first, and count them from their mean. Return it, and their spread."""
    mean, disagreement = 0.0, 0.0
    for i in range(len(members)):
        members[i] = clip(members[i], members[0] - reach, members[0] + reach)
        mean += members[i] / len(members)
    for i in range(len(members)):
        members[i] -= mean
        disagreement += abs(members[i]) / len(members)
    return mean, disagreement
