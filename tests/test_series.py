import json

import numpy as np
import pandas as pd
import pytest
from daily import PROBLEMS, TRACKER, assert_same, data_for, joined, long_noise, noise, tracker_command

import keepunder as ku
from keepunder.cli import main
from keepunder.running.series import find_series
from keepunder.tables import as_table

BY_SHOP = TRACKER.replace(by="shop")


def spoilt(data):
    return data.assign(x=data.x.astype(object).mask((data.shop == "b") & (data.index > 90), "oops"))


def test_each_series_is_decided_as_if_alone():
    run = ku.replay(BY_SHOP, long_noise(60))
    for seed, (_, decisions) in enumerate(run.decisions.groupby("series")):
        assert_same(decisions.drop(columns="series"), ku.replay(TRACKER, noise(60, seed)).decisions)


def test_workers_give_the_local_result_and_state(tmp_path):
    data, played = spoilt(long_noise(60)), []
    first = ku.replay(BY_SHOP, data[:90], jobs=2, state=tmp_path / "state", progress=played.append)
    last = ku.replay(BY_SHOP, data[90:], jobs=2, state=tmp_path / "state")
    local = ku.replay(BY_SHOP, data)
    assert sum(played) == 90
    assert_same(joined([first.decisions, last.decisions]).query("series != 'b'"), local.decisions)
    assert last.summary()["series"] == local.summary()["series"]
    assert list(last.failures) == ["b"]


def test_a_worker_is_sent_only_its_own_target():
    part = find_series(PROBLEMS["stock"], as_table(data_for("stock", 5)))
    assert [{"lamb", "steak"} & set(part.only([i]).table.names) for i in (0, 1)] == [{"lamb"}, {"steak"}]


def test_a_bad_series_does_not_sink_the_others(tmp_path, capsys):
    data = long_noise(40)
    options = ["--by", "shop", "--state", str(tmp_path / "state"), "--out", str(tmp_path / "out.csv")]
    main([*tracker_command(tmp_path, data[:60]), *options])
    assert main([*tracker_command(tmp_path, spoilt(data)), *options]) == 2
    assert "FAILED b: In line 93" in capsys.readouterr().out
    assert set(pd.read_csv(tmp_path / "out.csv").series) == {"a", "c"}
    assert [ku.load(tmp_path / "state", series=name).rounds for name in "abc"] == [40, 20, 40]
    assert main([*tracker_command(tmp_path, data), *options, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["failures"] == {}


def test_a_lone_bad_series_raises():
    with pytest.raises(ku.DataError, match="oops"):
        ku.replay(BY_SHOP, spoilt(long_noise(40)).query("shop == 'b'"))


def test_series_may_appear_and_pause(tmp_path):
    data, state = long_noise(40), tmp_path / "state"
    days = [data[:60].query("shop != 'c'"), data[:90].query("shop != 'a'"), data[60:]]
    parts = [ku.replay(BY_SHOP, day, state=state).decisions for day in days]
    assert_same(joined(parts), ku.replay(BY_SHOP, data).decisions)


def test_a_target_may_join_the_saved_ones_but_not_replace_them(tmp_path):
    problem, data, state = PROBLEMS["stock"], data_for("stock", 50), tmp_path / "state"
    ku.replay(problem, data[:40], target="lamb", state=state)
    with pytest.raises(ku.StateError, match="--target lamb"):
        ku.replay(problem, data, target="steak", state=state)
    starts = ku.replay(problem, data, state=state).decisions.groupby("series").row.min()
    assert starts.to_dict() == {"lamb": 40, "steak": 0}


def test_agents_of_one_file_keep_each_others_series(tmp_path):
    ku.replay(BY_SHOP, long_noise(10), state=(state := tmp_path / "state"))
    with pytest.raises(ku.StateError, match="'a', 'b', 'c'"):
        ku.load(state, series="d")
    for agent in [ku.load(state, series=name) for name in "ab"]:
        agent.replay(long_noise(12))
        agent.save(state)
    assert [ku.load(state, series=name).rounds for name in "abc"] == [12, 12, 10]
    with pytest.raises(ku.StateError, match="--by shop"):
        ku.Agent(TRACKER).save(state)


@pytest.mark.parametrize("order", ["date", "shop"])
def test_a_long_table_needs_by(order):
    with pytest.raises(ku.DataError, match="--by shop"):
        ku.replay(TRACKER, long_noise(20).sort_values(order))


def test_one_series_may_repeat_its_times_if_the_user_says_so():
    data = long_noise(20)
    with pytest.raises(ku.DataError, match=r"--by.*--time date"):
        ku.replay(TRACKER, data.drop(columns="shop"))
    assert len(ku.replay(TRACKER, data.drop(columns="shop"), time="date").records[0].scored) == 60
    assert len(ku.replay(TRACKER, data, known="shop").records[0].scored) == 60


def test_no_name_takes_the_place_of_a_column_of_the_decisions():
    prices, problem = data_for("portfolio", 40), PROBLEMS["portfolio"]
    run = ku.replay(problem, prices.set_axis(["date", "cash", "cash_", "row", "time"], axis=1))
    assert list(run.decisions) == ["row", "time", "cash__", "cash_", "row_", "time_", "cash"]
    assert_same(run.decisions, ku.replay(problem, prices).decisions.set_axis(run.decisions.columns, axis=1))
    named = ku.Formula(decision={"series": (0, 1)}, minimize="(series - x)**2", by="shop")
    assert list(ku.replay(named, long_noise(5)).decisions) == ["row", "time", "series", "series_"]


@pytest.mark.parametrize("jobs", [0, -2, "many", np.nan])
def test_a_senseless_number_of_jobs_is_refused(jobs):
    with pytest.raises(ku.SettingError, match="--jobs"):
        ku.replay(TRACKER, noise(5), jobs=jobs)
