"""Every benchmark in turn, each in a fresh process. Leave both cores to it.

uv run --group peers benchmarks/everything.py [RELATIVES.csv]
"""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    for script, *words in (
        ["portfolios.py", *sys.argv[1:]],
        ["markets.py", "24"],
        ["limits.py"],
        ["budgets.py", "30", "100"],
        ["streams.py"],
        ["tails.py"],
        ["panels.py"],
        ["replenishment.py"],
        ["alarms.py"],
        ["service.py"],
        ["matrix.py"],
        ["scaling.py"],
        ["history.py"],
        ["daily.py"],
        ["startup.py", "--cold"],
    ):
        print(f"\n## {script} {' '.join(words)}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).parent / script, *words], check=True)
