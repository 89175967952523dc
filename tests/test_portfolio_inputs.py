"""What a portfolio takes besides prices: yearly rates, a column of rates, signals and holdings."""

import numpy as np
import pandas as pd
import pytest
from test_portfolio_books import market, result
from test_portfolio_mandates import books

import keepunder as ku
from keepunder.cli import main


@pytest.mark.parametrize(("freq", "periods"), [("B", 252), ("D", 365), ("W", 52), ("ME", 12)])
def test_yearly_rates_are_those_of_a_period(freq, periods):
    prices = market(100, freq=freq)
    yearly = ku.replay(ku.Portfolio(volatility="10%/yr", turnover="400%/yr", rate="3%/yr", fee="5bp"), prices)
    plain = ku.Portfolio(volatility=0.1 / periods**0.5, turnover=4 / periods, rate=0.03 / periods, fee=0.0005)
    pd.testing.assert_frame_equal(yearly.decisions, ku.replay(plain, prices).decisions)


@pytest.mark.parametrize(
    "setting", [{"volatility": "10%"}, {"rate": "3%"}, {"turnover": "200%"}, {"cvar": "20%"}], ids=str
)
@pytest.mark.parametrize("long", [False, True])
def test_a_yearly_figure_without_its_unit_is_refused(setting, long):
    data, by = market(), None
    if long:
        data, by = data.melt(var_name="ticker", ignore_index=False).reset_index(), "ticker"
    with pytest.raises(ku.SettingError, match=f"{next(iter(setting.values()))}/yr"):
        ku.replay(ku.Portfolio(by=by, **setting), data)
    assert ku.replay(ku.Portfolio(by=by, periods_a_year=252, **setting), data).held


def test_a_state_keeps_its_periods_a_year_and_its_accepted_jump(tmp_path):
    prices, state, problem = market(80), tmp_path / "state", ku.Portfolio(volatility="10%/yr")
    prices.iloc[40:, 0] /= 10
    whole = ku.replay(problem, prices, accept_jumps=True)
    ku.replay(problem, prices[:78], state=state, accept_jumps=True)
    ku.replay(problem, prices[:79], state=state)
    assert ku.replay(problem, prices[78:], state=state).next_decision["x1"] == whole.next_decision["x1"]
    assert ku.load(state, problem).decide()["x1"] == whole.next_decision["x1"]
    with pytest.raises(ku.SettingError, match="periods_a_year"):
        ku.Agent(problem, target="a").decide()


def test_a_column_of_rates_is_earned_on_cash_in_any_of_its_units():
    returns, rates = market().pct_change()[1:], np.repeat([0.0, 0.05], [100, 199])
    problem = ku.Portfolio(input="returns", volatility=0.004)
    runs = [
        ku.replay(problem, returns.assign(RF=column), rate=spelling)
        for spelling, column in {"rf": rates / 252, "RF/yr": rates, "RF%/yr": 100 * rates}.items()
    ]
    net = books(runs[0], returns)[0] + runs[0].decisions.cash[:-1] * rates / 252
    assert [result(run)["wealth"] for run in runs] == pytest.approx([np.prod(1 + net)] * 3)
    excess = net - rates / 252
    sharpe = excess.mean() / excess.std(ddof=0) * result(runs[0])["periods_a_year"] ** 0.5
    assert result(runs[0])["sharpe"] == pytest.approx(sharpe) and "RF" not in runs[0].decisions
    with pytest.raises(ku.DataError, match="RF%/yr"):
        ku.replay(problem, returns.assign(RF=100 * rates), rate="RF")


def test_markets_with_their_own_stamps_make_one_round_a_day():
    prices = market(100, 2)
    stamped = pd.concat([prices.x0, prices.x1.shift(5, freq="h")], axis=1, sort=True)
    merged, plain = (ku.replay(ku.Portfolio(cvar=0.02), each) for each in (stamped, prices))
    pd.testing.assert_frame_equal(merged.decisions, plain.decisions)
    assert "merged" in str(merged)
    assert len(ku.replay(ku.Portfolio(), market(100, 2, freq="h")).decisions) == 100


