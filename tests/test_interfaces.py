"""Random ragged panels under random settings: a live agent, a resumed run and one replay must agree."""

import pickle

import numpy as np
import pandas as pd
import pytest

import keepunder as ku
from keepunder.state import learners


def random_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    job, rounds, parts = (ku.Interval, ku.Stock, ku.Alarm, ku.Replenish)[seed % 4], pick(12, 40, 90, 150), []
    for series in range(pick(2, 5)):
        days = np.arange(pick(0, 0, rounds // 3), rounds - pick(0, 0, rounds // 4))
        if job in (ku.Interval, ku.Alarm):
            days = days[rng.random(len(days)) > pick(0, 0.1)]
        y = rng.poisson(pick(0.3, 5, 200) * np.exp(0.3 * np.sin(days))).astype(float)
        y = 1.0 * (y > np.median(y)) if job is ku.Alarm else y
        y[1 : len(y) // 3][rng.random(len(y) // 3 - 1) < 0.1] = np.nan
        parts.append(
            pd.DataFrame({"series": f"s{series}", "time": np.datetime64("2020-01-01") + days, "y": y})
        )
    settings = {"by": "series", "target": "y", "overall": pick(True, False)}
    if job is not ku.Replenish:
        settings |= {"delay": pick(0, 2, "3d"), "every": pick(None, None, "month", 20)}
    settings |= {
        ku.Interval: {"horizon": pick(None, 3)},
        ku.Stock: {"fill_rate": 0.9, "cover": pick(1, 2)},
        ku.Alarm: {},
        ku.Replenish: {"fill_rate": 0.9, "lead_time": pick(0, 2)},
    }[job]
    return job(**settings), pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)


def on_the_rows_of(data, run):
    """Without the rounds to come, whose times are only guessed."""
    lines = run.decisions.drop(columns="time")
    is_played = lines.row - lines.get("step", 1) + 1 < lines.series.map(data.series.value_counts())
    return (
        lines[is_played].set_index([name for name in ("series", "row", "step") if name in lines]).sort_index()
    )


@pytest.mark.parametrize("seed", range(24))
def test_every_interface_makes_the_same_decisions(seed, tmp_path):
    problem, data = random_case(seed)
    whole, middle = ku.replay(problem, data), data.time.iloc[2 * len(data) // 3]
    expected = on_the_rows_of(data, whole)

    agent = ku.Agent(problem)
    for time, rows in data.groupby("time"):
        agent = pickle.loads(pickle.dumps(agent)) if time == middle else agent
        agent.decide(time=time, series=rows.series)
        agent.observe({name: None if np.isnan(y) else y for name, y in zip(rows.series, rows.y, strict=True)})
    pd.testing.assert_frame_equal(on_the_rows_of(data, agent.run()), expected, check_exact=True)

    old = data[data.time < middle]
    ku.replay(problem, old[old.y.notna()[::-1].groupby(old.series).cummax()[::-1]], state=tmp_path / "state")
    resumed = ku.replay(problem, data, state=tmp_path / "state")
    news = on_the_rows_of(data, resumed)
    pd.testing.assert_frame_equal(news, expected.loc[news.index], check_exact=True)
    name = data.series.iloc[-1]
    row = (data.series == name).sum() - 1
    assert resumed.explain(row, series=name).summary() == whole.explain(row, series=name).summary()


@pytest.mark.parametrize("every", [26, 44, 89])
def test_a_live_panel_that_is_often_reopened_keeps_its_arrays_long_enough(every):
    days, values = np.datetime64("2020-01-01") + np.arange(150), np.random.default_rng(0).normal(size=300)
    data = pd.DataFrame({"series": ["a", "b"] * 150, "time": days.repeat(2), "y": values})
    agent = ku.Agent(ku.Interval(by="series", target="y"))
    for day, (time, own) in enumerate(data.groupby("time")):
        agent = agent if day % every else pickle.loads(pickle.dumps(agent))
        agent.decide(time=time, series=own.series)
        agent.observe(dict(zip(own.series, own.y, strict=True)))
    assert on_the_rows_of(data, agent.run()).equals(on_the_rows_of(data, ku.replay(agent.problem, data)))


@pytest.mark.parametrize("seed", range(12))
def test_outcomes_in_any_order_teach_a_later_release_what_they_taught_the_agent(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    problem = (ku.Alarm(), ku.Interval(), ku.Interval(horizon=3))[seed % 3].replace(
        delay=(0, 2, 2, 3)[seed % 4]
    )
    agent, waiting = ku.Agent(problem), []
    for t in range(80):
        agent.decide()
        waiting.append(t)
        while waiting and rng.random() > 0.3:
            agent.observe(float(rng.random() < 0.4), round=waiting.pop(rng.integers(len(waiting))))
    agent.save(tmp_path / "state")
    monkeypatch.setattr(learners, "FINGERPRINT", "of other code")
    records = (each.run().records[0] for each in (agent, ku.load(tmp_path / "state")))
    np.testing.assert_array_equal(*(record.journal.wanted[:80] for record in records))
