"""Plays a table of past data, round by round, as if it were arriving live."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from keepunder.engine.engine import Progress
from keepunder.engine.layout import Series
from keepunder.errors import SettingError, StateError
from keepunder.problems.base import Problem
from keepunder.results.overall import Reading
from keepunder.results.panel import PanelResult
from keepunder.running.batches import Failures
from keepunder.running.dealing import deal
from keepunder.running.intake import in_periods, named
from keepunder.running.run import Run
from keepunder.running.saving import opened
from keepunder.running.series import find_series, target_of
from keepunder.running.workers import Task, play_all
from keepunder.state.adjusting import joining, with_assets
from keepunder.state.file import Block, State, locked, read_state, write_state
from keepunder.state.settings import settings_of
from keepunder.state.snapshot import block_of, snapshot_of
from keepunder.tables import Table, as_table, check_output


def replay(
    problem: Problem,
    data: Any,
    *,
    state: str | Path | None = None,
    accept_revisions: bool = False,
    accept_settings: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    publish: Callable[[Run], object] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Decide each row of the data from the rows before it, and then the next, unseen round.

    A series that fails is listed in `Run.failures`. If all do, the first error is raised.

    Args:
        problem: What to decide, and under which limits.
        data: A pandas, polars or Arrow table, a NumPy array, or the path of a file.
        state: A file from which to take up where the last run ended, and in which to save for the next.
        accept_revisions: Learn and score anew on rows that the state has seen, and that were corrected.
        accept_settings: Go on although the limits, costs or assets differ from the state's.
        jobs: How many processes decide blocks of series at once; -1 uses every core.
        scheduler: The address of a Dask cluster to decide them on.
        publish: Called with the run before the state is saved, so that a crash loses no decision.
        progress: Called with the number of rounds just played.
        **settings: Any of the problem's settings, to replace its own.
    """
    problems = [problem.replace(**settings)]
    with playing(problems, data, state, accept_revisions, accept_settings, jobs, scheduler, progress) as (
        run,
    ):
        if publish:
            publish(run)
    return run


@contextlib.contextmanager
def playing(
    problems: Sequence[Problem],
    data: Any,
    path: str | Path | None,
    accept_revisions: bool,
    accept_settings: bool,
    jobs: int,
    scheduler: str | None,
    progress: Progress | None,
) -> Iterator[list[Run]]:
    """A run for each of some variants that share a scout. The state is saved if the block ends well."""
    if path is not None:
        check_output(path, [data] if isinstance(data, str | Path) else [], suffixes=())
    elif accept_revisions or accept_settings:
        raise SettingError(f"--accept-{'revisions' if accept_revisions else 'settings'} needs --state")
    with contextlib.nullcontext() if path is None else locked(path):
        given = as_table(data)
        table, problems = named(problems[0], given)[1], [named(each, given)[0] for each in problems]
        blocks: list[Block] = []
        newcomers: list[str] = []
        earlier = read_state(path) if path is not None and Path(path).exists() else None
        problems = [each.fitted(table, earlier.variants[0] if earlier else {}) for each in problems]
        if path is not None and earlier:
            blocks = opened(earlier, path, problems, accept_settings).blocks
        table = in_periods(problems[0], table, map(snapshot_of, blocks))
        part = find_series(problems[0], table)
        table = table.noting(*(note for note in part.table.notes if note not in table.notes))
        _check_targets(path, blocks, part.series)
        if accept_settings and problems[0].pivots:
            blocks, newcomers = _with_todays_assets(blocks, part.layout.targets)
        hands, saved = deal(part.series, part.layout.panel, blocks), dict(enumerate(blocks))
        tasks = (
            Task(
                problems,
                part.only(hand.series),
                saved.get(hand.block),
                path is not None,
                accept_revisions,
                newcomers,
            )
            for hand in hands
        )
        played = play_all(tasks, len(hands), jobs, scheduler, progress)
        yield runs_of([(each.results, each.failures) for each in played], table)

        news = {hand.block: each.block for hand, each in zip(hands, played, strict=True) if each.block}
        if path is not None and news:
            state = State(problems[0].job, list(map(settings_of, problems)), list((saved | news).values()))
            write_state(state, path)


def runs_of(played: Sequence[tuple[list[PanelResult], Failures]], table: Table) -> list[Run]:
    """A run for each variant, from each block's results. If every series failed, raise the first error."""
    errors = {name: error for _, failures in played for name, error in failures.items()}
    if not (results := [each for each, _ in played if each]):
        raise next(iter(errors.values()))
    reasons = {name: str(error) for name, error in errors.items()}
    return [Run(panels, reasons, Reading(table.origin, table.notes)) for panels in zip(*results, strict=True)]


def _with_todays_assets(blocks: list[Block], assets: Sequence[str]) -> tuple[list[Block], list[str]]:
    """A portfolio's one block, and the assets that join it."""
    if len(blocks) != 1:
        return blocks, []
    snapshot = snapshot_of(blocks[0])
    adjusted = with_assets(snapshot, assets)
    return blocks if adjusted is snapshot else [block_of(adjusted)], joining(snapshot.facts.layout, assets)


def _check_targets(path: str | Path | None, blocks: Sequence[Block], series: Sequence[Series]) -> None:
    old = {target_of(key) for block in blocks for key in block.series}
    new = {target_of(each.key) for each in series}
    if old and not old & new:  # new targets may join the saved ones, but not take their place
        raise StateError(
            f"{path} was saved with --target {min(old)}, and this run has {min(new)}. "
            "Name the saved target too, or a new state file."
        )
