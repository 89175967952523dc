"""Every job and method through every interface, on small and large simulated inputs.

    python benchmarks/matrix.py [WORD ...] [--seed N] [--quick]

It runs the cases whose names hold one of the words. --quick times only the replay.
"""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from panels import weekly_sales
from timing import seconds

import keepunder as ku
from keepunder.options import flag_of

MOST_LIVE = 20_000  # rounds


def market(rows, assets, rng):
    """Prices with a few common factors, heavy tails and spells of high volatility."""
    spells = np.exp(3 * pd.Series(rng.normal(size=rows)).ewm(alpha=0.03, adjust=False).mean().to_numpy())
    common = rng.normal(0, 0.005, (rows, 3)) @ rng.normal([[1.5], [0], [0]], 0.5, (3, assets))
    own = rng.standard_t(5, (rows, assets)) * rng.uniform(0.005, 0.02, assets)
    prices = pd.DataFrame(100 * np.exp((3e-4 + spells[:, None] * (common + own) / 1.3).cumsum(axis=0)))
    return prices.add_prefix("s").assign(time=np.busday_offset("1980-01-01", np.arange(rows)))


def hours(rows, columns, rng):
    """Hourly counts with a daily cycle, which the first few of the known columns move."""
    known = rng.normal(size=(rows, columns)).round(3)
    cycle = 0.4 * np.sin(np.arange(rows) * np.pi / 12) + 0.2 * known[:, :3].sum(axis=1)
    data = pd.DataFrame(known).add_prefix("x").assign(y=rng.poisson(30 * np.exp(cycle)))
    return data.assign(time=pd.date_range("1900", periods=rows, freq="h"))


def incidents(rows, columns, rng):
    data = hours(rows, columns, rng)
    return data.assign(y=1 * (data.y > 48))


def needs(rows, columns, rng):
    """Needs between 0 and 1 that linger from round to round."""
    return pd.DataFrame(rng.random((rows, columns))).ewm(alpha=0.5).mean().add_prefix("x")


