"""How often a binding limit holds without a stated worst case, and how much of it is used, for seeded series.

uv run benchmarks/budgets.py [RUNS_FOR_EACH_CELL] [FIRST_SEED] [CASE...]
"""

import sys

import numpy as np

import keepunder as ku

LENGTHS = (100, 1_000, 3_000)


def readings(rng, rounds):
    """A daily cycle, with errors whose tails and changing size differ from run to run."""
    size, cycle = np.zeros(rounds), np.sin(2 * np.pi * np.arange(rounds) / 24)
    for t, shock in enumerate(rng.normal(0, rng.uniform(0, 0.1), rounds - 1)):
        size[t + 1] = 0.95 * size[t] + shock
    return {"y": 50 + 10 * cycle + np.exp(size) * rng.standard_t(rng.choice([3, 6, 30]), rounds)}


def demand(rng, rounds):
    """Overdispersed counts with a weekly pattern, from 10 to 300 a day."""
    means = 10 * 30 ** rng.random() * np.resize(rng.uniform(0.6, 1.4, 7), rounds)
    return {"y": rng.poisson(means * rng.gamma(12, 1 / 12, rounds))}


def staffing(**settings):
    return ku.Formula(
        decision={"staff": (0, 2_000)},
        minimize="staff",
        subject_to=["max(y - staff, 0) <= 1"],
        safe={"staff": 2_000},
        **settings,
    )


CASES = {
    "coverage 80%": (ku.Interval(coverage=0.8), readings),
    "coverage 90%": (ku.Interval(coverage=0.9), readings),
    "coverage 90%, delay 24": (ku.Interval(coverage=0.9, delay=24), readings),
    "stock-outs 5%": (ku.Stock(stockouts=0.05), demand),
    "fill rate 95%": (ku.Stock(fill_rate=0.95), demand),
    "fill rate 98%, delay 7": (ku.Stock(fill_rate=0.98, delay=7), demand),
    "solve": (staffing(), demand),
    "solve, delay 48": (staffing(delay=48), demand),
}


def used(problem, data):
    """The share of its limit that a run used."""
    return ku.replay(problem, data).records[0].figures[0, 0] / problem.limits[0].bound


def main(runs=40, seed=0, *words):
    print(f"{'held, and mean use':26}" + "".join(f"{length:>14,}" for length in LENGTHS))
    seeds = range(int(seed), int(seed) + int(runs))
    for name, (problem, make) in CASES.items():
        if not words or any(word in name for word in words):
            rows = [
                [used(problem, make(np.random.default_rng([each, n]), n)) for each in seeds] for n in LENGTHS
            ]
            cells = "".join(f"{(row <= 1).sum():>6}/{runs} {row.mean():4.0%}" for row in np.array(rows))
            print(f"{name:26}{cells}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
