"""Panels: the time beside statsforecast's AutoETS, how it scales, and a state's size and daily cost.

uv run --group peers python benchmarks/panels.py [ets] [scale] [state]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import keepunder as ku

INTERVAL = ku.Interval(by="series", target="value", coverage=0.8)
STOCK = ku.Stock(by="series", target="value", fill_rate=0.95, overall=True)
ETS_SAMPLE = 200  # series that AutoETS is timed on. Each is fitted alone, so its time is in proportion.


def monthly(count: int, shortest: int, longest: int, seed: int = 0) -> pd.DataFrame:
    """Series of many sizes, with a wandering trend, a season and noise."""
    rng = np.random.default_rng(seed)
    trend = (rng.normal(0.002, 0.004, (count, 1)) + rng.normal(0, 0.02, (count, longest))).cumsum(axis=1)
    season = rng.normal(0, 1, (count, 12))[:, np.arange(longest) % 12] * rng.uniform(0, 0.2, (count, 1))
    noise = rng.normal(0, 1, (count, longest)) * rng.uniform(0.01, 0.2, (count, 1))
    values = np.exp(rng.normal(7, 1.5, (count, 1)) + trend + season + noise).round(1)
    series, rows = np.nonzero(np.arange(longest) < rng.integers(shortest, longest + 1, (count, 1)))
    months = pd.date_range("2000-01-01", periods=longest, freq="MS")
    return pd.DataFrame({"series": series, "time": months[rows], "value": values[series, rows]})


def weekly_sales(count: int, weeks: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    year = 0.3 * np.sin(2 * np.pi * np.arange(weeks) / 52)
    rates = np.exp(rng.normal(0, 1.2, (count, 1)) + year + rng.normal(0, 0.08, (count, weeks)).cumsum(axis=1))
    series, rows = np.indices(rates.shape).reshape(2, -1)
    days = pd.date_range("2021-01-04", periods=weeks, freq="7D")
    return pd.DataFrame({"series": series, "time": days[rows], "value": rng.poisson(rates).ravel()})


def cpu_seconds(work) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def beside_ets() -> None:
    from statsforecast.models import AutoETS

    data, problem = monthly(1_428, 90, 144), INTERVAL.replace(horizon=12, overall=True)
    ku.replay(problem, data[:2_000])
    ours = cpu_seconds(lambda: ku.replay(problem, data).decisions)
    series = [rows.to_numpy() for _, rows in data.groupby("series").value]

    def fit(some: list[np.ndarray]) -> None:
        for values in some:
            AutoETS(season_length=12).forecast(values, h=12, level=[80])

    fit(series[-2:])
    theirs = cpu_seconds(lambda: fit(series[:ETS_SAMPLE])) * len(series) / ETS_SAMPLE
    print(f"{len(series):,} series, {len(data):,} rows, 12 steps: every origin {ours:.1f} s")
    print(f"AutoETS, the last origin alone: {theirs:.0f} s, which is {theirs / ours:.1f} times as long")


def one_size(count: int) -> None:
    ku.replay(INTERVAL, monthly(3, 160, 160))
    data, began = monthly(count, 160, 160), time.perf_counter()
    run = ku.replay(INTERVAL, data)
    lines, _ = len(run.decisions), str(run)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{count:,} series of 160 rows: {lines:,} decisions, summarised, in {seconds:.1f} s, {peak:.2f} GB")


def scale() -> None:
    for count in (3_000, 30_000):  # a process each, for its own peak of memory
        subprocess.run([sys.executable, __file__, str(count)], check=True)


def state() -> None:
    data = weekly_sales(599, 165)
    is_old = data.time < data.time.max()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "state"
        ku.replay(STOCK, data[is_old], state=path)
        whole = cpu_seconds(lambda: ku.replay(STOCK, data).decisions)
        week = cpu_seconds(lambda: ku.replay(STOCK, data[~is_old], state=path).decisions)
        size = path.stat().st_size / 1e6
    print(f"599 series, 165 weeks: {size:.1f} MB of state; a week added {week:.2f} s, a replay {whole:.2f} s")


if __name__ == "__main__":
    parts = {"scale": scale, "ets": beside_ets, "state": state}  # a child's peak starts at its parent's
    for name in sys.argv[1:] or parts:
        one_size(int(name)) if name.isdigit() else parts[name]()
