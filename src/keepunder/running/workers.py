"""Plays each block of series: here, in local processes, or on a Dask cluster. The results are the same."""

import contextlib
import importlib.util
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from keepunder.engine.engine import Progress
from keepunder.errors import KeepunderError, SettingError
from keepunder.options import whole
from keepunder.problems.base import Problem
from keepunder.results.panel import PanelResult
from keepunder.running.batches import Failures, conclude, play, read_sound
from keepunder.running.saving import add_checkpoint, pack, unpack
from keepunder.running.series import Part
from keepunder.running.stream import Stream
from keepunder.state.file import Block
from keepunder.text import folded

WARM_UP_ROWS = 300  # enough for every learner to have begun
CONNECTION_SECONDS = 10  # so that a wrong address is an error, and not a hang


class Task(NamedTuple):
    problems: Sequence[Problem]  # variants that share a scout
    part: Part
    saved: Block | None = None
    saves: bool = False
    accept_revisions: bool = False
    joining: Sequence[str] = ()  # assets that are new to the saved block


class Played(NamedTuple):
    results: list[PanelResult]  # one for each variant, unless every series failed
    failures: Failures
    block: Block | None = None  # if there is anything new to save


def play_all(
    tasks: Iterable[Task], count: int, jobs: int | str, scheduler: str | None, progress: Progress | None
) -> list[Played]:
    """The results of that many tasks, which are made only as they are needed."""
    try:
        jobs = -1 if str(jobs) == "-1" else whole(1, 1024)(jobs)
    except ValueError as wanted:
        raise SettingError(f"--jobs must be {wanted}, or -1 for every core, not {jobs!r}") from None
    if scheduler is None and (jobs == 1 or count == 1):
        return [_attempt(task, progress) for task in tasks]

    from joblib import delayed

    results: list[Played] = []
    tasks = list(tasks)
    with _cluster(scheduler) if scheduler is not None else _processes(min(jobs, count)) as parallel:
        # One worker compiles, on a few rows. The others on its machine then find the code on disk.
        first = tasks[0].part
        head = first._replace(series=first.series[:1], places=[first.places[0][:WARM_UP_ROWS]]).only([0])
        list(parallel([delayed(_attempt)(Task(tasks[0].problems, head))]))
        for result in parallel(delayed(_attempt)(task) for task in tasks):
            if progress:
                progress(sum(map(len, tasks[len(results)].part.places)))
            results.append(result)
    return results


def _attempt(task: Task, progress: Progress | None = None) -> Played:
    try:
        return _play(task, progress)
    except KeepunderError as error:  # whose frames would keep the stream alive
        return Played([], {str(series.name): error.with_traceback(None) for series in task.part.series})


def _play(task: Task, progress: Progress | None) -> Played:
    stream, changed = (
        unpack(task.saved, task.problems) if task.saved else (Stream(task.problems, task.part.layout), True)
    )
    saved, carry, joining = stream, stream.feed.carry.copy(), set(map(folded, task.joining))
    stream.joining = [at for at, name in enumerate(stream.feed.layout.targets) if folded(name) in joining]
    stream, batch, failures = read_sound(stream, task.part, task.accept_revisions)
    if batch is None:
        return Played([], failures)
    first = stream.engine.decided
    play(stream, batch, progress)
    changed |= stream.engine.decided > first or stream is not saved or bool(task.part.positions)
    changed |= bool(stream.problems[0].position_to_come(stream.feed.layout))
    changed |= not np.array_equal(carry, stream.feed.carry, True)
    block = pack(stream) if task.saves and changed else None  # before the rounds to come, which may change
    if block:
        add_checkpoint(stream, block)
    return Played(conclude(stream, batch, first), failures, block)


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
