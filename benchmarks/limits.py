"""How often a CVaR limit holds without a stated worst case, and how much of it is used, on seeded markets.

uv run benchmarks/limits.py [RUNS_FOR_EACH_CELL] [FIRST_SEED]
"""

import sys

import numpy as np

import keepunder as ku

LIMIT, ASSETS = 0.02, 4
LENGTHS = (500, 1_000, 2_000, 5_000, 20_000)


def heavy_tails(rng, rounds):
    return rng.standard_t(3, (rounds, 1 + ASSETS)) / np.sqrt(3), np.ones(rounds)


def volatility_clusters(rng, rounds):
    shocks, variance = rng.standard_t(6, (rounds, 1 + ASSETS)) / np.sqrt(1.5), np.ones(rounds)
    for t in range(1, rounds):  # GARCH(1, 1) on the common shock
        variance[t] = 0.02 + variance[t - 1] * (0.88 + 0.1 * shocks[t - 1, 0] ** 2)
    return shocks, np.sqrt(variance)


def change_of_regime(rng, rounds):
    calm = np.arange(rounds) < rng.uniform(0.2, 0.95) * rounds
    return rng.normal(size=(rounds, 1 + ASSETS)), np.where(calm, 1.0, 2.5)


def long_slack_spell(rng, rounds):
    slack = np.arange(rounds) < rng.uniform(0.4, 0.7) * rounds
    return rng.normal(size=(rounds, 1 + ASSETS)), np.where(slack, 0.2, 1.5)


def market(kind, seed, rounds):
    """Returns that pay for risk, and whose CVaR is well above the limit outside a slack spell."""
    shocks, volatility = kind(np.random.default_rng(seed), rounds)
    return 0.02 * volatility[:, None] * (0.06 + 0.75 * shocks[:, :1] + 0.66 * shocks[:, 1:]).clip(-15, 15)


def main(runs=10, seed=0):
    kinds = (heavy_tails, volatility_clusters, change_of_regime, long_slack_spell)
    used = np.empty((len(kinds), len(LENGTHS), runs))
    for number, (kind, length, run) in enumerate(np.ndindex(used.shape)):
        returns = market(kinds[kind], seed + number, LENGTHS[length]).clip(-0.9)
        result = ku.replay(ku.Portfolio(cvar=LIMIT, input="returns"), returns)
        used[kind, length, run] = result.limits.realised[0] / LIMIT
    print(f"{'held, and mean use':22}" + "".join(f"{length:>14,}" for length in LENGTHS))
    for kind, rows in zip(kinds, used, strict=True):
        cells = "".join(f"{(row <= 1).sum():>6}/{runs} {row.mean():4.0%}" for row in rows)
        print(f"{kind.__name__.replace('_', ' '):22}{cells}")
    long = used[:, np.array(LENGTHS) >= 5_000]
    print(
        f"Held in {(used <= 1).mean():.1%} of {used.size} runs; the worst used {used.max():.1%} of its limit."
    )
    print(f"From 5,000 rounds, {long.mean():.1%} of the limit was used on average.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
