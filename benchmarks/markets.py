"""The default portfolio on simulated markets: with no pattern, with a planted signal, and with a useless one.

    uv run benchmarks/markets.py [SEEDS]

Every rival is scaled with hindsight to meet the limit on volatility exactly.
"""

import sys

import numpy as np
import pandas as pd

import keepunder as ku

ROUNDS, ASSETS, LIMIT, DAYS = 4_000, 12, 0.006, 252
COMMON, OWN, PREMIUM = 0.009, 0.012, 3e-4


def market(rng, clustered):
    """One common factor, whose variance follows GARCH(1, 1) if it is `clustered`, and heavy tails."""
    shocks, variance = rng.standard_t(6, ROUNDS) / 1.5**0.5, 1.0
    for t in range(ROUNDS if clustered else 0):
        shocks[t] *= variance**0.5
        variance = 0.02 + 0.9 * variance + 0.08 * shocks[t] ** 2
    return PREMIUM + COMMON * shocks[:, None] + OWN * rng.standard_t(6, (ROUNDS, ASSETS)) / 1.5**0.5


def scores(rng, persistence):
    noise = pd.DataFrame(rng.normal(size=(ROUNDS + 200, ASSETS))).ewm(alpha=1 - persistence).mean()[200:]
    return (noise / noise.std()).to_numpy()


def net_returns(weights, returns, fee, every=1):
    held, net = np.zeros(ASSETS), np.empty(ROUNDS)
    for t in range(ROUNDS):
        now = held if t % every else weights[t]
        gross = 1 + now @ returns[t]
        net[t], held = gross * (1 - fee * np.abs(now - held).sum()) - 1, now * (1 + returns[t]) / gross
    return net


def growth_at_the_limit(weights_at, returns, fee, every=1):
    """`weights_at` gives the weights of a size, which is searched for."""
    size = 1.0
    for _ in range(6):
        net = net_returns(weights_at(size), returns, fee, every)
        size *= LIMIT / net.std()
    return DAYS * np.log1p(net).mean()


def volatility_target(returns, fee):
    recent = np.sqrt(pd.Series(returns.mean(axis=1) ** 2).ewm(alpha=0.06).mean().shift().fillna(1).to_numpy())
    equal = np.full(returns.shape, 1 / ASSETS)
    return growth_at_the_limit(
        lambda size: equal * (size * LIMIT / recent).clip(max=1)[:, None], returns, fee, 5
    )


def oracle(expected, returns, fee):
    """Long-only mean-variance weights from the true moments, traded at the best of several paces."""

    def weights_at(size):
        means = 0.1 * size * expected
        low, high = np.zeros((ROUNDS, 1)), means.max(axis=1, keepdims=True).clip(min=0)
        for _ in range(40):  # for the hurdle that the common risk, or else the budget, sets every asset
            hurdle = (low + high) / 2
            weights = (means - hurdle).clip(min=0) / OWN**2
            invested = weights.sum(axis=1, keepdims=True)
            too_low = (COMMON**2 * invested > hurdle) | (invested > 1)
            low, high = np.where(too_low, hurdle, low), np.where(too_low, high, hurdle)
        return weights

    paces = [(1, 1), (1, 5), (0.2, 1), (0.05, 1)] if fee else [(1, 1)]
    return max(
        growth_at_the_limit(
            lambda size, pace=pace: pd.DataFrame(weights_at(size)).ewm(alpha=pace).mean().to_numpy(),
            returns,
            fee,
            every,
        )
        for pace, every in paces
    )


def replayed(returns, fee, signals=None):
    run = ku.replay(ku.Portfolio(input="returns", volatility=LIMIT, fee=fee, signals=signals), returns)
    assert run.held
    return run.summary()["series"][0]["result"]


def shown(values):
    return f"{100 * np.mean(values):+.2f} ± {100 * np.std(values, ddof=1) / len(values) ** 0.5:.2f}"


def main(seeds=8):
    rngs = [np.random.default_rng(seed) for seed in range(int(seeds))]
    print("| no pattern | points a year ahead | turnover a year: mean, most | a useless signal adds |")
    for clustered, fee in ((False, 5e-4), (True, 5e-4), (True, 0.0)):
        leads, turnovers, costs = [], [], []
        for rng in rngs:
            returns = market(rng, clustered)
            own = replayed(returns, fee)
            leads.append(own["growth"] - volatility_target(returns, fee))
            turnovers.append(own["yearly_turnover"])
            costs.append(replayed(returns, fee, scores(rng, 0.9))["growth"] - own["growth"])
        traded = f"{np.mean(turnovers):.1f}, {max(turnovers):.1f}"
        name = f"{'clustered' if clustered else 'steady'} volatility, fee {fee:.2%}"
        print(
            f"| {name} | {shown(leads)} | {traded} | {shown(costs)} |",
            flush=True,
        )
    print("\n| planted signal | its worth to an oracle | gained | share |")
    for correlation, persistence, fee in (
        (0.05, 0.0, 0.0),
        (0.1, 0.0, 0.0),
        (0.05, 0.95, 5e-4),
        (0.1, 0.8, 5e-4),
    ):
        worths, gains = [], []
        for rng in rngs[: len(rngs) // 2]:
            signals = scores(rng, persistence)
            effect = correlation * OWN * np.vstack([np.zeros(ASSETS), signals[:-1]])
            returns = market(rng, False) + effect
            worths.append(oracle(PREMIUM + effect, returns, fee) - volatility_target(returns, fee))
            gains.append(replayed(returns, fee, signals)["growth"] - replayed(returns, fee)["growth"])
        name = f"correlation {correlation}, persistence {persistence}, fee {fee:.2%}"
        print(f"| {name} | {shown(worths)} | {shown(gains)} | {sum(gains) / sum(worths):.0%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
