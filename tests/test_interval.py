"""Intervals, as users meet them, against the best that the true distribution allows."""

from statistics import NormalDist

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import keepunder as ku
from keepunder.engine.journal import Round
from keepunder.engine.parts import ADVISED, Quote
from keepunder.engine.samples import Samples
from keepunder.problems.bounds.saddles import CORNER, MARGIN, START, new_saddles

ROUNDS = 3000
T = np.arange(ROUNDS)
NOISE = np.random.default_rng(0).normal(size=ROUNDS)
CELLS = np.random.default_rng(1).normal(size=(ROUNDS, 100))
HOURS = pd.date_range("2021-01-04", periods=ROUNDS, freq="h")
DAILY = np.random.default_rng(2).normal(0, 3, 24)[T % 24] + 3 * (HOURS.dayofweek > 4)
WIDE = {f"x{i}": CELLS[:, i] for i in range(100)}


def bounds(y, columns=None, **settings):
    run = ku.replay(ku.Interval(target="y", **settings), pd.DataFrame({"y": y, **(columns or {})}))
    return run.decisions[: len(y)]


def winkler(y, lower, upper, coverage=0.9):
    outside = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return np.nanmean(np.asarray(upper - lower + 2 / (1 - coverage) * outside)[len(y) // 5 :])


def missed(y, decisions):
    """For each round that was scored."""
    scored = decisions.lower.notna() & ~np.isnan(y)
    return ((y < decisions.lower) | (y > decisions.upper))[scored]


KINDS = np.random.default_rng(3).integers(0, 30, ROUNDS)
CASES = {  # the true mean and deviation, other columns, settings, and the score's most over the best
    "noise": (0, 1, {}, {}, 1.04),
    "trend": (0.2 * T, 1, {}, {}, 1.08),
    "level shift": (8.0 * (T > 1500), 1, {}, {}, 1.35),
    "growth": (100 * np.exp(T / 600), 5 * np.exp(T / 600), {}, {}, 1.08),
    "random walk": (NOISE.cumsum() - NOISE, 1, {}, {}, 1.06),
    "louder": (0, np.where(T > 1500, 10, 1), {}, {}, 1.12),
    "season without a clock": (5 * np.sin(T * 2 * np.pi / 37), 1, {}, {}, 1.08),
    "day and week": (DAILY, 1, {"time": HOURS}, {}, 1.1),
    "delay": (DAILY, 1, {"time": HOURS}, {"delay": 24}, 1.2),
    "known spread": (0, np.exp(0.7 * CELLS[:, 0]), WIDE, {"known": "x0,x1"}, 1.08),
    "interaction": (2 * CELLS[:, 0] * CELLS[:, 1], 1, WIDE, {"known": "x0,x1"}, 1.2),
    "wide": (2 * CELLS[:, 17] + CELLS[:, 55] ** 2, 1, WIDE, {"known": "x*"}, 1.12),
    "past column": (2 * np.roll(CELLS[:, 60], 1), 1, WIDE, {"past": "x*"}, 1.06),
    "categories": (3 * CELLS[KINDS, 0], 1, {"kind": [f"k{i}" for i in KINDS]}, {"known": "kind"}, 1.1),
    "empty cells": (5.0 * (KINDS < 3), 1, {"x": np.where(KINDS < 3, 1, np.nan)}, {"known": "x"}, 1.06),
    "biased forecast": (3 * CELLS[:, 0], 1, {"f": 3 * CELLS[:, 0] + 2}, {"forecast": "f"}, 1.06),
}


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_and_are_nearly_the_best(case):
    mean, deviation, columns, settings, most = CASES[case]
    y, reach = mean + deviation * NOISE, NormalDist().inv_cdf(0.95) * deviation
    decisions = bounds(y, columns, **settings)
    assert np.isfinite(decisions[["lower", "upper"]][30:]).all().all()
    assert 0.06 < missed(y, decisions).mean() <= 0.1
    assert winkler(y, decisions.lower, decisions.upper) < most * winkler(y, mean - reach, mean + reach)


def test_a_perfect_forecast_is_followed_and_a_useless_one_ignored():
    y = DAILY + NOISE
    alone, perfect, useless = (
        winkler(y, decisions.lower, decisions.upper)
        for decisions in (
            bounds(y, {"time": HOURS}),
            bounds(y, {"time": HOURS, "f": y}, forecast="f"),
            bounds(y, {"time": HOURS, "f": 50 + 30 * CELLS[:, 0]}, forecast="f"),
        )
    )
    assert perfect < 0.001 * alone
    assert useless < 1.02 * alone


@pytest.mark.parametrize("unit", [2.0**-300, 2.0**20])
def test_units_do_not_matter(unit):
    y = (DAILY + NOISE)[:500]
    np.testing.assert_allclose(bounds(y * unit).upper / unit, bounds(y).upper, rtol=1e-9)


@pytest.mark.parametrize("value", [0.0, 3.7, -1e12])
def test_a_constant_is_always_covered(value):
    y = np.full(400, value)
    decisions = bounds(y)
    assert not missed(y, decisions).any()
    assert (decisions.upper - decisions.lower).iloc[-1] <= 1e-9 * abs(value)


def test_outliers_and_missing_outcomes_leave_no_mark():
    y = NOISE.copy()
    y[[3, 100, 300]], y[700:1400], y[5::7] = 1e9, np.nan, np.nan
    decisions = bounds(y)
    assert missed(y, decisions).mean() <= 0.1
    assert (decisions.upper - decisions.lower)[1500:].mean() < 1.1 * 3.29


@pytest.mark.parametrize("glitches", [[-9999] * 2, [-9999] * 5, [1e9, -1e9, 1e9]])
def test_a_run_of_glitches_is_soon_forgotten(glitches):
    y = 10 + NOISE
    y[1500 : 1500 + len(glitches)] = glitches
    later = ku.replay(ku.Interval(target="y"), {"y": y}).decisions[1800:]
    best = 2 * NormalDist().inv_cdf(0.95)
    assert (later.upper - later.lower).median() == pytest.approx(best, rel=0.1)


@pytest.mark.parametrize("coverage", [0.2, 0.996, 0.99999])
def test_any_level_gives_finite_intervals(coverage):
    decisions = bounds(NOISE, coverage=coverage)[30:]
    assert (decisions.lower <= decisions.upper).all() and (decisions.upper - decisions.lower < 40).all()
    assert missed(NOISE[30:], decisions).mean() <= 1 - coverage


@pytest.mark.parametrize(("side", "sign"), [("upper", 1), ("lower", -1)])
def test_one_side(side, sign):
    decisions = bounds(NOISE, side=side)
    assert list(decisions) == ["row", "series", side]
    assert (sign * decisions[side][600:]).mean() == pytest.approx(NormalDist().inv_cdf(0.9), abs=0.12)


def test_coverage_holds_in_each_hour():
    y = np.where(T % 24 == 8, np.random.default_rng(0).standard_cauchy(ROUNDS), NOISE)
    misses = missed(y, bounds(y, {"time": HOURS}, per="hour"))
    assert misses.groupby(misses.index % 24).mean().max() <= 0.1


@pytest.mark.parametrize("delay", [0, 3])
def test_with_a_worst_case_coverage_holds_at_every_round_against_an_adversary(delay):
    agent, misses = ku.Agent(ku.Interval(worst_case=1000, delay=delay)), []
    for t in range(600):
        decision = agent.decide() or {"lower": np.nan, "upper": np.nan}
        value = decision["upper"] + 0.01 if decision["upper"] < 30 and t > 100 else NOISE[t]
        agent.observe(value)
        if not np.isnan(decision["upper"]):
            misses.append(not decision["lower"] <= value <= decision["upper"])
    assert sum(misses) > 40 and (np.cumsum(misses) <= 0.1 * np.arange(1, len(misses) + 1) + 1e-9).all()


def test_an_mha_expert_finds_the_saddle_point():
    errors, scales = np.random.default_rng(0).gamma(3, size=400) - 3, np.array([2.0, 0.1])
    saddles = new_saddles(ku.Interval().terms(), experts=1).with_room(400)
    rows, context = np.arange(400, dtype=np.int32)[None], np.array([0.0, 1, 0, 0, 0, 0])
    samples = Samples(0, errors[:, None], rows, np.array([0]), np.array([[400]]), context[None])
    now, quote = (
        Round(0, context, *np.zeros((3, 1)), np.zeros((0, 0))),
        Quote(np.zeros(1), np.full(1, 1e3), scales, 1.0),
    )
    proposals = np.zeros((1, 2))
    assert saddles.advise(now, samples, quote, proposals, np.zeros((1, 1))) == ADVISED

    lower, upper = cp.Variable(), cp.Variable()

    def beyond(margin):
        heights = cp.hstack([lower - errors, errors - upper]) + margin
        return cp.sum(cp.huber(cp.pos(heights + CORNER), 2 * CORNER)) / (4 * CORNER) / 400

    score, hinge = upper - lower + 20 * beyond(0), beyond(MARGIN) / MARGIN
    ridge = scales[0] / 400 * ((-lower - START) ** 2 + (upper - START) ** 2) / START**2
    penalty = 400 * scales[0] / (4 * scales[1] ** 2) * cp.pos(hinge - 0.1) ** 2
    cp.Problem(cp.Minimize(score + ridge + penalty)).solve(cp.CLARABEL)
    np.testing.assert_allclose(proposals[0], [lower.value, upper.value], atol=0.002)


def test_mha_covers_with_room_to_spare():
    y = (DAILY + NOISE)[:1000]
    decisions = bounds(y, {"time": HOURS[:1000]}, method="mha")
    assert 0.01 < missed(y, decisions).mean() <= 0.1
    assert (decisions.upper - decisions.lower)[500:].mean() < 1.6 * 3.29


def test_settings_for_mha_alone_are_refused_elsewhere():
    with pytest.raises(ku.SettingError, match="--windows applies only to --method mha"):
        ku.Interval(windows=3)
