"""Whether ten times the rows take ten times as long under default settings, and in how much memory.

python benchmarks/scaling.py
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from matrix import hours, incidents, market, needs, tracker
from timing import peak_megabytes, timed

import keepunder as ku

CASES = (  # the problem, the maker of its data, and the rows and columns of the larger run
    (ku.Portfolio(cvar=0.02), market, 500_000, 2),
    (ku.Alarm(target="y", known="x*"), incidents, 1_000_000, 10),
    (ku.Interval(target="y", known="x*"), hours, 1_000_000, 3),
    (ku.Stock(target="y", known="x*", stockouts=0.05), hours, 1_000_000, 3),
    (tracker(1, "({y} - {x})**2", "{y} <= 0.4"), needs, 1_000_000, 1),
)


def measure(problem, make, rows, columns):
    data = make(rows, columns, np.random.default_rng(0))
    ku.replay(problem, data[:100])  # compile, or load what was compiled
    small, large = (timed(ku.replay, problem, data[:count])[1] for count in (rows // 10, rows))
    return f"| {problem.job} | {rows:,} x {columns} | {large / small:.1f}x | {peak_megabytes():,.0f} MB |"


if __name__ == "__main__":
    print("| job | rows x columns | CPU time over a tenth's | peak memory |\n|---|---|---|---|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for case in CASES:
            print(fresh.submit(measure, *case).result(), flush=True)
