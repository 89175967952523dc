"""Limits on drawdown, turnover and tracking error, rebalancing, and mandates."""

import numpy as np
import pandas as pd
import pytest
from test_guarantees import WORST, ambush, whipsaw
from test_portfolio import reverting
from test_portfolio_books import market, result
from test_solver import random_mandate

import keepunder as ku
from keepunder.cli import main

MANDATE = {
    "assets": {"*": {"max": "30%"}, "x0": {"min": "5%", "fee": "30bp"}, "x1": {"max": 0.1}},
    "groups": {
        "odd": {"assets": ["x1", "x3", "x5"], "max": 0.25},
        "late": {"assets": ["x3", "x4", "x5"], "min": 0.15, "max": 0.4},
    },
}


def books(run, returns, fee=0.0):
    """Each round's net return and turnover, from the decisions alone."""
    weights, returns = run.decisions[list(returns)].to_numpy()[: len(returns)], returns.to_numpy()
    gross = 1 + (weights * returns).sum(axis=1)
    held = np.vstack([0 * weights[0], (weights * (1 + returns) / gross[:, None])[:-1]])
    traded = np.abs(weights - held).sum(axis=1)
    return gross * (1 - fee * traded) - 1, traded


def drawdown(net):
    wealth = np.r_[1, np.cumprod(1 + np.asarray(net))]
    return (1 - wealth / np.maximum.accumulate(wealth)).max()


def bear_market():
    returns = market(900).pct_change()[1:]
    returns.iloc[300:450] -= 0.005
    return returns


@pytest.mark.parametrize("every", [None, "year", 60])
def test_drawdown_is_held_and_counted_in_its_periods(every):
    returns = bear_market()
    run = ku.replay(ku.Portfolio(drawdown=0.08, fee=0.001, input="returns", every=every), returns)
    net = pd.Series(books(run, returns, 0.001)[0], returns.index)
    falls = {
        None: drawdown(net),
        "year": net.groupby(net.index.year).apply(drawdown).max(),
        60: net.rolling(60).apply(drawdown, raw=True).max(),
    }
    assert run.limits.realised[0] == pytest.approx(falls[every])
    assert 0.03 < falls[every] <= 0.08 < drawdown(returns.mean(axis=1)) / 4


@pytest.mark.parametrize("adversary", [ambush, whipsaw])
@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("terms", [{}, {"fee": 0.005, "short": True, "leverage": 3}], ids=str)
def test_with_a_worst_case_drawdown_and_turnover_hold_at_every_round(adversary, delay, terms):
    rng, assets, returns = np.random.default_rng(0), ["a", "b", "c"], []
    problem = ku.Portfolio(
        drawdown=0.3, turnover=0.03, worst_case=WORST, input="returns", delay=delay, **terms
    )
    agent = ku.Agent(problem, target=assets)
    for t in range(300):
        decision = agent.decide()
        returns.append(adversary(rng, t, np.array([decision[name] for name in assets])))
        agent.observe(returns[-1])
    net, traded = books(agent.run(), pd.DataFrame(returns, columns=assets), problem.fee)
    assert 0.01 < drawdown(net) <= 0.3 + 1e-12
    assert (traded.cumsum() / np.arange(1, 301)).max() <= 0.03 + 1e-12


@pytest.mark.parametrize("terms", [{"cvar": 0.02}, {}, {"cash": False}], ids=str)
def test_a_turnover_limit_is_held_and_spent_on_a_pattern(terms):
    returns = reverting(2_000)
    run = ku.replay(ku.Portfolio(turnover=0.1, input="returns", **terms), returns)
    net, traded = books(run, returns)
    assert run.held and 0.07 < traded.mean() <= 0.1
    assert run.limits.realised.iloc[-1] == pytest.approx(traded.mean())
    assert net.mean() > returns.mean().mean() + 1e-4


