"""What the default method promises: on every sequence with a worst case, and in the long run without one."""

import naive
import numpy as np
import pytest

import keepunder as ku
from keepunder.methods.auto import BRAKE

WORST = 0.1


def ambush(rng, t, weights):
    """Pays for a while to draw the money in, and then takes all it may, for a long stretch."""
    return np.where(weights >= 0, 1, -1) * (rng.uniform(0, 0.03, 3) if t % 150 < 100 else -WORST)


def whipsaw(rng, t, weights):
    return np.full(3, -WORST if np.abs(weights).sum() > 0.15 else WORST) * np.where(weights >= 0, 1, -1)


def rally(rng, t, weights):
    """Gains make the value at risk negative, where even a round in cash raises the CVaR."""
    return np.full(3, -WORST if t % 40 == 39 else WORST)


@pytest.mark.parametrize("adversary", [ambush, whipsaw, rally])
@pytest.mark.parametrize("delay", [0, 5])
@pytest.mark.parametrize("terms", [{}, {"fee": 0.01, "rate": 0.0005, "short": True, "leverage": 20}], ids=str)
def test_the_guard_holds_portfolio_limits_at_every_round(adversary, delay, terms):
    rng, assets = np.random.default_rng(0), ["a", "b", "c"]
    problem = ku.Portfolio(
        cvar=0.02, volatility=0.02, worst_case=WORST, input="returns", delay=delay, **terms
    )
    agent, weights, returns = ku.Agent(problem, target=assets), np.empty((400, 3)), np.empty((400, 3))
    for t in range(400):
        decision = agent.decide()
        weights[t] = [decision[name] for name in assets]
        returns[t] = adversary(rng, t, weights[t])
        agent.observe(returns[t])
    net = naive.net_returns(weights, returns, problem.fee, problem.rate)
    assert np.abs(weights).sum(axis=1).max() > 0.1
    assert max(naive.cvar(-net[:t]) for t in range(1, 401)) <= 0.02 + 1e-12
    assert max(net[:t].std() for t in range(1, 401)) <= 0.02 + 1e-12
    assert agent.run().records[0].surprises == 0


def test_no_leverage_is_ruinous_within_the_worst_case():
    returns = np.full((300, 2), 0.01) + np.random.default_rng(0).normal(0, 0.001, (300, 2))
    returns[-1] = -0.2
    problem = ku.Portfolio(leverage=50, input="returns")
    assert ku.replay(problem, returns).summary()["series"][0]["result"]["wealth"] == 0
    assert ku.replay(problem, returns, worst_case=0.2).summary()["series"][0]["result"]["wealth"] > 1


def greedy(**settings):
    return ku.Formula(
        decision={"y": (0, 1)}, minimize="-y", subject_to=["y * x <= 0.1"], safe={"y": 0}, **settings
    )


def test_the_guard_holds_when_outcomes_come_late_out_of_order_or_never():
    rng, agent, waiting, costs = np.random.default_rng(1), ku.Agent(greedy(worst_case=1)), {}, []
    for t in range(1_500):
        waiting[t] = agent.decide()
        for late in [each for each in waiting if rng.random() < 0.1]:
            y = waiting.pop(late)
            x = None if rng.random() < 0.2 else float(y > 0.3)
            agent.observe(x, round=late)
            costs += [] if x is None else [x * y]
    assert (np.cumsum(costs) / np.arange(1, len(costs) + 1)).max() <= 0.1 + 1e-12
    assert np.mean(costs) > 0.05


def test_the_brake_bounds_a_bad_spell_however_much_was_saved():
    xs = np.r_[np.zeros(30_000), np.ones(3_000)]
    record = ku.replay(greedy(), {"x": xs}).records[0]
    excess = record.journal.decisions[: len(xs), 0] * xs - 0.1
    wanted = record.journal.wanted[: len(xs), 0] * xs - 0.1
    spent = np.cumsum(excess)
    worst_spell = (spent - np.minimum.accumulate(spent)).max()
    assert worst_spell <= BRAKE * np.sqrt((wanted**2).sum()) + 0.9
    assert worst_spell < 0.2 * 3_000  # playing on would have been within the limit, and cost 0.9 a round


