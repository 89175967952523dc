"""What holds for a panel of any job: no look-ahead through another series, and one result by every road."""

import gc
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from daily import TRACKER, assert_same

import keepunder as ku
from keepunder.cli import main
from keepunder.running.stream import Stream

DAYS = pd.date_range("2024-01-01", periods=110)
SPANS = {"a": (0, 110), "b": (0, 70), "c": (30, 110), "d": (0, 110), "e": (90, 110), "f": (5, 110)}
INTERVAL = ku.Interval(by="item", target="x", coverage=0.8)
STOCK = ku.Stock(by="item", target="x", stockouts=0.1, fill_rate=0.95)
CASES = {
    "interval, each": INTERVAL.replace(known="promo", past="z"),
    "interval, horizon": INTERVAL.replace(horizon=3, overall=True),
    "interval, late": INTERVAL.replace(delay=2, overall=True, per="weekday", start="2024-01-20"),
    "stock, covering": STOCK.replace(cover=2, overall=True, known="promo"),
    "alarm, overall": ku.Alarm(by="item", target="event", false_alarms=0.1, known="promo", overall=True),
    "solve, overall": TRACKER.replace(by="item", overall=True, minimize="(y - z)**2"),
}
each_case = pytest.mark.parametrize("problem", CASES.values(), ids=CASES)


def panel(seed=0, spans=SPANS):
    """Series of many sizes that come and go. One has a gap, and one an empty cell."""
    rng, parts = np.random.default_rng(seed), []
    for size, (name, (first, stop)) in enumerate(spans.items()):
        days = DAYS[first:stop].drop(DAYS[40:43] if name == "d" else [])
        promo = (days.day % 5 == size % 5).astype(int)
        x = rng.poisson(3.0 ** (size % 6) * (4 + days.dayofweek + 4 * promo)).astype(float)
        columns = {"item": name, "date": days, "promo": promo, "x": x, "z": rng.random(len(days))}
        parts.append(pd.DataFrame(columns).assign(event=(rng.random(len(days)) < 0.1 + 0.5 * promo) * 1))
    data = pd.concat(parts, ignore_index=True)
    return data.assign(x=data.x.mask(data.index == 20))


def ordered(decisions):
    """A later line for the same row and step replaces an earlier one, which was for a round to come."""
    keys = [name for name in ("series", "row", "step") if name in decisions]
    return decisions.drop_duplicates(keys, keep="last").sort_values(keys, ignore_index=True)


def of_rows(decisions, data):
    """Those made for one of the data's own rows."""
    origins = decisions.row - decisions.get("step", 1) + 1
    return ordered(decisions[origins < decisions.series.map(data.item.value_counts())])


@each_case
def test_no_series_sees_another_ones_future(problem):
    data, cut = panel(), DAYS[60]
    other = data.mask(data.date >= cut, panel(1), axis=0)
    a, b = (ordered(ku.replay(problem, each).decisions) for each in (data, other))
    made = a.groupby(["series", a.row - a.get("step", 1)]).time.transform("min")
    assert_same(a[made <= cut], b[made <= cut])
    assert not a.equals(b)


@each_case
def test_the_order_of_the_file_changes_nothing(problem):
    runs = (ku.replay(problem, each) for each in (panel(), panel().sample(frac=1, random_state=0)))
    assert_same(*(ordered(run.decisions) for run in runs))


@each_case
@pytest.mark.parametrize("relearns", [False, True], ids=["cached", "relearnt"])
def test_a_split_run_equals_the_whole(problem, relearns, tmp_path, monkeypatch):
    data, parts = panel(), []
    for start, stop in itertools.pairwise([0, 1, 31, 75, 76, 110]):
        if relearns:
            monkeypatch.setattr("keepunder.state.learners.fingerprint", lambda stop=stop: str(stop))
        run = ku.replay(
            problem, data[data.date.isin(DAYS[max(start - 2, 0) : stop])], state=tmp_path / "state"
        )
        parts.append(run.decisions)
    whole = ku.replay(problem, data)
    values = [name for name in whole.decisions if name != "time"]  # that of a row to come is a guess
    assert_same(of_rows(pd.concat(parts), data)[values], of_rows(whole.decisions, data)[values])
    if problem.overall:
        assert_same(run.limits[["realised", "held"]], whole.limits[["realised", "held"]])


