"""The alarm job, as users meet it."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from histories import deliver

import keepunder as ku
from keepunder.engine.history import empty_history, with_room
from keepunder.learning.scoring.memory import WINDOW
from keepunder.problems.alarm import BANDS
from keepunder.problems.alarm.saddle import band_of
from keepunder.problems.alarm.seasonal import new_seasonal_samples

PROBLEM = ku.Alarm(target="incident", known="a,b", false_alarms="5%")


def stream(rounds, log_odds=lambda a, b: 2 * a + b * b - 3.5, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rounds, 2)), columns=["a", "b"])
    data["truth"] = log_odds(data.a, data.b)
    return data.assign(incident=1 * (rng.logistic(size=rounds) < data.truth))


def alarms(data, **settings):
    return ku.replay(PROBLEM, data, **settings).decisions.alarm[: len(data)]


def miss_rate(data, raised):
    return 1 - raised[(data.incident == 1) & (data.index >= len(data) // 10)].mean()


def least_miss_rate(data, limit=0.05):
    """Neyman and Pearson's test, on the true odds."""
    return miss_rate(data, data.truth > data.truth[data.incident == 0].quantile(1 - limit))


def always_within(limit, labels, raised):
    quiet = labels == 0
    return ((quiet * raised).cumsum() <= limit * quiet.cumsum() + 1e-9).all()


@pytest.mark.parametrize("limit", [0.05, 0.2])
def test_misses_are_close_to_the_least_possible(limit):
    data = stream(8000)
    raised = alarms(data, false_alarms=limit)
    assert always_within(limit, data.incident, raised)
    assert miss_rate(data, raised) < least_miss_rate(data, limit) + 0.04


def test_misses_are_close_to_the_least_possible_on_average():
    """At 1%, one stream's gap varies by a point, and by half of that from one processor to another."""
    largest_gaps = {0.01: 0.04, 0.05: 0.025, 0.2: 0.012}
    gaps = {limit: [] for limit in largest_gaps}
    for data in (stream(8000, seed=seed) for seed in range(30)):
        for limit, run in zip(gaps, ku.sweep(PROBLEM, data, false_alarms=list(gaps)).runs, strict=True):
            raised = run.decisions.alarm[: len(data)]
            assert always_within(limit, data.incident, raised)
            gaps[limit].append(miss_rate(data, raised) - least_miss_rate(data, limit))
    for limit, largest in largest_gaps.items():
        assert np.mean(gaps[limit]) < largest


def test_scores_are_probabilities():
    data = stream(8000)
    scores = ku.replay(PROBLEM, data).decisions.score
    assert (scores - 1 / (1 + np.exp(-data.truth)))[2000:].abs().mean() < 0.03


