"""Keeps an agent from saving over rounds that it has never seen."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keepunder.errors import StateError
from keepunder.state.snapshot import Snapshot


class Progress(NamedTuple):
    """How far one series has come."""

    rounds: int
    outcomes: int
    total: float  # of its values, which a correction changes


def progress_of(snapshots: Iterable[Snapshot]) -> dict[str, Progress]:
    """By the series' keys."""
    progress: dict[str, Progress] = {}
    for facts, cells, arrivals, *_ in snapshots:
        series, count = cells["series"], len(facts.series)
        columns = (
            np.bincount(series, minlength=count),
            np.bincount(series[arrivals], minlength=count),
            np.bincount(series, np.nansum(cells["values"], axis=1), count),
        )
        own = map(Progress._make, zip(*(column.tolist() for column in columns), strict=True))
        progress |= {each.key: mark for each, mark in zip(facts.series, own, strict=True)}
    return progress


def refuse_if_older(
    path: str | Path, own: Mapping[str, Progress], seen: Mapping[str, Progress], found: Mapping[str, Progress]
) -> None:
    """`seen` is the file as the agent last loaded or saved it, if it ever did, and `found` as it is now."""
    for key in own.keys() & found.keys():
        mine, theirs = own[key], found[key]
        is_ahead = theirs.rounds > mine.rounds or theirs.outcomes > mine.outcomes
        has_moved_on = key in seen and theirs != seen[key] and theirs.rounds >= seen[key].rounds
        if theirs != mine and (is_ahead or has_moved_on):
            raise StateError(
                f"{path} is newer than this agent: it has {theirs.rounds:,} rounds, some of which the agent "
                "has not seen as they now stand. Load it again, or save under another name."
            )
