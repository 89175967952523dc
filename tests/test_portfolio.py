"""The portfolio job's mandates, bookkeeping and inputs."""

from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest

import keepunder as ku

PRICES = pd.read_csv(Path(__file__).parent.parent / "examples/prices.csv", index_col=0, parse_dates=True)[
    :700
]
ASSETS = list(PRICES)


def reverting(rounds=1_500, assets=4, seed=0):
    """Each asset gives back a third of its last move."""
    shocks = np.random.default_rng(seed).normal(0, 0.02, (rounds + 1, assets))
    return pd.DataFrame(shocks[1:] - shocks[:-1] / 3).add_prefix("x")


def result(run):
    return run.summary()["series"][0]["result"]


def test_the_summary_equals_a_naive_backtest():
    run = ku.replay(ku.Portfolio(cvar="2%", volatility="1%", fee="0.1%", rate=0.0001), PRICES)
    weights, returns = run.decisions[ASSETS].to_numpy()[:-1], PRICES.pct_change().to_numpy()[1:]
    net, figures = naive.net_returns(weights, returns, 0.001, 0.0001), result(run)
    wealth = np.r_[1, np.cumprod(1 + net)]
    assert list(run.limits.realised) == pytest.approx([naive.cvar(-net), net.std()])
    assert [figures["wealth"], figures["cvar"]] == pytest.approx([wealth[-1], naive.cvar(-net)])
    assert figures["drawdown"] == pytest.approx((1 - wealth / np.maximum.accumulate(wealth)).max())
    late = naive.net_returns(np.vstack([np.zeros(4), weights[:-1]]), returns, 0.001, 0.0001)
    assert figures["beside"]["a period late"]["wealth"] == pytest.approx(np.prod(1 + late))
    bought = (PRICES.iloc[-1] / PRICES.iloc[0]).mean() * (1 - 0.001)
    assert figures["beside"]["buy and hold"]["wealth"] == pytest.approx(bought)
    even = naive.net_returns(weights, returns, figures["break_even_fee"], 0.0001)
    assert np.prod(1 + even) == pytest.approx(1.0001 ** len(net), rel=1e-5)


def test_prices_returns_and_relatives_give_the_same_weights():
    relatives = (PRICES / PRICES.shift())[1:]
    inputs = {"prices": PRICES, "relatives": relatives, "returns": relatives - 1}
    runs = [ku.replay(ku.Portfolio(cvar=0.02, input=kind), data) for kind, data in inputs.items()]
    assert [run.decisions.row[0] for run in runs] == [1, 0, 0]
    for run in runs[1:]:
        np.testing.assert_allclose(run.decisions[ASSETS], runs[0].decisions[ASSETS], atol=1e-6)


@pytest.mark.parametrize(
    ("given", "said"), [("relatives", "prices"), ("returns", "prices"), ("prices", "returns")]
)
def test_one_kind_of_number_is_not_taken_for_another(given, said):
    data = {"prices": PRICES, "returns": PRICES.pct_change(), "relatives": PRICES / PRICES.shift()}[given]
    with pytest.raises(ku.DataError, match=f"--input {given}"):
        ku.replay(ku.Portfolio(input=said), data)


def test_prices_near_one_are_prices():
    rates = np.exp(np.random.default_rng(0).normal(0, 0.004, (300, 3)).cumsum(axis=0))
    assert len(ku.replay(ku.Portfolio(), rates).decisions) == 300


def test_it_finds_a_pattern_and_uses_the_limit():
    run = ku.replay(ku.Portfolio(cvar=0.015, input="returns"), reverting())
    assert result(run)["growth"] > 0.5
    assert 0.85 * 0.015 < run.limits.realised[0] <= 0.015


def test_it_stops_trading_on_a_pattern_that_does_not_pay_its_fees():
    free, dear = (result(ku.replay(ku.Portfolio(input="returns", fee=fee), reverting())) for fee in (0, 0.02))
    assert dear["turnover"] < 0.05 * free["turnover"]
    assert dear["growth"] > dear["beside"]["equal weights"]["growth"] - 0.15


@pytest.mark.parametrize("method", ["auto", "mha", "bnn"])
def test_mandates_are_kept(method):
    def weights(**settings):
        decisions = ku.replay(
            ku.Portfolio(input="returns", method=method, **settings), reverting(300)
        ).decisions
        return decisions.filter(like="x").to_numpy(), decisions.cash

    capped, cash = weights(cash=False, max_weight=0.3)
    assert capped.min() >= 0 and 0.26 < capped.max() <= 0.3 + 1e-12
    assert np.abs(cash).max() < 1e-9
    geared, cash = weights(short=True, leverage=2, max_weight=0.8)
    assert geared.min() < 0 and np.abs(geared).max() <= 0.8 + 1e-12
    assert np.abs(geared).sum(axis=1).max() <= 2 + 1e-9
    np.testing.assert_allclose(geared.sum(axis=1) + cash, 1)


@pytest.mark.parametrize(
    "settings", [{"cvar": 0.02, "fee": 0.001}, {"cash": False}, {"method": "bnn", "cash": False}]
)
def test_no_weight_goes_to_what_cannot_be_traded(settings):
    prices = PRICES.copy()
    prices.iloc[:200, 0] = prices.iloc[300:320, 1] = prices.iloc[500:, 2] = np.nan
    run = ku.replay(ku.Portfolio(**settings), prices)
    weights = run.decisions[ASSETS].to_numpy()
    assert len(run.records[0].scored) == len(prices) - 1
    assert (weights[prices.isna().to_numpy()] == 0).all()  # each line faces the row after that price
    assert weights[250:, 0].max() > 0.05 and weights[320:, 1].max() > 0.05


def test_a_delay_hides_the_latest_returns():
    returns = reverting(400)
    changed = returns.copy()
    changed.iloc[300] *= -1
    a, b = (
        ku.replay(ku.Portfolio(input="returns", cvar=0.02, fee=0.001, delay=3), data)
        for data in (returns, changed)
    )
    assert (a.decisions != b.decisions).any(axis=1).idxmax() == 304


def test_the_next_decision_is_dated_the_next_trading_day():
    friday = PRICES[: PRICES.index[PRICES.index.weekday == 4][30]]
    expected = friday.index[-1] + pd.Timedelta(days=3)
    assert ku.replay(ku.Portfolio(), friday).next_decision["time"] == f"{expected:%Y-%m-%d}"
