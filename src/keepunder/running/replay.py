"""Plays a table of past data, round by round, as if it were arriving live."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from keepunder.engine.engine import Progress
from keepunder.engine.layout import Series
from keepunder.errors import SettingError, StateError
from keepunder.problems.base import Problem
from keepunder.results.panel import PanelResult
from keepunder.running.batches import Failures
from keepunder.running.dealing import deal
from keepunder.running.run import Run
from keepunder.running.saving import open_state
from keepunder.running.series import find_series, target_of
from keepunder.running.workers import Task, play_all
from keepunder.state.file import Block, State, locked, write_state
from keepunder.state.settings import settings_of
from keepunder.tables import as_table, check_output


def replay(
    problem: Problem,
    data: Any,
    *,
    state: str | Path | None = None,
    accept_revisions: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    publish: Callable[[Run], object] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Decide each row of the data from the rows before it, and then the next, unseen round.

    The data may be a pandas, polars or Arrow table, a NumPy array, or the path of a file. Any of the
    problem's settings may be given here too.

    With `state`, the run takes up where the last one ended, and saves for the next. Corrections to old rows
    stop it, unless it is to `accept_revisions`. `publish` is called with the run before the state is saved,
    so that a crash between the two loses no decision.

    Blocks of series are decided in `jobs` processes, or on the Dask cluster at the address `scheduler`. A
    series that fails is listed in `Run.failures`; if all do, the first error is raised. `progress` is called
    with the number of rounds just played.
    """
    problems = [problem.replace(**settings)]
    with playing(problems, data, state, accept_revisions, jobs, scheduler, progress) as (run,):
        if publish:
            publish(run)
    return run


@contextlib.contextmanager
def playing(
    problems: Sequence[Problem],
    data: Any,
    path: str | Path | None,
    accept_revisions: bool,
    jobs: int,
    scheduler: str | None,
    progress: Progress | None,
) -> Iterator[list[Run]]:
    """A run for each of some variants that share a scout. The state is saved if the block ends well."""
    if path is not None:
        check_output(path, [data] if isinstance(data, str | Path) else [], suffixes=())
    elif accept_revisions:
        raise SettingError("--accept-revisions needs --state")
    with contextlib.nullcontext() if path is None else locked(path):
        part = find_series(problems[0], as_table(data))
        blocks = (
            _saved_blocks(path, problems, part.series) if path is not None and Path(path).exists() else []
        )
        hands, saved = deal(part.series, part.layout.panel, blocks), dict(enumerate(blocks))
        tasks = (
            Task(problems, part.only(hand.series), saved.get(hand.block), path is not None, accept_revisions)
            for hand in hands
        )
        played = play_all(tasks, len(hands), jobs, scheduler, progress)
        yield runs_of([(each.results, each.failures) for each in played])

        news = {hand.block: each.block for hand, each in zip(hands, played, strict=True) if each.block}
        if path is not None and news:
            state = State(problems[0].job, list(map(settings_of, problems)), list((saved | news).values()))
            write_state(state, path)


def runs_of(played: Sequence[tuple[list[PanelResult], Failures]]) -> list[Run]:
    """A run for each variant, from each block's results. If every series failed, raise the first error."""
    errors = {name: error for _, failures in played for name, error in failures.items()}
    if not (results := [each for each, _ in played if each]):
        raise next(iter(errors.values()))
    reasons = {name: str(error) for name, error in errors.items()}
    return [Run(panels, reasons) for panels in zip(*results, strict=True)]


def _saved_blocks(path: str | Path, problems: Sequence[Problem], series: Sequence[Series]) -> list[Block]:
    state = open_state(path, problems)
    old = {target_of(key) for key in state.series}
    new = {target_of(each.key) for each in series}
    if old and not old & new:  # new targets may join the saved ones, but not take their place
        raise StateError(
            f"{path} was saved with --target {min(old)}, and this run has {min(new)}. "
            "Name the saved target too, or a new state file."
        )
    return state.blocks