@each_case
def test_a_live_agent_decides_the_panel_as_a_replay_does(problem):
    data, agent, lines = panel(), ku.Agent(problem), []
    for day, rows in data.groupby("date"):
        rows = rows.set_index("item")
        decisions = agent.decide(rows[list(problem.known)], time=day, series=rows.index)
        lines += [(name, day, decision) for name, decision in decisions.items()]
        agent.observe(rows[problem.target[0] if problem.target else "z"], rows[list(problem.past)])
    replayed = of_rows(ku.replay(problem, data).decisions, data).drop(columns="time")
    assert_same(ordered(agent.run().decisions).drop(columns="time"), replayed)
    name, _, last = lines[-1]
    last = last[0] if isinstance(last, list) else last
    line = replayed[replayed.series == name].query("step == 1" if "step" in replayed else "row >= 0").iloc[-1]
    assert last == (line[list(last)].to_dict() if isinstance(last, dict) else line.iloc[-1])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("delay", [0, 3])
def test_with_a_worst_case_an_overall_limit_holds_at_every_round(seed, delay):
    data = panel(seed)
    surges = np.random.default_rng(seed).random(len(DAYS)).round(1) > 0.7  # all series at once, after calm
    data["x"] = np.where(surges[(data.date - DAYS[0]).dt.days], 100, data.x % 7)
    lines = ku.replay(STOCK, data, overall=True, worst_case=100, delay=delay).decisions
    rows = lines.dropna().merge(data.dropna(), left_on=["series", "time"], right_on=["item", "date"])
    short = (rows.x - rows.order).clip(lower=0)
    sums = (
        pd.DataFrame({"short": short, "x": rows.x, "out": short > 0, "n": 1})
        .groupby(rows.time)
        .sum()
        .cumsum()
    )
    assert (sums.short <= 0.05 * sums.x + 1e-9).all() and (sums.out <= 0.1 * sums.n + 1e-9).all()
    assert (rows.order < 100).mean() > 0.02


def test_the_overall_figure_is_that_of_all_rows_from_the_start():
    data = panel()
    run = ku.replay(INTERVAL, data, overall=True, start="2024-02-01", horizon=2)
    rows = run.decisions.merge(data.dropna(), left_on=["series", "time"], right_on=["item", "date"])
    assert rows.time.min() == pd.Timestamp("2024-02-01")
    covered = rows.x.between(rows.lower, rows.upper).groupby(rows.step).mean()
    assert run.limits.step.tolist() == [1, 2]
    np.testing.assert_allclose(run.limits.realised, covered)


def test_a_horizon_ends_with_the_rounds_to_come():
    lines = ku.replay(INTERVAL, panel(), horizon=4).decisions.query("series == 'a'")
    assert list(lines) == ["row", "time", "series", "step", "lower", "median", "upper"]
    assert lines.tail(4)[["row", "step"]].to_numpy().tolist() == [[110, 1], [111, 2], [112, 3], [113, 4]]
    assert (lines.time == DAYS[0] + pd.to_timedelta(lines.row, unit="D")).all()
    assert (lines.dropna().lower <= lines.dropna()["median"]).all()


def test_known_columns_count_over_the_horizon():
    data = panel(spans={f"s{i}": (0, 110) for i in range(12)})
    data = data.assign(x=data.x.mask(data.date > DAYS[-4]))
    promoted = data.assign(promo=data.promo.mask(data.date == DAYS[-1], 1))
    plain = data.assign(promo=data.promo.mask(data.date == DAYS[-1], 0))
    high, low = (
        ku.replay(INTERVAL, each, horizon=3, known="promo").decisions.query("row == 109 and step == 3")[
            "median"
        ]
        for each in (promoted, plain)
    )
    assert len(high) == 12 and 1.2 < np.median(high / low) < 1.7  # the truth is 12 / 8


