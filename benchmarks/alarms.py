"""Alarms on simulated streams, beside LightGBM with an adaptive conformal threshold, on one core.

python benchmarks/alarms.py [--rounds N] [--seed N]
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from timing import stream_options, timed

import keepunder as ku

LIMIT = 0.05
PROBLEM = ku.Alarm(target="incident", known="x*", false_alarms=LIMIT)


def stream(cells: np.ndarray, log_odds: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    labels = 1 * (rng.logistic(size=len(cells)) < log_odds)
    return pd.DataFrame(cells).add_prefix("x").assign(incident=labels, truth=log_odds)


def smooth(rounds: int, rng: np.random.Generator) -> pd.DataFrame:
    x = rng.normal(size=(rounds, 10))
    return stream(x, 1.5 * x[:, 0] - x[:, 1] + 0.7 * x[:, 2] ** 2 + x[:, 3] * x[:, 4] - 4, rng)


def streams(rounds: int, rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "smooth", smooth(rounds, rng)
    x, turn = rng.normal(size=(rounds, 10)), np.arange(rounds) / 2000
    a, b, c, d = x[:, :4].T
    yield "thresholds", stream(x, 3 * ((a > 0.5) & (b < 0)) + 3 * (c > 1.5) + 2 * (d < -1) - 4, rng)
    yield "drifting", stream(x, 2.5 * (np.cos(turn) * a + np.sin(turn) * b) + c - 2, rng)
    yield "rare (0.5%)", stream(x, 1.5 * a + 1.2 * b + 0.5 * c**2 - 8, rng)
    glitches = rng.choice([1, 1e9, np.nan], x.shape, p=[0.98, 0.01, 0.01])
    yield "skewed, with glitches", stream(np.exp(2 * x) * glitches, 1.5 * a - 1.5 * b - 3, rng)
    x = rng.normal(size=(rounds // 4, 100))
    yield "100 columns", stream(x, (1.5 + 1.2 * abs(x[:, 77])) * x[:, 3] - x[:, 40] - 3, rng)


def by_keepunder(data: pd.DataFrame) -> np.ndarray:
    return ku.replay(PROBLEM, data).decisions.alarm.to_numpy()


def by_lightgbm(data: pd.DataFrame) -> np.ndarray:
    """100 trees on the columns and three past labels, refitted 40 times on up to 15,000 rows.

    The cut is a quantile of the last 500 quiet scores, whose level follows Gibbs and Candès (2021).
    """
    import lightgbm

    labels, step = data.incident.to_numpy(), len(data) // 40
    inputs = np.column_stack([data.filter(like="x"), *(data.incident.shift(lag) for lag in (1, 2, 3))])
    settings = {
        "objective": "binary",
        "learning_rate": 0.05,
        "num_leaves": 15,
        "num_threads": 1,
        "verbose": -1,
    }
    scores = np.zeros(len(data))
    for now in range(step, len(data), step):
        past = slice(max(0, now - 15_000), now)
        model = lightgbm.train(settings, lightgbm.Dataset(inputs[past], labels[past]), 100)
        scores[now : now + step] = model.predict(inputs[now : now + step], num_threads=1)
    alarms, quiet, count, level = np.zeros(len(data), int), np.ones(500), 0, LIMIT
    for t in range(step, len(data)):
        rank = min(max(int((1 - level) * len(quiet)), 0), len(quiet) - 1)
        alarms[t] = level > 0 and scores[t] > np.partition(quiet, rank)[rank]
        if labels[t] == 0:
            quiet[count % len(quiet)], count = scores[t], count + 1
            level += 0.005 * (LIMIT - alarms[t])
    return alarms


def by_the_truth(data: pd.DataFrame) -> np.ndarray:
    """The best possible: a cut on the true odds, with ties broken at random."""
    odds = data.truth + 1e-9 * np.random.default_rng(0).random(len(data))
    return (odds > odds[data.incident == 0].quantile(1 - LIMIT)).to_numpy()


def compare(rounds: int, rng: np.random.Generator) -> None:
    print("| stream | method | missed | false alarms | rows a second |\n|---|---|---|---|---|")
    for name, data in streams(rounds, rng):
        incident, scored = data.incident == 1, data.index >= len(data) // 10
        for method, decide in (
            ("best possible", by_the_truth),
            ("keepunder", by_keepunder),
            ("LightGBM", by_lightgbm),
        ):
            alarms, seconds = timed(decide, data)
            speed = "" if decide is by_the_truth else f"{len(data) / seconds:,.0f}"
            missed, false = 1 - alarms[incident & scored].mean(), alarms[~incident].mean()
            print(f"| {name} | {method} | {missed:.1%} | {false:.2%} | {speed} |", flush=True)


def limits_held(rng: np.random.Generator, runs: int = 40) -> None:
    """Of a floor, what is used is the share of the errors that it allows."""
    print("\n| limit | rows | held | used |\n|---|---|---|---|")
    for name, value in (("false_alarms", 0.05), ("alarm_rate", 0.1), ("precision", 0.6), ("recall", 0.9)):
        for rounds in (1000, 5000):
            ends = pd.concat(
                ku.replay(PROBLEM, smooth(rounds, rng), **{"false_alarms": None, name: value}).limits
                for _ in range(runs)
            )
            used = ((ends.floor - ends.realised) / (ends.floor - ends.limit)).mean()
            print(
                f"| {name} {value:.0%} | {rounds:,} | {ends.held.sum()} of {runs} | {used:.0%} |", flush=True
            )


if __name__ == "__main__":
    rounds, generator = stream_options(__doc__)
    by_keepunder(smooth(500, generator))  # compile, or load what was compiled
    compare(rounds, generator)
    limits_held(generator)
