"""One panel as it is saved, and its bytes.

The record is what happened and what was played. Its names and meanings are the file format: to change them
is to make a new format, and to go on reading this one.
"""

import math
import zlib
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints
from keepunder.engine.layout import Layout, Series
from keepunder.state.file import Block
from keepunder.tables.column import Spelling

Arrays = dict[str, NDArray[Any]]


class Facts(msgspec.Struct):
    layout: Layout
    series: list[Series]
    codes: dict[str, list[str]]  # each category's labels, in the order of their codes
    groups: list[str]
    spellings: dict[str, Spelling] = {}  # of the columns of numbers
    ids: dict[str, dict[str, int]] = {}  # by each series' key: the rounds that its user has named
    positions: dict[str, dict[int, list[float]]] = {}  # by key and round: real shelves, stated beforehand


class Cache(NamedTuple):
    fingerprint: str  # of the code that it is for
    outline: bytes
    arrays: list[NDArray[Any]]


class Snapshot(NamedTuple):
    facts: Facts
    cells: Arrays  # series, begins, known, times, groups, values, and what each player played: decisions_0...
    arrivals: Ints  # the cells whose values have come, in that order,
    arrived_at: Ints  # and how many cells had been decided by then
    carry: Floats
    cache: Cache | None = None


class _Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: list[int]
    content: bytes  # deflated, with all the first bytes of the numbers first, and so on


class _Saved(msgspec.Struct):
    facts: Facts
    cells: dict[str, _Array]
    others: list[_Array]  # the arrivals, their moments, and the carry
    cache: tuple[str, bytes, list[_Array]] | None


def block_of(snapshot: Snapshot) -> Block:
    facts, cells, arrivals, arrived_at, carry, cache = snapshot
    saved = _Saved(
        facts,
        {name: _packed(array) for name, array in cells.items()},
        [*map(_packed, (arrivals, arrived_at, carry))],
        (cache.fingerprint, cache.outline, [*map(_packed, cache.arrays)]) if cache else None,
    )
    names = {series.key: series.name for series in facts.series}
    return Block(names, facts.layout.panel, msgspec.msgpack.encode(saved))


def snapshot_of(block: Block, fingerprint: str | None = None) -> Snapshot:
    """The cache is left out unless it has that fingerprint."""
    saved, cache = msgspec.msgpack.decode(block.snapshot, type=_Saved), None
    if saved.cache and saved.cache[0] == fingerprint:
        cache = Cache(*saved.cache[:2], [*map(_unpacked, saved.cache[2])])
    arrivals, arrived_at, carry = map(_unpacked, saved.others)
    cells = {name: _unpacked(array) for name, array in saved.cells.items()}
    cells.setdefault("estimates", np.full(len(cells["series"]), np.nan))  # of demand, where sold out
    return checked(Snapshot(saved.facts, cells, arrivals, arrived_at, carry, cache))


def checked(snapshot: Snapshot) -> Snapshot:
    """Compiled code indexes by these without looking."""
    facts, cells, arrivals, arrived_at = snapshot[:4]
    count = len(cells["series"])
    ranges = (
        (cells["series"], len(facts.series)),
        (cells["groups"], len(facts.groups) or 1),
        (arrivals, count),
    )
    if any(((indices < 0) | (indices >= end)).any() for indices, end in ranges):
        raise ValueError("an index is out of range")
    if ((arrived_at <= arrivals) | (arrived_at > count)).any() or np.bincount(arrivals).max(initial=0) > 1:
        raise ValueError("an outcome is out of turn")
    if any(len(array) != count for array in cells.values()):
        raise ValueError("its arrays differ in length")
    return snapshot


def _packed(array: NDArray[Any]) -> _Array:
    planes = np.frombuffer(array.tobytes(), np.uint8).reshape(-1, array.itemsize).T
    return _Array(array.dtype.str, list(array.shape), zlib.compress(planes.tobytes(), 1))


def _unpacked(array: _Array) -> NDArray[Any]:
    dtype, size = np.dtype(array.dtype), math.prod(array.shape)
    content = zlib.decompressobj().decompress(array.content, size * dtype.itemsize + 1)
    planes = np.frombuffer(content, np.uint8).reshape(dtype.itemsize, size)
    return planes.T.copy().view(dtype).reshape(array.shape)
