"""An explanation must be of the decision that was really made, from what was known then."""

import json

import numpy as np
import pandas as pd
import pytest
from daily import PROBLEMS, TRACKER, data_for, long_noise, noise, tracker_command

import keepunder as ku
from keepunder.cli import main
from keepunder.engine.engine import Engine

FREE = ku.Formula(decision={"y": (0, 1)}, minimize="(y - x)**2")


@pytest.mark.parametrize("job", PROBLEMS)
def test_each_job_explains_from_the_past_alone(job):
    problem, data = PROBLEMS[job], data_for(job, 300)
    if job == "stock":  # a pooled forecast has no sample of moments
        problem = problem.replace(target="lamb")
    explanation = ku.replay(problem, data).explain(data["date"][200])
    moments, summary = explanation.moments, explanation.summary()
    assert summary["reproduced"] and summary["row"] == 200
    assert sum(explanation.experts.values()) == pytest.approx(1)
    assert moments["weight"].is_monotonic_decreasing and 0 < moments["weight"].sum() <= 1 + 1e-9
    assert moments["row"].max() <= 200 - problem.delay - problem.span
    assert (moments["time"] == pd.to_datetime(data["date"])[moments["row"]].to_numpy()).all()
    assert summary == ku.replay(problem, data[:201]).explain(200).summary() | {
        "limits": summary["limits"]  # prices are put in the user's units by the whole run's averages
    }
    assert data["date"][moments["row"][0]] in str(explanation)
    json.dumps(summary, allow_nan=False)


@pytest.mark.parametrize("job", PROBLEMS)
def test_from_a_state_only_the_new_rounds_are_played_again(job, tmp_path, monkeypatch):
    problem, data, series = PROBLEMS[job], data_for(job, 300), "lamb" if job == "stock" else None
    ku.replay(problem, data[:280], state=tmp_path / "state")
    runs = ku.load(tmp_path / "state").replay(data), ku.replay(problem, data, state=tmp_path / "state")
    firsts, play = [], Engine._play
    for row in (290, 100):
        expected = ku.replay(problem, data).explain(row, series=series).summary()
        for run in runs:
            with monkeypatch.context() as patch:
                patch.setattr(Engine, "_play", lambda *args: firsts.append(args[1].first) or play(*args))
                assert run.explain(row, series=series).summary() == expected
            assert (min(firsts) >= 280) == (row == 290)
            firsts.clear()


@pytest.mark.parametrize("settings", [{}, {"matcher": "histogram"}, {"matcher": "histogram", "memory": 20}])
def test_a_least_squares_decision_is_the_weighted_mean_of_its_moments(settings):
    data = noise(400)
    run = ku.replay(FREE, data, windows=1, resolutions=2 if settings else None, **settings)
    moments = run.explain("next").moments
    assert (moments["x"] == data["x"][moments["row"]].to_numpy()).all()
    assert moments["weight"] @ moments["x"] == pytest.approx(run.next_decision["y"], abs=1e-4)


def test_a_portfolio_shows_the_returns_that_followed():
    prices = data_for("portfolio", 300)
    moments = ku.replay(PROBLEMS["portfolio"], prices).explain().moments
    assert np.allclose(moments["IBM"], prices["IBM"].pct_change()[moments["row"]])


def test_a_tight_limit_binds_and_a_loose_one_does_not():
    run = ku.replay(FREE.replace(subject_to=["y <= 0.25", "y**2 <= 0.9"]), noise(1_000))
    tight, loose = run.explain(900).limits
    assert (tight["status"], loose["status"]) == ("binding", "slack")
    assert tight["figure"] == pytest.approx(run.decisions["y"][:900].mean())


@pytest.mark.parametrize(
    ("job", "worst_case", "change"),
    [
        ("solve", 1.0, "cut that back"),
        ("portfolio", 0.2, "cut that back"),
        ("alarm", None, "cut that back"),
        ("interval", 30, "widened that"),
        ("stock", 100, "raised that"),
    ],
)
def test_a_change_by_the_guard_is_told(job, worst_case, change):
    run = ku.replay(PROBLEMS[job], data_for(job, 200), worst_case=worst_case)
    journal = run.records[0].journal
    cut = np.flatnonzero(np.abs(journal.wanted[:, 0] - journal.decisions[:, 0]) > 1e-9)
    explanation = run.explain(cut[0], series=run.records[0].name)
    assert f"The guard {change}" in " ".join(str(explanation).split())
    assert explanation.wanted != explanation.decision and explanation.limits[0]["status"] == "binding"


def test_a_resumed_run_explains_as_an_unbroken_one(tmp_path):
    data, state = noise(200), tmp_path / "run.state"
    ku.replay(TRACKER, data[:120], state=state)
    resumed, unbroken = ku.replay(TRACKER, data, state=state), ku.replay(TRACKER, data)
    for when in (50, "next"):
        assert resumed.explain(when).summary() == unbroken.explain(when).summary()


def test_a_live_agent_with_late_outcomes_is_explained():
    agent, values = ku.Agent(TRACKER), noise(60)["x"]
    for t in range(0, 60, 3):
        for _ in range(3):
            agent.decide()
        for late in (2, 0, 1):
            agent.observe(values[t + late], round=t + late)
    explanation = agent.run().explain(59)
    assert explanation.summary()["reproduced"] and explanation.moments["row"].max() == 56


@pytest.mark.parametrize(
    ("when", "series", "message"),
    [
        (0, None, "--series"),
        (0, "z", "'a', 'b', 'c'"),
        (51, "a", "from 0 to 50"),
        (-1, "a", "from 0 to 50"),
        ("01/02/2020", "a", "such as 2024-03-01"),
        ("2019-12-01", "a", "nearest is row 0, 2020-01-01"),
    ],
)
def test_a_bad_question_gets_a_clear_answer(when, series, message):
    with pytest.raises(ku.SettingError, match=message):
        ku.replay(TRACKER, long_noise(50), by="shop").explain(when, series=series)


def test_the_command_explains_in_text_and_json(tmp_path, capsys):
    words = [*tracker_command(tmp_path, long_noise(50)), "--by", "shop", "--series", "b", "--explain"]
    assert main([*words, "next"]) == 0
    assert "Decision for b, row 50, 2020-02-20" in capsys.readouterr().out
    assert main([*words, "2020-02-01", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["explanation"]["row"] == 31
    assert main([*words, "99", "--state", str(tmp_path / "run.state")]) == 2
    assert not (tmp_path / "run.state").exists()
