"""Stock, as users meet it, against the orders that the true distribution calls for."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import keepunder as ku

ROUNDS = 2500
DAYS = pd.date_range("2010-01-04", periods=ROUNDS)
PROMO = np.random.default_rng(0).random(ROUNDS) < 0.15
MEANS = np.array([8, 9, 9, 12, 20, 30, 2.0])[DAYS.dayofweek] * np.where(PROMO, 2, 1)
DEMAND = np.random.default_rng(1).poisson(MEANS)


def orders(demand, **settings):
    data = pd.DataFrame({"date": DAYS, "promo": 1 * PROMO})[: len(demand)].assign(demand=demand)
    return ku.replay(ku.Stock(target="demand", known="promo", **settings), data).decisions.order


def pinball(demand, order, rate=0.05):
    short = np.asarray(demand - order)[ROUNDS // 5 :]
    return np.nanmean(np.maximum((1 - rate) * short, -rate * short))


def stockouts(demand, order):
    return (demand - order).dropna().gt(0).mean()


def fill_rate(demand, order):
    return 1 - (demand - order).clip(lower=0).sum() / demand[order.notna()].sum()


def test_orders_are_nearly_the_newsvendors():
    order = orders(DEMAND, stockouts="5%")
    assert stockouts(DEMAND, order) <= 0.05
    assert (order.dropna() % 1 == 0).all()
    assert pinball(DEMAND, order) < 1.08 * pinball(DEMAND, stats.poisson.ppf(0.95, MEANS))


@pytest.mark.parametrize("floor", [0.8, 0.95, 0.995])
def test_a_fill_rate_is_met_with_little_waste(floor):
    demand = np.random.default_rng(0).gamma(9, 10, ROUNDS)
    best = next(q for q in np.arange(300.0) if np.minimum(demand, q).sum() >= floor * demand.sum())
    order = orders(demand, fill_rate=floor)
    assert fill_rate(demand, order) >= floor
    assert order[500:].mean() < 1.05 * best


@pytest.mark.parametrize(("rate", "floor"), [(0.2, 0.995), (0.02, 0.9)])
def test_of_two_limits_the_tighter_one_decides(rate, floor):
    order = orders(DEMAND, stockouts=rate, fill_rate=floor)
    used = stockouts(DEMAND, order) / rate, (1 - fill_rate(DEMAND, order)) / (1 - floor)
    assert min(used) < 0.35 < max(used) <= 1


def test_cover_orders_for_the_demand_to_come():
    means = np.array([8, 9, 9, 12, 20, 30, 2.0])[DAYS.dayofweek]
    demand = np.random.default_rng(0).poisson(means)
    ahead, mean_ahead = (pd.Series(each).rolling(3).sum().shift(-2) for each in (demand, means))
    order = orders(demand, stockouts=0.05, cover=3)
    assert stockouts(ahead, order) <= 0.05
    assert pinball(ahead, order) < 1.12 * pinball(ahead, stats.poisson.ppf(0.95, mean_ahead))


@pytest.mark.parametrize("pack", [2.5, 6, 100])
def test_orders_come_in_packs(pack):
    order = orders(DEMAND, stockouts=0.05, pack_size=pack)
    assert (order.dropna() % pack == 0).all()
    assert stockouts(DEMAND, order) <= 0.05
    assert order.mean() < 1.05 * (np.ceil(stats.poisson.ppf(0.95, MEANS) / pack) * pack).mean()


@pytest.mark.parametrize("share", [0.0, 0.02, 0.12, 0.3])
def test_demand_that_is_mostly_zero(share):
    rng = np.random.default_rng(0)
    demand = (rng.random(ROUNDS) < share) * (1 + rng.poisson(4, ROUNDS))
    order = orders(demand, stockouts=0.05)
    assert order.min() >= 0 and stockouts(demand, order) <= 0.05
    assert pinball(demand, order) <= 1.12 * pinball(demand, np.quantile(demand, 0.95))


def test_with_a_worst_case_both_limits_hold_at_every_round():
    demand = np.where(np.arange(1000) % 200 > 180, 100, DEMAND[:1000].clip(max=100))
    order = orders(demand, stockouts=0.05, fill_rate=0.97, worst_case=100)
    short = (demand - order).dropna().clip(lower=0)
    assert (short > 0).sum() > 10
    assert (short > 0).expanding().mean().max() <= 0.05 + 1e-12
    assert (short.cumsum() <= 0.03 * demand[short.index].cumsum() + 1e-9).all()


def test_a_live_agent_orders_what_a_replay_does():
    agent, live = ku.Agent(ku.Stock(target="demand", stockouts=0.05)), []
    for t in range(400):
        live.append(agent.decide({"promo": 1 * PROMO[t]}, time=DAYS[t]))
        agent.observe(DEMAND[t])
    np.testing.assert_array_equal(np.array(live, float), orders(DEMAND[:400], stockouts=0.05))


def test_outcomes_may_come_late_and_out_of_order():
    agent, order = ku.Agent(ku.Stock(stockouts=0.1)), []
    for t in range(1000):
        order.append(agent.decide({"promo": 1 * PROMO[t]}, time=DAYS[t]))
        if t % 5 == 4:
            for row in (t, t - 3, t - 1, t - 4, t - 2):
                agent.observe(DEMAND[row], round=row)
    order, best = pd.Series(order, dtype=float), stats.poisson.ppf(0.9, MEANS[:1000])
    assert stockouts(DEMAND[:1000], order) <= 0.1
    assert pinball(DEMAND[:1000], order, 0.1) < 1.25 * pinball(DEMAND[:1000], best, 0.1)


def test_mha_meets_both_limits():
    order = orders(DEMAND[:800], stockouts=0.1, fill_rate=0.97, method="mha")
    assert 0.005 < stockouts(DEMAND[:800], order) <= 0.1
    assert fill_rate(DEMAND[:800], order) >= 0.97


def test_a_limit_is_needed_and_demand_cannot_be_negative():
    with pytest.raises(ku.SettingError, match="needs a limit"):
        ku.Stock()
    with pytest.raises(ku.DataError, match=r"-2\. Demand cannot be negative"):
        orders(np.array([1, 3, -2, 4]), stockouts=0.05)


def test_packs_that_floats_cannot_multiply_still_meet_demand():
    demand = np.random.default_rng(0).choice([1.2, 2.4, 3.6], 500)
    run = ku.replay(ku.Stock(stockouts=0.05, pack_size=1.2, worst_case=3.6), {"demand": demand})
    assert run.held
    assert run.decisions.order.max() == 3.6


def test_an_item_that_nobody_wants_is_not_ordered():
    assert (
        ku.replay(ku.Stock(fill_rate=0.98, pack_size=24), {"demand": np.zeros(300)}).decisions.order.max()
        == 0
    )


def test_a_past_column_never_reaches_its_own_decision():
    data = {name: np.arange(60.0) % 5 for name in ("demand", "f_model", "f_actual")}
    layout = (
        ku.replay(ku.Stock(stockouts=0.1), data, target="demand", forecast="f*", past="*actual")
        .records[0]
        .layout
    )
    assert (layout.forecasts, layout.past) == (("f_model",), ("f_actual",))
    with pytest.raises(ku.SettingError, match="f_actual"):
        ku.replay(ku.Stock(stockouts=0.1), data, target="demand", per="f_actual", past="f_actual")


def test_mha_takes_a_tiny_first_demand():
    demands = {"y": [0.333, 13.578, 30.358, 0.495, 0.003, 4.0, 9.0]}
    assert ku.replay(ku.Stock(method="mha", fill_rate=0.98), demands).next_decision["order"] > 0
