"""A stream as a block of a saved state, and back."""

import functools
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats
from keepunder.engine.cells import positions
from keepunder.engine.engine import Engine
from keepunder.engine.history import as_stated
from keepunder.engine.journal import PLAYED
from keepunder.engine.timeline import Announcement
from keepunder.problems.base import Problem
from keepunder.problems.record import Checkpoint
from keepunder.running.stream import Stream
from keepunder.state import learners
from keepunder.state.adjusting import with_limits
from keepunder.state.file import Block, State, locked, read_state, reporting_damage, write_state
from keepunder.state.lineage import Progress, progress_of, refuse_if_older
from keepunder.state.merging import merged
from keepunder.state.migration import upgraded
from keepunder.state.revising import Revisions, revised
from keepunder.state.settings import check_settings, settings_of
from keepunder.state.snapshot import Arrays, Cache, Facts, Snapshot, block_of, snapshot_of
from keepunder.tables import check_output


class Unpacked(NamedTuple):
    stream: Stream
    relearnt: bool  # whether the cache was of no use


class Known(NamedTuple):
    """A state file as an agent last loaded or saved it."""

    settings: list[dict[str, Any]]
    progress: dict[str, Progress]


def opened(
    state: State, path: str | Path, problems: Sequence[Problem], accept_settings: bool = False
) -> State:
    """In today's format and under these settings, if it was saved with them or they are to be accepted."""
    old = check_settings(state, problems, path, accept_settings)
    state = upgraded(state, (old or problems)[0])
    if old is None:
        return state
    with reporting_damage("The saved series"):
        blocks = [block_of(with_limits(snapshot_of(block), old, problems)) for block in state.blocks]
    return state._replace(variants=list(map(settings_of, problems)), blocks=blocks)


def save_blocks(
    path: str | Path,
    problem: Problem,
    blocks: Sequence[Block],
    own: Mapping[str, Progress],
    lineage: Set[bytes],
    known: Known | None,
) -> None:
    """Write an agent's `own` series into a state file, and keep the others there as the file has them.

    `lineage` has the digests of the saved blocks that the agent's go on from.
    """
    check_output(path, (), suffixes=())
    with locked(path):
        kept: list[Block] = []
        if Path(path).exists() and Path(path).stat().st_size:
            state = read_state(path)  # so that nothing but a state is ever overwritten
            if state.series.keys() - own.keys() or (known and known.settings != state.variants):
                check_settings(state, [problem], path)
            if state.job == problem.job:
                saved = upgraded(state, problem).blocks
                news = [
                    each for each in saved if each.digest not in lineage and each.series.keys() & own.keys()
                ]
                refuse_if_older(
                    path, own, known.progress if known else {}, progress_of(map(snapshot_of, news))
                )
                kept = saved if state.series.keys() - own.keys() else []
        for block in blocks:
            places = [i for i, other in enumerate(kept) if other.series.keys() & block.series.keys()]
            others = [
                kept[i]
                for i in places
                if kept[i].digest not in lineage and kept[i].series.keys() - own.keys()
            ]
            if others:  # another writer has moved on with other series of the same panel
                theirs = {key for other in others for key in other.series} - own.keys()
                parts = [(snapshot_of(other), theirs) for other in others]
                block = block_of(merged([*parts, (snapshot_of(block), block.series.keys() - theirs)]))
            kept = [other for i, other in enumerate(kept) if i not in places]
            kept.insert(places[0] if places else len(kept), block)
        write_state(State(problem.job, [settings_of(problem)], kept), path)


def pack(stream: Stream, *, cache: bool = True) -> Block:
    learnt = Cache(learners.fingerprint(), *learners.flatten(_learners(stream))) if cache else None
    return block_of(record_of(stream)._replace(cache=learnt))


def record_of(stream: Stream) -> Snapshot:
    feed, engine, count = stream.feed, stream.engine, stream.engine.decided
    history, order = engine.history, engine.timeline.cells
    codes = {name: list(labels) for name, labels in feed.codes.items()}
    cells = {name: getattr(history, name)[:count] for name in ("series", "known", "times")}
    cells["values"], cells["estimates"] = as_stated(history, slice(count))
    cells |= {"begins": order.begins[:count], "groups": stream.accounts.groups_of(history.groups[:count])}
    return Snapshot(
        Facts(
            feed.layout, stream.series, codes, list(feed.groups), feed.spellings, stream.ids, stream.positions
        ),
        cells | _played(stream, count),
        order.arrivals[: order.arrived[0]].astype(np.int64),
        order.arrived_at[: order.arrived[0]].astype(np.int64),
        feed.carry,
    )