def sticky(rounds, seed=0):
    return np.cumsum(np.random.default_rng(seed).random(rounds) < 0.1) % 2


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_units_of_the_losses_do_not_matter(factor):
    def decisions(objective, limit):
        subject_to = [f"{limit} * y <= {0.25 * limit}"]
        problem = ku.Formula(
            decision={"y": (0, 1)}, minimize=f"{objective} * (y - x)**2", subject_to=subject_to
        )
        return ku.replay(
            problem, {"x": sticky(3_000) + np.random.default_rng(1).normal(0, 0.1, 3_000)}
        ).decisions.y

    np.testing.assert_allclose(decisions(factor, 1), decisions(1, 1), atol=1e-6)
    np.testing.assert_allclose(decisions(1, factor), decisions(1, 1), atol=1e-6)


@pytest.mark.parametrize("highest", [10, 1e4, 1e7])
def test_a_roomy_box_costs_nothing(highest):
    xs = 4 + 2 * sticky(20_000)
    problem = ku.Formula(decision={"y": (0, highest)}, minimize="(y - x)**2", subject_to=["y <= 4.5"])
    run = ku.replay(problem, {"x": xs})
    loss = ((run.decisions.y[:-1] - xs) ** 2)[10_000:].mean()
    assert run.held
    assert loss < 1.15 * ((xs.mean() - 4.5) ** 2 + 4 * 0.09)


def test_limits_hold_in_each_group_at_its_own_price():
    rng = np.random.default_rng(2)
    shop = rng.choice(["busy", "quiet"], 6_000)
    data = {"shop": shop, "x": np.where(shop == "busy", 1.0, 0.3) + rng.normal(0, 0.05, 6_000)}
    problem = ku.Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y <= 0.5"], known="shop")
    run = ku.replay(problem, data, per="shop")
    limits, means = run.limits.set_index("group"), run.decisions.y.groupby(shop).mean()
    np.testing.assert_allclose(limits.realised[means.index], means)
    assert 0.48 < means["busy"] <= 0.5
    assert means["quiet"] == pytest.approx(0.3, abs=0.02)
    assert limits.price["busy"] == pytest.approx(1.0, rel=0.2)  # the slope of (y - 1)**2 at 0.5
    assert limits.price["quiet"] < 0.05


def test_a_limit_that_binds_after_a_long_slack_spell_is_held_and_used():
    xs = np.r_[np.full(10_000, 0.2), np.full(10_000, 1.0)] + np.random.default_rng(3).normal(0, 0.1, 20_000)
    run = ku.replay(
        ku.Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y <= 0.25"]), {"x": xs}
    )
    assert 0.9 * 0.25 < run.limits.realised[0] <= 0.25


def test_a_limit_out_of_reach_is_reported_with_what_is_reachable():
    problem = ku.Formula(decision={"y": (0, 1)}, minimize="(1 - y)**2", subject_to=["y + x <= 0.3"])
    run = ku.replay(problem, {"x": np.arange(4_000) % 2})
    assert not run.held
    assert run.limits.reachable[0] == pytest.approx(0.5, abs=0.01)
    assert "out of reach" in str(run.summary())


def test_limits_in_conflict_are_reported():
    problem = ku.Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y <= 0.3", "y >= 0.6"])
    run = ku.replay(problem, {"x": sticky(4_000)})
    assert not run.limits.held.any()
    assert list(run.limits.limit) == [0.3, 0.6]
    assert "conflict" in str(run.summary())


def test_a_formula_finds_the_one_column_of_many_that_matters():
    rng = np.random.default_rng(4)
    data = {f"k{i}": rng.normal(size=3_000) for i in range(40)}
    data["x"] = 2 * data["k7"] + rng.normal(0, 0.3, 3_000)
    run = ku.replay(ku.Formula(decision={"y": (-9, 9)}, minimize="(y - x)**2", known="k*"), data)
    assert ((run.decisions.y - data["x"]) ** 2)[1_500:].mean() < 1.5 * 0.3**2
