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
def test_a_stake_is_frozen_while_its_asset_pauses_and_freed_once_it_is_delisted(settings):
    prices = PRICES.copy()
    prices.iloc[:200, 0] = prices.iloc[300:315, 1] = prices.iloc[500:, 2] = np.nan
    run = ku.replay(ku.Portfolio(max_weight=0.4, **settings), prices)
    weights = run.decisions[ASSETS].to_numpy()  # line i is traded at the prices of row i
    assert len(run.records[0].scored) == len(prices) - 1
    assert (weights[:200, 0] == 0).all() and weights[250:, 0].max() > 0.05
    returns = prices.ffill().pct_change().fillna(0).to_numpy()[1:]
    drifted = weights[:-1] * (1 + returns) / (1 + (weights[:-1] * returns).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(weights[300:315, 1], drifted[299:314, 1], atol=1e-12)
    np.testing.assert_allclose(weights[500:520, 2], drifted[499:519, 2], atol=1e-12)
    assert weights[300, 1] + weights[500, 2] > 0.05 and (weights[525:, 2] == 0).all()
    assert weights.sum(axis=1).max() <= 1 + 1e-12
    assert "cash" not in settings or weights.sum(axis=1).min() >= 1 - 1e-9


def test_a_delay_hides_the_latest_returns():
    returns = reverting(400)
    changed = returns.copy()
    changed.iloc[300] = -0.1
    a, b = (
        ku.replay(ku.Portfolio(input="returns", cvar=0.02, fee=0.001, delay=3), data)
        for data in (returns, changed)
    )
    assert (a.decisions != b.decisions).any(axis=1).idxmax() == 304


def test_the_next_decision_is_dated_the_next_trading_day():
    friday = PRICES[: PRICES.index[PRICES.index.weekday == 4][30]]
    expected = friday.index[-1] + pd.Timedelta(days=3)
    assert ku.replay(ku.Portfolio(), friday).next_decision["time"] == f"{expected:%Y-%m-%d}"


def test_a_loss_during_a_halt_is_borne():
    prices = PRICES.copy()
    prices.iloc[400:, 0] *= 0.3
    prices.iloc[400:403, 0] = prices.iloc[100] = np.nan
    run = ku.replay(ku.Portfolio(cash=False, max_weight=0.3, fee=0.001), prices)
    stake, losses = run.decisions.set_index("row").AAPL[400], run.records[0].audit.losses
    assert stake > 0.1
    assert -np.expm1(-losses[403]) == pytest.approx(0.7 * stake, abs=0.03)
    assert result(run)["wealth"] == pytest.approx(np.exp(-np.nansum(losses)))


def test_ruin_is_never_called_a_limit_held():
    returns = np.full((1_500, 2), 0.002) + np.random.default_rng(0).normal(0, 0.002, (1_500, 2))
    returns[1_400] = -0.55
    run = ku.replay(ku.Portfolio(leverage=2, cvar=0.03, input="returns"), returns)
    assert not run.held
    assert str(run.summary()).endswith("what follows it means nothing.") and "RUINED at row 1400" in str(run)


def test_a_false_worst_case_is_counted_and_a_crash_is_not_out_of_reach():
    returns = reverting(300) / 10
    returns.iloc[280] = 0.5
    run = ku.replay(
        ku.Portfolio(volatility=0.002, worst_case=0.02, input="returns", cvar=0.01), returns.abs() - 0.001
    )
    assert run.records[0].surprises == 1
    assert not run.held and run.limits.reachable.isna().all()


def test_the_fee_for_selling_up_cannot_break_another_groups_limit():
    data = pd.DataFrame(np.random.default_rng(0).uniform(-0.001, 0.004, (400, 2))).add_prefix("x")
    problem = ku.Portfolio(cvar=0.004, fee=0.005, worst_case=0.004, input="returns", per="group")
    assert ku.replay(problem, data.assign(group=["a"] * 399 + ["b"])).held


@pytest.mark.parametrize(
    "column",
    [
        {"Open": PRICES.AAPL},
        {"day": np.arange(1, 701)},
        {"traded": np.random.default_rng(0).lognormal(12, 1, 700)},
    ],
)
def test_a_column_that_is_no_asset_is_not_traded(column):
    with pytest.raises(ku.DataError, match=f"{next(iter(column))}.*--target"):
        ku.replay(ku.Portfolio(), PRICES.assign(**column))


def test_a_long_table_is_one_portfolio():
    long = PRICES.melt(var_name="ticker", value_name="close", ignore_index=False).reset_index()
    runs = ku.replay(ku.Portfolio(cvar=0.02), long, by="ticker"), ku.replay(ku.Portfolio(cvar=0.02), PRICES)
    pd.testing.assert_frame_equal(runs[0].decisions, runs[1].decisions)


def test_an_agent_refuses_a_misspelt_asset_and_does_not_replay_what_it_has_seen():
    agent = ku.Agent(ku.Portfolio())
    agent.observe(PRICES.iloc[0], time=PRICES.index[0])
    agent.decide(time=PRICES.index[1])
    with pytest.raises(ku.DataError, match="AAPL"):
        agent.observe(PRICES.iloc[1].rename({"AAPL": "aapl"}))
    agent.observe(PRICES.iloc[1])
    agent.replay(PRICES[:40])
    assert agent.rounds == 40


def test_remarks_are_ignored_but_unreadable_prices_are_not():
    plain = ku.replay(ku.Portfolio(), PRICES[:50]).decisions
    pd.testing.assert_frame_equal(
        ku.replay(ku.Portfolio(), PRICES[:50].assign(note="checked")).decisions, plain
    )
    with pytest.raises(ku.DataError, match="odd"):
        ku.replay(ku.Portfolio(), PRICES[:50].assign(odd=[f"~{100 + i}.25?" for i in range(50)]))
