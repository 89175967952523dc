import json

import pandas as pd
import pytest
from daily import EXAMPLES, PROBLEMS, TRACKER, assert_same, data_for, noise

import keepunder as ku
from keepunder.cli import main
from keepunder.running.stream import Stream

SWEPT = {
    "portfolio": {"cvar": [0.01, 0.03], "fee": [0, 0.001]},
    "alarm": {"false_alarms": [0.05, 0.2]},
    "interval": {"coverage": [0.7, 0.9]},
    "stock": {"stockouts": [0.05, 0.2], "pack_size": [None, 6]},
    "solve": {"subject_to": [["y <= 0.2"], ["y <= 0.4"]], "delay": [0, 1]},
}


@pytest.mark.parametrize("job", SWEPT)
def test_each_variant_is_its_own_replay(job):
    problem, data = PROBLEMS[job], data_for(job, 200)
    sweep = ku.sweep(problem, data, **SWEPT[job])
    assert len(sweep.runs) == len(sweep.table) == 2 ** len(SWEPT[job])
    for settings, run in zip(sweep.settings, sweep.runs, strict=True):
        alone = ku.replay(problem, data, **settings)
        assert_same(run.decisions, alone.decisions)
        assert run.summary() == alone.summary()
    assert len(sweep.decisions) == sum(len(run.decisions) for run in sweep.runs)
    json.dumps(sweep.summary(), allow_nan=False)


def test_limits_share_a_scout_and_other_settings_do_not(monkeypatch):
    streams, build = [], Stream.__init__
    monkeypatch.setattr(Stream, "__init__", lambda *given: streams.append(len(given[1])) or build(*given))
    sweep = ku.sweep(PROBLEMS["portfolio"], data_for("portfolio", 30), cvar="1%,2%,3%", delay=[0, 1])
    assert streams == [3, 3]
    assert sweep.settings[:2] == [{"cvar": 0.01, "delay": 0}, {"cvar": 0.01, "delay": 1}]


def test_the_table_has_the_mean_result_and_the_worst_figure():
    sweep = ku.sweep(PROBLEMS["stock"], data_for("stock", 300), stockouts=[0.05, 0.2], known=["is_holiday"])
    assert list(sweep.table.columns[:2]) == ["stockouts", "left_over"]
    for line, run in zip(sweep.table.to_dict("records"), sweep.runs, strict=True):
        left_over = [series["result"]["left_over"] for series in run.summary()["series"]]
        assert line["left_over"] == pytest.approx(sum(left_over) / 2)
        assert line["realised fill rate"] == run.limits.query("name == 'fill rate'").realised.min()
        assert line["held"] == run.held


def test_a_sweep_keeps_a_state(tmp_path):
    problem, prices, state = PROBLEMS["portfolio"], data_for("portfolio", 80), tmp_path / "state"
    ku.sweep(problem, prices[:50], cvar=[0.01, 0.03], state=state)
    later = ku.sweep(problem, prices[50:], cvar=[0.01, 0.03], state=state)
    assert_same(later.decisions, ku.sweep(problem, prices, cvar=[0.01, 0.03]).decisions.query("row >= 50"))


def test_an_asset_named_as_a_setting_keeps_its_column():
    prices = data_for("portfolio", 30).rename(columns={"IBM": "fee"})
    sweep = ku.sweep(PROBLEMS["portfolio"], prices, fee=[0.001])
    assert sweep.decisions.fee.equals(sweep.runs[0].decisions.fee)
    assert (sweep.decisions.fee_ == 0.001).all()


@pytest.mark.parametrize(
    "settings", [{}, {"delay": []}, {"delay": [1, -1]}, {"delay": range(1001)}, {"no": [1]}]
)
def test_a_senseless_sweep_is_refused(settings):
    with pytest.raises(ku.SettingError):
        ku.sweep(TRACKER, noise(5), **settings)


def test_a_comma_list_sweeps_on_the_command_line(tmp_path, capsys):
    data_for("portfolio", 200).to_csv(tmp_path / "prices.csv", index=False)
    words = ["portfolio", str(tmp_path / "prices.csv"), "--out", str(tmp_path / "out.csv")]
    assert main([*words, "--cvar", "2%,3%", "--json"]) == 0
    assert [line["cvar"] for line in json.loads(capsys.readouterr().out)["table"]] == [0.02, 0.03]
    assert pd.read_csv(tmp_path / "out.csv").cvar.value_counts().to_dict() == {0.02: 200, 0.03: 200}
    assert main([*words, "--no-cash", "--cvar", "0.1%,5%"]) == 3
    assert "EXCEEDED in 1 of 2" in capsys.readouterr().out
    assert main(["portfolio", str(EXAMPLES / "prices.csv"), "--cvar", "2%,"]) == 2


def test_a_floor_and_a_ceiling_on_one_figure_each_get_a_column():
    problem = TRACKER.replace(subject_to=["y <= 0.1", "y >= 0.3"], safe={})
    result = ku.sweep(problem, noise(200), delay=[0, 1])
    for number, limit in enumerate(result.runs[0].records[0].standings, 1):
        assert result.table[f"realised mean of y ({number})"][0] == limit.realised
    assert "mean of y (2) (at least 0.3)" in result.runs[0]._repr_html_()
    assert "Realised mean of y (2)" in result._repr_html_()


def test_a_sweep_without_limits_does_not_claim_that_they_held():
    result = ku.sweep(TRACKER.replace(subject_to=()), noise(200), delay=[0, 1])
    assert str(result).endswith("No limit was set in any of the 2 variants.")
