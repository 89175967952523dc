"""A shelf with a lead time: against a plain simulation, the exact optimum, and a planner's expectations."""

import math
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

import keepunder as ku
from keepunder.cli import main
from keepunder.learning.demand.quantiles import LEVELS, NORMAL, write_gradient
from keepunder.problems.replenish.ordering import margin_of, new_ordering

FILL = ku.Replenish(by="item", target="sold", lead_time=2, fill_rate=0.95, overall=True)
COST = ku.Replenish(by="item", target="sold", lead_time=2, holding_cost=1, shortage_cost=9)
FIRST_ORDER = 4


def long_table(sold, **columns):
    weeks = pd.date_range("2022-01-03", periods=len(sold), freq="7D")
    index = pd.MultiIndex.from_product(
        [weeks, [f"i{i:02}" for i in range(sold.shape[1])]], names=["week", "item"]
    )
    cells = {
        name: np.broadcast_to(each, sold.shape).ravel() for name, each in {"sold": sold, **columns}.items()
    }
    return pd.DataFrame(cells, index).reset_index()


def counts(weeks=60, items=8, seed=0):
    return np.random.default_rng(seed).poisson(np.geomspace(2, 30, items), (weeks, items)).astype(float)


def orders_of(run):
    return run.decisions.pivot(index="row", columns="series", values="order").fillna(0).to_numpy()


def shelf(demand, orders, lead):
    """What each round left, and what it lost."""
    left, lost, stock = np.zeros_like(demand), np.zeros_like(demand), 0
    for t, wanted in enumerate(demand):
        stock = stock + (orders[t - lead] if t >= lead else 0)
        lost[t], stock = np.maximum(wanted - stock, 0), np.maximum(stock - wanted, 0)
        left[t] = stock
    return left, lost


def optimum(mean, lead, shortage, most=24):
    """The least mean cost of Poisson demand, by relative value iteration over the stock and what is due."""
    stocks, demands = np.arange(most + 1), np.arange(60)
    chances = np.array([math.exp(-mean) * mean**k / math.factorial(k) for k in demands.tolist()])
    gaps = stocks[:, None] - demands
    costs = (gaps.clip(min=0) + shortage * (-gaps).clip(min=0)) @ chances
    if lead == 0:
        return costs.min()
    leaves = np.array([np.bincount(row.clip(min=0), chances, most + 1) for row in gaps])
    values = np.zeros((most + 1,) * lead)
    for _ in range(80):
        later = np.tensordot(leaves, values[np.minimum(stocks[:, None] + stocks, most)], 1)
        values = later.min(axis=-1) + costs.reshape(-1, *[1] * (lead - 1))
        gain = values.flat[0]
        values -= gain
    return gain


def test_the_exact_optimum_is_the_published_one():
    """Zipkin (2008): Poisson demand of mean 5, and a lost sale at four times the holding cost."""
    assert [optimum(5, lead, 4) for lead in (1, 2, 3)] == pytest.approx([4.04, 4.40, 4.60], abs=0.006)


@pytest.mark.parametrize("lead", range(4))
def test_one_item_costs_within_three_percent_of_the_optimum(lead):
    demand = np.random.default_rng(lead).poisson(5, 12_000).astype(float)
    run = ku.replay(ku.Replenish(lead_time=lead, holding_cost=1, shortage_cost=4), {"sold": demand})
    left, lost = shelf(demand, orders_of(run)[:, 0], lead)
    assert (left + 4 * lost)[1000:].mean() < 1.03 * optimum(5, lead, 4)


