"""The accounts under strain: accidents, delays, thousands of cells at once, and limits out of reach."""

from pathlib import Path

import believers
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import keepunder as ku

PRICES = Path(__file__).parents[1] / "examples" / "prices.csv"


def shop(rounds, bulk=500):
    demand = np.random.default_rng(0).poisson(20, rounds)
    demand[300] = bulk
    return pd.DataFrame({"date": pd.date_range("2018-01-01", periods=rounds), "demand": demand})


def test_a_bulk_order_is_repaid_with_orders_that_could_be_sold():
    data = shop(2_500)
    run = ku.replay(ku.Stock(fill_rate=0.98), data)
    orders = run.decisions.order
    assert stats.poisson.ppf(0.97, 20) <= orders[350:800].mean() < stats.poisson.ppf(0.9999, 20)
    assert orders[2_200:].mean() < 27
    assert run.held


def test_the_summary_names_the_row_behind_a_debt():
    data = shop(700)
    run = ku.replay(ku.Stock(fill_rate=0.98), data)
    summary, short = run.summary(), (data.demand - run.decisions.order).clip(lower=0)
    (debt,) = summary["series"][0]["debts"]
    assert not run.held
    assert debt["rows"] == [300]
    assert debt["realised_since"] == pytest.approx(1 - short[301:].sum() / data.demand[301:].sum())
    assert "The debt on fill rate comes from row 300 (2018-10-28)" in str(summary)
    assert "it is deciding the next" in str(summary)
    assert "The debt on fill rate comes from row 300" in run.plot()._repr_html_()


def test_the_summary_names_a_bad_spell():
    problem = ku.Formula(decision={"y": (0.5, 1)}, minimize="-y", subject_to=["y * x <= 0.1"])
    run = ku.replay(problem, {"x": np.r_[np.zeros(100), np.ones(80), np.zeros(150)]})
    (debt,) = run.summary()["series"][0]["debts"]
    assert (debt["rows"], debt["is_spell"], debt["realised_since"]) == ([100, 179], True, 0)


@pytest.mark.parametrize(
    ("step", "rounds", "unit"), [("D", 1_461, "Y"), ("h", 2_904, "M"), ("5min", 1_440, "D")]
)
def test_the_summary_gives_the_worst_period_that_suits_the_data(step, rounds, unit):
    times = pd.date_range("2020-01-01", periods=rounds, freq=step)
    values = np.random.default_rng(1).normal(0, 1 + 2 * (abs(np.arange(rounds) / rounds - 0.6) < 0.02))
    run = ku.replay(ku.Interval(), pd.DataFrame({"time": times, "y": values}))
    rows = run.decisions[:-1]
    inside = ((rows.lower <= values) & (values <= rows.upper))[rows.lower.notna()]
    by_period = inside.groupby(rows.time.dt.to_period(unit)).mean()
    (worst,) = run.summary()["series"][0]["worst_periods"]
    assert (worst["period"], worst["periods"]) == (str(by_period.idxmin()), len(by_period))
    assert worst["realised"] == pytest.approx(by_period.min())
    assert f"was {by_period.idxmin()}" in str(run)


@pytest.mark.parametrize("delay", [0, 48])
def test_staffing_is_near_the_best_however_late_the_counts_come(delay):
    means = 120 + 80 * np.sin(2 * np.pi * np.arange(1_500) / 24)
    times = pd.date_range("2024-01-01", periods=len(means), freq="h")
    problem = ku.Formula(
        decision={"staff": (0, 400)},
        minimize="staff",
        subject_to=["max(calls - staff, 0) <= 0.02 * calls"],
        safe={"staff": 400},
        delay=delay,
    )
    run = ku.replay(problem, pd.DataFrame({"time": times, "calls": np.random.default_rng(2).poisson(means)}))
    prices = run.records[0].journal.prices[600:1_500, 0]
    assert run.held
    assert run.decisions.staff[600:].mean() < 1.07 * (means + 0.45 * means**0.5).mean()
    assert prices.max() < 3 * prices.min()


def test_short_series_each_hold_at_a_small_cost():
    rng = np.random.default_rng(3)
    errors = 0.8 * rng.standard_t(4, (70, 200)) * np.exp(rng.normal(0, 0.15, 200))
    data = believers.panel(errors, sizes=np.exp(rng.normal(3, 3, 200)), variation=0.02)
    run = believers.replay(believers.Interval(coverage=0.8), data)
    whole, reach = run.panels[0].steps[0], stats.norm.ppf(0.9)
    unlimited = 2 * reach + 10 * (abs(errors) - reach).clip(0)
    assert run.limits.held.mean() >= 0.98
    assert (whole.audit.losses / whole.history.known[: whole.rounds, 1])[
        whole.scored
    ].mean() < 1.06 * unlimited.mean()


@pytest.mark.parametrize("delay", [0, 5, 23])
def test_one_account_of_many_cells_keeps_a_steady_price(delay):
    """The scout takes the errors to be a fifth smaller than they are."""
    rounds, series = 150, 200
    data = believers.panel(1.25 * np.random.default_rng(4).normal(size=(rounds, series)), sizes=100)
    run = believers.replay(believers.Interval(coverage=0.8), data, overall=True, delay=delay)
    lines = run.decisions[run.decisions.row < rounds]
    widths = (lines.upper - lines.lower).groupby(lines.row).mean() / (2 * 1.25 * 20 * stats.norm.ppf(0.9))
    assert run.held
    assert run.limits.realised[0] < 0.825
    assert widths[5:].max() < 1.3
    assert widths[110:].between(0.95, 1.05 + delay / 200).all()  # a late outcome is slow to undo an overshoot


def test_each_series_gets_a_price_in_its_own_scale():
    errors = np.random.default_rng(5).normal(size=(300, 2))
    data = believers.panel(errors, sizes=np.array([1e6, 1e-3]), variation=np.array([0.05, 0.3]))
    limits = believers.replay(believers.Stock(fill_rate=0.97), data).limits
    assert limits.realised.between(0.97, 0.977).all()


@pytest.mark.parametrize(
    "limits", [["y + x <= 0.3"], ["y - x >= 0.8"], ["y + x <= 0.2 * x"], ["y <= 0.3", "y >= 0.6"]], ids=str
)
def test_a_formula_holds_the_limit_that_it_offers(limits):
    data = {"x": np.random.default_rng(6).integers(0, 2, 1_500)}
    problem = ku.Formula(decision={"y": (0, 1)}, minimize="(0.5 - y + x)**2", subject_to=limits)
    first = ku.replay(problem, data).limits.iloc[0]
    asked = f"{first['name'].removeprefix('mean of ')} {'>=' if first.floor else '<='} {first.reachable}"
    assert first.out_of_reach
    assert ku.replay(problem, data, subject_to=[asked, *limits[1:]]).limits.held[0]


def test_a_portfolio_holds_the_limit_that_it_offers():
    run = ku.replay(ku.Portfolio(cvar=0.01, cash=False), PRICES)
    offer = run.limits.reachable[0]
    assert f"{100 * offer:.4g}% holds on the same data" in str(run)
    assert np.isnan(run.limits.price[0])
    assert ku.replay(ku.Portfolio(cvar=offer, cash=False), PRICES).held