def unpack(block: Block, problems: Sequence[Problem]) -> Unpacked:
    with reporting_damage("The saved series"):
        snapshot = snapshot_of(block, learners.fingerprint())
    stream = _stream_of(snapshot, problems)
    if snapshot.cache:
        add_checkpoint(stream, block)
    return Unpacked(stream, not snapshot.cache)


def add_checkpoint(stream: Stream, block: Block) -> None:
    """The block must hold the stream as it now stands, learners and all."""
    restore = functools.partial(_engine_of, block, stream.problems)
    stream.checkpoints.append(Checkpoint(stream.engine.decided, restore))


def _engine_of(block: Block, problems: Sequence[Problem]) -> Engine:
    return unpack(block, problems).stream.engine


def revised_stream(stream: Stream, revisions: Revisions, carry: Floats) -> Stream:
    """A new one, which has learnt from the corrected rows and counted them."""
    snapshot = record_of(stream)._replace(carry=carry)
    return _stream_of(revised(snapshot, revisions, holds=stream.problems[0].holds_decision), stream.problems)


def _stream_of(snapshot: Snapshot, problems: Sequence[Problem]) -> Stream:
    stream = Stream(problems, snapshot.facts.layout)
    engine, cache, count = stream.engine, snapshot.cache, len(snapshot.cells["series"])
    with reporting_damage("The saved series"):
        if cache:
            engine.scout, engine.players = learners.restore(_learners(stream), cache.outline, cache.arrays)
        _write_record(stream, snapshot)
    if cache:
        engine.decided = count
    else:
        stream.run(engine.relearn, count)
    return stream


def _played(stream: Stream, count: int) -> Arrays:
    """Views of the players' own arrays."""
    players = enumerate(stream.engine.players)
    return {f"{name}_{i}": getattr(player.journal, name)[:count] for i, player in players for name in PLAYED}


def _learners(stream: Stream) -> Any:
    """The scout and the players, less the record and the rules' scratch space."""
    return stream.engine.scout, [
        player._replace(
            rules=player.rules.with_room(1),
            journal=player.journal._replace(**{name: getattr(player.journal, name)[:0] for name in PLAYED}),
        )
        for player in stream.engine.players
    ]


def _write_record(stream: Stream, snapshot: Snapshot) -> None:
    feed, timeline, facts, cells = stream.feed, stream.engine.timeline, snapshot.facts, snapshot.cells
    feed.codes = {name: _numbered(facts.codes[name]) for name in feed.codes}
    feed.groups, feed.carry[:] = _numbered(facts.groups), snapshot.carry
    feed.spellings, stream.ids, stream.positions = facts.spellings, facts.ids, facts.positions
    for member in facts.series:
        stream.enrol(member)

    series, times = cells["series"].astype(np.int64), cells["times"]
    rows = np.empty_like(series)
    for own in positions(series, len(facts.series)):
        rows[own] = np.arange(len(own))
    accounts = stream.accounts.of_cells(series, cells["groups"], rows, times)
    known = _padded(cells["known"], feed.layout.known_width)
    timeline.announce(0, Announcement(known, times, accounts, series, cells["begins"]))
    values = cells["values"].reshape(len(series), timeline.history.values.shape[1]).copy()
    if len(sold_out := np.flatnonzero(~np.isnan(cells["estimates"]))):
        timeline.history.floors[sold_out], values[sold_out, 0] = (
            values[sold_out, 0],
            cells["estimates"][sold_out],
        )
    timeline.deliver(snapshot.arrivals, values[snapshot.arrivals], snapshot.arrived_at)
    timeline.open(len(series))
    stream.engine.make_room()
    for name, played in _played(stream, len(series)).items():
        np.copyto(played, _padded(cells[name], played.shape[1]) if played.ndim > 1 else cells[name])


def _padded(saved: Floats, width: int) -> Floats:
    """Known cells and decisions may have gained entries at their end since they were saved."""
    return np.pad(saved, ((0, 0), (0, width - saved.shape[1])), constant_values=np.nan)


def _numbered(labels: Sequence[str]) -> dict[str, int]:
    return {label: code for code, label in enumerate(labels)}
