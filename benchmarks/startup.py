"""How long the command line takes on the small example files: for help, at first, and from then on.

python benchmarks/startup.py [--cold]    --cold also times each job's first run, from an empty cache
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import seconds

EXAMPLES = Path(__file__).parent.parent / "examples"
COMMANDS = (
    "--help",
    "portfolio prices.csv --cvar 2%",
    "solve demand.csv --problem problem.toml",
    "alarm weather.csv --target rain --false-alarms 5% --past temp_max,wind",
    "interval weather.csv --target temp_max --coverage 90%",
    "stock demand.csv --target lamb --stockouts 5%",
    "interval sales.csv --by item --target sold --horizon 4 --overall",
    "replenish sales.csv --by item --target sold --known promo --lead-time 2 --fill-rate 95% --overall",
)


def run(command, **environment):
    words = [sys.executable, "-m", "keepunder", *command.split()]
    subprocess.run(words, cwd=EXAMPLES, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    for command in COMMANDS:
        name = command.split()[0] + " of a panel" * ("--by" in command)
        line = f"{name}: {sorted(seconds(run, command) for _ in range(4))[1]:.2f} s"
        if "--cold" in sys.argv and command != "--help":
            with tempfile.TemporaryDirectory() as empty:
                line += f", and {seconds(run, command, NUMBA_CACHE_DIR=empty):.0f} s at first"
        print(line, flush=True)
