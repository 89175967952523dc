"""Each limit on alarms, with labels that come late, in part or against the alarm."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_alarm import always_within, least_miss_rate, miss_rate, stream

import keepunder as ku
from keepunder.problems.alarm.cuts import STEP, Offer, cuts_with_room, new_cuts
from keepunder.problems.alarm.labelling import labelling_with_room, new_labelling

PROBLEM = ku.Alarm(target="incident", known="a,b")


def alarms(data, **limits):
    return ku.replay(PROBLEM, data, **limits).decisions.alarm[: len(data)]


def timed(data, seed=0):
    """About 100 rounds a day, none of them at night."""
    hours = np.random.default_rng(seed).exponential(0.12, len(data)).cumsum()
    return data.assign(time=pd.Timestamp("2024-03-01 08:00") + pd.to_timedelta(hours + hours // 12 * 12, "h"))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    limit=st.sampled_from([0.03, 0.1, 0.4]),
    every=st.sampled_from([None, 17, "day"]),
    lateness=st.sampled_from([0, 5, 120]),
    gaps=st.sampled_from([0, 0.4]),
    foe=st.sampled_from(["always wrong", "turning", "all incidents"]),
)
def test_the_guarded_limits_hold_after_every_round(seed, limit, every, lateness, gaps, foe):
    rng, rounds, most = np.random.default_rng(seed), 350, every and 3
    problem = ku.Alarm(false_alarms=limit, alarm_rate=1.5 * limit, max_alarms=most, every=every)
    agent, times = ku.Agent(problem), timed(pd.DataFrame(index=range(rounds)), seed).time
    raised, labels, due = np.zeros(rounds), np.full(rounds, np.nan), {}
    for t, sign in enumerate(rng.normal(size=rounds)):
        raised[t] = agent.decide({"sign": sign}, times[t])["alarm"]
        label = {"always wrong": sign > 1 and not raised[t], "turning": (sign > 0) == t // 60 % 2}.get(foe, 1)
        due.setdefault(t + rng.integers(lateness + 1), []).append((t, None if rng.random() < gaps else label))
        for row, label in due.pop(t, []):
            agent.observe(None if label is None else int(label), round=row)
            labels[row] = label
        assert raised @ (labels == 0) <= limit * (labels == 0).sum() + 1e-9
        assert raised.sum() <= 1.5 * limit * (t + 1) + 1e-9
    if every == "day":
        assert pd.Series(raised).groupby(times.dt.date).sum().max() <= most
    elif every:
        assert pd.Series(raised).rolling(every).sum().max() <= most


@pytest.mark.parametrize("label", [None, "never reported"])
def test_limits_on_all_alarms_need_no_labels(label):
    agent, scores = ku.Agent(ku.Alarm(alarm_rate=0.1, forecast="own")), np.random.default_rng(0).random(1000)
    raised = []
    for score in scores:
        raised.append(agent.decide({"own": score})["alarm"])
        if label is None:
            agent.observe(None)
    assert (np.cumsum(raised) <= 0.1 * np.arange(1, 1001) + 1e-9).all()
    assert agent.run().limits.realised.item() == np.mean(raised) > 0.085
    assert f"Raised {sum(raised)} " in str(agent.run()) and "The limit held" in str(agent.run())
    assert scores @ raised / sum(raised) > 0.75


def test_an_alarm_rate_is_spent_on_the_likeliest_rounds():
    data = stream(6000)
    raised = alarms(data, alarm_rate=0.1)
    assert 0.096 < raised.mean() <= 0.1
    assert miss_rate(data, raised) < miss_rate(data, data.truth > data.truth.quantile(0.9)) + 0.03


@pytest.mark.parametrize("every", ["day", 100])
def test_a_cap_is_not_used_up_by_the_first_cases_of_a_period(every):
    data = timed(stream(6000))
    run = ku.replay(PROBLEM, data, max_alarms=8, every=every)
    raised = run.decisions.alarm[: len(data)]
    counts = raised.groupby(data.time.dt.date).sum() if every == "day" else raised.rolling(100).sum()
    assert counts.max() == run.limits.realised.item() == 8
    assert counts.mean() > (7 if every == "day" else 5.5)
    best = data.truth > data.truth.quantile(1 - raised.mean())
    assert miss_rate(data, raised) < miss_rate(data, best) + 0.06


def test_floors_on_precision_and_recall_are_met_with_little_to_spare():
    for data in (stream(5000, seed=seed) for seed in range(5)):
        precise, sensitive = alarms(data, precision=0.7), alarms(data, recall=0.9)
        assert 0.7 <= data.incident[precise == 1].mean() < 0.74
        assert 0.9 <= sensitive[data.incident == 1].mean() < 0.93
        fewest = (data.truth >= data.truth[data.incident == 1].quantile(0.1)).mean()
        assert sensitive[500:].mean() < 1.25 * fewest


def test_recall_holds_after_every_round_against_incidents_that_wait_for_silence():
    agent, rng, at_stake, caught = (
        ku.Agent(ku.Alarm(recall=0.8, weight="cost")),
        np.random.default_rng(0),
        0,
        0,
    )
    for sign, cost in zip(rng.normal(size=800), rng.lognormal(size=800), strict=True):
        alarm = agent.decide({"sign": sign, "cost": cost})["alarm"]
        agent.observe(incident := int(sign > 1 or not alarm))
        at_stake, caught = at_stake + cost * incident, caught + cost * incident * alarm
        assert caught >= 0.8 * at_stake - 1e-9
    assert caught < 0.9 * at_stake


def test_a_guarded_limit_prevails_over_recall_and_the_shortfall_is_reported():
    run = ku.replay(PROBLEM, stream(3000), recall=0.95, alarm_rate=0.05)
    assert run.limits.set_index("name").held.to_dict() == {"alarm rate": True, "recall": False}
    assert run.decisions.alarm.mean() > 0.045


def test_weights_turn_the_alarms_to_the_costly_incidents():
    data = stream(6000).assign(cost=np.random.default_rng(1).lognormal(0, 1.5, 6000))
    run = ku.replay(PROBLEM, data, alarm_rate=0.1, weight="cost")
    at_stake, worth = data.cost * data.incident, data.cost / (1 + np.exp(-data.truth))
    weighed, plain, best = (
        at_stake[raised == 0].sum() / at_stake.sum()
        for raised in (run.decisions.alarm, alarms(data, alarm_rate=0.1), worth > worth.quantile(0.9))
    )
    assert weighed < min(best + 0.06, 0.7 * plain)
    assert run.summary()["series"][0]["result"]["missed_weight_share"] == pytest.approx(weighed)
    with pytest.raises(ku.DataError, match=r"row 3.*weight 'cost'"):
        ku.replay(run.records[0].problem, data.assign(cost=data.cost.mask(data.index == 3)))


def test_false_alarms_have_their_default_only_while_no_other_limit_is_given():
    assert [limit.name for limit in PROBLEM.replace(delay=1).replace(recall=0.9).limits] == ["recall"]
    assert PROBLEM.false_alarms == PROBLEM.replace(recall=0.9).replace(recall=None).false_alarms == 0.05
    assert len(ku.Alarm(false_alarms=0.05).replace(recall=0.9).limits) == 2
    with pytest.raises(ku.SettingError, match="needs a period"):
        ku.Alarm(max_alarms=5)


def test_under_late_labels_all_that_the_guard_allows_is_spent_and_spent_well():
    """Alarms count as false while they are open, so their number can grow only a delay at a time."""
    data = stream(10_000)
    run = ku.replay(PROBLEM, data, delay=1000)
    raised, late = run.decisions.alarm[: len(data)], data[5000:]
    assert always_within(0.05, data.incident, raised)
    heard = data.incident[:-1000] == 0
    assert raised[:-1000] @ heard + raised[-1000:].sum() > 0.95 * 0.05 * heard.sum()
    spent = raised[5000:][late.incident == 0].mean()
    assert 1 - raised[5000:][late.incident == 1].mean() < least_miss_rate(late, spent) + 0.04
    assert "The guard withheld" in str(run)


@pytest.mark.parametrize(("start", "spot_checks", "gap"), [(1000, 0, 0.06), (1000, 0.03, 0.06), (0, 0, 0.2)])
def test_alarms_go_on_when_only_they_get_a_label(start, spot_checks, gap):
    data, rng = stream(5000), np.random.default_rng(0)
    agent, raised = ku.Agent(PROBLEM), []
    for row in data.itertuples():
        raised.append(agent.decide({"a": row.a, "b": row.b})["alarm"])
        agent.observe(row.incident if raised[-1] or row.Index < start or rng.random() < spot_checks else None)
    raised, run, late = pd.Series(raised), agent.run(), data[2500:]
    false_alarms, result = raised[data.incident == 0].mean(), run.summary()["series"][0]["result"]
    assert 0.035 < false_alarms < 0.053
    assert 1 - raised[2500:][late.incident == 1].mean() < least_miss_rate(late) + gap
    assert run.held and run.limits.estimated.item() and "(estimated)" in str(run)
    assert f"{result['unlabelled']:,} rounds have no label" in str(run)
    assert result["miss_rate"] == pytest.approx(1 - raised[data.incident == 1].mean(), abs=gap)


@pytest.mark.parametrize("missing", [0.3, 0.6, 0.9])
def test_labels_that_go_missing_by_chance_are_never_taken_for_selective(missing):
    labelling, rng = labelling_with_room(new_labelling(), 1), np.random.default_rng(0)
    for alarm, labelled in rng.random((10_000, 2)) < [0.05, 1 - missing]:
        labelling.note(0, bool(alarm), bool(labelled))
        assert not labelling.is_selective(0)


def test_a_delay_that_leaves_no_room_for_any_alarm_is_pointed_out():
    assert "No alarm was raised at all" in str(ku.replay(PROBLEM, stream(500), delay=1000))


@pytest.mark.parametrize("every", ["day", 50])
def test_an_explanation_counts_the_alarms_of_its_own_period(every):
    data = stream(600).assign(time=pd.date_range("2024-01-01", periods=600, freq="20min"))
    run = ku.replay(PROBLEM, data, max_alarms=5, every=every)
    raised, row = run.decisions.alarm.to_numpy(), 570
    first = row - row % 72 if every == "day" else row + 1 - every
    assert raised[:first].sum() > 5
    assert run.explain(row).limits[0]["figure"] == raised[first : row + 1].sum() > 0


def test_short_runs_use_their_budget():
    runs = [ku.replay(PROBLEM, stream(1250, seed=seed)) for seed in range(10)]
    assert np.mean([run.limits.realised.item() for run in runs]) > 0.88 * 0.05


def test_a_cut_is_that_of_the_sorted_rounds():
    cuts, rng = cuts_with_room(new_cuts(1), 1), np.random.default_rng(0)
    merits, costs = rng.normal(0, 2, 500), rng.random(500)
    for count, (merit, cost) in enumerate(zip(merits, costs, strict=True), 1):
        cuts.add(0, 0, Offer(merit, cost, 0.0, 1.0), 0.0, 1 / count)
    order = np.argsort(-merits)
    for allowance in (0.05, 0.2, 0.4):
        last = np.searchsorted(costs[order].cumsum() / 500, allowance)
        assert cuts.cut(0, 0, allowance) == pytest.approx(merits[order[last]], abs=STEP)
    assert (cuts.cut(0, 0, 0.0), cuts.cut(0, 0, 0.6)) == (np.inf, -np.inf)


@pytest.mark.parametrize("per", [None, "region"])
def test_series_share_their_limits_overall(per):
    days = pd.date_range("2024-01-01", periods=600, freq="h")
    shops = [stream(600, lambda a, b, i=i: 2 * a - 2 - i, seed=i).assign(shop=i, time=days) for i in range(4)]
    data = pd.concat(shops, ignore_index=True).assign(region=lambda d: d.shop % 2)
    settings = {"by": "shop", "overall": True, "per": per, "delay": "3h"}
    run = ku.replay(PROBLEM, data, false_alarms=0.1, max_alarms=6, every="day", **settings)
    data["alarm"] = run.decisions.alarm
    for _, own in data.sort_values(["time", "shop"]).groupby(per or np.zeros(len(data))):
        assert always_within(0.1, own.incident, own.alarm)
        assert own.alarm.groupby(own.time.dt.date).sum().max() == 6
    raised = data.alarm.groupby(data.shop).sum()
    assert run.held and raised[0] > 2 * raised[2]
    assert f"Raised {raised.sum()} alarms" in str(run)
