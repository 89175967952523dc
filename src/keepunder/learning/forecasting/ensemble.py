"""The learners of one series, in stages: candidates -> average -> stacking -> a network's shift -> the scale.

Each stage learns from what the stage before it really forecast, so none is flattered by a fit in sample.
All of it works on the adjusted series, standardised, and on the mean over the span, not the sum.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.history import History
from keepunder.jit import clip, compiled, kernel
from keepunder.learning.calendar import SEASONS
from keepunder.learning.columns import squeezed
from keepunder.learning.features import LAGS, Encoder
from keepunder.learning.forecasting.adjustments import Adjustments, Units
from keepunder.learning.forecasting.autoregression import MEMBERS, Autoregression
from keepunder.learning.forecasting.averaging import Average
from keepunder.learning.forecasting.curves import Curves
from keepunder.learning.forecasting.external import Externals
from keepunder.learning.forecasting.network import Network
from keepunder.learning.forecasting.regressors import (
    CALENDAR,
    INPUTS,
    LAGGED,
    LOG_SIZE,
    ONE,
    SEASONAL_LAGS,
    SHIFT,
    VOLATILITIES,
    write_shifts,
    write_sizes,
)
from keepunder.learning.forecasting.ridge import Ridge
from keepunder.learning.forecasting.stages import Stages
from keepunder.learning.forecasting.track import VALUE
from keepunder.learning.forecasting.volatility import Volatility
from keepunder.learning.lags import latest_row, seasonal_row, seen

PLAIN, LOGARITHMIC, FAMILIES = range(3)
# Where each kind of candidate begins: the regressions' mean, each family's smoothers, and the user's.
LINEAR, SMOOTHED, EXTERNAL = accumulate((0, 1, FAMILIES))
# And each kind of the stacking's regressors: the regressions, the curves, our candidates, and the user's.
CURVES, OWN_MEMBERS, EXTERNAL_MEMBERS = accumulate((FAMILIES * MEMBERS, 1, EXTERNAL))

FENCE = 8.0  # standard deviations: a value this far from its forecast and the recent level is an outlier,
FENCE_ERRORS = 20.0  # if it is this many usual errors away too
MOST_DISSENT = (
    8.0  # usual errors: the farthest that a member may stray, so that a broken one does little harm
)
# Once the regressions have had time to learn, the smoothers must be clearly better to lead, or chance would
# keep swapping the two. The odds against them grow by a nat in so many outcomes, up to so many nats.
HANDICAP_PACE, HANDICAP = 40.0, 12.0
CALM = (
    0.005  # added to a scale that weighs an outcome, or a spell of constant values would outweigh all others
)
WILDEST = 30.0  # usual errors: the most that the network is told of, so that it stays in single precision
UNFENCED = 10.0  # times the fenced error: the most that the tests for a new scale are told of


@compiled
class Ensemble(NamedTuple):
    encoder: Encoder
    units: Units
    families: tuple[Autoregression, ...]
    externals: Externals
    average: Average  # of the candidates
    curves: Curves  # an additive model of what the regressions miss
    stacking: Ridge  # of the average's error on all the members (Breiman, 1996)
    network: Network
    trust: Ridge  # of the stacked forecast's error on the network's shift
    volatility: Volatility
    stages: Stages
    heard: Ints  # one number: the settled rounds so far
    absorbed: Ints  # one number: the first row that the tracks do not have for good
    teachable: Ints  # one number: the first round whose outcome may be learnt from
    last_outcome: Floats  # one number
    regressors: Floats  # scratch, as laid out in `regressors.py`
    members: Floats  # scratch: the stacking's regressors
    earlier: Ints  # scratch: the row a cycle ago in each season


@kernel
def learn_outcomes(
    ensemble: Ensemble, adjustments: Adjustments, history: History, now: int, bursty: bool
) -> None:
    """In a `bursty` series, a run of large or small errors is no change of scale."""
    stages = ensemble.stages
    for place in history.newly_settled(ensemble.heard, now):
        round_, outcome = history.settled[place], 0.0
        if round_ >= max(ensemble.teachable[0], now - stages.depth()):
            for row in range(round_, round_ + history.span):
                outcome += adjustments.adjusted(row, history.values[row, ensemble.encoder.column])
            outcome = ensemble.units.standard(outcome / history.span)
            is_inside = stages.fenced(stages.place(round_), outcome) == outcome
            is_apart = round_ % history.span == 0  # sums that overlap share their outliers
            if is_inside or (is_apart and not np.isnan(outcome)):
                _learn(ensemble, round_, outcome, is_apart and not bursty)


@kernel
def _learn(ensemble: Ensemble, round_: int, outcome: float, watched: bool) -> None:
    stages, average, place = ensemble.stages, ensemble.average, ensemble.stages.place(round_)
    centre, usual, scale = stages.centres[place], stages.usual[place], stages.scales[place]
    error, repeats = abs(outcome - centre), outcome == ensemble.last_outcome[0]
    ensemble.last_outcome[0] = outcome
    outcome, calmed = stages.fenced(place, outcome), scale + CALM

    for candidate in range(SMOOTHED, EXTERNAL):
        average.priors[candidate] = math.exp(-min(average.outcomes[0] / HANDICAP_PACE, HANDICAP))
    average.learn(stages.candidates[place], outcome, usual, FENCE_ERRORS)
    ensemble.externals.learn(round_, stages.candidates[place, EXTERNAL:], outcome, centre)
    for family in ensemble.families:
        family.learn(round_, outcome, centre, calmed)
    ensemble.curves.ridge.learn(round_, outcome - stages.linear[place], 1 / calmed)
    ensemble.stacking.learn(round_, outcome - stages.averaged[place], calmed**-2)
    ensemble.network.learn(round_, clip((outcome - stages.stacked[place]) / usual, -WILDEST, WILDEST))
    ensemble.trust.learn(round_, outcome - stages.stacked[place], calmed**-2)

    spread = stages.spreads[place]
    fenced_error = abs(outcome - centre) / spread
    ensemble.volatility.learn(round_, fenced_error, usual / spread, scale / spread, stages.phases[place])
    if watched and not repeats:  # zeros in a row, or a sensor's steps, say nothing of the noise
        ensemble.volatility.watch(min(error / spread, UNFENCED * fenced_error), scale / spread)


@kernel
def forecast_round(
    ensemble: Ensemble, adjustments: Adjustments, history: History, now: int, held: int
) -> None:
    """Write the round's `stages`. Rows from `held` on may yet be adjusted otherwise."""
    _update_tracks(ensemble, adjustments, history, now, held)
    _describe(ensemble, history, now)
    disagreement = _propose(ensemble, adjustments, history, now)
    _stack(ensemble, now)
    _refine(ensemble, now, now - history.delay - 1, disagreement)


