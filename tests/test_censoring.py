"""Sales from a shelf that ran empty are a lower bound on demand, whether or not anyone says so."""

import numpy as np
import pandas as pd
import pytest

import keepunder as ku
from keepunder.engine.history import empty_history, with_room
from keepunder.learning.censoring import Shelves, find_sell_outs

DAYS, TRUE_DAYS = 900, 60
STOCK = ku.Stock(target="sold", fill_rate=0.95)


def demand(seed=0, days=DAYS):
    rng = np.random.default_rng(seed)
    weekly = 1 + 0.5 * (np.arange(days) % 7 == 5)
    return np.rint(40 * weekly * rng.lognormal(0, 0.35, days))


def shop(problem, wanted, says):
    """The agent, what it had to sell, and what it sold."""
    agent, stocks = ku.Agent(problem), np.zeros(len(wanted))
    for day, asked in enumerate(wanted):
        stocks[day] = np.nan_to_num(agent.decide())
        is_cut = day >= TRUE_DAYS and asked >= stocks[day]
        agent.observe(stocks[day] if is_cut else asked, sold_out=is_cut if says else None)
    return agent, stocks, np.where(np.arange(len(wanted)) < TRUE_DAYS, wanted, np.minimum(wanted, stocks))


@pytest.mark.parametrize("says", [True, False], ids=["told", "untold"])
def test_an_agent_that_sees_only_its_sales_keeps_and_reports_the_true_fill_rate(says):
    wanted = demand()
    agent, _, sold = shop(STOCK, wanted, says)
    true, limit = sold[TRUE_DAYS:].sum() / wanted[TRUE_DAYS:].sum(), agent.run().limits.iloc[0]
    assert true > 0.94
    assert limit.realised == pytest.approx(true, abs=0.025)
    assert limit.estimated
    assert "(estimated)" in repr(agent.run())


def test_a_replay_of_the_sales_finds_the_sell_outs_that_the_agent_found():
    agent, stocks, sold = shop(STOCK, demand(1, 400), says=False)
    run = ku.replay(STOCK, {"sold": sold})
    np.testing.assert_array_equal(run.decisions.order[:-1].fillna(0), stocks)
    assert run.limits.realised[0] == agent.run().limits.realised[0] < 0.99


@pytest.mark.parametrize("mean", [0.2, 3, 50])
def test_true_demand_is_not_taken_for_sales(mean):
    counts = np.random.default_rng(2).poisson(mean, 3000)
    assert not ku.replay(STOCK, {"sold": counts}).limits.estimated[0]


def test_a_shop_that_starts_with_nothing_and_keeps_selling_out_finds_its_demand():
    agent = ku.Agent(STOCK)
    for _ in range(120):
        stock = np.nan_to_num(agent.decide())
        agent.observe(min(stock, 30), sold_out=bool(stock <= 30))
    assert 30 <= agent.decide() < 60


def test_closed_days_do_not_empty_the_shelf_for_good():
    wanted = demand(3, 400)
    wanted[200:206] = 0
    _, _, sold = shop(STOCK, wanted, says=True)
    assert sold[240:].sum() / wanted[240:].sum() > 0.93


def flagged(days=300):
    wanted = demand(4, days)
    columns = {"sold": np.minimum(wanted, 45), "ok": wanted < 45}
    return pd.DataFrame(columns, pd.date_range("2023-01-01", periods=days, name="day")), wanted


def test_flagged_rows_raise_the_orders_and_are_played_as_a_live_agent_would():
    (table, wanted), problem = flagged(), STOCK.replace(in_stock="ok")
    orders, blind = (ku.replay(each, table).decisions.order[100:-1] for each in (problem, STOCK))
    met = [np.minimum(each, wanted[100:]).sum() / wanted[100:].sum() for each in (orders, blind)]
    assert met[0] > 0.93 > met[1]
    agent, live = ku.Agent(problem), []
    for day, row in table.iterrows():
        live.append(agent.decide(time=day))
        agent.observe(row.sold, {"ok": row.ok})
    np.testing.assert_array_equal(live[100:], orders)


def test_a_state_keeps_the_sales_as_they_were_given_and_takes_corrections(tmp_path):
    (table, _), problem, state = flagged(), STOCK.replace(in_stock="ok"), tmp_path / "state"
    ku.replay(problem, table[:200], state=state)
    resumed, whole = ku.replay(problem, table, state=state), ku.replay(problem, table)
    np.testing.assert_array_equal(resumed.decisions.order, whole.decisions.order[200:])
    with pytest.raises(ku.StateError, match="ok was 0 and is now 1"):
        ku.replay(problem, table.assign(ok=True), state=state)
    corrected = ku.replay(problem, table.assign(ok=True), state=state, accept_revisions=True)
    assert whole.limits.estimated[0]
    assert not corrected.limits.estimated[0]


def test_one_series_of_several_may_be_sold_out():
    agent = ku.Agent(STOCK, target="a,b")
    for _ in range(5):
        agent.decide()
        agent.observe({"a": 5, "b": 5}, sold_out={"b": True})
    assert agent.run().limits.estimated.tolist() == [False, True]


def test_flags_that_make_no_sense_are_refused():
    agent, other = ku.Agent(STOCK), ku.Agent(ku.Interval())
    agent.decide(), other.decide()
    for call, cause in (
        (lambda: agent.observe(3, sold_out="no"), "True or False"),
        (lambda: agent.observe(3, sold_out={"x": True}), "'x' is not one"),
        (lambda: other.observe(3, sold_out=True), "applies to stock and replenish"),
        (lambda: ku.replay(STOCK, {"sold": [1, 2], "ok": ["out", "in"]}, in_stock="ok"), "true and false"),
        (lambda: STOCK.replace(in_stock="ok", sum="week"), "cannot go with"),
    ):
        with pytest.raises(ku.KeepunderError, match=cause):
            call()


def test_a_level_for_several_rounds_is_said_to_be_no_quantity_to_buy():
    assert "not a quantity to buy" in repr(ku.replay(STOCK, {"sold": demand(0, 50)}, cover=3))


def test_a_long_record_needs_more_evidence_since_it_gives_chance_more_tries():
    def needed(first):
        count = first + 100
        history = with_room(empty_history(0, 1, 0), count)
        history.values[:first], history.values[first:] = 13.0, 12.0
        shelves = Shelves(*(np.full(count, each) for each in (12.0, 8.0, 2.0, 1.0)), 0.0, 1)
        previous, found = np.arange(-1, count, dtype=np.int32), np.zeros(100, bool)
        find_sell_outs(shelves, history, previous, np.arange(first, count), np.full(100, 12.0), found)
        assert found[-1]
        return found.argmax()

    assert needed(100) == needed(5_000) < needed(900_000) < 2 * needed(100)


def test_runs_of_equal_counts_that_chance_brings_are_not_taken_for_sales():
    """Of the hours that reach the order, over a quarter stop just there. Seven in a row do so here."""
    hours = np.arange(1_000)
    demand = np.random.default_rng(0).poisson(30 + 10 * np.sin(2 * np.pi * hours / 24))
    data = {"time": np.datetime64("2015-01-01T00") + hours, "demand": demand}
    assert not ku.replay(ku.Stock(stockouts=0.05), data).limits.estimated.any()
