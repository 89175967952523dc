"""A portfolio's books against a share-by-share account, with halts, fees, shorts and bad prices."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keepunder as ku


def market(rounds=300, assets=3, seed=0, start="2020-01-01", freq="B", volatility=0.012):
    rng = np.random.default_rng(seed)
    returns = rng.normal(4e-4, volatility, (rounds, assets)) + rng.normal(0, volatility / 2, (rounds, 1))
    dates = pd.date_range(start, periods=rounds, freq=freq, name="date")
    return pd.DataFrame(100 * np.exp(returns.cumsum(axis=0)), dates).add_prefix("x")


def result(run):
    return run.summary()["series"][0]["result"]


def share_by_share(prices, orders, fees, rate, leverage):
    """The final wealth, and the exposures of each round: in all, and of the frozen stakes.

    An order is traded at the last close, in the assets that had a price then. The fee is taken from all
    that is held, in proportion.
    """
    marks, shares, cash, exposures = prices.ffill().to_numpy(), np.zeros(prices.shape[1]), 1.0, []
    for row, order in enumerate(orders):
        frozen, wealth = prices.iloc[row].isna().to_numpy(), cash + shares @ marks[row]
        stuck, free = np.abs(shares * marks[row])[frozen].sum(), wealth * np.abs(order[~frozen]).sum()
        cut = min(max(leverage * wealth - stuck, 0) / free, 1) if free else 1
        traded = np.where(frozen, 0, cut * order * wealth / marks[row] - shares)
        shares, cash = shares + traded, cash - traded @ marks[row]
        exposures.append((np.abs(shares) @ marks[row] / wealth, stuck / wealth))
        left = 1 - fees @ np.abs(traded * marks[row]) / wealth
        shares, cash = left * shares, left * cash * (1 + rate)
    return cash + shares @ marks[-1], np.array(exposures)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    holidays=st.sampled_from([0.03, 0.3]),
    fee=st.sampled_from([0.0, 0.002]),
    delay=st.sampled_from([0, 0, 2]),
    rebalance=st.sampled_from([1, 1, "week"]),
    terms=st.sampled_from(
        [
            {"cash": False},
            {"cvar": 0.03, "rate": 1e-4},
            {"leverage": 2, "short": True, "rate": 1e-4},
            {"leverage": 2, "short": True, "method": "bnn"},
            {"cash": False, "method": "bnn"},
        ]
    ),
)
def test_wealth_is_that_of_a_share_by_share_account(seed, holidays, fee, delay, rebalance, terms):
    rng, prices = np.random.default_rng(seed), market(120, 4, seed)
    gaps = rng.random(prices.shape) < holidays
    gaps[rng.integers(20, 100) + np.arange(12), rng.integers(3)] = True
    gaps[0], gaps[np.flatnonzero(gaps.all(axis=1)), 3] = False, False
    prices, fees = prices.mask(gaps), np.array([0.005, fee, fee, fee])
    mandate = {"assets": {"x0": {"fee": 0.005}}}
    problem = ku.Portfolio(fee=fee, delay=delay, rebalance=rebalance, mandate=mandate, **terms)
    run = ku.replay(problem, prices)
    orders = run.decisions[list(prices)].to_numpy()[: len(prices) - 1]
    wealth, exposures = share_by_share(prices, orders, fees, problem.rate, problem.leverage)
    assert result(run)["wealth"] == pytest.approx(wealth, rel=1e-9)
    assert np.exp(-np.nansum(run.records[0].audit.losses)) == pytest.approx(wealth, rel=1e-9)
    assert (exposures[:, 0] <= np.maximum(problem.leverage, exposures[:, 1]) + 1e-9).all()
    if not delay:  # the decisions are then just what was held
        np.testing.assert_allclose(np.abs(orders).sum(axis=1), exposures[:, 0], atol=1e-9)


def test_a_stake_that_cannot_be_traded_is_no_hidden_leverage():
    prices = pd.DataFrame({"a": [100, 100, None, 110], "b": [100, 100, 100, 110]}, dtype=float)
    figures = result(ku.replay(ku.Portfolio(cash=False), prices))
    wealths = [
        figures["wealth"],
        *(figures["beside"][name]["wealth"] for name in ("equal weights", "buy and hold")),
    ]
    assert wealths == pytest.approx([1.1] * 3)


def test_mixed_calendars_give_about_what_filled_prices_do():
    prices = market(700, 2, freq="D")
    prices.loc[prices.index.weekday > 4, "x1"] = np.nan
    mixed, filled = (
        result(ku.replay(ku.Portfolio(cvar=0.02, fee=0.001), each)) for each in (prices, prices.ffill())
    )
    assert mixed["wealth"] == pytest.approx(filled["wealth"], rel=0.02)
    assert mixed["turnover"] < 1.1 * filled["turnover"]
    for name, rival in mixed["beside"].items():
        assert rival["wealth"] == pytest.approx(filled["beside"][name]["wealth"], rel=0.02)


@pytest.mark.parametrize(("move", "borne"), [(0.4, -0.6), (1.6, 0.0)])
def test_a_stake_that_was_written_out_bears_a_later_loss_but_gets_no_gain(move, borne):
    prices = pd.DataFrame({"a": [100.0] * 10 + [np.nan] * 40 + [100 * move] * 2, "b": 100.0})
    run = ku.replay(ku.Portfolio(cash=False), prices)
    assert run.decisions.a.iloc[20] > 0.4 and run.decisions.a.iloc[45] == 0
    assert result(run)["wealth"] == pytest.approx(1 + run.decisions.a.iloc[20] * borne)


@pytest.mark.parametrize(("factor", "length"), [(100, 300), (0.01, 300), (10, 1), (0.5, 300), (0.25, 300)])
def test_a_slip_or_a_split_stops_the_run(factor, length):
    prices = market()
    prices.iloc[150 : 150 + length, 1] *= factor
    with pytest.raises(ku.DataError, match=r"row 15\d.* x1 is .*--accept-jumps"):
        ku.replay(ku.Portfolio(), prices)
    assert len(ku.replay(ku.Portfolio(accept_jumps=True), prices).decisions) == 300


def test_a_crash_or_a_bid_is_believed():
    prices = market()
    prices.iloc[100:] *= 0.5
    prices.iloc[200:, 0] *= 2.4
    assert len(ku.replay(ku.Portfolio(), prices).decisions) == 300


def test_a_live_jump_leaves_the_agent_as_it_was():
    agent = ku.Agent(ku.Portfolio(cash=False))
    agent.observe({"a": 1.0})
    agent.decide()
    with pytest.raises(ku.DataError, match="accept-jumps"):
        agent.observe({"a": 101.0})
    agent.observe({"a": 1.01})
    assert result(agent.run())["wealth"] == pytest.approx(1.01)


@pytest.mark.parametrize("row", [4, 60])
def test_one_huge_gain_does_not_suppress_the_stake(row):
    calm = market(160, 1, freq="MS", volatility=0.1) * np.exp(0.02 * np.arange(160))[:, None]
    boom = calm.mul(np.where(np.arange(160) < row, 1, 5), axis=0)
    usual, after = (
        ku.replay(ku.Portfolio(cvar=0.2), each).decisions.x0[row:].mean() for each in (calm, boom)
    )
    assert after == pytest.approx(usual, rel=0.1)


def test_percent_is_read_with_or_without_its_sign():
    returns = market().pct_change()[1:].round(4)
    returns.iloc[50, 0] = np.nan
    plain = ku.replay(ku.Portfolio(input="returns", cvar=0.02), returns).decisions
    bare = (100 * returns).fillna(-99.99)
    for data in (bare, bare.map("{:.2f}%".format)):
        pd.testing.assert_frame_equal(
            ku.replay(ku.Portfolio(input="percent", cvar=0.02), data).decisions, plain
        )
    for kind, data, hint in (("percent", returns, "returns"), ("returns", bare, "percent")):
        with pytest.raises(ku.DataError, match=f"--input {hint}"):
            ku.replay(ku.Portfolio(input=kind), data)


def test_an_asset_named_twice_is_refused():
    with pytest.raises(ku.SettingError, match="twice"):
        ku.Portfolio(target=["a", "b", "A"])