def test_under_a_delay_the_next_decision_is_one_that_can_still_be_placed():
    prices, problem = market(100), ku.Portfolio(cvar=0.02, delay=2)
    today, later = ku.replay(problem, prices[:90]), ku.replay(problem, prices)
    assert today.next_decision["row"] == 92 and today.next_decision["time"] == f"{prices.index[92]:%Y-%m-%d}"
    pd.testing.assert_frame_equal(today.decisions, later.decisions[:92])


def planted(seed, rounds=2_500, assets=10, strength=0.08, persistence=0.0):
    """Returns, and a score dated t that explains that share of the volatility of the return after t."""
    rng, returns = np.random.default_rng(100 + seed), market(rounds + 1, assets, seed).pct_change()[1:]
    noise = pd.DataFrame(rng.normal(size=returns.shape), returns.index, returns.columns)
    scores = noise.ewm(alpha=1 - persistence).mean() if persistence else noise
    scores /= scores[100:].std()
    return returns + strength * 0.012 * scores.clip(-4, 4).shift().fillna(0), scores


def test_a_signal_is_used_from_the_period_after_its_date_whatever_its_units():
    (returns, scores), problem = (
        planted(0, 1_000, strength=0.3),
        ku.Portfolio(input="returns", volatility=0.006),
    )
    run, changed = ku.replay(problem, returns, signals=scores), scores.copy()
    changed.iloc[800] *= -1
    other = ku.replay(problem, returns, signals=50 - 7 * changed[::-1])
    assert (abs(run.decisions[list(returns)] - other.decisions[list(returns)]) > 1e-3).any(
        axis=1
    ).idxmax() == 801
    assert result(run)["growth"] > 0.5


def test_a_planted_signal_is_exploited_and_a_useless_one_costs_little():
    """One market's luck favours one portfolio or another, so the gains of several are added up."""
    problem, gained, worth = ku.Portfolio(input="returns", volatility=0.006), 0.0, 0.0
    for seed in range(1, 4):
        returns, scores = planted(seed, 4_000)
        blind, informed = (result(ku.replay(problem, returns, signals=each)) for each in (None, scores))
        gains = (scores.shift().fillna(0).clip(lower=0) * returns).sum(axis=1)  # of one who knows the signal
        worth += np.log1p(gains * 0.006 / gains.std()).mean() * blind["periods_a_year"] - blind["growth"]
        gained += informed["growth"] - blind["growth"]
    assert gained > 0.8 * worth > 0.15
    for data in (returns, returns + 0.08 * returns.shift().fillna(0)):  # also where patterns of its own pay
        blind, misled = (
            result(ku.replay(problem, data, signals=each)) for each in (None, planted(9, 4_000)[1])
        )
        assert misled["growth"] > blind["growth"] - 0.002


def test_signals_may_be_sparse_or_partial_but_not_misnamed():
    returns, scores = planted(0, 200)
    monthly = scores[::21][["x1", "x2"]]
    problem = ku.Portfolio(input="returns")
    history = ku.replay(problem, returns, signals=monthly).records[0].history
    np.testing.assert_array_equal(history.values[:200, 11], monthly.x1.reindex(returns.index).ffill())
    for bad, cause in ((monthly.rename(columns={"x1": "y"}), "'y'"), (scores.to_numpy()[:50], "dates")):
        with pytest.raises(ku.DataError, match=cause):
            ku.replay(problem, returns, signals=bad)


def test_live_signals_and_rates_give_the_decisions_of_a_replay():
    returns, scores = planted(0, 400, 4, strength=0.5)
    problem = ku.Portfolio(input="returns", volatility=0.006, rate="rf", target=list(returns))
    run = ku.replay(problem, returns.assign(rf=1e-4), signals=scores)
    agent = ku.Agent(problem, signals=True)
    for when, row in returns.iterrows():
        agent.decide()
        agent.observe(row, {"cash rate": 1e-4, **scores.loc[when].add_suffix(" signal")})
    assert agent.decide().items() <= run.next_decision.items() and result(run)["patterns_share"] > 0.3