@kernel
def _update_tracks(
    ensemble: Ensemble, adjustments: Adjustments, history: History, now: int, held: int
) -> None:
    """Give the tracks every row that is due. Its forecast is imputed for one that is missing or far out."""
    column, stages = ensemble.encoder.column, ensemble.stages
    oldest = now - stages.depth()
    latest = max(latest_row(history, now, now, column), oldest)
    for family in ensemble.families:
        family.rewind()
    unseen = 0
    for row in range(ensemble.absorbed[0], now - history.delay):
        place = stages.place(row)
        value = ensemble.units.standard(adjustments.adjusted(row, seen(history, now, row, column)))
        fenced = stages.fenced(place, value)
        value = fenced if abs(value - fenced) <= stages.ceilings[place] - stages.floors[place] else np.nan
        settled = row <= latest or (unseen == 0 and history.seen_at[row] <= now)
        final = settled and (row < held or row <= oldest)
        for family in ensemble.families:
            family.note(row, value, stages.centres[place], stages.phases[place], final)
        ensemble.absorbed[0] += final
        unseen += not settled
    ensemble.families[PLAIN].track.unseen[0] = unseen


@kernel
def _describe(ensemble: Ensemble, history: History, now: int) -> None:
    """Write the round's features, as the encoder would, but with the lags of the adjusted series."""
    encoder, track, regressors = ensemble.encoder, ensemble.families[PLAIN].track, ensemble.regressors
    phases = ensemble.stages.phases[ensemble.stages.place(now)]
    encoder.encode_inputs(history, now, regressors[INPUTS:])
    encoder.calendar.encode(history, now, regressors[CALENDAR:LAGGED])
    lags, seasonal_lags = regressors[LAGGED:], regressors[SEASONAL_LAGS:]
    for lag in range(LAGS):
        lags[lag] = squeezed(track.at(now - history.delay - 1 - lag, VALUE))
    for season in range(SEASONS):
        phases[season] = encoder.calendar.phase(history, now, season)
        row = seasonal_row(history, encoder.calendar, now, now, season, encoder.column)
        ensemble.earlier[season] = row
        seasonal_lags[season] = squeezed(track.at(row, VALUE)) if row >= 0 else 0.0


