"""Opens states of format 1, in which each series was an npz file of its own."""

import dataclasses
import io
from collections import defaultdict

import msgspec
import numpy as np

from keepunder.engine.history import NEVER
from keepunder.engine.layout import Layout, Series
from keepunder.problems.base import Problem
from keepunder.state.file import BLOCK_SERIES, FORMAT, Block, State, reporting_damage
from keepunder.state.merging import merged
from keepunder.state.revising import Revisions, revised
from keepunder.state.snapshot import Facts, Snapshot, block_of, checked

_PLAYED = ("decisions_", "shares_", "worst_amounts_", "worst_bases_")


class _Facts(msgspec.Struct):
    layout: Layout
    codes: dict[str, list[str]]
    groups: list[str]


def upgraded(state: State, problem: Problem) -> State:
    """Series that would learn together in a new run become one panel."""
    if state.format == FORMAT:
        return state
    with reporting_damage("The saved series"):
        snapshots = [_snapshot(block, problem) for block in state.blocks]
    if problem.pools and (problem.by or len(snapshots) > 1):
        alike = defaultdict(list)
        for each in snapshots:
            alike[dataclasses.replace(each.facts.layout, targets=())].append(
                (each, [each.facts.series[0].key])
            )
        snapshots = [
            merged(parts[first : first + BLOCK_SERIES])
            for parts in alike.values()
            for first in range(0, len(parts), BLOCK_SERIES)
        ]
    return state._replace(blocks=[block_of(each) for each in snapshots], format=FORMAT)


def _snapshot(block: Block, problem: Problem) -> Snapshot:
    ((key, name),) = block.series.items()
    with np.load(io.BytesIO(block.snapshot), allow_pickle=False) as arrays:
        old = msgspec.json.decode(arrays["facts"].tobytes(), type=_Facts)
        label, seen_at = key.rpartition("\n")[0], arrays["seen_at"]
        series = Series(key, name, old.layout.targets, (label,) if label else ())
        rows = np.arange(len(seen_at))
        kept = ["known", "times", "groups", "values", *(each for each in arrays if each.startswith(_PLAYED))]
        cells = {"series": 0 * rows, "begins": rows >= 0} | {each: arrays[each] for each in kept}

        arrivals = np.argsort(seen_at, kind="stable")[: np.count_nonzero(seen_at != NEVER)]
        came = np.where(seen_at > rows + 1 + problem.delay, seen_at, 0).clip(rows + 1, len(rows))
        snapshot = Snapshot(
            Facts(old.layout, [series], old.codes, old.groups),
            cells,
            arrivals,
            np.maximum.accumulate(came[arrivals]),
            arrays["carry"],
        )
        if len(rounds := arrays["revised_rounds"]):  # which were accepted then, but taught nothing
            stated, width = arrays["revised_cells"].reshape(len(rounds), -1), cells["values"].shape[1]
            now = {"values": stated[:, :width], "known": stated[:, width:-1], "groups": stated[:, -1]}
            snapshot = revised(snapshot, Revisions(rounds, now, rounds[:0]), holds=False)
    return checked(snapshot)
