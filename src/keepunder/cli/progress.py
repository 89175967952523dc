"""What a person at a terminal sees while waiting. Nothing is shown to a pipe or a log."""

import contextlib
import sys
from collections.abc import Iterator

from keepunder.engine.engine import Progress
from keepunder.problems.base import Problem
from keepunder.running.intake import named
from keepunder.running.roles import layouts
from keepunder.tables import Table


@contextlib.contextmanager
def progress_bar(problem: Problem, table: Table) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    is_countable = len(table) and not (problem.sum or problem.absent)
    rounds = len(table) * len(layouts(*named(problem, table))) if is_countable else None
    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Deciding", total=rounds)
        yield lambda played: bar.advance(task, played)
