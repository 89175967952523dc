"""What daily use costs: a day added to a long state, many series, a sweep and Ctrl-C.

python benchmarks/daily.py [day] [series] [sweep] [interrupt] [--scale 0.1]
"""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import seconds

import keepunder as ku

STOCK = ["--target", "demand*", "--stockouts", "5%"]


def demand(rows, series=1):
    """Hourly counts with a daily cycle."""
    level = 30 + 10 * np.sin(2 * np.pi * np.arange(rows) / 24)
    counts = np.random.default_rng(0).poisson(level, (series, rows))
    columns = {f"demand{i or ''}": column for i, column in enumerate(counts)}
    return pd.DataFrame({"time": pd.date_range("2015", periods=rows, freq="h"), **columns})


def start(*words):
    command = [sys.executable, "-m", "keepunder", "stock", *map(str, words), *STOCK]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def run(*words):
    assert start(*words).wait() in (0, 3)


def day(folder, scale):
    rounds, state = int(50_000 * scale), folder / "day.state"
    data = demand(rounds + 1)
    for name, rows in (("old", data[:-1]), ("whole history", data), ("new row", data[-1:])):
        rows.to_csv(folder / f"{name}.csv", index=False)
    run(folder / "old.csv", "--state", folder / "old.state")
    for name in ("whole history", "new row"):
        times = []
        for _ in range(3):
            shutil.copy(folder / "old.state", state)
            times.append(seconds(run, folder / f"{name}.csv", "--state", state, "--out", folder / "out.csv"))
        size = state.stat().st_size / 1e6
        print(f"one more round after {rounds:,} ({size:.1f} MB), given the {name}: {min(times):.2f} s")


def series(folder, scale):
    count = max(int(1_000 * scale), 2)
    demand(1_000, count).to_csv(folder / "series.csv", index=False)
    demand(1_000).to_csv(folder / "one.csv", index=False)
    run(folder / "one.csv")  # compiles
    one, two = (seconds(run, folder / "series.csv", "--jobs", jobs) for jobs in (1, 2))
    print(f"{count:,} series of 1,000 rows: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x")


def sweep(_, scale):
    problem, data = ku.Stock(stockouts=0.05), demand(int(50_000 * scale))
    ku.replay(problem, data[:1_000])
    single = seconds(ku.replay, problem, data, clock=time.process_time)
    eight = seconds(ku.sweep, problem, data, stockouts=np.arange(1, 9) / 50, clock=time.process_time)
    print(f"8 limits on {len(data):,} rounds: {eight:.2f} s of CPU, {eight / single:.1f} single runs")


def interrupt(folder, _):
    demand(200_000, 4).to_csv(folder / "long.csv", index=False)
    for jobs in (1, 2):
        process = start(folder / "long.csv", "--jobs", jobs, "--state", folder / "long.state")
        time.sleep(8)
        process.send_signal(signal.SIGINT)
        print(f"Ctrl-C with --jobs {jobs}: {seconds(process.wait):.2f} s, exit status {process.returncode}")


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (day, series, sweep, interrupt)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=benchmarks)
    parser.add_argument("--scale", type=float, default=1.0, help="of the data, for a quick look")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names:
            benchmarks[name](Path(scratch), options.scale)
