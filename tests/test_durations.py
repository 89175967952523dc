"""`--delay` as a duration."""

import datetime

import numpy as np
import pandas as pd
import pytest
from test_alarm import stream
from test_alarm_limits import timed

import keepunder as ku

DATA = timed(stream(500)).rename(columns={"incident": "y"})
PROBLEMS = {
    "alarm": ku.Alarm(target="y", known="a,b", alarm_rate=0.2, delay="30h"),
    "stock": ku.Stock(target="y", stockouts=0.1, cover=2, delay="5h", absent="unknown"),
    "interval": ku.Interval(target="y", horizon=2, delay="5h"),
}


@pytest.mark.parametrize("job", PROBLEMS)
def test_an_outcome_is_seen_by_the_first_round_that_is_late_enough(job, tmp_path):
    problem = PROBLEMS[job]
    run, agent = ku.replay(problem, DATA), ku.Agent(problem)
    due = np.searchsorted(DATA.time, DATA.time + pd.Timedelta(problem.wait))[problem.span - 1 :]
    seen = run.records[0].history.scored_at[: len(due)]
    assert (seen == due)[due < len(DATA)].all() and (seen >= len(DATA))[due == len(DATA)].all()

    agent.replay(DATA[:200])
    agent.save(tmp_path / "state")
    agent = ku.load(tmp_path / "state")
    for row in DATA[200:].to_dict("records"):
        agent.decide(row, row["time"])
        agent.observe(row["y"])
    live = agent.run().decisions.drop(columns="time")
    pd.testing.assert_frame_equal(live, run.decisions[: len(live)].drop(columns="time"), check_exact=True)


@pytest.mark.parametrize("job", PROBLEMS)
def test_outcomes_that_are_not_yet_due_change_no_decision(job):
    problem = PROBLEMS[job]
    hidden = DATA.time > DATA.time[400] - pd.Timedelta(problem.wait)
    runs = (
        ku.replay(problem, data).decisions for data in (DATA, DATA.assign(y=DATA.y.mask(hidden, 1 - DATA.y)))
    )
    first, second = (lines[: 401 * problem.steps] for lines in runs)
    assert first.equals(second)


def test_durations_are_read_in_any_unit_and_need_times():
    same = ("30d", "720 H", datetime.timedelta(days=30), pd.Timedelta("30D"))
    assert {ku.Alarm(delay=each) for each in same} == {ku.Alarm(delay="30d").replace(positive=None)}
    assert ku.Alarm(delay="30d").replace(delay=3) == ku.Alarm(delay=3)
    for wrong in ("30m", "0d", "-1d", "d"):
        with pytest.raises(ku.SettingError, match="such as 30d"):
            ku.Alarm(delay=wrong)
    with pytest.raises(ku.SettingError, match="needs each round's time"):
        ku.replay(PROBLEMS["alarm"], DATA.drop(columns="time"))


@pytest.mark.parametrize(("hours", "horizon"), [(6, None), (300, None), (6, 2)])
def test_forecasts_are_as_good_as_with_the_same_delay_in_rounds(hours, horizon):
    rng, t = np.random.default_rng(0), np.arange(2000)
    drift = pd.Series(rng.normal(size=len(t))).ewm(alpha=0.1).mean()
    data = pd.DataFrame(
        {
            "time": pd.date_range("2024", periods=len(t), freq="h"),
            "y": 10 * np.sin(t * np.pi / 12) + 5 * drift,
        }
    )
    by_clock, in_rounds = (
        ku.replay(ku.Interval(target="y", horizon=horizon, delay=delay), data).records[0].mean_loss
        for delay in (f"{hours}h", hours - 1)
    )
    assert by_clock == pytest.approx(in_rounds, rel=0.02)
