"""What holds for every problem and method: no look-ahead, and live steps equal to a replay."""

import numpy as np
import pandas as pd
import pytest

import keepunder as ku

ROUNDS = 260
FORMULA = ku.Formula(
    decision={"y": (0, 30)},
    minimize="abs(y - x - promo)",
    subject_to=["y <= 9"],
    safe={"y": 0},
    known="promo",
)
JOBS = {
    "portfolio": ku.Portfolio(target="x,z", cvar=0.2, volatility=0.1, fee=0.001),
    "solve": FORMULA.replace(past="z"),
    "alarm": ku.Alarm(target="event", false_alarms=0.1, known="promo", past="z"),
    "interval": ku.Interval(target="x", coverage=0.9, known="promo", past="z"),
    "stock": ku.Stock(target="x", stockouts=0.1, fill_rate=0.98, known="promo", past="z"),
}
CASES = {
    f"{job} by {method}": each.replace(method=method) for job, each in JOBS.items() for method in each.methods
}
CASES |= {f"{job}, late": each.replace(delay=3, per="weekday") for job, each in JOBS.items()}
each_case = pytest.mark.parametrize("problem", CASES.values(), ids=CASES)


def data(seed):
    rng = np.random.default_rng(seed)
    promo = np.random.default_rng(9).integers(2, size=ROUNDS)
    x = 10 + 2 * np.sin(np.arange(ROUNDS)) + promo + rng.normal(size=ROUNDS)
    columns = {"promo": promo, "x": x, "z": rng.uniform(9, 11, ROUNDS), "event": (x > 12).astype(int)}
    return pd.DataFrame(columns, pd.date_range("2024-01-01", periods=ROUNDS))


def numbers(run):
    return run.decisions.select_dtypes("number").set_index("row")


@each_case
def test_later_data_never_changes_an_earlier_decision(problem):
    whole = numbers(ku.replay(problem, data(0)))
    for row in (45, 170):
        other = numbers(ku.replay(problem, pd.concat([data(0)[:row], data(1)[row : row + 50]])))
        last_same = row + problem.delay
        pd.testing.assert_frame_equal(other.loc[:last_same], whole.loc[:last_same], check_exact=True)
        assert not other.loc[last_same:].equals(whole.loc[last_same : other.index[-1]])


@each_case
def test_live_steps_equal_a_replay(problem):
    table, agent, decisions = data(0), ku.Agent(problem), []
    targets = list(problem.target) or ["x"]
    for when, row in table.iterrows():
        decision = agent.decide(row[list(problem.known)].to_dict(), time=when)
        decisions.append(list(decision.values()) if isinstance(decision, dict) else [decision])
        agent.observe(row[targets].to_dict(), row[list(problem.past)].to_dict())
    run = ku.replay(problem, table)
    np.testing.assert_array_equal(
        np.array(decisions, float)[problem.lead :], numbers(run).loc[: ROUNDS - 1].astype(float)
    )
    np.testing.assert_array_equal(agent.run().limits.realised, run.limits.realised)


@pytest.mark.parametrize(
    "when", [1706659200, "1706659200000", 20240131, "2024-01-31", "31 Jan 2024", "31/01/2024"]
)
def test_a_live_time_is_read_as_a_tables_cell_is(when):
    agent = ku.Agent(FORMULA)
    agent.decide({"promo": 0}, when)
    assert agent.run().decisions.time[0] == pd.Timestamp("2024-01-31")


def test_a_live_time_in_doubt_or_out_of_order_is_refused():
    agent = ku.Agent(FORMULA)
    agent.decide({"promo": 0}, "2024-10-27 02:45")
    agent.decide({"promo": 0}, "2024-10-27 02:00")  # summer time ends
    for when, cause in (
        ("01/11/2024", "not one clear time"),
        (7, "not one clear"),
        ("2024-10-26", "earlier"),
    ):
        with pytest.raises(ku.DataError, match=cause):
            agent.decide({"promo": 0}, when)
    assert agent.rounds == 2


def test_a_number_too_large_to_square_is_refused_live_and_in_a_table():
    with pytest.raises(ku.DataError, match=r"row 2.* x cannot be 1e\+200"):
        ku.replay(ku.Interval(target="x"), {"x": [1, 2, 1e200, 3]})
    agent = ku.Agent(ku.Interval(target="x"))
    agent.decide()
    with pytest.raises(ku.DataError, match=r"x cannot be 1e\+200"):
        agent.observe(1e200)


def test_live_times_cannot_creep_backwards():
    agent = ku.Agent(FORMULA)
    for when in ("2024-01-31 12:00", "2024-01-31 11:00", None):
        agent.decide({"promo": 0}, when)
    with pytest.raises(ku.DataError, match="earlier than a round before it, at 2024-01-31 12:00"):
        agent.decide({"promo": 0}, "2024-01-31 10:00")


@pytest.mark.parametrize("problem", [ku.Interval(), ku.Stock(fill_rate=0.95)], ids=["interval", "stock"])
@pytest.mark.parametrize("tiny", [1e-155, 1e-200, 1e-320])
def test_a_vanishingly_small_start_is_as_one_of_zeros(problem, tiny, tmp_path):
    faint, zero = (
        data(0)[["x"]].mul(np.where(np.arange(ROUNDS) < 150, size, 1), axis=0) for size in (tiny, 0)
    )
    ku.replay(problem, faint[:100], state=tmp_path / "state")
    resumed = numbers(ku.replay(problem, faint, state=tmp_path / "state"))
    assert resumed.notna().all(axis=None)
    pd.testing.assert_frame_equal(resumed, numbers(ku.replay(problem, zero)).loc[100:])


def test_live_cells_may_be_numbered_as_a_tables_columns_may():
    prices, agent = pd.DataFrame(data(0)[["x", "z"]].to_numpy()), ku.Agent(ku.Portfolio(cvar=0.2))
    agent.observe(prices.loc[0])
    for row in range(1, ROUNDS):
        agent.decide()
        agent.observe(prices.loc[row])
    assert agent.decide().items() <= ku.replay(agent.problem, prices).next_decision.items()
    agent = ku.Agent(ku.Alarm())
    agent.decide(prices.loc[0])
    assert agent.run().records[0].layout.known == ("0", "1")


def test_live_cells_of_the_wrong_shape_are_refused():
    agent = ku.Agent(ku.Interval(past="z"))
    agent.decide({"shop": "north"})
    for call, cause in (
        (lambda: agent.decide(pd.Timestamp("2024-01-31")), "known must map names to values"),
        (lambda: agent.decide({"shop": ["north", "south"]}), "one word or number"),
        (lambda: agent.observe(3, [1.0]), "past must map names to values"),
    ):
        with pytest.raises(ku.DataError, match=cause):
            call()
    assert agent.rounds == 1
