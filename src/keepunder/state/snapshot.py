"""One stream as the bytes of an npz file, and back.

The record is the history, the feed's memory, and the decisions with what the guard charged for them. Its
names and meanings are the file format: to change them is to make a new format, and to go on reading this one.
"""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from keepunder.engine.history import NEVER
from keepunder.engine.layout import Layout
from keepunder.problems.base import Problem
from keepunder.running.stream import Revisions, Stream
from keepunder.state import learners
from keepunder.state.file import reporting_damage
from keepunder.state.relearning import PLAYED, relearn

_HISTORY = ("known", "values", "times", "groups", "seen_at", "outcomes", "scored_at", "settled", "settled_at")


Arrays = Mapping[str, NDArray[Any]]


class _Facts(msgspec.Struct):
    layout: Layout
    codes: dict[str, list[str]]  # each category's labels, in the order of their codes
    groups: list[str]
    fingerprint: str | None  # of the code that the cache is for


class Unpacked(NamedTuple):
    stream: Stream
    relearnt: bool  # whether the cache was of no use


def pack(stream: Stream, *, cache: bool = True) -> bytes:
    feed, engine = stream.feed, stream.engine
    codes = {name: list(labels) for name, labels in feed.codes.items()}
    facts = _Facts(feed.layout, codes, list(feed.groups), learners.fingerprint() if cache else None)
    arrays: dict[str, Any] = {
        "facts": np.frombuffer(msgspec.json.encode(facts), np.uint8),
        "carry": feed.carry,
    }
    arrays |= _record(stream, engine.rounds)
    arrays |= {f"revised_{name}": array for name, array in stream.revisions._asdict().items()}
    if cache:
        outline, contents = learners.flatten(_learners(stream))
        arrays |= {"cache_outline": np.frombuffer(outline, np.uint8), "cache_contents": contents}
    np.savez(packed := io.BytesIO(), **arrays)
    return packed.getvalue()


def unpack(snapshot: bytes, problems: Sequence[Problem], name: str | None) -> Unpacked:
    with reporting_damage("The saved series"), np.load(io.BytesIO(snapshot), allow_pickle=False) as arrays:
        facts = msgspec.json.decode(arrays["facts"].tobytes(), type=_Facts)
        stream = Stream(problems, facts.layout, name)
        engine, cached = stream.engine, facts.fingerprint == learners.fingerprint()
        if cached:
            engine.scout, engine.players = learners.restore(
                _learners(stream), arrays["cache_outline"].tobytes(), arrays["cache_contents"]
            )
        rounds = _write_record(stream, facts, arrays)
    if cached:
        engine.rounds = rounds
    else:
        relearn(engine, rounds)
        problems[0].explain_failure(facts.layout)
    return Unpacked(stream, not cached)


def _record(stream: Stream, rounds: int) -> Arrays:
    """Views of the stream's own arrays."""
    arrays = {name: getattr(stream.engine.history, name) for name in _HISTORY}
    for variant, player in enumerate(stream.engine.players):
        arrays |= {f"{name}_{variant}": getattr(player.journal, name) for name in PLAYED}
    return {name: array[:rounds] for name, array in arrays.items()}


def _learners(stream: Stream) -> Any:
    """The scout and the players, less the record and the rules' scratch space."""
    return stream.engine.scout, [
        player._replace(
            rules=player.rules.with_room(1),
            journal=player.journal._replace(**{name: getattr(player.journal, name)[:0] for name in PLAYED}),
        )
        for player in stream.engine.players
    ]


def _write_record(stream: Stream, facts: _Facts, arrays: Arrays) -> int:
    feed, engine, groups = stream.feed, stream.engine, arrays["groups"]
    feed.codes = {name: _numbered(facts.codes[name]) for name in feed.codes}
    feed.groups, feed.carry[:] = _numbered(facts.groups), arrays["carry"]
    stream.revisions = Revisions(*(arrays[f"revised_{name}"] for name in Revisions._fields))
    rounds = len(groups)
    # Compiled code indexes by these two without looking.
    for indices, count in ((groups, max(len(feed.groups), 1)), (arrays["settled"], rounds)):
        if ((indices < 0) | (indices >= count)).any():
            raise ValueError("an index is out of range")
    engine.announce(arrays["known"], arrays["times"], groups)
    for name, rows in _record(stream, rounds).items():
        np.copyto(rows, arrays[name].reshape(rows.shape))
    engine.history.settled_count[0] = np.count_nonzero(engine.history.settled_at != NEVER)
    return rounds


def _numbered(labels: Sequence[str]) -> dict[str, int]:
    return {label: code for code, label in enumerate(labels)}
