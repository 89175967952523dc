"""`--stream`, as a service would drive it."""

import io
import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from test_live import ALARM, rows

import keepunder as ku
from keepunder.cli import main

WORDS = ["alarm", "--stream", "--target", "y", "--known", "a,b", "--false-alarms", "10%"]
# The command itself, but saving a hundred times as often, so that a short test meets many saves.
HASTY = (
    "import keepunder.cli as c, keepunder.cli.stream as s; s.SAVE_SECONDS, s.SAVE_SHARE = 0.02, 0.5; c.main()"
)


def requests(count):
    """Each label comes two decisions late."""
    cases, lines = rows(count), []
    for t, case in enumerate(cases):
        lines.append({"id": t, "known": case})
        lines += [{"id": t - 2, "outcome": cases[t - 2]["y"]}] * (t >= 2)
    return lines


@pytest.fixture
def served(monkeypatch, capsys):
    def serve(lines, words):
        text = b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
        status = main(list(map(str, words)))
        replies, summary = capsys.readouterr()
        return status, [*map(json.loads, replies.splitlines())], summary

    return serve


def start(state):
    command = [sys.executable, "-c", HASTY, *WORDS, "--state", state]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return process, json.loads(process.stdout.readline())


def ask(process, line):
    print(json.dumps(line), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def test_the_replies_are_a_replays_decisions(served):
    status, (ready, *replies), summary = served(requests(300), WORDS)
    assert (status, ready) == (0, {"ready": True, "rounds": 0, "outcomes": 0})
    replayed = ku.replay(ALARM, {name: [row[name] for row in rows(300)] for name in "aby"}, delay=2).decisions
    decided = [reply for reply in replies if "decision" in reply]
    assert [reply["decision"] for reply in decided] == replayed[["alarm", "score"]].to_dict("records")
    assert [(reply["id"], reply["round"]) for reply in decided] == [(t, t) for t in range(300)]
    assert "The limit held." in summary


def test_a_bad_line_gets_an_error_and_the_stream_goes_on(served):
    good = {"known": {"a": 1, "b": 2}}
    bad = [b"{", b"\xff", b'{"id": "\xff"}', b"[" * 99_999, b'{"outcome": ' + b"[" * 99_999, [], {"a": 1}]
    bad += [{"known": {"a": 1}}, {"known": {"a": [1], "b": {}}}, good | {"time": "soon"}, good | {"round": 0}]
    bad += [good | {"outcome": 1}, {"outcome": {"z": 1}}, {"outcome": [[1]]}, {"outcome": 1, "round": 10**30}]
    bad += [{"correction": 1}, {"id": "x", "outcome": 1}, good | {"series": [[]]}, good | {"time": 1e300}]
    status, replies, _ = served(
        [good, *bad, b" ", {"outcome": None}, {"round": 0, "correction": 1}, good], WORDS
    )
    assert status == 0
    assert [reply.get("line") for reply in replies[2:-3]] == list(range(2, 2 + len(bad)))
    assert replies[-3:-1] == [{"observed": True}, {"corrected": True}] and replies[-1]["round"] == 1


def test_a_history_is_played_only_into_a_new_state(served, tmp_path):
    words = ["stock", "examples/demand.csv", "--stream", "--target", "lamb,steak", "--stockouts", "5%"]
    words += ["--state", tmp_path / "state", "--out", tmp_path / "out.csv"]
    _, (first, decided), _ = served([{"time": "2015-11-08", "id": "sun"}], words)
    _, (second, observed), _ = served([{"id": "sun", "outcome": {"lamb": 30, "steak": 20}}], words)
    assert (first["rounds"], second["rounds"], second["outcomes"]) == (765, 766, 2 * 765)
    assert decided["decision"].keys() == {"lamb", "steak"} and observed == {"id": "sun", "observed": True}
    assert ",sun," in (tmp_path / "out.csv").read_text()


def test_a_process_killed_at_random_resumes_and_tells_where(served, tmp_path):
    lines, rng, answers, resumed = requests(1500), np.random.default_rng(0), {}, []
    expected = served(lines, WORDS)[1][1:]
    for end in (*np.sort(rng.integers(len(lines) // 3, len(lines), 3)), len(lines)):
        process, ready = start(tmp_path / "state")
        with process:
            resumed.append(ready["rounds"] + ready["outcomes"])
            answers |= {i: ask(process, lines[i]) for i in range(resumed[-1], end)}
            if end == len(lines):
                assert served([], [*WORDS, "--state", tmp_path / "state"])[0] == 2  # one process at a time
            process.send_signal(signal.SIGTERM if end == len(lines) else signal.SIGKILL)
            process.wait()
    assert resumed[-1] > 0
    assert [answers[i] for i in range(len(lines))] == expected
    agent = ku.load(tmp_path / "state")
    assert agent.rounds + agent.outcomes == len(lines)