@pytest.mark.parametrize("cash", [True, False])
@pytest.mark.parametrize("limit", [0.001, 0.004])
def test_tracking_error_is_held_against_a_benchmark_that_is_not_bought(cash, limit):
    returns = reverting(1_500, 5)
    returns["index"] = returns @ [0.5, 0.3, 0.1, 0.1, 0] + np.random.default_rng(1).normal(0, 3e-4, 1_500)
    run = ku.replay(
        ku.Portfolio(benchmark="Index", tracking_error=limit, input="returns", cash=cash), returns
    )
    departures = books(run, returns)[0] - returns["index"]
    assert (run.decisions["index"] == 0).all()
    assert run.limits.realised[0] == pytest.approx(departures.std(ddof=0))
    assert 0.8 * limit < departures.std(ddof=0) <= limit
    assert limit < 0.004 or departures.mean() > 1e-4
    assert result(run)["beside"]["benchmark"]["wealth"] == pytest.approx((1 + returns["index"]).prod())


def test_a_tracker_with_a_turnover_limit_buys_at_once_and_then_holds_both():
    returns = market(400, 5).pct_change()[1:]
    returns["index"] = returns @ [0.3, 0.3, 0.2, 0.1, 0.1]
    run = ku.replay(
        ku.Portfolio(benchmark="index", tracking_error=0.002, turnover=0.02, input="returns"), returns
    )
    assert run.held and run.decisions.cash[0] < 0.2


@pytest.mark.parametrize("seed", range(12))
def test_a_random_mandate_is_solved_for_and_met_in_every_round(seed):
    rng, prices, short = np.random.default_rng(seed), market(60, 8, seed), seed % 3 > 0
    mandate, members, least, most = random_mandate(rng, list(prices), True, short)
    problem = ku.Portfolio(
        mandate=mandate, short=short, leverage=2, fee=0.002, cvar=0.03 if seed % 2 else None
    )
    sums = ku.replay(problem, prices).decisions[list(prices)].to_numpy() @ members.T
    assert (sums >= least - 1e-9).all() and (sums <= most + 1e-9).all()


@pytest.mark.parametrize("rebalance", ["week", "month", 10])
@pytest.mark.parametrize("method", ["auto", "bnn"])
def test_it_trades_only_when_it_may_rebalance(rebalance, method):
    returns = market().pct_change()[1:]
    run = ku.replay(ku.Portfolio(input="returns", rebalance=rebalance, method=method), returns)
    periods = (
        np.arange(len(returns)) // 10 if rebalance == 10 else returns.index.to_period(rebalance[0].upper())
    )
    trades, firsts = books(run, returns)[1] > 1e-12, ~pd.Series(periods).duplicated()
    assert not trades[~firsts].any() and trades[firsts].mean() > 0.7


@pytest.mark.parametrize(
    "terms",
    [
        {"cvar": 0.012, "fee": 0.001},
        {"cvar": 0.02, "short": True, "leverage": 1.5, "delay": 2},
        {"cash": False, "rebalance": "month"},
        {"volatility": 0.008, "turnover": 0.05},
        {"method": "bnn"},
        {"method": "mha", "cvar": 0.02},
    ],
    ids=str,
)
def test_a_mandate_holds_in_every_round_and_when_the_guard_retreats(terms):
    mandate = MANDATE | {"groups": {"late": MANDATE["groups"]["late"]}} if "cash" in terms else MANDATE
    run = ku.replay(ku.Portfolio(input="returns", mandate=mandate, **terms), reverting(500, 6))
    made, slack = run.decisions, 1e-9
    assert made.filter(like="x").max(axis=None) <= 0.3 + slack
    assert made.x0.min() >= 0.05 - slack and made.x1.max() <= 0.1 + slack
    assert (made.x3 + made.x4 + made.x5).between(0.15 - slack, 0.4 + slack).all()
    assert "cash" in terms or (made.x1 + made.x3 + made.x5).max() <= 0.25 + slack
    assert result(run)["outside_mandate"] == 0
    if "cvar" in terms and "method" not in terms:
        assert run.held and (run.records[0].journal.shares < 1).any()
        assert "delay" in terms or result(run)["growth"] > 0.1


def test_a_mandate_is_read_from_a_file_and_may_bound_cash(tmp_path):
    (path := tmp_path / "m.toml").write_text(
        'cash = { min = "10%", max = "30%" }\n[assets]\nX0 = { max = 0 }\n'
    )
    made = ku.replay(ku.Portfolio(mandate=path, volatility=0.008), market()).decisions
    assert made.cash.between(0.1 - 1e-9, 0.3 + 1e-9).all() and (made.x0 == 0).all()


