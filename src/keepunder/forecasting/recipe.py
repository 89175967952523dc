"""Which learner of the ensemble takes which regressors, how long it remembers and how much it doubts."""

from collections.abc import Sequence

import numpy as np

from keepunder.arrays import ints
from keepunder.forecasting import ensemble as places
from keepunder.forecasting.autoregression import MEMBERS, Autoregression, Warp
from keepunder.forecasting.calendar import DATES, SEASONS, WEEKDAYS, Calendar, places_in_use
from keepunder.forecasting.curves import new_curves
from keepunder.forecasting.ensemble import FAMILIES, FEATURES, ONE, Ensemble, Units
from keepunder.forecasting.features import Features
from keepunder.forecasting.network import new_network
from keepunder.forecasting.ridge import Ridge, new_ridge
from keepunder.forecasting.track import ERRORS, PER_SEASON, SEASONAL, new_track
from keepunder.forecasting.volatility import new_volatility

LATENESS = 256  # an outcome that comes this much later than it is due teaches the forecaster nothing
MOST_SLOTS = 336  # a longer season's phases share regressions


def new_ensemble(
    features: Features, inputs: Sequence[int], own_forecasts: Sequence[int], *, positive: bool, wait: int
) -> Ensemble:
    """`inputs` are places among the features, and `wait` is the rounds from a forecast to its outcome."""
    encoder, parts, ring = features.encoder, features.parts, wait + LATENESS
    calendar = encoder.calendar
    origin, spread = float(encoder.scales.centre[-1]), float(encoder.scales.spread[-1])
    units = Units(origin, spread or abs(origin) or 1.0)
    zero = units.standard(0.0) if positive and origin > 0 else -1e6

    active = [season for season in range(SEASONS) if calendar.periods[season]]
    dates = [FEATURES + parts["calendar"].start + place for place in places_in_use(calendar)]
    columns = [FEATURES + place for place in inputs]
    levels = [FEATURES + place for place in inputs if place < parts["levels"].stop]
    lags = [FEATURES + parts["lags"].start + lag for lag in range(3)]
    lags += [FEATURES + parts["seasonal_lags"].start + season for season in active]
    steady = [place for place in dates if place < FEATURES + parts["calendar"].start + DATES + 2]

    warps = Warp(zero, -np.inf), Warp(zero, 1.5 * zero if zero > -1e6 else -np.inf)
    families = tuple(
        Autoregression(
            warp,
            new_track(calendar.periods, ring + 5 * int(calendar.periods.max())),
            _regressions(calendar, FEATURES + parts["calendar"].start, columns, levels, ring),
            np.zeros(ring),
        )
        for warp in warps
    )
    members = FAMILIES * MEMBERS + 1 + 3 * len(own_forecasts)
    size_clues = [ONE, places.LOG_SIZE, *range(places.SIZE_CLUES, places.SHIFT_CLUES), *steady, *levels]
    size = new_ridge(size_clues, ring=ring, memory=4000, doubt=500, robust=False)
    vector = np.zeros(FEATURES + features.width)
    vector[ONE] = 1
    return Ensemble(
        encoder=encoder,
        units=units,
        own_forecasts=np.array(own_forecasts, np.int64),
        families=families,
        curves=new_curves([*lags[:2], *levels[:4]], ring),
        blend=new_ridge(range(members), ring=ring, memory=1000, doubt=400),
        network=new_network([ONE, *range(places.LEVEL, FEATURES), *lags, *steady, *columns], ring),
        trust=new_ridge([places.SHIFT, places.JUMP], ring=ring, memory=1000, doubt=100),
        volatility=new_volatility(size, calendar.periods),
        said=np.zeros((ring, places.CEILING + 1)),
        phases=ints(ring, SEASONS),
        cursors=ints(3),
        run=np.zeros(5),
        surprise=np.zeros(1),
        vector=vector,
        members=np.zeros(members),
        earlier=ints(SEASONS),
    )


def _regressions(
    calendar: Calendar, dates_at: int, columns: list[int], levels: list[int], ring: int
) -> tuple[Ridge, ...]:
    seasons = [SEASONAL + season * PER_SEASON for season in range(SEASONS) if calendar.periods[season]]
    dates = places_in_use(calendar)
    everything = [ONE, *range(SEASONAL), *(start + i for start in seasons for i in range(PER_SEASON))]
    everything += [*(dates_at + place for place in dates), *columns]
    essentials = [ONE, 3, 4, 5, ERRORS, *(start + i for start in seasons for i in (0, 3, 6))]
    ridges = [
        new_ridge(everything, ring=ring, memory=8000, doubt=40),
        new_ridge(essentials, ring=ring, memory=80, doubt=30),
    ]
    for period, duration in zip(calendar.periods.tolist(), calendar.durations, strict=True):
        wanted = [DATES, DATES + 1, *([WEEKDAYS + 5, WEEKDAYS + 6] if duration == 86400 else [])]
        picks = [*essentials, 2, 6, *levels[:6], *(dates_at + place for place in wanted if place in dates)]
        slots = min(max(period, 1), MOST_SLOTS)
        ridges.append(new_ridge(picks if period else [], ring=ring, memory=200, doubt=20, slots=slots))
    return tuple(ridges)
