"""How often a one-sided 99.9% bound holds on 3,000 values, and what it costs, on seeded streams.

uv run benchmarks/tails.py [RUNS] [FIRST_SEED]
"""

import sys

import numpy as np

import keepunder as ku

ROUNDS, COVERAGE = 3000, 0.999
LAWS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "Student's t, 3 degrees": lambda rng, size: rng.standard_t(3, size),
    "Student's t, 2 degrees": lambda rng, size: rng.standard_t(2, size),
    "log-normal": lambda rng, size: rng.lognormal(size=size),
    "Pareto, index 2.5": lambda rng, size: rng.pareto(2.5, size),
}


def main(runs=40, seed=0):
    print("| noise | held | mean misses | median bound, over the true quantile |\n|---|---|---|---|")
    for name, draw in LAWS.items():
        held, misses, bounds = 0, [], []
        for run in range(runs):
            noise = draw(np.random.default_rng(seed + run), ROUNDS)
            result = ku.replay(ku.Interval(coverage=COVERAGE, side="upper"), {"y": 100 + noise})
            upper = result.decisions.upper.to_numpy()[:ROUNDS] - 100
            held += result.held
            misses.append((noise > upper).sum())
            bounds.append(np.nanmedian(upper))
        truth = np.quantile(draw(np.random.default_rng(seed), 4_000_000), COVERAGE)
        print(
            f"| {name} | {held} of {runs} | {np.mean(misses):.2f} | {np.median(bounds) / truth:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
