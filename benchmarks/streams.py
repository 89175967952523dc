"""Intervals and stock beside LightGBM with residual neighbours and ACI, and MAPIE's ACI, on one core.

python benchmarks/streams.py [--rounds N] [--seed N]
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import stream_options, timed

import keepunder as ku

EXAMPLES = Path(__file__).parent.parent / "examples"
TAIL = 0.05  # on each side of an interval, and above an order
MAPIE_ROWS = 1000  # it is timed on this many
TREES = {"n_estimators": 100, "learning_rate": 0.1, "num_leaves": 15, "n_jobs": 1, "verbose": -1}


class Stream(NamedTuple):
    name: str
    job: str
    data: pd.DataFrame  # the target is `y`
    known: list[str]
    seasons: list[int]  # for the peers: keepunder is told none
    best: np.ndarray | None = None  # the true quantiles, rounds x sides


def load(rounds: int, rng: np.random.Generator) -> Stream:
    """Hourly load: a daily shape that is flatter at weekends, a U in temperature, and noise that lingers."""
    times, t = pd.date_range("1990-01-01", periods=rounds, freq="h"), np.arange(rounds)
    weather = pd.Series(rng.normal(size=rounds)).ewm(alpha=0.02).mean().to_numpy()
    heat = 10 * np.sin(t * 2 * np.pi / 8766) + 40 * weather
    shape = np.sin(t * 2 * np.pi / 24) + 0.5 * np.cos(t * 2 * np.pi / 8)
    mean = 100 + np.where(times.dayofweek > 4, 10, 25) * shape + 0.1 * heat**2
    deviation = 2.5 + shape
    shocks = deviation * rng.normal(size=rounds)
    y = mean + 5 * pd.Series(np.r_[0, shocks]).ewm(alpha=0.2, adjust=False).mean().to_numpy()[1:]
    best = (y - shocks)[:, None] + np.outer(deviation, [-1, 1]) * NormalDist().inv_cdf(1 - TAIL)
    return Stream(
        "hourly load",
        "interval",
        pd.DataFrame({"time": times, "heat": heat, "y": y}),
        ["heat"],
        [24, 168],
        best,
    )


def bends(rounds: int, rng: np.random.Generator) -> Stream:
    """A threshold autoregression whose noise grows after large moves."""
    y, mean, deviation = np.zeros(rounds), np.zeros(rounds), np.ones(rounds)
    for t in range(2, rounds):
        mean[t] = 0.8 * y[t - 1] + 0.5 if y[t - 2] < 0.5 else -0.6 * y[t - 1]
        deviation[t] = 0.3 + 0.3 * abs(y[t - 1] - y[t - 2])
        y[t] = mean[t] + deviation[t] * rng.normal()
    best = mean[:, None] + np.outer(deviation, [-1, 1]) * NormalDist().inv_cdf(1 - TAIL)
    return Stream("thresholds", "interval", pd.DataFrame({"y": y}), [], [], best)


def shop(rounds: int, rng: np.random.Generator) -> Stream:
    """Hourly sales that grow and wander, with promotions."""
    times, promo = pd.date_range("1990-01-01", periods=rounds, freq="h"), rng.random(rounds) < 0.1
    level = np.exp(np.linspace(0, 1, rounds) + 0.005 * rng.normal(size=rounds).cumsum())
    mean = (
        level * rng.uniform(5, 50, 24)[times.hour] * rng.uniform(0.7, 1.3, 7)[times.dayofweek] * (1 + promo)
    )
    noise = rng.gamma(20, 1 / 20, rounds)
    data = pd.DataFrame({"time": times, "promo": 1 * promo, "y": mean * noise})
    return Stream(
        "hourly sales", "stock", data, ["promo"], [24, 168], mean[:, None] * np.quantile(noise, 1 - TAIL)
    )


def streams(rounds: int, rng: np.random.Generator) -> Iterator[Stream]:
    yield from (make(rounds, rng) for make in (load, bends, shop))
    for name, job, file, target, known in (
        ("Seattle's daily high", "interval", "weather.csv", "temp_max", []),
        ("a restaurant's lamb", "stock", "demand.csv", "lamb", ["is_holiday", "is_closed"]),
    ):
        data = pd.read_csv(EXAMPLES / file, parse_dates=["date"]).rename(
            columns={"date": "time", target: "y"}
        )
        yield Stream(name, job, data[["time", "y", *known]], known, [7])


def problem_of(stream: Stream) -> ku.Problem:
    if stream.job == "stock":
        return ku.Stock(target="y", known=stream.known, stockouts=TAIL)
    return ku.Interval(target="y", known=stream.known, coverage=1 - 2 * TAIL)


def by_keepunder(stream: Stream) -> np.ndarray:
    decisions = ku.replay(problem_of(stream), stream.data).decisions[: len(stream.data)]
    return decisions[["order"] if stream.job == "stock" else ["lower", "upper"]].to_numpy()


def inputs_of(stream: Stream) -> np.ndarray:
    data, lags = stream.data, [1, 2, 3, *(season + extra for season in stream.seasons for extra in (0, 1))]
    columns = [data.y.shift(lag).fillna(0) for lag in lags] + [data[name] for name in stream.known]
    return np.column_stack(columns + ([data.time.dt.hour, data.time.dt.dayofweek] if "time" in data else []))


def by_lightgbm(stream: Stream) -> np.ndarray:
    """100 trees, refitted 40 times on up to 15,000 rows, plus a quantile of the 100 nearest past residuals.

    Rounds are near in their forecast and last value. The quantile's level follows Gibbs and Candès (2021).
    """
    import lightgbm

    inputs, y, step = inputs_of(stream), stream.data.y.to_numpy(float), len(stream.data) // 40
    centres = np.zeros(len(y))
    for now in range(step, len(y), step):
        past = slice(max(0, now - 15_000), now)
        model = lightgbm.LGBMRegressor(**TREES).fit(inputs[past], y[past])
        centres[now : now + step] = model.booster_.predict(inputs[now : now + step], num_threads=1)
    sides = np.array([1] if stream.job == "stock" else [-1, 1])
    bounds, residuals, level = np.full((len(y), len(sides)), np.nan), y - centres, TAIL
    for t in range(step + 10, len(y)):
        past = slice(max(step, t - 2048), t)
        distances = (centres[past] - centres[t]) ** 2 + (inputs[past, 0] - inputs[t, 0]) ** 2
        count = min(100, len(distances))
        nearest = np.sort(residuals[past][np.argpartition(distances, count - 1)[:count]])
        depth = min(max(round(level * count) - 1, 0), count // 2)
        bounds[t] = centres[t] + nearest[np.where(sides > 0, -1 - depth, depth)]
        level += 0.005 * (TAIL - (sides * (y[t] - bounds[t]) > 0).mean())
    return bounds


def by_mapie(stream: Stream) -> np.ndarray:
    """MAPIE's ACI around the same trees, fitted once, on the last rows only."""
    import lightgbm
    from mapie.regression import TimeSeriesRegressor

    inputs, y = inputs_of(stream), stream.data.y.to_numpy(float)
    first = len(y) - MAPIE_ROWS
    trees = lightgbm.LGBMRegressor(**TREES).fit(inputs[: first - 500], y[: first - 500])
    model = TimeSeriesRegressor(trees, method="aci", cv="prefit")
    model.fit(inputs[first - 500 : first], y[first - 500 : first])
    bounds, level = np.full((len(y), 2), np.nan), 1 - 2 * TAIL
    for t in range(first, len(y)):
        row, outcome = inputs[t : t + 1], y[t : t + 1]
        bounds[t] = model.predict(row, confidence_level=level, allow_infinite_bounds=True)[1].ravel()
        model.adapt_conformal_inference(row, outcome, gamma=0.005, confidence_level=level)
    return bounds