@pytest.mark.parametrize("delay", [0, 24])
def test_the_limit_holds_at_every_round_when_the_pattern_keeps_turning(delay):
    data = stream(3000, lambda a, b: 9 * a * (-1) ** (a.index // 300))
    data.loc[np.random.default_rng(1).random(len(data)) < 0.2, "incident"] = np.nan
    raised = alarms(data, delay=delay)
    assert always_within(0.05, data.incident, raised)
    assert raised.sum() > 100


def test_the_limit_holds_against_labels_chosen_after_the_alarm():
    agent, raised, labels = ku.Agent(ku.Alarm(target="incident", false_alarms=0.1)), [], []
    for t in range(600):
        raised.append(agent.decide()["alarm"])
        labels.append(t % 3 == 0 and not raised[-1])
        agent.observe(labels[-1])
    assert always_within(0.1, np.array(labels), np.array(raised))
    assert sum(raised) > 20


def test_the_limit_holds_in_each_group():
    data = stream(4000)
    data["site"] = np.where(data.a > 0.5, "hot", "cold")
    raised = alarms(data, per="site")
    for _, site in data.groupby("site"):
        assert always_within(0.05, site.incident, raised[site.index])
        assert raised[site.index][site.incident == 0].mean() > 0.02


def test_budget_is_kept_for_long_incidents_that_follow_false_starts():
    """Each incident lasts 100 rounds and earns no budget. Its sign shows 8 rounds too early, or not."""
    rng, t = np.random.default_rng(0), np.arange(6000)
    early = rng.integers(9, size=20).repeat(300)
    data = pd.DataFrame({"incident": 1 * (t % 300 >= 200), "a": 1.0 * (t % 300 >= 200 - early)})
    data["b"] = rng.normal(size=len(t)).cumsum()
    assert miss_rate(data, alarms(data)) < 0.02


def test_a_perfect_forecast_is_followed_and_a_useless_one_ignored():
    data = stream(6000).assign(perfect=lambda d: d.incident, useless=np.random.default_rng(1).random(6000))
    assert miss_rate(data, alarms(data, forecast="perfect")) < 0.002
    without = miss_rate(data, alarms(data))
    assert miss_rate(data, alarms(data, forecast="useless")) == pytest.approx(without, abs=0.015)


def test_categories_empty_cells_and_outliers_are_coped_with():
    data = stream(6000, lambda a, b: 2 * a + 3 * (b > 0.5) - 4)
    messy = data.assign(b=np.where(data.b > 0.5, "worn", "new"), a=1e6 * data.a + 1e9)
    messy.loc[::97, "a"], messy.loc[5::211, "a"] = np.nan, 1e30
    assert miss_rate(data, alarms(messy)) < least_miss_rate(data) + 0.05


def test_a_risky_hour_is_found_from_the_time_column():
    data = stream(6000, lambda a, b: np.where(a.index % 24 == 7, 1, -4) + 0.01 * a)
    data["time"] = pd.date_range("2024-01-01", periods=len(data), freq="h")
    kept = data[np.random.default_rng(0).random(len(data)) < 0.9].reset_index(drop=True)
    assert miss_rate(kept, alarms(kept)) < least_miss_rate(kept) + 0.03


def test_learning_goes_on_after_the_memory_is_full():
    data = stream(WINDOW + 6000, lambda a, b: 3 * np.where(a.index < WINDOW, a, b) - 3)
    late = data[-2500:]
    assert miss_rate(data, alarms(data)[late.index].reindex(data.index)) < least_miss_rate(late) + 0.05


@pytest.mark.parametrize("settings", [{}, {"delay": 5}, {"method": "mha", "delay": 1}, {"matcher": "kernel"}])
def test_live_steps_equal_a_replay_so_nothing_looks_ahead(settings):
    data = stream(500)
    problem = PROBLEM.replace(known="a", past="b", false_alarms=0.2, **settings)
    agent, live = ku.Agent(problem), []
    for row in data.itertuples():
        live.append(agent.decide({"a": row.a}))
        agent.observe(row.incident, {"b": row.b})
    replayed = ku.replay(problem, data).decisions[["alarm", "score"]]
    pd.testing.assert_frame_equal(pd.DataFrame(live), replayed, check_exact=True)
    assert replayed.alarm.any()


@pytest.mark.parametrize(
    ("quiet", "incident", "positive"),
    [
        (False, True, None),
        ("No", "YES", None),
        ("0", "1.0", None),
        ("ok", "Fault", "fault"),
        ("none", "leak", "leak"),
        (-1, 1, 1),
        (1.0, 0.0, "0"),
    ],
)
def test_labels_are_read_as_users_write_them(quiet, incident, positive):
    data = stream(300)
    data.loc[7, "incident"] = np.nan
    spelt = data.assign(incident=data.incident.map({0: quiet, 1: incident}))
    assert ku.replay(PROBLEM, spelt, positive=positive).decisions.equals(ku.replay(PROBLEM, data).decisions)


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        ([0, 1, 2], None, "'2' is not a label.*--positive"),
        ([0, 1, 0.5], None, "'0.5' is not a label"),
        (["ok", "fault", "ok"], None, "column 'incident': 'ok' is not a label"),
        (["ok", "fault", "ok"], "falut", "never has it. It has 'ok', 'fault'"),
    ],
)
def test_unreadable_labels_are_refused(labels, positive, message):
    with pytest.raises(ku.DataError, match=message):
        ku.replay(PROBLEM, stream(300).assign(incident=labels * 100), positive=positive)


