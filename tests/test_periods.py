"""`--every`: limits that hold in each calendar period, or in any N rounds in a row."""

import naive
import numpy as np
import pandas as pd
import pytest

import keepunder as ku
from keepunder.clock import seconds_of
from keepunder.engine.periods import period_of

FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
WORST = 0.1


@pytest.mark.parametrize("unit", FREQUENCIES)
def test_periods_equal_those_of_pandas(unit):
    hours = np.random.default_rng(0).integers(-900_000, 1_500_000, 300)
    times = pd.to_datetime(hours, unit="h").append(pd.to_datetime(["2000-02-29", "2000-03-01", "2100-03-01"]))
    period, expected = period_of(unit), times.to_period(FREQUENCIES[unit])
    numbers = [period.number(seconds) for seconds in seconds_of(times.to_numpy())]
    for step in (0, 1):
        starts = seconds_of((expected + step).start_time.to_numpy())
        assert [period.start(number + step) for number in numbers] == starts.tolist()


def periods(values, days, every):
    """Each whole period's values."""
    if isinstance(every, int):
        return np.lib.stride_tricks.sliding_window_view(values, every)
    return [own.to_numpy() for _, own in pd.Series(values).groupby(days.to_period(FREQUENCIES[every]))][:-1]


@pytest.mark.parametrize("every", ["quarter", 60])
@pytest.mark.parametrize("delay", [0, 4])
def test_a_portfolio_holds_in_every_period_against_an_ambush(every, delay):
    rng, days = np.random.default_rng(0), pd.bdate_range("2020-01-01", periods=600)
    problem = ku.Portfolio(
        cvar=0.02, volatility=0.02, worst_case=WORST, input="returns", every=every, delay=delay
    )
    agent, net = ku.Agent(problem, target=["a", "b"]), np.empty(len(days))
    for t, day in enumerate(days):
        decision = agent.decide(time=day)
        returns = rng.uniform(0, 0.02, 2) if t % 170 < 140 else np.full(2, -WORST)
        agent.observe(returns)
        net[t] = returns @ [decision["a"], decision["b"]]
    whole = periods(net, days, every)
    assert 0.008 < max(naive.cvar(-own) for own in whole) <= 0.02 + 1e-12
    assert max(own.std() for own in whole) <= 0.02 + 1e-12
    assert max(naive.cvar(-net[:t]) for t in range(1, len(net))) <= 0.02 + 1e-12
    assert agent.run().held


@pytest.mark.parametrize("every", ["month", 30])
@pytest.mark.parametrize("limit", ["stockouts", "fill_rate"])
@pytest.mark.parametrize("delay", [0, 3])
def test_stock_holds_in_every_period_when_demand_follows_the_order(every, limit, delay):
    rng, days = np.random.default_rng(1), pd.date_range("2021-01-01", periods=400)
    problem = ku.Stock(
        **{limit: 0.2 if limit == "stockouts" else 0.8}, worst_case=100, every=every, delay=delay
    )
    agent, demands, short = ku.Agent(problem), np.empty(len(days)), np.empty(len(days))
    for t, day in enumerate(days):
        order = agent.decide(time=day)
        demands[t] = rng.choice([0, 20]) if t % 90 < 60 else 100 * (order < 100)
        short[t] = np.fmax(demands[t] - order, 0)
        agent.observe(demands[t])
    amounts, bases = (short > 0, np.ones(len(days))) if limit == "stockouts" else (short, demands)
    pairs = zip(periods(amounts, days, every), periods(bases, days, every), strict=True)
    assert max(amount.sum() - 0.2 * base.sum() for amount, base in pairs) <= 1e-9
    assert short.any()
    assert agent.run().held


def test_limits_hold_in_every_period_though_outcomes_come_out_of_order_or_never():
    rng, days = np.random.default_rng(2), pd.date_range("2021-01-01", periods=500)
    for every in ("month", 25):
        agent, waiting = ku.Agent(ku.Stock(stockouts=0.2, worst_case=100, every=every)), {}
        for t, day in enumerate(days):
            waiting[t] = agent.decide(time=day)
            for late in [each for each in waiting if rng.random() < 0.4]:
                order = waiting.pop(late)
                demand = min(order + 1, 100) if late % 100 > 60 else 10
                agent.observe(None if rng.random() < 0.3 * (t > 250) else demand, round=late)
        assert 0.1 < agent.run().limits.realised[0] <= 0.2 + 1e-12


def noise(rounds, seed=0):
    days = pd.date_range("2015-01-01", periods=rounds)
    return pd.DataFrame({"date": days, "y": np.random.default_rng(seed).normal(50, 5, rounds)})


@pytest.mark.parametrize("every", ["quarter", 100])
def test_the_worst_period_is_reported_as_it_happened(every):
    data = noise(1_461)
    run = ku.replay(ku.Interval(coverage=0.8, every=every), data, target="y")
    rows = run.decisions.set_index("row").join(data).dropna()
    inside = rows.y.between(rows.lower, rows.upper)
    by_period = (
        inside.rolling(100).mean() if every == 100 else inside.groupby(rows.date.dt.to_period("Q")).mean()
    )
    standing = run.limits.iloc[0]
    assert standing.realised == pytest.approx(by_period.min(), abs=0.005)  # the first rows got no decision
    assert standing.held == (by_period.min() >= 0.8)
    assert standing.realised > 0.79  # with no worst case, a period's last rounds can still be unlucky
    assert standing.period in str(run.summary())
    assert inside.mean() < 0.88


def test_a_period_begins_without_a_lurch():
    data = noise(3_000)
    rows = ku.replay(ku.Interval(every="quarter"), data, target="y").decisions[200:]
    widths, first_week = rows.upper - rows.lower, (rows.time.dt.month % 3 == 1) & (rows.time.dt.day <= 7)
    assert widths[first_week].mean() == pytest.approx(widths[~first_week].mean(), rel=0.05)


def test_a_period_covered_in_part_is_judged_against_its_whole_budget():
    data = noise(365 + 5)
    data.loc[365:, "y"] = [100, 0, 300, -200, 900]
    run = ku.replay(ku.Interval(every="year"), data, target="y")
    assert run.held
    assert run.records[0].periods.figures[-1, 0] == pytest.approx(5 / 366, rel=0.02)


def test_a_calendar_period_needs_times():
    with pytest.raises(ku.SettingError, match="needs each round's time"):
        ku.replay(ku.Interval(every="month"), {"y": np.arange(50.0)})
    with pytest.raises(ku.SettingError, match="day, week, month, quarter, year or a whole number"):
        ku.Interval(every="fortnight")