@kernel
def _propose(ensemble: Ensemble, adjustments: Adjustments, history: History, now: int) -> float:
    """Write the candidates. Return the mean distance of the regressions from their mean."""
    stages, regressors, newest = ensemble.stages, ensemble.regressors, now - history.delay - 1
    place, regressions = stages.place(now), ensemble.members[:CURVES]
    candidates, phases = stages.candidates[place], stages.phases[place]
    smoothed, given = candidates[SMOOTHED:EXTERNAL], candidates[EXTERNAL:]
    for i, family in enumerate(ensemble.families):
        anchor = family.track.describe(now, newest, history.span, phases, ensemble.earlier, regressors[:ONE])
        family.predict(now, anchor, phases, regressors, regressions[i * MEMBERS :])
        smoothed[i] = family.smooth(newest, phases, history.delay, history.span)
    reach = max(1.0, MOST_DISSENT * ensemble.volatility.usual())  # a trend in logarithms may run away
    smoothed[LOGARITHMIC] = clip(smoothed[LOGARITHMIC], smoothed[PLAIN] - reach, smoothed[PLAIN] + reach)
    for i, column in enumerate(ensemble.externals.columns):
        given[i] = _user_forecast(ensemble, adjustments, now, history.known[now, column] / history.span)
    stages.spreads[place] = ensemble.externals.complete(now, given)
    stages.usual[place] = ensemble.volatility.usual() * stages.spreads[place]
    mean, disagreement = _centre_members(regressions, MOST_DISSENT * stages.usual[place])
    stages.linear[place] = candidates[LINEAR] = mean
    return disagreement


@kernel
def _user_forecast(ensemble: Ensemble, adjustments: Adjustments, now: int, forecast: float) -> float:
    """Adjusted as the values are, unless it plainly has not followed them to a new level or unit."""
    adjusted = ensemble.units.standard(adjustments.adjusted(now, forecast))
    plain = ensemble.units.standard(forecast)
    level = ensemble.families[PLAIN].track.level()
    return plain if abs(plain - level) < FENCE / 2 < abs(adjusted - level) / 2 else adjusted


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


@kernel
def _stack(ensemble: Ensemble, now: int) -> None:
    """Average the candidates, and add what all the members together tell beyond that."""
    stages, members, place = ensemble.stages, ensemble.members, ensemble.stages.place(now)
    candidates, reach = stages.candidates[place], MOST_DISSENT * stages.usual[place]
    averaged = stages.averaged[place] = ensemble.average.of(candidates)
    members[CURVES] = ensemble.curves.predict(now, ensemble.regressors)
    for i in range(OWN_MEMBERS):  # the regressions' details matter as far as their mean does
        members[i] *= ensemble.average.weights[LINEAR]
    own = members[OWN_MEMBERS:EXTERNAL_MEMBERS]
    for i in range(len(own)):
        own[i] = clip(candidates[i] - averaged, -reach, reach)
    ensemble.externals.describe(candidates[EXTERNAL:], averaged, reach, members[EXTERNAL_MEMBERS:])
    stages.stacked[place] = averaged + ensemble.stacking.predict(now, 0, members)


@kernel
def _refine(ensemble: Ensemble, now: int, newest: int, disagreement: float) -> None:
    """Correct the stacked forecast, size its error, and set the fences."""
    stages, regressors, plain = ensemble.stages, ensemble.regressors, ensemble.families[PLAIN]
    place = stages.place(now)
    stacked, usual = stages.stacked[place], stages.usual[place]
    write_sizes(plain.track, newest, plain.transform.zero, stacked, disagreement, usual, regressors)
    write_shifts(plain.track, newest, ensemble.earlier, stacked, usual, regressors)
    ensemble.volatility.describe(stages.phases[place], regressors[VOLATILITIES:])

    shift, regressors[LOG_SIZE] = ensemble.network.predict(now, regressors)
    regressors[SHIFT] = shift * usual
    centre = stages.centres[place] = stacked + ensemble.trust.predict(now, 0, regressors)
    stages.scales[place] = ensemble.volatility.predict(now, regressors) * stages.spreads[place]
    level, fence = plain.track.level(), max(FENCE, FENCE_ERRORS * usual)
    stages.floors[place], stages.ceilings[place] = min(centre, level) - fence, max(centre, level) + fence
