"""Puts a user's corrections into a saved record. What was decided stands."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from keepunder.arrays import Ints
from keepunder.engine.cells import positions
from keepunder.engine.journal import PLAYED
from keepunder.state.merging import assembled, waits_of
from keepunder.state.snapshot import Arrays, Facts, Snapshot


class Revisions(NamedTuple):
    cells: Ints  # that were corrected; -1 for a row that was added among the old ones
    stated: Arrays  # for each of those: its series, times, values, groups and first known columns
    removed: Ints


def revised(snapshot: Snapshot, revisions: Revisions, holds: bool) -> Snapshot:
    """An added row had no decision, unless the problem `holds` its last one, as a portfolio does."""
    count, is_added = len(snapshot.cells["series"]), revisions.cells < 0
    places = np.where(is_added, count + np.cumsum(is_added) - 1, revisions.cells)
    cells = {name: _longer(array, is_added.sum()) for name, array in snapshot.cells.items()}
    for name, stated in revisions.stated.items():
        columns = cells[name] if stated.ndim == 1 else cells[name][:, : stated.shape[1]]
        columns[places] = stated
    if not len(revisions.removed) and np.array_equal(cells["times"], snapshot.cells["times"], equal_nan=True):
        return snapshot._replace(cells=cells, cache=None)

    cells["waits"] = _longer(waits_of(snapshot), is_added.sum())
    moments = cells["times"].copy()  # the hour at the end of summer time keeps its order
    moments[:count] = pd.Series(moments[:count]).groupby(cells["series"][:count]).cummax()
    order = np.lexsort((moments, cells["series"]))
    order = order[~np.isin(order, revisions.removed)]
    cells = {name: array[order] for name, array in cells.items()}
    if holds:
        last_played = np.maximum.accumulate(np.where(order < count, np.arange(len(order)), 0))
        cells |= {name: array[last_played] for name, array in cells.items() if name.startswith(PLAYED)}
    return assembled(_with_ids_moved(snapshot, order, cells["series"]), cells, snapshot.carry)


def _with_ids_moved(snapshot: Snapshot, order: Ints, series: Ints) -> Facts:
    """The rounds that a user has named keep their names, though their numbers may have changed."""
    facts, ids = snapshot.facts, {}
    old, new = (positions(each, len(facts.series)) for each in (snapshot.cells["series"], series))
    for each, was, now in zip(facts.series, old, new, strict=True):
        if named := facts.ids.get(each.key):
            rows = pd.Index(order[now]).get_indexer(was).tolist()
            ids[each.key] = {name: rows[row] for name, row in named.items() if rows[row] >= 0}
    return replace(facts, ids=ids)


def _longer(array: NDArray[Any], more: int) -> NDArray[Any]:
    blank = np.nan if array.dtype.kind == "f" else 0
    return np.concatenate([array, np.full((more, *array.shape[1:]), blank, array.dtype)])