def test_holdings_replace_the_drifted_weights_and_the_trades_lead_to_the_decision(tmp_path, capsys):
    prices, problem = market(), ku.Portfolio(volatility=0.006, fee=0.002)
    plain = ku.replay(problem, prices)
    holdings = {"X0": 9_000.0, "x1": 500.0, "Cash": 500.0}
    run = ku.replay(problem, prices, holdings=holdings)
    pd.testing.assert_frame_equal(run.decisions[:-1], plain.decisions[:-1])
    assert plain.next_decision["x0"] < run.next_decision["x0"] < 0.9
    trades = run.trades.set_index("asset")
    assert trades.trade.iloc[0] < 0 and list(trades.fee) == pytest.approx(list(0.002 * trades.trade.abs()))
    weights = trades.target / (10_000 - trades.fee.sum())
    assert weights.to_dict() == pytest.approx({name: run.next_decision[name] for name in prices})

    files = {name: str(tmp_path / f"{name}.csv") for name in ("prices", "holdings", "trades")}
    prices.to_csv(files["prices"])
    pd.Series(holdings, name="value").rename_axis("asset").to_csv(files["holdings"])
    words = [
        "--volatility",
        "0.6%",
        "--fee",
        "20bp",
        "--holdings",
        files["holdings"],
        "--trades",
        files["trades"],
    ]
    assert main(["portfolio", files["prices"], *words]) == 0 and "sell x0" in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv(files["trades"]), run.trades)
    for bad, cause in (
        ({"x7": 1}, "x7"),
        ({"x0": -1}, "more than nothing"),
        ({"x0": None}, "needs an asset and a value"),
    ):
        with pytest.raises(ku.DataError, match=cause):
            ku.replay(problem, prices, holdings=bad)


@pytest.mark.parametrize("delay", [0, 2])
def test_a_state_goes_on_from_the_stated_holdings(tmp_path, delay):
    prices, state = market(), tmp_path / "s.state"
    problem, holdings = ku.Portfolio(volatility=0.006, turnover=0.05, delay=delay), {"x0": 0.9, "cash": 0.1}
    ku.replay(problem, prices[:250], state=state)
    told = ku.replay(problem, prices[:250], state=state, holdings=holdings).next_decision
    later = ku.replay(problem, prices[["x2", "x0", "x1"]], state=state)
    made = later.decisions.set_index("row")[list(prices)]
    assert made.loc[told["row"]].to_dict() == pytest.approx({name: told[name] for name in prices})
    plain = ku.replay(problem, prices)
    assert made.x0[told["row"] + 1] > plain.decisions.set_index("row").x0[told["row"] + 1] + 0.01

    agent = ku.load(state)
    weights, growth = agent.run().decisions[list(prices)].to_numpy(), (prices / prices.shift())[1:].to_numpy()
    held = weights * growth / (1 + (weights * (growth - 1)).sum(axis=1, keepdims=True))
    held = np.vstack([0 * held[0], held[:-1]])
    held[told["row"] - 1] = 0.9, 0, 0
    turnover = np.abs(weights - held).sum(axis=1).mean()
    assert later.limits.realised[1] == pytest.approx(turnover) == result(later)["turnover"]
    joined = ku.replay(
        problem, prices.assign(new=prices.x1[::-1].to_numpy()), state=state, accept_settings=True
    )
    assert joined.limits.realised[1] == pytest.approx(turnover)


def test_each_year_has_its_figures():
    returns = market(700).pct_change()[1:]
    run = ku.replay(ku.Portfolio(input="returns", volatility=0.006), returns)
    years = pd.Series(1 + books(run, returns)[0], returns.index.year.astype(str)).groupby(level=0).prod() - 1
    assert {year: each["return"] for year, each in result(run)["years"].items()} == pytest.approx(
        years.to_dict()
    )
    assert result(run)["beside"]["volatility target"]["volatility"] == pytest.approx(0.006, rel=0.1)


def test_with_no_pattern_it_trades_little_and_grows_as_a_volatility_target_does():
    runs = [
        ku.replay(ku.Portfolio(volatility=0.006, fee=0.0005), market(3_000, 6, seed)) for seed in range(6)
    ]
    leads = []
    for own in map(result, runs):
        rival = own["beside"]["volatility target"]
        leads.append(own["growth"] - rival["growth"] * 0.006 / rival["volatility"])
        assert own["yearly_turnover"] < 5 and 0.0057 < own["volatility"] <= 0.006
    assert np.mean(leads) > -0.005
