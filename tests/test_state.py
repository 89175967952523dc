"""A run that stops and goes on is the run that never stopped."""

import copy
import gc
import itertools
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from daily import PROBLEMS, TRACKER, assert_same, data_for, joined, noise
from numpy.testing import assert_array_equal

import keepunder as ku
from keepunder.engine.engine import Engine
from keepunder.state import learners

every_job = pytest.mark.parametrize("job", PROBLEMS)

ONE_PART = """
import sys, pandas as pd, keepunder as ku
from daily import PROBLEMS, data_for
job, start, stop, state, out = sys.argv[1:]
ku.replay(PROBLEMS[job], data_for(job, int(stop))[int(start):], state=state).decisions.to_pickle(out)
"""


@pytest.fixture
def state(tmp_path):
    return tmp_path / "run.state"


@pytest.fixture
def cache_only(monkeypatch):
    monkeypatch.setattr(Engine, "relearn", lambda *_: pytest.fail("the cache was not used"))


def change_the_code(monkeypatch):
    monkeypatch.setattr(learners, "fingerprint", lambda: "a later release")


@every_job
def test_a_run_split_at_random_equals_the_whole(job, state, cache_only):
    problem, data, random = PROBLEMS[job], data_for(job, 600), np.random.default_rng(len(job))
    cuts = [0, 1, 2, *np.sort(random.choice(np.arange(3, 600), 8, replace=False)), 600]
    parts = []
    for start, stop in itertools.pairwise(cuts):
        overlap = random.choice([0, min(start, 3), start])
        run = ku.replay(problem, data[start - overlap : stop], state=state)
        parts.append(run.decisions)
    whole = ku.replay(problem, data)
    assert_same(joined(parts), whole.decisions)
    assert run.summary() == whole.summary()


@every_job
def test_a_run_split_across_processes_equals_the_whole(job, state, tmp_path):
    problem, data = PROBLEMS[job], data_for(job, 400)
    start, stop = np.sort(np.random.default_rng(len(job)).choice(np.arange(1, 400), 2, replace=False))
    first = ku.replay(problem, data[:start], state=state)
    words = map(str, (job, start, stop, state, tmp_path / "out"))
    subprocess.run([sys.executable, "-c", ONE_PART, *words], cwd=Path(__file__).parent, check=True)
    last = ku.replay(problem, data, state=state)
    parts = [first.decisions, pd.read_pickle(tmp_path / "out"), last.decisions]
    assert_same(joined(parts), ku.replay(problem, data).decisions)


@every_job
def test_learning_the_record_anew_gives_the_same_learners(job, state, monkeypatch):
    problem, data = PROBLEMS[job], data_for(job, 300)
    first = ku.replay(problem, data[:220], state=state)
    change_the_code(monkeypatch)
    last = ku.replay(problem, data[220:], state=state)
    assert_same(joined([first.decisions, last.decisions]), ku.replay(problem, data).decisions)


def test_decisions_stand_when_the_learners_change(state, monkeypatch):
    data = noise(300)
    played = ku.replay(TRACKER, data[:200], state=state).decisions.y[:200]
    change_the_code(monkeypatch)
    monkeypatch.setattr("keepunder.problems.formula.scout.MEMORY", 12)
    assert not np.array_equal(ku.replay(TRACKER, data).decisions.y[:200], played)
    ku.replay(TRACKER, data, state=state)
    agent = ku.load(state)
    every = agent.run().decisions.y
    assert np.array_equal(every[:200], played)
    guard = agent._blocks.streams[0].engine.players[0].keeper.guard
    assert guard.ledger.amounts[0, 0] == pytest.approx(every[:299].sum(), rel=1e-12)


@every_job
def test_a_repeated_run_changes_nothing(job, state):
    problem, data = PROBLEMS[job], data_for(job, 81)
    data.loc[80, [name for name in data if name in (*problem.target, "x")]] = np.nan
    first = ku.replay(problem, data, state=state)
    saved = state.stat().st_ino, state.read_bytes()
    for again in (data, data[70:]):
        assert ku.replay(problem, again, state=state).next_decision == first.next_decision is not None
    ku.replay(problem, data[:50], state=state)
    assert (state.stat().st_ino, state.read_bytes()) == saved


def test_a_round_to_come_is_not_saved(state):
    data = noise(60).assign(z=np.arange(60) % 3)
    guess = data[:41].copy()
    guess.loc[40, ["x", "z"]] = np.nan, 99
    ku.replay(TRACKER, guess, known="z", state=state)
    assert ku.load(state).rounds == 40
    run = ku.replay(TRACKER, data, known="z", state=state)
    assert_same(run.decisions, ku.replay(TRACKER, data, known="z").decisions[40:])
    ku.replay(TRACKER, guess, known="z", state=state)  # an older export is no revision