def test_a_mandate_that_the_listed_assets_cannot_meet_is_said_to_be_broken(tmp_path, capsys):
    prices = market(assets=6)
    prices.iloc[:40, 3:] = np.nan
    run = ku.replay(ku.Portfolio(mandate=MANDATE, cvar=0.02), prices)
    assert result(run)["outside_mandate"] == 40 and run.limits.held.all() and not run.held
    assert (run.decisions.x3 + run.decisions.x4 + run.decisions.x5)[40:].min() >= 0.15 - 1e-9
    assert ku.replay(ku.Portfolio(mandate=MANDATE, cvar=0.02, start=45), prices).held

    prices.to_csv(tmp_path / "p.csv")
    (tmp_path / "m.toml").write_text('assets.x5.min = "5%"')
    words = [
        str(tmp_path / "p.csv"),
        "--mandate",
        str(tmp_path / "m.toml"),
        "--report",
        str(tmp_path / "r.html"),
    ]
    assert main(["portfolio", *words]) == 3
    for text in (capsys.readouterr().out, (tmp_path / "r.html").read_text()):
        assert "BROKEN in 40 rounds, the last being 2020-02-26" in text


def test_a_new_mandate_does_not_judge_the_rounds_before_it(tmp_path):
    prices, state = market(assets=6), tmp_path / "s.state"
    assert ku.replay(ku.Portfolio(), prices[:200], state=state).decisions.x1.max() > 0.1
    run = ku.replay(ku.Portfolio(mandate=MANDATE), prices, state=state, accept_settings=True)
    assert run.held and run.decisions.x1.max() <= 0.1 + 1e-9


def test_a_narrow_range_for_an_asset_does_not_make_a_mandate_look_impossible():
    groups = {"g": {"assets": ["x0"], "min": 0.1393}}
    mandate = {"assets": {"x0": {"min": 0.1392, "max": 0.1394}}, "groups": groups}
    run = ku.replay(ku.Portfolio(mandate=mandate), market(30))
    assert run.held and run.decisions.x0.between(0.1393 - 1e-9, 0.1394 + 1e-9).all()


@pytest.mark.parametrize(
    ("mandate", "terms", "cause"),
    [
        (
            MANDATE
            | {
                "assets": {"x4": {"max": 0}, "x0": {"max": 0.2}},
                "groups": MANDATE["groups"] | {"g": {"assets": "x3,x5", "max": 0.1}},
            },
            {},
            r"all of: the group g at most 10%; the group late at least 15%; x4 at most 0%\.$",
        ),
        ({"assets": {"*": {"min": 0.2}}}, {}, r"each of \* at least 20%; --leverage 1\.$"),
        ({"cash": {"min": 0.1}}, {"cash": False}, r"cash at least 10%; --no-cash\.$"),
        ({"assets": {"x0": {"max": -0.1}}}, {}, r"x0 at most -10%; no short positions\.$"),
        ({"assets": {"x0": {"min": 0.5}}}, {"max_weight": 0.4}, r"--max-weight 0.4; x0 at least 50%\.$"),
        ({"assets": {"x0": {"min": 0.1}}}, {"worst_case": 0.2, "cvar": 0.02}, "needs cash"),
        ({"assets": {"x9": {"max": 0.1}}}, {}, "unknown asset.*x9"),
        ({"assets": {"x0": {"max": 30}}}, {}, "the max of x0"),
        ({"assets": {"x0": {"most": 0.3}}}, {}, "unknown key 'most'"),
        ({"groups": {"g": {"max": 0.3}}}, {}, "needs a list of assets"),
        ({"assets": ["x0"]}, {}, "must be a table"),
        ("nowhere.toml", {}, "cannot read the mandate"),
    ],
)
def test_a_mandate_that_cannot_be_met_names_what_clashes(mandate, terms, cause):
    with pytest.raises(ku.SettingError, match=cause):
        ku.replay(ku.Portfolio(mandate=mandate, **terms), market(30, 6))