def test_several_keys_name_a_series_together(tmp_path, capsys):
    data = panel().assign(store=lambda rows: np.where(rows.item < "d", "north", "south"))
    data.assign(item=data.item.replace({"d": "a"})).to_csv(tmp_path / "in.csv", index=False)
    words = ["stock", str(tmp_path / "in.csv"), "--by", "store", "--by", "item", "--target", "x"]
    main([*words, "--stockouts", "10%", "--out", str(tmp_path / "out.csv"), "--json"])
    lines = pd.read_csv(tmp_path / "out.csv")
    assert (lines.series == lines.store + "/" + lines.item).all()
    assert {"north/a", "south/a"} < set(lines.series)
    assert json.loads(capsys.readouterr().out)["overall"]["rounds"] == lines.order.count() - 7


def test_blocks_of_series_give_one_result_on_any_number_of_jobs(monkeypatch):
    monkeypatch.setattr("keepunder.running.dealing.BLOCK_SERIES", 4)
    data = panel()
    one, two = (ku.replay(CASES["solve, overall"], data, jobs=jobs) for jobs in (1, 2))
    assert len(one.panels) == 2
    assert_same(one.decisions, two.decisions)
    assert one.limits.realised.item() == pytest.approx(of_rows(one.decisions, data).y.mean())


def test_a_new_series_gets_a_decision_in_its_first_round():
    data = panel(spans=dict.fromkeys("agm", (0, 110))).assign(x=lambda rows: 20 + rows.x % 5)
    launch = data.tail(1).assign(item="new", date=DAYS[-1] + pd.Timedelta(days=1), x=np.nan)
    first = ku.replay(INTERVAL, pd.concat([data, launch])).next_decision["new"]
    assert first["row"] == 0 and 10 <= first["lower"] <= 22 <= first["upper"] <= 34


def test_agents_of_one_panel_keep_each_others_series(tmp_path):
    data, state = panel(), tmp_path / "state"
    ku.replay(STOCK, data[data.date < DAYS[50]], state=state)
    orders = {}
    for name, agent in [(name, ku.load(state, series=name)) for name in "ad"]:
        orders[name] = agent.decide(time=DAYS[50])
        agent.save(state)
    agent = ku.load(state)
    agent.observe({"a": 5, "d": 100})
    lines = agent.run().decisions
    assert lines[lines.time == DAYS[50]].set_index("series").order.to_dict() == orders
    assert len(lines) == (data.date < DAYS[50]).sum() + 2


def test_a_refused_round_leaves_a_panel_agent_as_it_was():
    agent, twin = ku.Agent(STOCK), ku.Agent(STOCK)
    for day in range(12):
        with pytest.raises(ku.DataError):
            agent.decide({"promo": {"a": 0, "b": 1, "z": np.inf}}, series=["a", "b", "z"])
        known = {"promo": {"a": day % 2, "b": 0}}
        assert str(agent.decide(known, series=["a", "b"])) == str(twin.decide(known, series=["a", "b"]))
        for refused in ({"a": 3, "b": -1}, {"a": 3, "z": 1}, 3):
            with pytest.raises(ku.DataError):
                agent.observe(refused)
        for each in (agent, twin):
            each.observe({"a": day, "b": 5})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"start": "2024"}, "row or a year"),
        ({"start": "soon"}, "--start.*not one clear time"),
        ({"horizon": 2, "per": "promo"}, "must stay the same"),
        ({"horizon": 2, "method": "mha"}, "--horizon does not apply"),
        ({"overall": True, "method": "mha"}, "--overall does not apply"),
    ],
)
def test_settings_that_make_no_sense_are_named(settings, cause):
    with pytest.raises(ku.KeepunderError, match=cause):
        ku.replay(INTERVAL, panel(), **settings)