@pytest.mark.parametrize(("lead", "later"), [(0, 10), (2, 10), (0, 1), (2, 1)])
def test_an_order_is_the_cheapest_on_its_paths(lead, later):
    ordering, incoming = new_ordering(lead), np.array([4.0, 0.0])
    fans = np.outer([10] * (lead + 1) + [later] * 2, 1 + 0.3 * NORMAL)
    ordering.paths.draw(fans[: lead + 1], True)
    ordering.project(12.0, incoming, lead)
    demands, weights, margin = ordering.paths.demands, ordering.paths.weights, margin_of(fans, 20.0, 1.0)
    assert demands @ weights == pytest.approx(10, abs=0.05)
    arrivals, costs = np.r_[12, incoming[:lead]], [0.0]

    def outcome(order):
        left, lost = shelf(demands, arrivals + order * (np.arange(lead + 1) == lead), 0)
        return left[lead], lost[lead]

    for order in range(1, 40):
        (left, lost), (left_before, lost_before) = outcome(order), outcome(order - 1)
        net = left - lost
        surplus = (net - margin.kept * ((net + demands[lead]) @ weights)).clip(min=0)
        idle = (1 + margin.caution) * (left - left_before) + 1.25 * surplus / margin.pace
        costs.append(costs[-1] + weights @ (20 * (lost - lost_before) + idle))
    order = ordering.order(margin, 0.0)
    assert order == np.argmin(costs)
    lost = outcome(order)[1]
    assert ordering.shortfall(order) == pytest.approx((weights @ lost, weights @ (lost > 0)))
    if (lead, later) == (0, 10):  # the newsvendor's quantile
        assert 12 + order == round(NormalDist(10, 3).inv_cdf(20 / 21))


def test_less_is_bought_for_a_peak_whose_leftovers_would_lie_for_long():
    def order(later):
        ordering, fans = new_ordering(0), np.outer([100, later, later], np.exp(0.6 * NORMAL))
        ordering.paths.draw(fans[:1], True)
        ordering.project(0.0, np.zeros(1), 0)
        return ordering.order(margin_of(fans, 20.0, 1.0), 0.0)

    assert 100 < order(5) < 0.8 * order(100)


def test_a_sold_out_round_pulls_only_on_the_quantiles_that_it_says_something_of():
    exact, censored = NORMAL.copy(), NORMAL.copy()
    write_gradient(exact, 0.0, False, 1.0)
    write_gradient(censored, 0.0, True, 1.0)
    np.testing.assert_array_equal(np.sign(exact), np.where(NORMAL > 0, 1, -1))
    under = ((LEVELS - 0.5) / 0.5).clip(min=0)  # the normal law's own, given that it is above its median
    np.testing.assert_allclose(censored / exact, (under - LEVELS) / ((NORMAL > 0) - LEVELS))


@pytest.mark.parametrize("lead", [0, 2])
def test_the_figures_are_those_of_a_plain_shelf(lead):
    demand = counts()
    run = ku.replay(COST.replace(lead_time=lead, fill_rate=0.9, overall=True), long_table(demand))
    left, lost = (each[FIRST_ORDER + lead :] for each in shelf(demand, orders_of(run), lead))
    assert run.limits.realised[0] == pytest.approx(1 - lost.sum() / demand[FIRST_ORDER + lead :].sum())
    assert run.summary()["overall"]["result"]["cost"] == pytest.approx((left + 9 * lost).mean())


@pytest.mark.parametrize(
    "limit", [{"fill_rate": 0.9}, {"fill_rate": 0.99}, {"fill_rate": None, "stockouts": 0.05}]
)
def test_a_limit_holds_and_is_mostly_used(limit):
    standing = ku.replay(FILL.replace(**limit), long_table(counts(120, 20))).limits.iloc[0]
    used = (
        (1 - standing.realised) / (1 - standing.limit)
        if standing.floor
        else standing.realised / standing.limit
    )
    assert 0.7 < used <= 1


def test_a_common_shock_that_comes_now_and_then_is_reserved_for():
    def holds(seed):
        rng = np.random.default_rng(seed)
        shocks = np.where(rng.random((150, 1)) < 0.06, 2.5, 1.0)
        return ku.replay(FILL, long_table(rng.poisson(shocks * np.geomspace(2, 30, 12)))).held

    assert sum(map(holds, range(8))) >= 7


