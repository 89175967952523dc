"""Whatever goes wrong, the message names it and the state stays whole."""

import errno
import json
import os
import signal
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
from daily import TRACKER, assert_same, noise, start, tracker_command
from kills import survive_kills

import keepunder as ku
from keepunder.cli import main
from keepunder.state.file import locked, read_state, write_state
from keepunder.state.snapshot import block_of, snapshot_of

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture
def state(tmp_path):
    ku.replay(TRACKER, noise(30), state=tmp_path / "run.state")
    return tmp_path / "run.state"


def edit_manifest(state, **changes):
    with zipfile.ZipFile(state) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["state.json"] = json.dumps(json.loads(members["state.json"]) | changes)
    with zipfile.ZipFile(state, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 3, "written_by": "9.0", "blocks": 7}, "newer format 3, from keepunder 9.0"),
        ({"variants": []}, "damaged"),
        ({"blocks": []}, "damaged"),
        ({"job": None}, "damaged"),
    ],
)
def test_an_edited_or_newer_file_is_refused_and_kept(state, changes, cause):
    edit_manifest(state, **changes)
    before = state.read_bytes()
    for use in (ku.load, ku.Agent(TRACKER).save, lambda path: ku.replay(TRACKER, noise(40), state=path)):
        with pytest.raises(ku.StateError, match=cause):
            use(state)
    assert state.read_bytes() == before


def test_damage_is_noticed_or_harmless(state):
    sound, expected = state.read_bytes(), ku.load(state).decide()
    random, refused = np.random.default_rng(0), 0
    for trial in range(600):
        damaged = bytearray(sound)
        # Half of the damage is to the zip's own directory, which no checksum covers.
        at = random.integers(len(sound) - 200 if trial % 2 else 0, len(sound))
        length = random.choice([0, 1, 1, 1, 8, len(sound)])
        damaged[at : at + length] = random.bytes(length if length < 9 else 0) or b"\0"
        state.write_bytes(damaged)
        try:
            assert ku.load(state).decide() == expected
        except ku.StateError:
            refused += 1
    assert refused > 400


@pytest.mark.parametrize(
    "change",
    [
        {"arrivals": np.full(30, 10**9)},
        {"arrived_at": np.zeros(30, int)},
        {"series": np.ones(30, int)},
        {"groups": np.full(30, -1)},
        {"values": np.zeros((29, 1))},
        {"decisions_0": np.zeros((30, 5))},
        {"carry": np.array([print], object)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_record_that_makes_no_sense_is_refused_despite_its_checksum(state, change):
    saved = read_state(state)
    snapshot = snapshot_of(saved.blocks[0])
    is_of_cells = change.keys() <= snapshot.cells.keys()
    snapshot = snapshot._replace(**({"cells": snapshot.cells | change} if is_of_cells else change))
    write_state(saved._replace(blocks=[block_of(snapshot)]), state)
    with pytest.raises(ku.StateError, match="damaged"):
        ku.load(state)


def test_a_second_writer_is_refused(state, tmp_path):
    (link := tmp_path / "link").symlink_to(state)
    with locked(state):
        second = start([*tracker_command(tmp_path, noise(40)), "--state", link])
        assert "Another run is using" in second.communicate()[1]
        assert second.returncode == 2
        with pytest.raises(ku.StateError, match="Another run"):
            ku.load(state).save(state)
    assert ku.load(state).rounds == 30


def test_no_output_overwrites_an_input_or_another_output(tmp_path, capsys):
    words = tracker_command(tmp_path, noise(20))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    both = str(tmp_path / "both.csv")
    for outputs in (["--state", words[1]], ["--state", words[3]], ["--state", both, "--out", both]):
        assert main([*words, *outputs]) == 2
        assert "would overwrite" in capsys.readouterr().err
    with pytest.raises(ku.SettingError, match="would overwrite"):
        ku.replay(TRACKER, words[1], state=words[1])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    with pytest.raises(ku.StateError, match="not a keepunder state"):
        ku.Agent(TRACKER).save(words[1])


@pytest.mark.parametrize("failing_write", [0, 2], ids=["decisions", "state"])
def test_a_full_disk_loses_no_decision(state, tmp_path, monkeypatch, capsys, failing_write):
    words = [*tracker_command(tmp_path, noise(40)), "--state", str(state), "--out", str(tmp_path / "out.csv")]
    before, syncs = state.read_bytes(), iter(range(9))  # each file is synced, and then its folder

    def sync(_):
        if next(syncs) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    assert main(words) == 2
    assert "No space left" in capsys.readouterr().err
    assert state.read_bytes() == before
    assert (tmp_path / "out.csv").exists() == bool(failing_write)
    assert not list(tmp_path.glob(".*.tmp"))
    assert main(words) == 0
    assert pd.read_csv(tmp_path / "out.csv").row.tolist() == list(range(30, 41))


@posix_only
def test_a_write_that_the_system_cuts_short_leaves_the_old_state(state, tmp_path):
    import resource

    before, words = state.read_bytes(), [*tracker_command(tmp_path, noise(40)), "--state", state]
    run = start(words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert run.communicate()[1].startswith(f"keepunder: Cannot write {state}")
    assert state.read_bytes() == before


@posix_only
def test_ctrl_c_leaves_the_old_state(state, tmp_path):
    before, lock = state.read_bytes(), tmp_path / ".run.state.lock"
    lock.unlink(missing_ok=True)
    data = pd.concat(
        [noise(30), pd.DataFrame({"date": pd.date_range("2021", periods=100_000, freq="h"), "x": 0.5})]
    )
    words = [*tracker_command(tmp_path, data), "--state", state]
    run = start(words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
    while not lock.exists() and run.poll() is None:
        time.sleep(0.01)
    run.send_signal(signal.SIGINT)
    assert run.communicate()[1] == "keepunder: interrupted\n"
    assert run.returncode == 130
    assert state.read_bytes() == before


@posix_only
def test_kills_lose_nothing(tmp_path):
    written, expected, _ = survive_kills(tmp_path, kills=3)
    assert_same(written, expected)
    assert not list(tmp_path.glob(".*.tmp"))