@pytest.mark.parametrize(
    "settings", [{"false_alarms": 5}, {"false_alarms": 0}, {"worst_case": 1}, {"windows": 2}]
)
def test_senseless_settings_are_refused(settings):
    with pytest.raises(ku.SettingError, match="--" + min(settings).replace("_", "-")):
        PROBLEM.replace(**settings)


@pytest.mark.parametrize(("label", "message"), [(0, "No incident was seen"), (1, "No quiet round was seen")])
def test_a_stream_of_one_label_is_explained(label, message):
    run = ku.replay(PROBLEM, stream(400).assign(incident=label))
    assert run.held
    assert message in str(run.summary())
    assert run.decisions.score.between(0, 1).all()


def test_seasonal_samples_are_the_latest_scored_rounds_with_the_same_phase_and_last_label():
    rounds, rng = 400, np.random.default_rng(0)
    phase, last, missing = (
        rng.integers(4, size=rounds),
        rng.integers(2, size=rounds),
        np.arange(rounds) % 9 == 0,
    )
    history = with_room(empty_history(0, 1, 0, delay=3), rounds)
    deliver(history, np.where(missing, np.nan, 0.0)[:, None].copy())
    seasonal = new_seasonal_samples([3, 10])._replace(earlier=np.zeros(rounds, np.int32))
    rows, sizes = np.zeros(10, np.int32), np.zeros(2, np.int64)
    for t in range(rounds):
        seasonal.note(t, np.sin(phase[t] * np.pi / 2), np.cos(phase[t] * np.pi / 2), last[t])
        seasonal.match(t, history, rows, sizes)
        alike = [r for r in range(t - 3) if (phase[r], last[r]) == (phase[t], last[t]) and not missing[r]]
        assert rows[: sizes[0]].tolist() == alike[::-1][:3]
        assert rows[: sizes[1]].tolist() == alike[::-1][:10]


def test_mha_approaches_the_best_randomised_test_on_its_bands():
    data = stream(8000)
    run = ku.replay(PROBLEM, data, method="mha", windows=1)
    bands = np.array([band_of(context) for context in run.records[0].journal.context[: len(data)]])
    quiet, incidents = (np.bincount(bands[data.incident == label], minlength=BANDS) for label in (0, 1))
    test = cp.Variable(BANDS, bounds=[0, 1])
    caught = cp.Problem(cp.Maximize(incidents @ test), [quiet @ test <= 0.05 * quiet.sum()]).solve(
        cp.CLARABEL
    )
    late = run.decisions[4000:].groupby(data.incident)[["alarm", "score"]].mean()
    assert late.score.tolist() == pytest.approx([0.05, caught / incidents.sum()], rel=0.15)
    assert late.alarm.tolist() == pytest.approx(late.score.tolist(), abs=0.01)


def test_the_command_writes_alarms_and_scores_for_each_target(tmp_path):
    data = stream(500).assign(other=lambda d: np.where(d.b > 1, "yes", "no"))
    data.to_csv(tmp_path / "in.csv", index=False)
    words = "alarm in.csv --target incident,other --known a,b --false-alarms 10% --out out.csv"
    done = subprocess.run(
        [sys.executable, "-m", "keepunder", *words.split()], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written) == ["row", "series", "alarm", "score"]
    caught = written.alarm[written.series == "incident"] @ data.incident
    assert f"Caught {caught} of {data.incident.sum()} incidents" in done.stdout.decode()


def test_a_tiny_limit_is_put_to_use():
    """A thousand rounds pass before one false alarm can be afforded. The price must not climb meanwhile."""
    for seed in range(3):
        data = stream(20_000, seed=seed)
        assert alarms(data, false_alarms=0.001)[data.incident == 0].mean() > 0.0003
