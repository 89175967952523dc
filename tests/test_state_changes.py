"""A state whose history is corrected, whose settings change, or that several writers share."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from daily import PROBLEMS, TRACKER, assert_same, data_for, long_noise, noise
from numpy.testing import assert_array_equal

import keepunder as ku

PORTFOLIO = PROBLEMS["portfolio"]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "run.state"


def played(state):
    return ku.load(state).run().decisions


def test_stock_forgets_a_corrected_typo(state):
    problem, data = ku.Stock(target="steak", fill_rate=0.98), data_for("stock", 400)
    typo = data[:300].assign(steak=data.steak.mask(data.index == 299, 2400))
    before = ku.replay(problem, typo, state=state)
    assert not before.held
    run, fresh = ku.replay(problem, data, state=state, accept_revisions=True), ku.replay(problem, data)
    assert_same(run.decisions, fresh.decisions[300:])
    assert_same(run.limits, fresh.limits)
    assert_same(played(state)[:300], before.decisions[:300])


def test_a_portfolio_is_scored_on_corrected_prices_with_the_weights_that_it_held(state):
    prices, problem = data_for("portfolio", 200), PORTFOLIO.replace(fee=0)
    typo = prices[:150].assign(IBM=prices.IBM.mask(prices.index == 120, prices.IBM * 0.75)).drop(60)
    before = ku.replay(problem, typo, state=state).decisions[:-1]
    run = ku.replay(problem, prices, state=state, accept_revisions=True)
    assets, weights = list(prices)[1:], played(state)
    assert_same(weights.drop(59)[:148].drop(columns="row"), before.drop(columns="row"))
    assert_array_equal(*weights[assets].to_numpy()[58:60])  # it held on through the day that was left out
    growth = 1 + (weights[assets].to_numpy() * prices[assets].pct_change()[1:].to_numpy()).sum(axis=1)
    assert run.summary()["series"][0]["result"]["wealth"] == pytest.approx(growth.prod())


def test_an_interval_panel_takes_corrections_to_some_series(state):
    problem, data = ku.Interval(target="x", by="shop", horizon=2), long_noise(60)
    wrong = data[:150].drop(31).assign(x=data.x.mask(data.index == 77, 50))
    ku.replay(problem, pd.concat([wrong, data[:1].assign(date="2019-12-31")]), state=state)
    run = ku.replay(
        problem, pd.concat([data[:1].assign(date="2019-12-30"), data]), state=state, accept_revisions=True
    )
    for record in run.records:
        assert_array_equal(
            record.history.values[: record.rounds - 1, 0][-60:], data.x[data.shop == record.name]
        )
    assert not run.failures and run.decisions.time.min() == pd.Timestamp("2020-02-20")


def test_a_date_in_the_future_is_refused(state):
    data, agent = noise(30), ku.Agent(TRACKER)
    with pytest.raises(ku.DataError, match="row 20: 2220-01-21 lies in the future"):
        ku.replay(TRACKER, data.replace("2020-01-21", "2220-01-21"), state=state)
    assert not state.exists()
    agent.replay(data)
    with pytest.raises(ku.DataError, match="future"):
        agent.decide(time="2220-01-31")
    simulated = data.assign(
        date=pd.date_range(pd.Timestamp.now().normalize() - pd.Timedelta(days=9), periods=30)
    )
    assert len(ku.replay(TRACKER, simulated).decisions) == 31


@pytest.mark.parametrize("first", [0, 25, 29])
def test_a_late_date_that_was_played_can_be_corrected(state, first):
    data = noise(50)
    ku.replay(TRACKER, data[:30].replace("2020-01-30", "2021-01-30"), state=state)
    with pytest.raises(ku.StateError, match=r"dated 2021-01-30.*--accept-revisions"):
        ku.replay(TRACKER, data[first:], state=state)
    run = ku.replay(TRACKER, data[first:], state=state, accept_revisions=True)
    fresh = ku.replay(TRACKER, data).decisions[30:]
    assert_same(run.decisions[["row", "time"]], fresh[["row", "time"]])
    assert np.allclose(run.decisions.y, fresh.y, atol=0.01)  # one decision was made for another weekday


def test_filling_an_old_gap_leaves_the_later_rounds_alone(state):
    data = noise(50)
    ku.replay(TRACKER, data.drop(range(20, 45)), state=state)
    ku.replay(TRACKER, data[20:45], state=state, accept_revisions=True)
    assert_array_equal(ku.load(state).run().records[0].history.values[:50, 0], data.x)


def test_an_agent_cannot_save_over_what_it_has_not_seen(state, tmp_path):
    data = noise(60)
    ku.replay(TRACKER, data[:30], state=state)
    stale, overtaking = ku.load(state), ku.load(state)
    overtaking.replay(data.assign(x=data.x.mask(data.index >= 30, 0.5)))
    overtaking.save(backup := tmp_path / "backup")
    ku.replay(TRACKER, data[:40], state=state)
    before_a_correction = ku.load(state)
    ku.replay(TRACKER, data[:40].replace(data.x[3], 0.0), state=state, accept_revisions=True)
    saved = state.read_bytes()
    for agent in stale, overtaking, before_a_correction:
        with pytest.raises(ku.StateError, match="newer than this agent"):
            agent.save(state)
    assert state.read_bytes() == saved
    overtaking.decide()
    overtaking.save(backup)
    assert ku.load(backup).rounds == 61


def test_a_looser_limit_counts_the_whole_record(state):
    data, looser = noise(80), TRACKER.replace(subject_to=["y <= 0.4"])
    before = ku.replay(TRACKER, data[:50], state=state).decisions[:50]
    with pytest.raises(ku.StateError, match="--accept-settings"):
        ku.replay(looser, data, state=state)
    ku.replay(looser, data[50:60], state=state, accept_settings=True)
    run = ku.replay(looser, data, state=state)
    assert_same(played(state)[:50], before)
    assert (
        run.limits.realised[0] == pytest.approx(played(state).y.mean()) and played(state).y[50:].mean() > 0.3
    )
    with pytest.raises(ku.StateError, match=r"--delay 0.*new state file"):
        ku.replay(looser, data, delay=1, state=state, accept_settings=True)


def test_stock_under_stricter_limits_owes_nothing_for_the_past(state):
    data, problem = data_for("stock", 700), ku.Stock(target="lamb,steak", stockouts=0.3)
    stricter = problem.replace(stockouts=0.1, fill_rate=0.95)
    before = ku.replay(problem, data[:400], state=state)
    ku.replay(stricter, data[:400], state=state, accept_settings=True)
    run, fresh = ku.replay(stricter, data, state=state), ku.replay(stricter, data)
    assert (
        run.held and f"stricter after {data.date[399]}" in str(run) and "held" in run.plot(series="lamb").html
    )
    assert len(run.records[0].scored) == len(before.records[0].scored) + 300
    orders = run.decisions.query("series == 'lamb'").order[:300].to_numpy()
    assert run.limits.realised[0] == pytest.approx((data.lamb[400:] > orders).mean())
    assert run.decisions.order.mean() < 1.15 * fresh.decisions.query("row >= 400").order.mean()


@pytest.mark.parametrize("setting", [{"per": "weekday"}, {"every": "month"}, {}])
def test_rounds_under_a_looser_limit_are_not_held_against_a_stricter_one(state, setting):
    data, problem = noise(1200), TRACKER.replace(**setting)
    ku.replay(problem.replace(subject_to=["y <= 0.5"]), data[:730], state=state)
    run = ku.replay(problem, data, state=state, accept_settings=True)
    assert run.held and "EXCEEDED" not in run.plot().html.partition("<script>")[0]
    assert all(worst["realised"] < 0.3 for worst in run.summary()["series"][0]["worst_periods"])


def test_a_portfolio_changes_its_assets_and_its_fee(state):
    prices, problem = data_for("portfolio", 260), PORTFOLIO.replace(fee=0.002)
    before = ku.replay(PORTFOLIO, prices[:200].drop(columns="MSFT"), state=state).decisions[:-1]
    with pytest.raises(ku.StateError, match="--accept-settings"):
        ku.replay(PORTFOLIO, prices.drop(columns="IBM"), state=state)
    ku.replay(problem, prices[:230].drop(columns="IBM"), state=state, accept_settings=True)
    (record,) = ku.replay(problem, prices.drop(columns="IBM"), state=state).records
    weights = played(state)
    assert_same(weights[:199].drop(columns="MSFT"), before)
    assert (weights.MSFT[:199] == 0).all() and weights.MSFT[199:].any() and not weights.IBM[200:].any()
    assert np.allclose(record.history.values[1:260, 3], prices.MSFT.pct_change()[1:])


def test_the_fingerprint_is_of_the_code_that_was_imported(tmp_path):
    package = Path(ku.__file__).parent
    shutil.copytree(package, tmp_path / "keepunder", ignore=shutil.ignore_patterns("__pycache__"))
    script = (
        "import keepunder, pathlib; pathlib.Path('keepunder/later.py').write_text('pass')\n"
        "print(keepunder.release.FINGERPRINT)"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) for _ in "12"
    )
    assert first != second
