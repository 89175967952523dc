"""Which learner of the ensemble takes which regressors, how long it remembers and how hard it is shrunk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import ints
from keepunder.learning.calendar import DATES, DAY, SEASONS, WEEKDAYS, Calendar, places_in_use
from keepunder.learning.features import Features
from keepunder.learning.forecasting import regressors, track
from keepunder.learning.forecasting.adjustments import Units
from keepunder.learning.forecasting.autoregression import Autoregression, ShiftedLog
from keepunder.learning.forecasting.averaging import new_average
from keepunder.learning.forecasting.curves import new_curves
from keepunder.learning.forecasting.ensemble import EXTERNAL, EXTERNAL_MEMBERS, Ensemble
from keepunder.learning.forecasting.external import new_externals
from keepunder.learning.forecasting.network import new_network
from keepunder.learning.forecasting.regressors import CALENDAR, INPUTS, LAGGED, ONE, SEASONAL_LAGS
from keepunder.learning.forecasting.ridge import Ridge, new_ridge
from keepunder.learning.forecasting.smoothing import new_smoothers
from keepunder.learning.forecasting.stages import new_stages
from keepunder.learning.forecasting.volatility import new_volatility

LATENESS = 256  # an outcome that comes this much later than it is due teaches the forecaster nothing
MOST_SLOTS = 336  # a longer season's phases share regressions
POLE = 1.5  # times as far below the mean as zero is: the logarithm is of the value plus half the mean
NO_ZERO = -1e6  # where zero is taken to lie for a series that can be negative


class Places(NamedTuple):
    """Where each kind of feature that is in use lies among the ensemble's regressors."""

    columns: list[int]  # all that comes from the user's columns,
    levels: list[int]  # and their plain values
    lags: list[int]
    cycles: list[int]  # the seasons' waves and the weekdays,
    weekend: list[int]  # two of which are these
    year: list[int]  # its main wave
    finer_dates: list[int]


def new_ensemble(
    features: Features,
    inputs: Sequence[int],
    user_forecasts: Sequence[int],
    *,
    positive: bool,
    step: float,
    delay: int,
    span: int,
) -> Ensemble:
    """`inputs` are places among the features, and `step` is the series' mean absolute change, or 0.

    Memories are in outcomes, and shrinkages in imagined rounds without an effect. A long memory suits what is
    steady and has many weights. A stage that corrects another is shrunk hard: it mostly has little to add.
    """
    encoder, places, ring = features.encoder, _places(features, inputs), delay + span + LATENESS
    periods = encoder.calendar.periods
    origin, spread = float(encoder.scales.centre[-1]), float(encoder.scales.spread[-1])
    units = Units(origin, spread or abs(origin) or 1.0)
    zero = max(units.standard(0.0), NO_ZERO) if positive and origin > 0 else NO_ZERO
    families = tuple(
        Autoregression(
            ShiftedLog(zero, pole),
            track.new_track(periods, reach=ring + 5 * int(periods.max())),
            _regressions(encoder.calendar, places, ring),
            new_smoothers(int(periods[0]), delay, span),
            np.zeros(ring),
        )
        for pole in (-np.inf, POLE * zero if zero > NO_ZERO else -np.inf)
    )
    externals = new_externals(user_forecasts, ring)
    priors = np.r_[np.ones(EXTERNAL), externals.priors]
    members = EXTERNAL_MEMBERS + externals.width()
    situation = [ONE, *places.cycles, *places.year]
    for_size = [*situation, regressors.LOG_SIZE, *range(regressors.SIZES, regressors.SHIFTS), *places.levels]
    for_network = [*situation, *range(regressors.LEVEL, CALENDAR), *places.lags, *places.columns]
    vector = np.zeros(INPUTS + features.parts["calendar"].start)
    vector[ONE] = 1
    return Ensemble(
        encoder=encoder,
        units=units,
        families=families,
        externals=externals,
        average=new_average(priors, memory=100),
        curves=new_curves([*places.lags[:2], *places.levels[:4]], ring),
        stacking=new_ridge(range(members), ring=ring, memory=1000, shrinkage=400),
        network=new_network(for_network, ring),
        trust=new_ridge([regressors.SHIFT], ring=ring, memory=1000, shrinkage=100),
        volatility=new_volatility(
            new_ridge(for_size, ring=ring, memory=4000, shrinkage=500, robust=False),
            periods,
            first=step / units.unit or 1.0,
        ),
        stages=new_stages(ring, len(priors)),
        heard=ints(1),
        absorbed=ints(1),
        teachable=ints(1),
        last_outcome=np.zeros(1),
        regressors=vector,
        members=np.zeros(members),
        earlier=ints(SEASONS),
    )


def _places(features: Features, inputs: Sequence[int]) -> Places:
    calendar = features.encoder.calendar

    def of_calendar(low: int, high: float) -> list[int]:
        return [CALENDAR + place for place in places_in_use(calendar) if low <= place < high]

    return Places(
        columns=[INPUTS + place for place in inputs],
        levels=[INPUTS + place for place in inputs if place < len(features.encoder.inputs)],
        lags=[*range(LAGGED, LAGGED + 3), *(SEASONAL_LAGS + np.flatnonzero(calendar.periods)).tolist()],
        cycles=of_calendar(0, DATES),
        weekend=of_calendar(WEEKDAYS + 5, DATES),
        year=of_calendar(DATES, DATES + 2),
        finer_dates=of_calendar(DATES + 2, np.inf),
    )


def _regressions(calendar: Calendar, places: Places, ring: int) -> tuple[Ridge, ...]:
    everything, essentials = (
        [ONE, *track.regressors(calendar.periods, essential=essential)] for essential in (False, True)
    )
    everything += [*places.cycles, *places.year, *places.finer_dates, *places.columns]
    ridges = [
        new_ridge(everything, ring=ring, memory=8000, shrinkage=80),
        new_ridge(essentials, ring=ring, memory=80, shrinkage=30),
    ]
    for period, duration in zip(calendar.periods.tolist(), calendar.durations, strict=True):
        picks = [*essentials, *places.levels[:6], *places.year, *(places.weekend if duration == DAY else [])]
        slots = min(max(period, 1), MOST_SLOTS)
        ridges.append(new_ridge(picks if period else [], ring=ring, memory=100, shrinkage=12, slots=slots))
    return tuple(ridges)
