"""Runs a parsed command: reads, replays, writes and reports."""

import argparse
import contextlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keepunder.atomic import discard_drafts
from keepunder.cli import BAD_INPUT, LIMIT_EXCEEDED
from keepunder.cli.arguments import settings_of
from keepunder.cli.progress import progress_bar
from keepunder.cli.stream import serve
from keepunder.errors import SettingError
from keepunder.problems import JOBS
from keepunder.problems.base import Problem
from keepunder.problems.formula import Formula
from keepunder.results.summary import Summary
from keepunder.running.agent import Agent, load
from keepunder.running.replay import replay
from keepunder.running.run import Run, Sweep
from keepunder.running.sweep import sweep, swept_settings
from keepunder.state.file import locked
from keepunder.tables import Table, check_output, read_table, write_table

_OPTIONS = ("state", "accept_revisions", "accept_settings", "jobs", "scheduler")


def execute(arguments: argparse.Namespace) -> int:
    settings = settings_of(arguments)
    swept = swept_settings(JOBS[arguments.job], settings)
    problem = _problem(arguments, settings | {name: values[0] for name, values in swept.items()})
    _check_outputs(arguments)
    _check_showing(arguments, bool(swept))
    extras: dict[str, Summary] = {}

    def publish(result: Run | Sweep) -> None:
        if isinstance(result, Run) and arguments.explain is not None:
            extras["explanation"] = result.explain(arguments.explain, series=arguments.series).summary()
        if arguments.report:
            result.plot(arguments.report, **({"series": arguments.series} if arguments.series else {}))
        if arguments.out:
            if arguments.state:  # whose lock is held, so no other run of this job is writing
                discard_drafts(arguments.out)
            write_table(result.decisions, arguments.out)
        if isinstance(result, Run) and getattr(arguments, "trades", None):
            write_table(result.trades, arguments.trades)

    if arguments.stream:
        if swept or arguments.file == "-":
            raise SettingError(
                "--stream takes one value for each setting, and standard input for its requests"
            )
        return _serve(problem, arguments, publish, extras)
    table = _table(arguments)
    options: dict[str, Any] = {name: getattr(arguments, name) for name in _OPTIONS}
    options.update(swept)
    with progress_bar(problem, table) as progress:
        result = (sweep if swept else replay)(problem, table, publish=publish, progress=progress, **options)
    print(_summary(result, extras, arguments.json))
    if result.failures:
        name, reason = next(iter(result.failures.items()))
        print(
            f"keepunder: {len(result.failures):,} series failed, the first being {name}: {reason}",
            file=sys.stderr,
        )
        return BAD_INPUT
    return 0 if result.held else LIMIT_EXCEEDED


def _serve(
    problem: Problem,
    arguments: argparse.Namespace,
    publish: Callable[[Run], None],
    extras: dict[str, Summary],
) -> int:
    """Standard output has the replies, so the summary goes to standard error."""
    state = arguments.state
    with (
        locked(f"{state}.stream") if state else contextlib.nullcontext()
    ):  # a save takes the state's own lock
        if state and Path(state).exists():
            agent = load(state, problem, accept_settings=arguments.accept_settings)
        else:
            agent = Agent(problem)
        if arguments.file and not agent.rounds:
            agent.replay(_table(arguments))
        serve(agent, state)
        if not agent.rounds:
            return 0
        publish(run := agent.run())
    print(_summary(run, extras, arguments.json), file=sys.stderr)
    return 0 if run.held else LIMIT_EXCEEDED


def _table(arguments: argparse.Namespace) -> Table:
    return read_table(arguments.file, decimal=arguments.decimal, dates=arguments.dates, sheet=arguments.sheet)


def _summary(result: Run | Sweep, extras: dict[str, Summary], as_json: bool) -> str:
    if as_json:
        return json.dumps(result.summary() | extras, indent=2)
    return "\n\n".join(map(str, (result, *extras.values())))


def _problem(arguments: argparse.Namespace, settings: dict[str, Any]) -> Problem:
    kind = JOBS[arguments.job]
    return Formula.from_file(arguments.problem, **settings) if kind is Formula else kind(**settings)


def _check_showing(arguments: argparse.Namespace, sweeps: bool) -> None:
    if sweeps and (arguments.explain is not None or arguments.series or getattr(arguments, "trades", None)):
        raise SettingError("--explain, --series and --trades are for one run: give each setting one value")
    if arguments.explain is not None:
        from keepunder.report.when import read_when

        read_when(arguments.explain)
    elif arguments.series and not arguments.report:
        raise SettingError("--series needs --report or --explain")


def _check_outputs(arguments: argparse.Namespace) -> None:
    """No output may be an input, or another output."""
    inputs = "file", "problem", "mandate", "signals", "holdings", "position"
    taken = [getattr(arguments, name, None) for name in inputs]
    if (trades := getattr(arguments, "trades", None)) and not arguments.holdings:
        raise SettingError("--trades needs --holdings")
    for path, suffixes in (
        (arguments.state, ()),
        (arguments.out, None),
        (trades, None),
        (arguments.report, [".html"]),
    ):
        if path is not None:
            check_output(path, taken, suffixes)
            taken.append(path)
