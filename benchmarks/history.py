"""What a round of `mha` costs as the history grows, where its samples must be read row by row.

python benchmarks/history.py
"""

import numpy as np
from matrix import market, needs, tracker
from timing import timed

import keepunder as ku

LENGTHS, TIMED, MEMORY = (1_000, 3_000, 9_000), 300, 1_000
CASES = (
    ("solve, kinked", tracker(1, "abs({y} - {x})", "max({x} - {y}, 0) <= 0.03"), needs, 1),
    ("portfolio, CVaR", ku.Portfolio(cvar=0.02), market, 10),
)


def microseconds(problem, data):
    """Of CPU for a live step, just after each of the lengths."""
    agent, done = ku.Agent(problem), 0
    rows = data.drop(columns="time", errors="ignore")

    def steps(outcomes):
        for outcome in outcomes:
            agent.decide()
            agent.observe(outcome)

    for length in LENGTHS:
        agent.replay(rows[done:length])
        steps(rows[length : length + 1].to_numpy())  # the first step loads its compiled code
        done = length + 1 + TIMED
        yield 1e6 * timed(steps, rows[length + 1 : done].to_numpy())[1] / TIMED


if __name__ == "__main__":
    print("| job | memory |", " | ".join(f"after {length:,} rounds" for length in LENGTHS), "|")
    print("|---" * (2 + len(LENGTHS)) + "|")
    for name, problem, make, columns in CASES:
        data = make(LENGTHS[-1] + 1 + TIMED, columns, np.random.default_rng(0))
        for memory in (MEMORY, None):
            costs = microseconds(problem.replace(method="mha", memory=memory), data)
            print(
                f"| {name} | {memory or 'all'} |",
                " | ".join(f"{cost:,.0f} µs" for cost in costs),
                "|",
                flush=True,
            )
