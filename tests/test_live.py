"""Live agents as services use them: from many threads, by id, with corrections and with raw values."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from test_alarm import stream

import keepunder as ku

ALARM = ku.Alarm(target="y", known="a,b", false_alarms=0.1)
STOCK = ku.Stock(target="y", known="a,b", stockouts=0.1)


def rows(count):
    return stream(count).rename(columns={"incident": "y"})[["a", "b", "y"]].to_dict("records")


def played(problem, count):
    agent = ku.Agent(problem)
    for t, row in enumerate(rows(count)):
        agent.decide(row, id=f"case {t}")
        agent.observe(row["y"], id=f"case {t}")
    return agent


@pytest.mark.parametrize("problem", [ALARM, STOCK])
def test_eight_threads_lose_no_round_and_the_record_replays_to_the_same_decisions(problem, tmp_path):
    agent, cases, saving = ku.Agent(problem), rows(1200), threading.Lock()

    def serve(t):
        decision = agent.decide(cases[t], id=t)
        if t % 400 == 399:
            with saving:
                agent.save(tmp_path / "state")
        agent.observe(cases[t]["y"], id=t)
        return decision

    with ThreadPoolExecutor(8) as threads:
        decisions = list(threads.map(serve, range(len(cases))))
    run = agent.run()
    order, history = run.decisions.id.astype(int).tolist(), run.records[0].history
    assert sorted(order) == list(range(len(cases)))
    assert history.outcomes[: len(cases), 0].tolist() == [cases[t]["y"] for t in order]

    alone, again = ku.Agent(problem), {}
    for now, t in enumerate(order):
        for earlier in history.settled[history.settled_at == now].tolist():
            alone.observe(cases[order[earlier]]["y"], round=earlier)
        again[t] = alone.decide(cases[t])
    np.testing.assert_equal([again[t] for t in range(len(cases))], decisions)


def test_ids_name_rounds_in_any_order_and_survive_a_save(tmp_path):
    agent = ku.Agent(ALARM)
    for name in ("x", 17, ("shop", 3)):
        agent.decide({"a": 0, "b": 0}, id=name)
    agent.save(tmp_path / "state")
    for twin in (ku.load(tmp_path / "state"), pickle.loads(pickle.dumps(agent)), copy.deepcopy(agent)):
        twin.observe(1, id="17")
        twin.observe(0, id=("shop", 3))
        run = twin.run()
        assert run.decisions.id.tolist() == ["x", "17", "shop/3"]
        np.testing.assert_equal(run.records[0].history.outcomes[:3, 0], [np.nan, 1, 0])


def test_one_id_names_a_round_of_several_series():
    agent = ku.Agent(ku.Stock(target="units", by="item", stockouts=0.1))
    agent.decide(series=["p"], id="mon")
    agent.decide(series=["p", "q"], id="tue")
    agent.observe({"p": 2, "q": 3}, id="tue")
    agent.correct({"q": 4}, id="tue")
    run = agent.run()
    assert run.decisions.id.tolist() == ["mon", "tue", "tue"]
    assert [record.history.values[record.rounds - 1, 0] for record in run.records] == [2, 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda agent: agent.decide({"a": 0, "b": 0}, id="case 1"), "is taken: it names round 1"),
        (lambda agent: agent.decide({"a": 0, "b": 0}, id=[1]), "one word or number"),
        (lambda agent: agent.decide({"a": 0, "B": 0}), "known has no 'b'"),
        (lambda agent: agent.decide({"a": "high", "b": 0}), "a cannot be 'high'"),
        (lambda agent: agent.observe(1, id="nobody"), "no round has the id"),
        (lambda agent: agent.observe(1, id="case 1"), "needs correct"),
        (lambda agent: agent.observe(1, id="open", round=3), "not both"),
        (lambda agent: agent.correct(1), "named by id"),
        (lambda agent: agent.correct(1, id="open"), "no outcome to correct"),
        (lambda agent: agent.correct(1, round=-1), "no outcome to correct"),
        (lambda agent: agent.correct("perhaps", round=0), "not a label"),
    ],
)
def test_a_refused_call_leaves_no_trace(call, message):
    agent = played(ALARM, 3)
    agent.decide({"a": 1, "b": None, "unrelated": "ignored"}, id="open")
    twin = copy.deepcopy(agent)
    with pytest.raises(ku.DataError, match=message):
        call(agent)
    assert agent.decide({"a": 1, "b": 1}, id="next") == twin.decide({"a": 1, "b": 1}, id="next")
    assert agent.run().decisions.equals(twin.run().decisions)


@pytest.mark.parametrize("every", [None, 200])
def test_alarms_that_turn_out_false_are_paid_for(every):
    agent = played(ALARM.replace(every=every), 600)
    before = agent.run()
    caught = before.decisions.id[(before.decisions.alarm == 1) & (stream(600).incident == 1)][-12:]
    relearnt = copy.deepcopy(agent)
    relearnt.correct(None, round=0)  # which only learning anew can take in
    relearnt.correct(rows(600)[0]["y"], round=0)
    for each in (agent, relearnt):
        for name in caught:
            each.correct(0, id=name)
        after = each.run()
        assert after.decisions.equals(before.decisions) and before.held and not after.held
        assert not each.decide({"a": 3, "b": 3})["alarm"]
    quick, slow = (each._blocks.streams[0].engine.players[0].keeper.guard for each in (agent, relearnt))
    assert quick.ledger.amounts == pytest.approx(slow.ledger.amounts)
    assert quick.ledger.bases == pytest.approx(slow.ledger.bases)
    assert quick.allowances.spent == pytest.approx(slow.allowances.spent)


def test_a_label_may_follow_a_round_that_was_given_up():
    agent = played(ALARM, 50)
    for name in ("late", "next"):
        agent.decide({"a": 0, "b": 0}, id=name)
        agent.observe(None)
    for name in ("late", "next"):
        agent.correct("yes", id=name)
    result = agent.run().summary()["series"][0]["result"]
    assert (result["unlabelled"], result["incidents"]) == (0, stream(50).incident.sum() + 2)


def test_a_corrected_slip_is_unlearnt():
    demand, agent = np.random.default_rng(0).poisson(20, 120), ku.Agent(ku.Stock(fill_rate=0.95))
    for t, units in enumerate(demand):
        agent.decide()
        agent.observe(units * (1000 if t == 118 else 1))
    assert not agent.run().held
    agent.correct(demand[118], round=118)
    assert agent.run().held and agent.decide() < 30


def test_a_live_cell_is_read_as_the_replayed_column_was(tmp_path):
    data = pd.DataFrame({"member": ["yes", "no"] * 20, "price": ["1.234,50 €", "2,25 €"] * 20})
    data = data.assign(wait=["22 ms", "NA"] * 20, share=["5%", "40%"] * 20, y=["1.000,5", "7,5"] * 20)
    agent = ku.Agent(ku.Stock(target="y", known="*", stockouts=0.1))
    agent.replay(data[:38])
    agent.save(tmp_path / "state")
    agent = ku.load(tmp_path / "state")
    for row in data[38:].to_dict("records"):
        agent.decide(row)
        agent.observe(row["y"])
    assert agent.run().decisions.equals(ku.replay(agent.problem, data).decisions)
    agent.decide(row | {"price": "1.500"})
    assert agent.run().records[0].history.known[40, 1] == 1500


def test_a_new_agent_finds_each_columns_kind_from_its_first_value():
    agent = ku.Agent(ku.Alarm(target="y", past="cause"))
    for shift, price, cause in ((None, "2.50", None), ("night", "$3", "leak"), ("day", 4, "rust")):
        agent.decide({"shift": shift, "price": price, "y": 1})
        agent.observe(0, {"cause": cause})
    record = agent.run().records[0]
    assert record.layout.known == ("shift", "price") and record.layout.categories == ("shift", "cause")
    np.testing.assert_equal(record.history.known[:3], [[np.nan, 2.5], [0, 3], [1, 4]])
