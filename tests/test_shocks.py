"""Accidents in a series, as users meet them: the decisions soon are what they would have been without."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import keepunder as ku

ROUNDS, EVENT = 900, 400
T = np.arange(ROUNDS)
AFTER = T >= EVENT
LATER = T >= EVENT + 60
NOISE = np.random.default_rng(0).normal(size=ROUNDS)
HOURS = {"time": pd.date_range("2021-01-04", periods=ROUNDS, freq="h")}
DAYS = {"date": pd.date_range("2021-01-04", periods=ROUNDS)}
SERIES = {
    "level": (100 + NOISE, {}),
    "heavy tails": (100 + np.random.default_rng(1).standard_t(3, ROUNDS), {}),
    "daily wave": (100 + 30 * np.sin(T * np.pi / 12) + 2 * NOISE, HOURS),
    "random walk": (100 + NOISE.cumsum(), {}),
}
ACCIDENTS = {  # what each makes of a series, and of its unit
    "step": (lambda y: y + 40 * AFTER, 1),
    "huge step": (lambda y: y - 1e6 * AFTER, 1),
    "larger unit": (lambda y: y * 60.0**AFTER, 60),
    "smaller unit": (lambda y: y / 1000.0**AFTER, 0.001),
    "outage": (lambda y: np.where(AFTER & (T < EVENT + 30), 0, y), 1),
    "placeholders": (lambda y: np.where(AFTER & (T < EVENT + 12), -9999, y), 1),
    "glitch": (lambda y: np.where(T == EVENT, 1e9, y), 1),
}


def bounds(y, columns=None, **settings):
    run = ku.replay(ku.Interval(target="y", **settings), pd.DataFrame({"y": y, **(columns or {})}))
    return run.decisions.lower.to_numpy()[: len(y)], run.decisions.upper.to_numpy()[: len(y)]


def winkler(y, lower, upper):
    return upper - lower + 20 * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0))


def regret(centre, spread, rows, columns=None, **settings):
    """The Winkler score on those rows, over that of the true quantiles."""
    y, reach = centre + spread * NOISE[: len(rows)], stats.norm.ppf(0.95) * spread
    scores = winkler(y, *bounds(y, columns, **settings))
    return scores[rows].mean() / winkler(y, centre - reach, centre + reach)[rows].mean()


def orders(means, columns=None, **settings):
    data = pd.DataFrame({"y": np.random.default_rng(0).poisson(means), **DAYS, **(columns or {})})
    return ku.replay(ku.Stock(target="y", **settings), data).decisions.order.to_numpy()[:ROUNDS]


@pytest.mark.parametrize("series", SERIES)
@pytest.mark.parametrize("accident", ACCIDENTS)
def test_an_accident_leaves_no_mark(series, accident):
    (y, columns), (spoil, unit) = SERIES[series], ACCIDENTS[accident]
    spoilt, plain = (winkler(each, *bounds(each, columns))[LATER].mean() for each in (spoil(y), y))
    assert spoilt / unit < 1.15 * plain


@pytest.mark.parametrize("settings", [{"delay": 5}, {"coverage": 0.99}])
def test_nor_does_it_under_a_delay_or_in_a_far_tail(settings):
    y = 100 + NOISE
    (lower, upper), (plain_lower, plain_upper) = bounds(y + 5000 * AFTER, **settings), bounds(y, **settings)
    assert (upper - lower)[LATER].mean() < 1.4 * (plain_upper - plain_lower)[LATER].mean()


def test_nor_in_the_sums_of_a_weekly_pattern():
    means = np.array([60, 70, 80, 90, 120, 200, 50])[T % 7] + 4000 * AFTER
    ahead = np.convolve(means, np.ones(3))[2:]
    spare = (orders(means, stockouts=0.05, cover=3) - ahead) / np.sqrt(ahead)
    assert 1 < spare[EVENT + 100 : -2].mean() < 3


@pytest.mark.parametrize("factor", [30, 0.02])
def test_the_scale_follows_the_noise(factor):
    assert regret(100, factor**AFTER, LATER) < 1.2


def test_in_outages_the_band_is_never_much_wider_than_the_jump():
    level = np.where(T % 150 >= 135, 25.0, 100.0)
    lower, upper = bounds(level + NOISE)
    assert (upper - lower)[30:].max() < 75
    assert regret(level, 1, (T > 160) & (level == np.roll(level, 3))) < 1.15


def test_a_counter_is_forecast_by_its_steps():
    walk = (50 + 3 * NOISE).cumsum()
    assert regret(walk - 3 * NOISE, 3, T >= 50) < 1.12


def test_a_new_category_is_learnt_from_one_value_and_spoils_no_other():
    rng = np.random.default_rng(2)
    kind = np.where(AFTER & (rng.random(ROUNDS) < 0.3), 2, rng.integers(0, 2, ROUNDS))
    centre, columns = np.array([10, 20, -70])[kind], {"kind": np.array([*"abc"])[kind]}
    assert regret(centre, 1, np.argmax(kind == 2) < T, columns, known="kind") < 1.15


def test_bursts_are_not_taken_for_breaks():
    rng = np.random.default_rng(3)
    busy = np.repeat(rng.random(ROUNDS // 10) < 0.15, 10)
    y = busy * rng.lognormal(10, 2, ROUNDS) * (rng.random(ROUNDS) < 0.7)
    lower, upper = bounds(y)
    assert np.nanmax(upper) < 10 * y.max() and np.nanmedian(upper - lower) < np.quantile(y, 0.97)


def test_nothing_is_ordered_for_days_that_are_closed():
    is_open = np.random.default_rng(4).random(ROUNDS) > 0.1
    means = 200.0 * is_open * (T % 7 != 6)
    order = orders(means, {"open": 1 * is_open}, known="open", stockouts=0.05)
    assert order[(means == 0) & (T > 100)].max() == 0
    assert order[(means > 0) & (T > 200)].mean() == pytest.approx(stats.poisson.ppf(0.95, 200), rel=0.03)


def test_a_day_that_opens_is_soon_stocked_again():
    order = orders(200.0 * ((T % 7 != 6) | AFTER), stockouts=0.05)
    assert order[(T % 7 == 6) & LATER].min() > 180


@pytest.mark.parametrize("mean", [5, 40])
def test_a_dead_item_is_dropped_and_a_launch_is_followed(mean):
    assert orders(mean * ~AFTER, fill_rate=0.95)[EVENT + 25 :].max() == 0
    launched = orders(mean * AFTER, stockouts=0.05)
    assert launched[: EVENT + 1][20:].max() == 0
    assert launched[LATER].mean() == pytest.approx(stats.poisson.ppf(0.95, mean), rel=0.12)


def test_between_seasons_next_to_nothing_is_ordered():
    in_season = T % 250 >= 200
    order = orders(np.where(in_season, 50, 0.04), fill_rate=0.9)
    assert order[(T > 250) & (T % 250 > 10) & ~in_season].mean() < 1.5
    assert order[(T > 250) & (T % 250 > 203)].mean() == pytest.approx(55, rel=0.2)


SHORT = np.arange(100)
SIGNAL = 50 + 10 * np.random.default_rng(5).normal(size=100)
SPREAD = np.exp(0.7 * np.random.default_rng(6).normal(size=100))
MONTHS = {"month": pd.date_range("2000-01-01", periods=100, freq="MS")}


@pytest.mark.parametrize(
    ("centre", "columns", "most"),
    [(50 + 2 * SHORT, {}, 1.5), (50 + 0.3 * SHORT + 10 * np.sin(SHORT * np.pi / 6), MONTHS, 1.8)],
)
def test_a_short_series_starts_with_its_trend_and_season(centre, columns, most):
    assert regret(centre, 1, SHORT >= 30, columns) < most


@pytest.mark.parametrize(
    ("forecast", "first"),
    [(SIGNAL, 10), (SIGNAL + 20, 30), (SIGNAL / 1000, 30)],
    ids=["right", "biased", "in thousands"],
)
def test_a_users_forecast_is_used_from_the_start(forecast, first):
    assert regret(SIGNAL, 1, first <= SHORT, {"f": forecast}, forecast="f") < 1.4


def test_a_useless_forecast_costs_little_from_the_start():
    assert regret(50, 1, SHORT >= 10, {"f": SIGNAL}, forecast="f") < 1.1 * regret(50, 1, SHORT >= 10)


def test_a_users_quantiles_shape_the_interval_only_if_their_spread_is_right():
    quantiles = {"q90": SIGNAL + SPREAD, "q10": SIGNAL - SPREAD, "q50": SIGNAL}
    assert regret(SIGNAL, SPREAD, SHORT >= 10, quantiles, forecast="q*") < 1.3
    assert regret(SIGNAL, 1, SHORT >= 30, quantiles, forecast="q*") < 1.3


def test_a_users_forecast_need_not_follow_a_step():
    signal = 50 + 10 * np.random.default_rng(5).normal(size=ROUNDS)
    assert regret(signal + 300 * AFTER, 1, LATER, {"f": signal}, forecast="f") < 1.15


@pytest.mark.parametrize("factor", [1000, 1 / 60])
@pytest.mark.parametrize("event", [EVENT + 5, EVENT + 10])
def test_a_change_of_unit_is_kept_through_the_night_and_through_growth(factor, event):
    """The first of these is to be adopted at the daily low. The series then doubles."""
    y = (105 + 100 * np.sin(T * np.pi / 12)) * (1 + np.clip(T - 500, 0, None) / 300) * np.exp(0.1 * NOISE)
    changed = y * factor ** (event <= T)
    spoilt, plain = (winkler(each, *bounds(each, HOURS))[EVENT + 80 :].mean() for each in (changed, y))
    assert spoilt / factor < 1.15 * plain
