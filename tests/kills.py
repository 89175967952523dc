"""Kills the daily run at random moments, and checks that no decision is lost.

python tests/kills.py 200
"""

import collections
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from daily import TRACKER, assert_same, joined, noise, start, tracker_command

import keepunder as ku

DAY = 20  # rows


def survive_kills(folder, kills, seed=0):
    """Return the decisions that were written, those of one whole run, and where the kills fell."""
    random, data = np.random.default_rng(seed), noise(DAY * 20 * (kills + 1))
    state, out, lock = folder / "run.state", folder / "out.csv", folder / ".run.state.lock"
    ku.replay(TRACKER, data[:DAY])  # compiles
    parts, moments, saved, busy = [], collections.Counter(), 0, None
    while True:
        is_last = moments.total() == kills
        words = [*tracker_command(folder, data[: saved + DAY]), "--state", state, "--out", out]
        out.unlink(missing_ok=True)
        lock.unlink(missing_ok=True)
        run = start(words)
        _wait(run, lock.exists)  # before that, nothing is written
        began = time.monotonic()
        if busy and not is_last:
            # The writes take a few milliseconds of the run, so half of the kills are aimed at them.
            if aimed := random.random() < 0.5:
                _wait(run, lambda: any(folder.glob(".*.tmp")))
            time.sleep(random.uniform(0, 0.02 if aimed else busy))
            run.kill()
        errors = run.communicate()[1]
        assert run.returncode in (0, -9), errors
        busy = busy or time.monotonic() - began

        before, saved = saved, ku.load(state).rounds
        assert saved in (before, before + DAY)
        if saved > before:  # what is written with the old state still in place will be written again
            parts.append(pd.read_csv(out, parse_dates=["time"], float_precision="round_trip"))
        if run.returncode:
            written = "the state" if saved > before else "the decisions" if out.exists() else "nothing"
            moments[f"after writing {written}" + ", mid-write" * any(folder.glob(".*.tmp"))] += 1
        if is_last:
            expected = ku.replay(TRACKER, data[:saved]).decisions
            return joined(parts).astype(expected.dtypes), expected, moments


def _wait(run, condition):
    while not condition() and run.poll() is None:
        time.sleep(0.0005)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        written, expected, moments = survive_kills(Path(name), int(sys.argv[1]))
    assert_same(written, expected)
    print(f"{moments.total()} kills lost none of {len(expected):,} decisions: {dict(moments)}")
