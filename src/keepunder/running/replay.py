"""Plays a table of past data, round by round, as if it were arriving live."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from keepunder.engine.engine import Progress
from keepunder.errors import KeepunderError, SettingError, StateError
from keepunder.problems.base import Problem
from keepunder.running.run import Run
from keepunder.running.series import Series, find_series, target_of
from keepunder.running.workers import Played, Task, play_all
from keepunder.state import Entry, State, check_settings, locked, read_state, settings_of, write_state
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

    Series are decided in `jobs` processes, or on the Dask cluster whose `scheduler` has that address. One
    that fails is listed in `Run.failures`; if all do, the first error is raised. `progress` is called with
    the number of rounds just played.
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
        series = find_series(problems[0], as_table(data))
        saved = _saved_series(path, problems, series) if path is not None and Path(path).exists() else {}
        snapshots, saves = {key: entry.snapshot for key, entry in saved.items()}, path is not None
        tasks = [Task(problems, each, snapshots.get(each.key), saves, accept_revisions) for each in series]
        results = list(zip(series, play_all(tasks, jobs, scheduler, progress), strict=True))
        played = [(each, result) for each, result in results if isinstance(result, Played)]
        errors = [(each, result) for each, result in results if isinstance(result, KeepunderError)]
        if not played:
            raise errors[0][1]
        failures = {str(each.name): str(error) for each, error in errors}
        yield [Run([result.records[i] for _, result in played], failures) for i in range(len(problems))]

        news = {each.key: Entry(each.name, result.snapshot) for each, result in played if result.snapshot}
        if path is not None and news:
            write_state(State(problems[0].job, list(map(settings_of, problems)), saved | news), path)


def _saved_series(
    path: str | Path, problems: Sequence[Problem], series: Sequence[Series]
) -> dict[str, Entry]:
    state = read_state(path)
    check_settings(state, problems, path)
    old = {target_of(key) for key in state.series}
    new = {target_of(each.key) for each in series}
    if old and not old & new:  # new targets may join the saved ones, but not take their place
        raise StateError(
            f"{path} was saved with --target {min(old)}, and this run has {min(new)}. "
            "Name the saved target too, or a new state file."
        )
    return state.series
