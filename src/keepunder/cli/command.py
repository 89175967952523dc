"""Runs a parsed command: reads, replays, writes and reports."""

import argparse
import json

from keepunder.cli.arguments import settings_of
from keepunder.cli.progress import progress_bar
from keepunder.problems import JOBS
from keepunder.problems.base import Problem
from keepunder.problems.formula import Formula
from keepunder.replaying import replay
from keepunder.tables import check_output, read_table, write_table

LIMIT_EXCEEDED = 3


def execute(arguments: argparse.Namespace) -> int:
    problem = _problem(arguments)
    if arguments.out:
        check_output(arguments.out, [arguments.file, getattr(arguments, "problem", None)])
    table = read_table(
        arguments.file, decimal=arguments.decimal, dates=arguments.dates, sheet=arguments.sheet
    )
    with progress_bar(problem, table) as progress:
        run = replay(problem, table, progress=progress)
    if arguments.out:
        write_table(run.decisions, arguments.out)
    print(json.dumps(run.summary(), indent=2) if arguments.json else run.summary())
    return 0 if run.held else LIMIT_EXCEEDED


def _problem(arguments: argparse.Namespace) -> Problem:
    kind, settings = JOBS[arguments.job], settings_of(arguments)
    return Formula.from_file(arguments.problem, **settings) if kind is Formula else kind(**settings)
