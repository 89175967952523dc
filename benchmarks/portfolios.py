"""Portfolios and formulas beside universal-portfolios, skfolio and cvxpy, in one run.

    uv run --group peers benchmarks/portfolios.py [RELATIVES.csv]

With no file, it makes a market of the same shape as the classic NYSE set: 5,651 days of 36 stocks.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from timing import peak_megabytes, seconds

import keepunder as ku


def replay_seconds(problem, data):
    ku.replay(problem, data[:30])  # compile, or load what was compiled
    return seconds(ku.replay, problem, data)


def made_market(rounds, assets):
    rng = np.random.default_rng(0)
    own = rng.standard_t(5, (rounds + 1, assets)) * rng.uniform(0.008, 0.025, assets)
    return pd.DataFrame(np.exp(rng.normal(4e-4, 0.008, (rounds, 1)) + own[1:] - 0.05 * own[:-1])).add_prefix(
        "s"
    )


def universal_portfolios(relatives):
    """Its 50 nearest-neighbour experts, timed at seven evenly spread rounds and scaled to the whole run."""
    from universal.algos import BNN

    def one_round(t):
        past, even = relatives[:t], np.full(relatives.shape[1], 1 / relatives.shape[1])
        for window in range(1, 6):
            for share in np.linspace(0.02, 0.52, 10):
                BNN(window, int(share * t)).step(past.iloc[-1], even, past)

    rounds = ((np.arange(7) + 0.5) / 7 * len(relatives)).astype(int)
    return np.mean([seconds(one_round, t) for t in rounds]) * len(relatives)


def skfolio_fit(relatives, fits=15, **mandate):
    """The median time to find the best mean return under a CVaR limit on a year of days."""
    from skfolio import RiskMeasure
    from skfolio.optimization import MeanRisk, ObjectiveFunction

    budget = {"min_budget": 0, "max_budget": 1, "budget": None}
    model = MeanRisk(ObjectiveFunction.MAXIMIZE_RETURN, RiskMeasure.CVAR, max_cvar=0.02, **budget, **mandate)
    starts = np.linspace(0, len(relatives) - 252, fits).astype(int)
    return np.median([seconds(model.fit, relatives[start : start + 252] - 1) for start in starts])


def under_a_mandate(relatives, groups=20):
    """A round, and skfolio's fit, with a cap on each asset and a floor and a cap on each group."""
    members = {f"g{group:02}": list(relatives.columns[group::groups]) for group in range(groups)}
    bounds = {name: {"assets": assets, "min": 0.005, "max": 0.1} for name, assets in members.items()}
    problem = ku.Portfolio(input="relatives", cvar=0.02, max_weight=0.05, mandate={"groups": bounds})
    theirs = skfolio_fit(
        relatives,
        7,
        max_weights=0.05,
        groups={asset: [name] for name, assets in members.items() for asset in assets},
        linear_constraints=[f"{name} {bound}" for name in members for bound in (">= 0.005", "<= 0.1")],
    )
    return replay_seconds(problem, relatives) / len(relatives), theirs


def cvxpy_round(xs, experts):
    """One round's saddle points, each in a problem built once and solved from its sample's mean."""
    import cvxpy as cp

    y, mean = cp.Variable(), cp.Parameter()
    problem = cp.Problem(
        cp.Minimize(cp.square(y - mean) + 100 * cp.huber(cp.pos(y - 0.25))), [y >= 0, y <= 1]
    )

    def solve(x):
        mean.value = x
        problem.solve(cp.CLARABEL)

    return np.median([seconds(solve, x) for x in xs[:200]]) * experts


def compare(job, ours, peer, theirs):
    print(
        f"| {job} | {1e6 * ours:,.0f} µs | {peer} | {1e6 * theirs:,.0f} µs | {theirs / ours:,.0f}x |",
        flush=True,
    )


def main(path=None):
    warnings.simplefilter("ignore")  # the peers' own
    relatives = pd.read_csv(path) if path else made_market(5_651, 36)
    rounds, portfolio = len(relatives), ku.Portfolio(input="relatives")
    print("| job | a round | peer | a round | ratio |\n|---|---|---|---|---|")
    bnn = replay_seconds(portfolio.replace(method="bnn", cash=False), relatives)
    memory = peak_megabytes()
    compare(
        f"`bnn`, in {memory:.0f} MB",
        bnn / rounds,
        "universal-portfolios",
        universal_portfolios(relatives) / rounds,
    )
    for market in (relatives, made_market(2_000, 2), made_market(400, 500)):
        ours = replay_seconds(portfolio.replace(cvar=0.02), market) / len(market)
        compare(f"`--cvar 2%`, {market.shape[1]} assets", ours, "a skfolio fit", skfolio_fit(market, 7))
    ours, theirs = under_a_mandate(made_market(1_500, 100))
    compare("the same, 100 assets in 20 groups", ours, "a skfolio fit", theirs)
    xs = pd.DataFrame({"x": np.random.default_rng(0).random(100_000)})
    formula = ku.Formula(
        decision={"y": (0, 1)}, minimize="(y - x)**2", subject_to=["y <= 0.25"], method="mha"
    )
    ku.replay(formula, xs[:30])
    began = time.process_time()
    experts = len(ku.replay(formula, xs).records[0].weights)
    ours = (time.process_time() - began) / len(xs)
    compare("`mha` on a scalar formula, CPU time", ours, "cvxpy", cvxpy_round(xs.x, experts))


if __name__ == "__main__":
    main(*sys.argv[1:])