@pytest.mark.parametrize(("usual", "spike", "noise"), [(100, 400, 0), (1.5, 9.5, 0.001)])
def test_rare_spikes_on_a_steady_demand_are_served_and_not_overbought(usual, spike, noise):
    rng = np.random.default_rng(0)
    demand = np.where(rng.random((1000, 4)) < 0.03, spike, usual) + rng.normal(0, noise, (1000, 4))
    run = ku.replay(FILL.replace(fill_rate=0.98), long_table(demand))
    assert run.held
    assert shelf(demand, orders_of(run), 2)[0].mean() < 3 * spike


def test_each_item_can_keep_a_limit_of_its_own():
    assert ku.replay(FILL.replace(overall=False), long_table(counts(150, 20))).limits.held.mean() >= 0.9


def test_later_sales_change_no_order_and_live_steps_equal_a_replay():
    demand = counts(40)
    orders, agent = orders_of(ku.replay(FILL, long_table(demand))), ku.Agent(FILL)
    other = orders_of(ku.replay(FILL, long_table(np.vstack([demand[:25], 3 * demand[25:]]))))
    np.testing.assert_array_equal(other[:26], orders[:26])
    assert (other[26:] != orders[26:]).any()
    for row, (week, lines) in enumerate(long_table(demand).groupby("week")):
        decided = agent.decide(time=week, series=lines["item"].tolist())
        np.testing.assert_array_equal(np.nan_to_num([*decided.values()]), orders[row])
        agent.observe(lines.set_index("item").sold.to_dict())


def test_packs_are_whole_and_weights_need_not_be():
    assert set(orders_of(ku.replay(FILL.replace(pack_size=6), long_table(counts()))).ravel() % 6) == {0}
    weights = np.random.default_rng(1).gamma(9, 0.003, (100, 8))
    run = ku.replay(FILL, long_table(weights))
    assert run.held
    assert shelf(weights, orders_of(run), 2)[0][30:].mean() < weights.mean()


def test_vast_counts_are_served_or_else_refused():
    assert ku.replay(FILL, long_table(counts() * 1e12)).limits.realised[0] > 0.94
    with pytest.raises(ku.DataError, match="larger units"):
        ku.replay(FILL, long_table(counts() * 1e60))


def test_a_promotion_is_bought_for_a_lead_time_ahead():
    rng = np.random.default_rng(2)
    promo = 1.0 * (rng.random((100, 12)) < 0.1)
    orders = orders_of(ku.replay(COST, long_table(rng.poisson(10 + 40 * promo), promo=promo), known="promo"))
    assert orders[50:98][promo[52:] == 1].mean() > 3 * orders[50:98][promo[52:] == 0].mean()


def test_a_new_item_borrows_and_one_that_stops_selling_stops_being_bought():
    demand = np.random.default_rng(3).poisson(10, (90, 12)).astype(float)
    demand[40:, 0] = 0
    table = long_table(demand)
    orders = orders_of(ku.replay(FILL, table[(table["item"] != "i01") | (table.index >= 60 * 12)]))
    assert orders[50:, 0].sum() == 0
    assert 5 < orders[0, 1] < 40


def test_an_overall_limit_spends_its_stock_where_it_is_cheapest_and_lead_times_may_differ():
    demand = np.random.default_rng(4).poisson(10, (100, 12)).astype(float)
    costs, leads = np.tile([1, 10], 6), np.repeat([0, 3], 6)
    problem = FILL.replace(lead_time="lead", holding_cost="cost", shortage_cost=0)
    run = ku.replay(problem, long_table(demand, cost=costs, lead=leads))
    lost = np.array([shelf(demand[:, i], orders_of(run)[:, i], leads[i])[1][7:].sum() for i in range(12)])
    assert lost.sum() / demand[7:].sum() == pytest.approx(1 - run.limits.realised[0], abs=0.003)
    assert lost[costs == 10].sum() > 3 * lost[costs == 1].sum()
    assert run.decisions.row.max() == 100


def position(on_hand=0, items=8, **more):
    return pd.DataFrame(
        {"item": [f"i{i:02}" for i in range(items)], "on_hand": on_hand, "due_1": 0, "due_2": 0} | more
    )


