"""Plays each series: here, in local processes, or on a Dask cluster. The results are the same."""

import contextlib
import dataclasses
import importlib.util
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from keepunder.engine.engine import Progress
from keepunder.errors import DataError, KeepunderError, SettingError
from keepunder.options import whole
from keepunder.problems.base import Problem
from keepunder.problems.record import Record
from keepunder.running.series import Series
from keepunder.running.stream import Stream
from keepunder.state import new_rows, pack, unpack

WARM_UP_ROWS = 200
CONNECTION_SECONDS = 10


class Task(NamedTuple):
    problems: Sequence[Problem]  # variants that share a scout
    series: Series
    snapshot: bytes | None = None  # of the series so far
    saves: bool = False
    accept_revisions: bool = False


class Played(NamedTuple):
    records: list[Record]  # one for each variant
    snapshot: bytes | None  # None if there is nothing new to save


def play_all(
    tasks: Sequence[Task], jobs: int | str, scheduler: str | None, progress: Progress | None
) -> list[Played | KeepunderError]:
    """Each task's result, or the reason why it has none."""
    try:
        jobs = -1 if str(jobs) == "-1" else whole(1, 1024)(jobs)
    except ValueError as wanted:
        raise SettingError(f"--jobs must be {wanted}, or -1 for every core, not {jobs!r}") from None
    if scheduler is None and (jobs == 1 or len(tasks) == 1):
        return [_attempt(task, progress) for task in tasks]

    from joblib import delayed

    results: list[Played | KeepunderError] = []
    with _cluster(scheduler) if scheduler is not None else _processes(min(jobs, len(tasks))) as parallel:
        # One worker compiles, on a few rows. The others on its machine then find the code on disk.
        first = tasks[0].series
        head = first._replace(table=first.table.take(slice(WARM_UP_ROWS)))
        list(parallel([delayed(_attempt)(Task(tasks[0].problems, head))]))
        for result in parallel(delayed(_attempt)(task) for task in tasks):
            if progress:
                progress(len(tasks[len(results)].series.table))
            results.append(result)
    return results


def _attempt(task: Task, progress: Progress | None = None) -> Played | KeepunderError:
    try:
        return _play(task, progress)
    except KeepunderError as error:
        return error.with_traceback(None)  # whose frames would keep the stream alive


def _play(task: Task, progress: Progress | None) -> Played:
    series, rows = task.series, task.series.rows(task.problems[0])
    if task.snapshot is None:
        stream, changed = Stream(task.problems, series.layout, series.name), True
    else:
        stream, changed = unpack(task.snapshot, task.problems, series.name)
        revisions, carry = stream.revisions, stream.feed.carry.copy()
        rows = new_rows(stream, series.layout, rows, task.accept_revisions)
        changed |= stream.revisions is not revisions or not np.array_equal(carry, stream.feed.carry, True)
    first = stream.engine.rounds
    unseen = stream.play(rows, progress)
    if not stream.engine.rounds:
        raise DataError(f"no row has a value of {', '.join(series.layout.targets)}")
    snapshot = pack(stream) if task.saves and (changed or stream.engine.rounds > first) else None
    stream.look_ahead(unseen)  # after the snapshot: tomorrow's data may say something else of these rounds
    return Played(_without_spare_rows(stream.records(first)), snapshot)


def _without_spare_rows(records: list[Record]) -> list[Record]:
    """Less to send back. Kernels may look a span past the last round."""
    rows = records[0].rounds + records[0].history.span

    def cut(arrays: Any) -> Any:
        return arrays._make(each[:rows] if isinstance(each, np.ndarray) else each for each in arrays)

    history = cut(records[0].history)
    return [dataclasses.replace(record, history=history, journal=cut(record.journal)) for record in records]


@contextlib.contextmanager
def _processes(jobs: int) -> Iterator[Any]:
    from joblib import Parallel
    from joblib.externals.loky import BrokenProcessPool

    try:
        with Parallel(jobs, return_as="generator", max_nbytes=None) as parallel:
            yield parallel
    except BrokenProcessPool as error:
        raise KeepunderError(
            "A worker process died, perhaps for want of memory. Try fewer --jobs."
        ) from error


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Any]:
    if importlib.util.find_spec("distributed") is None:
        raise SettingError("--scheduler needs Dask: install keepunder[cluster]")
    from concurrent.futures import CancelledError

    from distributed import Client, KilledWorker
    from joblib import Parallel, parallel_config

    try:
        client = Client(address, timeout=CONNECTION_SECONDS)
    except (OSError, ValueError) as error:
        raise SettingError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    try:
        with (
            client,
            parallel_config("dask", wait_for_workers_timeout=CONNECTION_SECONDS),
            Parallel(-1, return_as="generator") as parallel,
        ):
            yield parallel
    except (OSError, CancelledError, KilledWorker) as error:
        raise KeepunderError(f"The Dask cluster at {address} could not finish the work: {error}") from error