def shops(rows, series, rng):
    """Weekly sales of that many items, with that many rows in all."""
    return weekly_sales(series, rows // series).rename(columns={"value": "y"})


def tracker(columns, loss, limit, **settings):
    """One variable and one limit for each column."""
    return ku.Formula(
        decision={f"y{i}": (0, 1) for i in range(columns)},
        minimize=" + ".join(loss.format(y=f"y{i}", x=f"x{i}") for i in range(columns)),
        subject_to=[limit.format(y=f"y{i}", x=f"x{i}") for i in range(columns)],
        **settings,
    )


def cases():
    """Each one's name, problem, maker of data, rows and columns."""
    risk = ku.Portfolio(cvar=0.02)
    for rows, assets in ((500, 2), (5_000, 30), (1_000, 100), (500, 500), (2_500, 500)):
        yield "portfolio, CVaR", risk, market, rows, assets
    yield "portfolio, two limits, fee", risk.replace(volatility=0.01, fee=0.001), market, 5_000, 30
    yield "portfolio, CVaR, short", risk.replace(short=True), market, 5_000, 30
    yield "portfolio, drawdown, turnover", risk.replace(drawdown=0.2, turnover=0.05), market, 5_000, 30
    yield "portfolio, CVaR, mha", risk.replace(method="mha"), market, 2_000, 10
    for method in ("bnn", "bk", "bh", "corn"):
        yield f"portfolio, {method}", ku.Portfolio(method=method), market, 2_000, 30
    for name, problem, make in (
        ("alarm", ku.Alarm(target="y", false_alarms=0.05), incidents),
        ("interval", ku.Interval(target="y", coverage=0.9), hours),
        ("stock, two limits", ku.Stock(target="y", stockouts=0.05, fill_rate=0.99), hours),
    ):
        for rows, columns in ((500, 0), (20_000, 0), (10_000, 100), (1_000_000, 3)):
            yield name, problem, make, rows, columns
        yield f"{name}, mha", problem.replace(method="mha"), make, 5_000, 3
    yield "alarm, daily cap", ku.Alarm(target="y", max_alarms=2, every="day"), incidents, 20_000, 3
    yield "alarm, precision", ku.Alarm(target="y", precision=0.5), incidents, 20_000, 3
    yield "interval, 24 steps", ku.Interval(target="y", horizon=24), hours, 20_000, 0
    for name, problem in (
        ("interval", ku.Interval()),
        ("interval, 12 steps", ku.Interval(horizon=12, overall=True)),
        ("stock", ku.Stock(fill_rate=0.95, overall=True)),
        ("replenish", ku.Replenish(lead_time=2, fill_rate=0.95, overall=True)),
    ):
        for rows, series in ((100, 10), (50_000, 500)):
            yield f"panel, {name}", problem.replace(by="series", target="y"), shops, rows, series
    for name, *formulas in (
        ("smooth", "({y} - {x})**2", "{y} <= 0.4"),
        ("kinked", "abs({y} - {x})", "max({x} - {y}, 0) <= 0.03"),
    ):
        yield f"solve, {name}", tracker(1, *formulas), needs, 20_000, 1
        yield f"solve, {name}, ten limits", tracker(10, *formulas), needs, 2_000, 10
        yield f"solve, {name}, mha", tracker(1, *formulas, method="mha"), needs, 2_000, 1


def typical(measure, *arguments):
    """The median of up to five runs, begun within five seconds."""
    began, results = time.perf_counter(), []
    while len(results) < 5 and time.perf_counter() < began + 5:
        results.append(measure(*arguments))
    return np.median(results, axis=0)


def replay_seconds(problem, data):
    """By the wall clock, and of CPU."""
    began = time.process_time()
    return seconds(ku.replay, problem, data), time.process_time() - began


def live_panel_seconds(problem, data):
    rounds = [(when, dict(zip(rows.series, rows.y, strict=True))) for when, rows in data.groupby("time")]
    agent, began = ku.Agent(problem), time.process_time()
    for when, outcomes in rounds:
        agent.decide(time=when, series=outcomes)
        agent.observe(outcomes)
    return time.process_time() - began


def live_seconds(problem, data):
    if problem.by:
        return live_panel_seconds(problem, data)
    records = data.to_dict("records")
    known = [name for name in data if problem.known and name.startswith("x")]
    targets = [name for name in data if name not in (*known, "time")]
    rounds = [
        ({name: row[name] for name in known}, row.get("time"), [row[name] for name in targets])
        for row in records
    ]
    agent = ku.Agent(problem.replace(known=known))
    if problem.lead:
        _, when, prices = rounds.pop(0)
        agent.observe(prices, time=when)
    began = time.process_time()
    for cells, when, outcome in rounds:
        agent.decide(cells, when)
        agent.observe(outcome)
    return time.process_time() - began


def words_for(problem, folder):
    """The command line that states the problem."""
    words = []
    for field in dataclasses.fields(problem):
        if field.metadata and (value := getattr(problem, field.name)) != field.default:
            values = [] if value is True else [",".join(value) if isinstance(value, tuple) else str(value)]
            words += [flag_of(field.name), *values]
    if isinstance(problem, ku.Formula):
        stated = {"minimize": problem.minimize, "subject_to": problem.subject_to}
        stated |= {f"decision.{name}": bounds for name, bounds in problem.decision.items()}
        (folder / "p.toml").write_text("".join(f"{key} = {json.dumps(stated[key])}\n" for key in stated))
        words += ["--problem", "p.toml"]
    return words


def command_seconds(problem, data):
    """From a CSV file to the decisions, the state and the report, with the start of the process."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "in.csv"), index=False)
        words = [problem.job, "in.csv", *words_for(problem, Path(folder))]
        words += ["--out", "out.csv", "--state", "out.state", "--report", "out.html"]
        began = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "keepunder", *words], cwd=folder, capture_output=True)
        assert done.returncode in (0, 3), done.stderr
        return time.perf_counter() - began


def main(words, seed, quick):
    print("| job | rows x columns | replay | CPU a round | live step | command line |\n" + "|---" * 6 + "|")
    for name, problem, make, rows, columns in cases():
        name = f"{name} | {rows:,} x {columns}"
        if words and not any(word in name for word in words):
            continue
        data = make(rows, columns, np.random.default_rng(seed))
        if make in (hours, incidents) and columns:
            problem = problem.replace(known="x*")
        ku.replay(problem, data[:100])  # compile, or load what was compiled
        wall, cpu = typical(replay_seconds, problem, data)
        cells = [name, f"{wall:.2f} s", f"{1e6 * cpu / rows:,.0f} µs", "", ""]
        if not quick:
            if rows <= MOST_LIVE or problem.by:
                step = typical(live_seconds, problem, data)
                cells[-2] = f"{1e6 * step / rows:,.0f} µs, {step / cpu:.1f}x"
            cells[-1] = f"{typical(command_seconds, problem, data):.1f} s"
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true")
    main(**vars(parser.parse_args()))
