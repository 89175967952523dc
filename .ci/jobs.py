"""Replays a few rows of each job. `.ci/run` does so with other settings and libraries than the tests have."""

import sys
import tempfile
import warnings
from pathlib import Path

from keepunder.cli import BAD_INPUT, main

EXAMPLES = Path(__file__).parents[1] / "examples"
JOBS = {
    "portfolio": ("prices.csv", "--cvar", "2%", "--fee", "0.1%"),
    "alarm": ("weather.csv", "--target", "rain", "--false-alarms", "10%", "--past", "temp_max,wind"),
    "interval": ("weather.csv", "--target", "temp_max", "--coverage", "90%"),
    "stock": ("demand.csv", "--target", "steak", "--stockouts", "5%", "--fill-rate", "98%"),
    "interval panel": ("weather.csv", "--target", "temp_max,temp_min,wind", "--horizon", "3", "--overall"),
    "stock panel": ("demand.csv", "--target", "lamb,steak", "--stockouts", "10%", "--every", "month"),
    "replenish": ("demand.csv", "--target", "lamb,steak", "--lead-time", "2", "--fill-rate", "95%"),
    "solve": ("demand.csv", "--problem", str(EXAMPLES / "problem.toml")),
}


def replay(job: str, rows: int, folder: Path) -> None:
    """Two runs with a state, each with every kind of output."""
    name, *options = JOBS[job]
    lines = (EXAMPLES / name).read_text().splitlines(keepends=True)
    outputs = {"--state": "state", "--out": "out.xlsx", "--report": "report.html"}
    options += [word for flag, file in outputs.items() for word in (flag, str(folder / file))]
    for count in (rows - 3, rows):
        (folder / name).write_text("".join(lines[: count + 1]))
        if main([job.split()[0], str(folder / name), *options]) == BAD_INPUT:
            sys.exit(f"{job} failed")


if __name__ == "__main__":
    for category in DeprecationWarning, FutureWarning:
        warnings.filterwarnings("error", category=category, module="keepunder")
    rows, *jobs = sys.argv[1:]
    for job in jobs or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            replay(job, int(rows), Path(folder))