def test_the_real_shelf_replaces_the_simulated_one():
    table = long_table(counts())
    plain, empty, full = (
        orders_of(ku.replay(COST, table, position=each)) for each in (None, position(), position(500))
    )
    np.testing.assert_array_equal(empty[:-1], plain[:-1])
    assert full[-1].sum() == 0 < plain[-1].sum() < empty[-1].sum()
    dated = orders_of(ku.replay(COST, table, position=position(5000, week=table.week.unique()[50])))
    np.testing.assert_array_equal(dated[:50], plain[:50])
    assert dated[50:].sum() == 0


def test_a_nightly_run_records_the_orders_that_it_published_and_the_shelf_that_sold_out(tmp_path):
    table, state = long_table(counts()), tmp_path / "state"
    first = ku.replay(FILL, table[:-8], state=state, position=position(3, due_2=40))
    second = ku.replay(FILL, table[-8:].assign(sold=3), state=state, position=position(0, due_1=40))
    np.testing.assert_array_equal(orders_of(second)[0], orders_of(first)[-1])
    assert second.limits.estimated[0]
    assert second.limits.realised[0] < first.limits.realised[0]
    live = ku.load(state).decide(time=table.week.max() + pd.Timedelta(weeks=1))
    np.testing.assert_array_equal([*live.values()], orders_of(second)[-1])
    assert sum(ku.load(state).decide({"on_hand": 900}).values()) == 0


@pytest.mark.parametrize(
    ("stated", "words", "cause"),
    [
        (position(-1), "", "on_hand is -1, and stock cannot be negative"),
        (position(due_2=-2), "", "due_2 is -2"),
        (position(np.nan), "", "on_hand is empty"),
        (position(items=9), "", "1 item that the sales have not: 'i08'"),
        (position(items=7), "", "lacks 1 item of the sales: 'i07'"),
        (pd.concat([position(), position(items=1)]), "", "has i00 twice"),
        (position().drop(columns="due_2"), "", "no column 'due_2'"),
        (position().drop(columns="item"), "", "no column 'item'"),
        (position(), "--holding-cost 1", "--holding-cost needs --shortage-cost"),
        (position(), "--shortage-cost 1", "--shortage-cost needs --holding-cost"),
        (position(), "--lead-time -1", "--lead-time must be"),
        (position(), "--lead-time lead", "lead is 1.5, and must be a whole number"),
        (position(), "--lead-time item", "item"),
        (position(), "--out {}", "position.csv"),
    ],
)
def test_bad_input_is_named(stated, words, cause, tmp_path, capsys):
    sales, shelves = tmp_path / "sales.csv", tmp_path / "position.csv"
    long_table(counts(10), lead=1.5).to_csv(sales, index=False)
    stated.to_csv(shelves, index=False)
    options = f"--by item --target sold --fill-rate 95% --lead-time 2 {words.format(shelves)}".split()
    assert main(["replenish", str(sales), "--position", str(shelves), *options]) == 2
    assert cause in capsys.readouterr().err


def test_the_report_compares_with_the_textbook_and_a_sweep_trades_stock_for_service():
    table = long_table(counts())
    run = ku.replay(FILL, table)
    for words in (
        "against the textbook rule",
        "hold the most stock",
        "lose the most",
        "The shelf against demand",
    ):
        assert words in run.plot().html
    assert "last unit" in " ".join(repr(run.explain(series="i03")).split())
    sweep = ku.sweep(FILL, table, fill_rate=[0.8, 0.95])
    low, high = (each.summary()["overall"]["result"]["stock"] for each in sweep.runs)
    assert low < high == run.summary()["overall"]["result"]["stock"]
    assert "Mean stock, for each value of" in sweep.plot().html


@pytest.mark.parametrize("overall", [True, False])
def test_buying_resumes_in_time_when_a_glut_has_sold(overall):
    demand = np.random.default_rng(5).poisson(10, (90, 8)).astype(float)
    table = long_table(demand)
    run = ku.replay(FILL.replace(overall=overall), table, position=position(400, week=table.week.unique()[4]))
    orders = orders_of(run)
    orders[2] += 400
    assert shelf(demand, orders, 2)[1][40:60].sum() < 0.1 * demand[40:60].sum()