def test_a_wild_or_bad_series_leaves_the_others_much_as_they_were():
    ratios = []
    for seed in range(3):
        data = panel(seed, spans={f"s{i}": (0, 110) for i in range(12)})
        sizes = np.random.default_rng(seed).integers(0, 100, 110)
        wild = data[data.item == "s0"].assign(item="wild", x=10.0**sizes)
        bad = wild.assign(item="bad", x=-1.0)
        runs = [ku.replay(STOCK, each) for each in (pd.concat([data, wild, bad]), data)]
        assert list(runs[0].failures) == ["bad"]
        ratios += [np.divide(*([record.mean_loss for record in run.records[:12]] for run in runs))]
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


def test_on_staggered_clocks_a_decision_rests_on_what_was_in_by_its_previous_row():
    data = panel(spans=dict.fromkeys("abc", (0, 110)))
    data["date"] += pd.to_timedelta(data.item.map({"a": 0, "b": 5, "c": 9}), "h")
    other = data.assign(x=data.x.mask(data.date >= DAYS[60], 3 * data.x + 7))
    a, b = (ku.replay(INTERVAL, each, overall=True).decisions for each in (data, other))
    assert_same(a[a.row <= 60], b[b.row <= 60])
    assert (a.upper != b.upper)[a.row == 61].any()


def test_many_series_get_one_summary():
    run = ku.replay(INTERVAL, panel())
    text, saving = str(run), run.summary()["overall"]["overall_would_save"]
    assert "All 6 series" in text and "The worst series" in text and len(text.splitlines()) < 20
    shared = ku.replay(INTERVAL, panel(), overall=True)
    losses = [each.summary()["overall"]["result"]["winkler_score"] for each in (run, shared)]
    assert saving == pytest.approx(1 - losses[1] / losses[0])


@pytest.mark.parametrize("overall", [False, True])
def test_a_panel_is_drawn_and_explained(overall):
    run = ku.replay(INTERVAL, panel(), horizon=3, overall=overall, every="month")
    assert "The next 3 rounds" in run.plot(series="c").html and "All 6 series" in run.plot().html
    explanation = run.explain(70, series="c")
    line = run.decisions.query("series == 'c' and row == 70 and step == 1").iloc[0]
    assert explanation.summary()["reproduced"] and explanation.decision["upper"] == line.upper
    if not overall:
        assert (
            1 - run.records[2].figures[0, 0]
            == run.limits.query("series == 'c' and step == 1").realised.item()
        )


def test_a_run_leaves_no_array_for_the_garbage_collector(tmp_path):
    """A finished block that waited for it would be in memory beside the next."""
    data = pd.DataFrame(np.random.default_rng(0).poisson(9, (30, 3)))
    ku.replay(ku.Interval(target="*"), data[:20], state=tmp_path / "state")
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        ku.replay(ku.Interval(target="*"), data, state=tmp_path / "state")
        gc.collect()
        left = [*gc.garbage, *gc.get_referents(*gc.garbage)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not [each for each in left if isinstance(each, np.ndarray | Stream)]


@pytest.mark.parametrize("problem", [ku.Interval(horizon=2), ku.Stock(fill_rate=0.9)])
def test_a_large_panel_that_lets_go_of_its_context_tells_the_same(problem, monkeypatch):
    data = pd.DataFrame(np.random.default_rng(0).poisson(9, (60, 6))).add_prefix("s")
    whole = ku.replay(problem, data, target="*")
    monkeypatch.setattr("keepunder.results.panel.LARGE", 0)
    slim = ku.replay(problem, data, target="*")
    assert slim.records[0].journal.context.shape[1] < whole.records[0].journal.context.shape[1]
    assert slim.summary() == whole.summary() and slim.summary()["overall"]["overall_would_save"]
    assert slim.decisions.equals(whole.decisions)
    assert slim.explain(50, series="s1").summary() == whole.explain(50, series="s1").summary()