def test_without_times_the_whole_history_is_needed(state):
    x = noise(100).x.to_numpy()
    ku.replay(TRACKER, x[:40], state=state)
    for only_new in (x[40:50], x[40:]):
        with pytest.raises(ku.StateError, match="whole history"):
            ku.replay(TRACKER, only_new, state=state)
    assert_same(ku.replay(TRACKER, x, state=state).decisions, ku.replay(TRACKER, x).decisions[40:])


@pytest.mark.parametrize("cut", range(5, 11))
def test_the_hour_that_comes_twice_is_played_twice(state, cut):
    times = pd.date_range("2023-10-28 23:00", periods=14, freq="30min", tz="Europe/Berlin").tz_localize(None)
    data = noise(14).assign(date=times)
    ku.replay(TRACKER, data[:cut], state=state)
    assert_same(ku.replay(TRACKER, data[2:], state=state).decisions, ku.replay(TRACKER, data).decisions[cut:])


@pytest.mark.parametrize("overlap", [1, 5, 150])
@pytest.mark.parametrize(("factor", "decimals"), [(0.9873, 4), (0.25, 2), (10, 2)])
def test_restated_prices_are_taken_as_they_are(state, overlap, factor, decimals):
    problem, prices = PROBLEMS["portfolio"], data_for("portfolio", 160)
    ku.replay(problem, prices[:150].round(decimals), state=state)
    restated = prices.assign(IBM=prices.IBM * factor).round(decimals)
    (record,) = ku.replay(problem, restated[150 - overlap :], state=state).records
    assert np.allclose(record.history.values[150:160, 2], restated.IBM.pct_change()[150:], atol=1e-12)


def test_a_corrected_price_is_no_restatement(state):
    problem, prices = PROBLEMS["portfolio"], data_for("portfolio", 60)
    ku.replay(problem, prices[:50], state=state)
    prices.loc[30, "IBM"] *= 1.001
    with pytest.raises(ku.StateError, match="row 30, the return of IBM"):
        ku.replay(problem, prices, state=state)


REVISIONS = {
    "x was 0.* and is now 0.5": lambda data: data.assign(x=data.x.mask(data.index == 9, 0.5)),
    "x was empty and is now 0.5": lambda data: data.fillna(0.5),
    "is now empty": lambda data: data.assign(x=data.x.mask(data.index == 49)),
    "z was 1 and is now 7": lambda data: data.assign(z=data.z.mask(data.index == 10, 7)),
    "2020-01-04 is missing": lambda data: data.drop(3),
    "2020-02-19 is missing": lambda data: data.drop(49),
    "2019-12-31 has been added": lambda data: pd.concat([data[:1].assign(date="2019-12-31"), data]),
}


@pytest.mark.parametrize("cause", REVISIONS)
def test_a_revision_stops_the_run_until_it_is_accepted(state, cause):
    problem, data = TRACKER.replace(known="z"), noise(70).assign(z=np.arange(70) % 3)
    data.loc[20, "x"] = np.nan
    ku.replay(problem, data[:50], state=state)
    saved, revised = state.read_bytes(), REVISIONS[cause](data)
    with pytest.raises(ku.StateError, match=f"{cause}.*--accept-revisions"):
        ku.replay(problem, revised, state=state)
    assert state.read_bytes() == saved

    today = ku.replay(problem, revised[:-10], state=state, accept_revisions=True)
    tomorrow = ku.replay(problem, revised, state=state)
    (kept,), (fresh,) = tomorrow.records, ku.replay(problem, revised).records
    for name in ("values", "known", "times"):
        assert_array_equal(*(getattr(each.history, name)[: len(revised)] for each in (kept, fresh)))
    assert today.decisions.time.min() == pd.Timestamp("2020-02-20")
    played = ku.replay(problem, data[:50]).decisions.set_index("time").y
    now = ku.load(state).run().decisions.set_index("time").y
    assert now[now.index.isin(played.index)].dropna().equals(played[played.index.isin(now.index)].dropna())
    revised.loc[5, "x"] = 0.5
    with pytest.raises(ku.StateError, match="revised"):
        ku.replay(problem, revised, state=state)


