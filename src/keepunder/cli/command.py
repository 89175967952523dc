"""Runs a parsed command: reads, replays, writes and reports."""

import argparse
import json
import sys
from typing import Any

from keepunder.atomic import discard_drafts
from keepunder.cli import BAD_INPUT, LIMIT_EXCEEDED
from keepunder.cli.arguments import settings_of
from keepunder.cli.progress import progress_bar
from keepunder.problems import JOBS
from keepunder.problems.base import Problem
from keepunder.problems.formula import Formula
from keepunder.replaying import replay
from keepunder.run import Run
from keepunder.sweeping import Sweep, sweep, swept_settings
from keepunder.tables import check_output, read_table, write_table

_OPTIONS = ("state", "accept_revisions", "jobs", "scheduler")


def execute(arguments: argparse.Namespace) -> int:
    settings = settings_of(arguments)
    swept = swept_settings(JOBS[arguments.job], settings)
    problem = _problem(arguments, settings | {name: values[0] for name, values in swept.items()})
    _check_outputs(arguments)
    table = read_table(
        arguments.file, decimal=arguments.decimal, dates=arguments.dates, sheet=arguments.sheet
    )

    def publish(result: Run | Sweep) -> None:
        if arguments.out:
            if arguments.state:  # whose lock is held, so no other run of this job is writing
                discard_drafts(arguments.out)
            write_table(result.decisions, arguments.out)

    options: dict[str, Any] = {name: getattr(arguments, name) for name in _OPTIONS}
    options.update(swept)
    with progress_bar(problem, table) as progress:
        result = (sweep if swept else replay)(problem, table, publish=publish, progress=progress, **options)
    print(json.dumps(result.summary(), indent=2) if arguments.json else result.summary())
    if result.failures:
        name, reason = next(iter(result.failures.items()))
        print(
            f"keepunder: {len(result.failures):,} series failed, the first being {name}: {reason}",
            file=sys.stderr,
        )
        return BAD_INPUT
    return 0 if result.held else LIMIT_EXCEEDED


def _problem(arguments: argparse.Namespace, settings: dict[str, Any]) -> Problem:
    kind = JOBS[arguments.job]
    return Formula.from_file(arguments.problem, **settings) if kind is Formula else kind(**settings)


def _check_outputs(arguments: argparse.Namespace) -> None:
    """No output may be an input, or another output."""
    taken = [arguments.file, getattr(arguments, "problem", None)]
    for path, suffixes in ((arguments.state, ()), (arguments.out, None)):
        if path is not None:
            check_output(path, taken, suffixes)
            taken.append(path)
