"""One small case of each job, and ways to run it from outside, for the tests of daily use."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import keepunder as ku

EXAMPLES = Path(__file__).parents[1] / "examples"
TRACKER = ku.Formula(decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y <= 0.25"], safe={"y": 0})
TRACKER_FILE = 'minimize = "(y - x)**2"\nsubject_to = ["y <= 0.25"]\n[decision]\ny = [0, 1]\n[safe]\ny = 0\n'
PROBLEMS = {
    "portfolio": ku.Portfolio(cvar=0.02, fee=0.001),
    "alarm": ku.Alarm(target="rain", false_alarms=0.1, known="temp_min", past="wind", delay=2),
    "interval": ku.Interval(target="temp_max", coverage=0.8, past="wind", per="weekday"),
    "stock": ku.Stock(target="lamb,steak", stockouts=0.1, fill_rate=0.97, known="is_holiday", cover=2),
    "solve": TRACKER,
}
_FILES = {"portfolio": "prices", "alarm": "weather", "interval": "weather", "stock": "demand"}


def data_for(job, rows):
    if job == "solve":
        return noise(rows)
    return pd.read_csv(EXAMPLES / f"{_FILES[job]}.csv", nrows=rows)


def noise(rows, seed=0):
    dates = pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d")
    return pd.DataFrame({"date": dates, "x": np.random.default_rng(seed).random(rows).round(6)})


def long_noise(rows, names="abc"):
    parts = [noise(rows, seed).assign(shop=name) for seed, name in enumerate(names)]
    return pd.concat(parts).sort_values("date", kind="stable", ignore_index=True)


def tracker_command(folder, data):
    """The command line's words for the tracker on that data."""
    (folder / "problem.toml").write_text(TRACKER_FILE)
    data.to_csv(folder / "data.csv", index=False)
    return ["solve", str(folder / "data.csv"), "--problem", str(folder / "problem.toml")]


def start(words, **options):
    command = [sys.executable, "-m", "keepunder", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def joined(parts):
    """Each run ends with a guess at the round to come, and the next run begins with that round."""
    frame = pd.concat(parts)
    keys = [name for name in ("series", "row") if name in frame]
    return frame.drop_duplicates(keys, keep="last").sort_values(keys, ignore_index=True)


def assert_same(left, right):
    pd.testing.assert_frame_equal(left.reset_index(drop=True), right.reset_index(drop=True), check_exact=True)
