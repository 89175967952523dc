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
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from panels import weekly_sales
from timing import seconds

import keepunder as ku
from keepunder.options import flag_of

MOST_LIVE = 50_000  # rows
FEWEST_STREAMED = 5_000  # with fewer, a new process spends its time on loading machine code
MANDATE = """[assets]
"*" = { max = "10%" }
[groups]
first = { assets = ["s0", "s1", "s2", "s3", "s4", "s5"], min = "10%", max = "30%" }
second = { assets = ["s6", "s7", "s8", "s9", "s10", "s11"], max = "20%" }
"""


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
    yield "portfolio, CVaR, mandate", risk.replace(mandate=tomllib.loads(MANDATE)), market, 5_000, 30
    yield "portfolio, CVaR, mha", risk.replace(method="mha"), market, 2_000, 10
    for method in ("bnn", "bk", "bh", "corn"):
        yield f"portfolio, {method}", ku.Portfolio(method=method), market, 2_000, 30
    for name, problem, make in (
        ("alarm", ku.Alarm(target="y", false_alarms=0.05), incidents),
        ("interval", ku.Interval(target="y", coverage=0.9), hours),
        ("stock, two limits", ku.Stock(target="y", stockouts=0.05, fill_rate=0.99), hours),
    ):
        for rows, columns in ((10, 0), (500, 0), (20_000, 0), (10_000, 100), (1_000_000, 3)):
            yield name, problem, make, rows, columns
        yield f"{name}, mha", problem.replace(method="mha"), make, 5_000, 3
    yield "alarm, daily cap", ku.Alarm(target="y", max_alarms=2, every="day"), incidents, 20_000, 3
    yield "alarm, precision", ku.Alarm(target="y", precision=0.5), incidents, 20_000, 3
    yield "alarm, recall", ku.Alarm(target="y", recall=0.9), incidents, 20_000, 3
    yield "replenish", ku.Replenish(target="y", lead_time=2, fill_rate=0.95), hours, 5_000, 0
    yield "interval, 24 steps", ku.Interval(target="y", horizon=24), hours, 20_000, 0
    for name, problem in (
        ("interval", ku.Interval()),
        ("interval, 12 steps", ku.Interval(horizon=12, overall=True)),
        ("stock", ku.Stock(fill_rate=0.95, overall=True)),
        ("replenish", ku.Replenish(lead_time=2, fill_rate=0.95, overall=True)),
    ):
        for rows, series in ((100, 10), (50_000, 500)):
            yield f"panel, {name}", problem.replace(by="series", target="y"), shops, rows, series
    yield "panel, stock", ku.Stock(by="series", target="y", fill_rate=0.95), shops, 900_000, 30_000
    for name, *formulas in (
        ("smooth", "({y} - {x})**2", "{y} <= 0.4"),
        ("kinked", "abs({y} - {x})", "max({x} - {y}, 0) <= 0.03"),
    ):
        yield f"solve, {name}", tracker(1, *formulas), needs, 20_000, 1
        yield f"solve, {name}, ten limits", tracker(10, *formulas), needs, 2_000, 10
        yield f"solve, {name}, mha", tracker(1, *formulas, method="mha"), needs, 2_000, 1


def typical(measure, *arguments):
    """The median of up to three runs, begun within two seconds."""
    began, results = time.perf_counter(), []
    while len(results) < 3 and time.perf_counter() < began + 2:
        results.append(measure(*arguments))
    return np.median(results, axis=0)


def replay_seconds(problem, data):
    """By the wall clock, and of CPU."""
    began = time.process_time()
    return seconds(ku.replay, problem, data), time.process_time() - began


def live_rounds(problem, data):
    """Each round's arguments of `decide`, and its outcome."""
    if problem.by:
        rounds = [(when, dict(zip(rows.series, rows.y, strict=True))) for when, rows in data.groupby("time")]
        return [({"time": when, "series": list(outcomes)}, outcomes) for when, outcomes in rounds]
    known = [name for name in data if problem.known and name.startswith("x")]
    targets = [name for name in data if name not in (*known, "time")]
    return [
        (
            {"known": {name: row[name] for name in known}, "time": row.get("time")},
            {t: row[t] for t in targets},
        )
        for row in data.to_dict("records")
    ]


def live_seconds(problem, data):
    rounds = live_rounds(problem, data)
    agent = ku.Agent(problem.replace(known=list(rounds[0][0].get("known", ()))))
    if problem.lead:
        asked, prices = rounds.pop(0)
        agent.observe(prices, time=asked["time"])
    began = time.process_time()
    for asked, outcome in rounds:
        agent.decide(**asked)
        agent.observe(outcome)
    return time.process_time() - began


def stream_seconds(problem, data):
    """From the line that says that the process is ready, to the last reply."""
    lines = [line for asked, outcome in live_rounds(problem, data) for line in (asked, {"outcome": outcome})]
    if problem.lead:
        lines[:2] = [lines[1] | {"time": lines[0]["time"]}]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_text("".join(json.dumps(line, default=str) + "\n" for line in lines))
        words = words_for(problem.replace(known=list(lines[0].get("known", ()))), Path(folder))
        words = [sys.executable, "-m", "keepunder", problem.job, "--stream", *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with (
            Path(folder, "in").open() as file,
            subprocess.Popen(words, cwd=folder, stdin=file, **pipes) as run,
        ):
            ready = run.stdout.readline()
            began, replies = time.perf_counter(), [run.stdout.readline() for _ in lines]
            ended = time.perf_counter()
    assert ready and all(reply and b'"error"' not in reply for reply in replies), replies[:2]
    return ended - began


def words_for(problem, folder):
    """The command line that states the problem."""
    words = []
    for field in dataclasses.fields(problem):
        if field.name == "mandate" and problem.mandate:
            (folder / "mandate.toml").write_text(MANDATE)
            words += ["--mandate", "mandate.toml"]
        elif field.metadata and (value := getattr(problem, field.name)) != field.default:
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
    print("| job | rows x columns | replay | CPU a round | live step | `--stream` | command line |")
    print("|---" * 7 + "|")
    for name, problem, make, rows, columns in cases():
        name = f"{name} | {rows:,} x {columns}"
        if words and not any(word in name for word in words):
            continue
        data = make(rows, columns, np.random.default_rng(seed))
        if make in (hours, incidents) and columns:
            problem = problem.replace(known="x*")
        ku.replay(problem, data[:100])  # compile, or load what was compiled
        wall, cpu = typical(replay_seconds, problem, data)
        cells = [name, f"{wall:.2f} s", f"{1e6 * cpu / rows:,.0f} µs", "", "", ""]
        if not quick:
            if rows <= MOST_LIVE:
                step = typical(live_seconds, problem, data)
                cells[-3] = f"{1e6 * step / rows:,.0f} µs, {step / cpu:.1f}x"
                if rows >= FEWEST_STREAMED:
                    cells[-2] = f"{1e6 * stream_seconds(problem, data) / rows:,.0f} µs"
            cells[-1] = f"{typical(command_seconds, problem, data):.1f} s"
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true")
    main(**vars(parser.parse_args()))
