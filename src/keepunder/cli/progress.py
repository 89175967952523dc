"""What a person at a terminal sees while waiting. Nothing is shown to a pipe or a log."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from numba.core import event

from keepunder.engine.engine import Progress
from keepunder.feed import layouts
from keepunder.problems.base import Problem
from keepunder.tables import Table


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, _: Any) -> None:
        if not self.told:
            self.told = True
            print("Compiling for this machine. This happens once for each job and method.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


@contextlib.contextmanager
def progress_bar(problem: Problem, table: Table) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    rounds = len(table) * len(layouts(problem, table)) if len(table) else 0
    with (
        Bar(console=Console(stderr=True), transient=True) as bar,
        event.install_listener("numba:compile", _CompileNotice()),
    ):
        task = bar.add_task("Deciding", total=rounds)
        yield lambda played: bar.advance(task, played)