def test_changed_settings_and_columns_are_named(state):
    problem, prices = PROBLEMS["portfolio"], data_for("portfolio", 40)
    ku.replay(problem, prices[:30], state=state)
    saved = state.read_bytes()
    for cause, changed, data in [
        ("--cvar 0.02, and this run has 0.03", problem.replace(cvar="3%"), prices),
        ("the job portfolio", TRACKER, noise(40)),
        ("'IBM' is missing", problem, prices.drop(columns="IBM")),
        ("'new' is new", problem, prices.assign(new=prices.IBM)),
        ("time column", problem, prices.drop(columns="date")),
    ]:
        with pytest.raises(ku.StateError, match=cause):
            ku.replay(changed, data, state=state)
    assert state.read_bytes() == saved
    reordered = prices[prices.columns[::-1]].rename(columns=str.lower)
    assert_same(
        ku.replay(problem, reordered, state=state).decisions, ku.replay(problem, prices).decisions[29:]
    )


def drive(agent, start, stop):
    """Outcomes come in reverse, five at a time, and some never do."""
    decisions = []
    for t in range(start, stop):
        decisions.append(agent.decide({"kind": "abc"[t % 3]}))
        for late in range(t, t - 5, -1) if t % 5 == 4 else ():
            if late % 11:
                agent.observe(None if late % 7 == 0 else late % 3 / 2, round=late)
    return decisions


@pytest.mark.parametrize("way", ["file", "later release", "pickle", "copy"])
def test_an_agent_goes_on_with_its_rounds_still_open(way, state, monkeypatch):
    agent = ku.Agent(TRACKER)
    drive(agent, 0, 63)
    agent.save(state)
    if way == "later release":
        change_the_code(monkeypatch)
    copies = {"pickle": lambda: pickle.loads(pickle.dumps(agent)), "copy": lambda: copy.deepcopy(agent)}
    twin = copies.get(way, lambda: ku.load(state))()
    assert drive(twin, 63, 120) == drive(agent, 63, 120)


def test_an_agent_and_a_replay_take_turns_at_one_state(state):
    data = noise(50)
    ku.Agent(TRACKER).save(state)
    agent = ku.load(state)
    for date, x in data[:20].itertuples(index=False):
        agent.decide(time=date)
        agent.observe(x)
    agent.save(state)
    ku.replay(TRACKER, data[15:30], state=state)
    agent = ku.load(state)
    agent.replay(data)
    assert_same(agent.run().decisions, ku.replay(TRACKER, data).decisions[:50])


def squared_error(fails=()):
    def value(y, x):
        if fails:
            raise fails.pop()
        return (y[0] - x) ** 2

    return TRACKER.replace(minimize=ku.Loss(value, lambda y, x: [2 * (y[0] - x)], columns="x"))


def test_a_python_loss_is_passed_again(state):
    data, agent = noise(16), ku.Agent(squared_error())
    agent.replay(data[:10])
    agent.save(state)
    with pytest.raises(ku.StateError, match="Pass the same problem"):
        ku.load(state)
    twins = [ku.load(state, squared_error()), copy.deepcopy(agent)]
    expected = agent.replay(data).decisions
    del agent
    gc.collect()
    for twin in twins:
        assert_same(twin.replay(data).decisions, expected)


def test_an_interrupted_decision_leaves_the_agent_as_it_was():
    fails = []
    agent, twin = ku.Agent(squared_error(fails)), ku.Agent(squared_error())
    for t, x in enumerate(noise(12).x):
        if t == 6:
            fails.append(KeyboardInterrupt())
            with pytest.raises(KeyboardInterrupt):
                agent.decide()
        assert agent.decide() == twin.decide()
        agent.observe(x)
        twin.observe(x)


def test_a_refused_call_leaves_the_agent_as_it_was():
    problem = TRACKER.replace(known="kind,z", past="w", per="kind")
    agent, twin = ku.Agent(problem), ku.Agent(problem)
    for t, x in enumerate(noise(30).x):
        for refused in (
            lambda t=t: agent.decide({"kind": f"new {t}", "z": np.inf}),
            lambda: agent.decide({"kind": 1.0, "unknown": 1}),
            lambda: agent.decide({"kind": "new"}, time="never"),
            lambda: agent.observe(0.5),
            lambda: agent.replay({"x": [0.5, 0.5], "kind": ["new", None], "z": [1, 2], "w": [1, 2]}),
        ):
            with pytest.raises(ku.KeepunderError):
                refused()
        known = {"kind": "ab"[t % 2], "z": t}
        assert agent.decide(known) == twin.decide(known)
        with pytest.raises(ku.DataError):
            agent.observe(x, {"w": np.inf})
        agent.observe(x)
        twin.observe(x)
    assert agent.run().summary() == twin.run().summary()


def test_refused_first_prices_leave_the_agent_blank():
    agent = ku.Agent(PROBLEMS["portfolio"])
    with pytest.raises(ku.DataError, match="positive"):
        agent.observe({"a": -1.0})
    agent.observe({"b": 1.0, "c": 2.0})
    assert list(agent.decide()) == ["b", "c", "cash"]
