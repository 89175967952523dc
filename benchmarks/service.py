"""Decisions a second through `--stream`: with a state, and each with an id, ten columns and an outcome.

python benchmarks/service.py [--rounds N] [--seed N]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from alarms import smooth
from timing import stream_options

JOBS = {"alarm": "incident --false-alarms 5%", "interval": "truth --coverage 90%"}


def requests(data, target: str) -> bytes:
    lines = []
    for t, (known, outcome) in enumerate(
        zip(data.filter(like="x").to_dict("records"), data[target], strict=True)
    ):
        lines += [{"id": t, "known": known}, {"id": t, "outcome": outcome}]
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def serve(job: str, data) -> tuple[float, float]:
    """The process's wall and CPU time."""
    target, *limit = JOBS[job].split()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").write_bytes(requests(data, target))
        words = [sys.executable, "-m", "keepunder", job, "--stream", *limit, "--state", folder / "state"]
        began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        with (folder / "in").open() as lines, (folder / "out").open("w") as replies:
            subprocess.run(words, stdin=lines, stdout=replies, stderr=subprocess.DEVNULL, check=False)
        wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        assert (folder / "out").read_text().count('"observed"') == len(data)
    return wall, sum(after[:2]) - sum(before[:2])


if __name__ == "__main__":
    rounds, generator = stream_options(__doc__)
    data = smooth(2 * rounds, generator)
    print("| job | decisions a second, by wall time | by CPU time |\n|---|---|---|")
    for job in JOBS:
        serve(job, data[:1000])  # compile
        start, whole = serve(job, data[:1000]), serve(job, data)  # the difference leaves out the start-up
        speeds = (
            f"{(len(data) - 1000) / (all_ - first):,.0f}" for first, all_ in zip(start, whole, strict=True)
        )
        print(f"| {job} | {' | '.join(speeds)} |", flush=True)