def score(stream: Stream, bounds: np.ndarray) -> tuple[float, float]:
    """The Winkler score or pinball loss, and the share of misses, after the first tenth of the rows."""
    sides = np.array([1] if stream.job == "stock" else [-1, 1])
    short = (sides * (stream.data.y.to_numpy()[:, None] - bounds))[len(bounds) // 10 :]
    pinball = np.maximum((1 - TAIL) * short, -TAIL * short).sum(axis=1).mean()
    return pinball / (1 if stream.job == "stock" else TAIL), (short > 0).any(axis=1).mean()


def compare(rounds: int, rng: np.random.Generator) -> None:
    print("| stream | job | method | loss | missed | rows a second |\n|---|---|---|---|---|---|")
    for stream in streams(rounds, rng):
        lines = [] if stream.best is None else [("best possible", stream.best, "")]
        for method, decide in (("keepunder", by_keepunder), ("LightGBM", by_lightgbm)):
            bounds, seconds = timed(decide, stream)
            lines.append((method, bounds, f"{len(bounds) / seconds:,.0f}"))
        for method, bounds, speed in lines:
            loss, missed = score(stream, bounds)
            print(
                f"| {stream.name} | {stream.job} | {method} | {loss:.4g} | {missed:.2%} | {speed} |",
                flush=True,
            )
        if stream.job == "interval" and len(stream.data) >= 2 * MAPIE_ROWS:
            print(
                f"| {stream.name} | interval | MAPIE | | | {MAPIE_ROWS / timed(by_mapie, stream)[1]:,.0f} |"
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' own
    rounds, generator = stream_options(__doc__)
    for method in (by_keepunder, by_lightgbm):  # compile, or load what was compiled
        method(load(500, generator))
    for each in streams(500, np.random.default_rng(0)):  # other columns need other kernels
        by_keepunder(each)
    compare(rounds, generator)
