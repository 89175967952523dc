"""Makes one panel's record out of series that were saved apart."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keepunder.arrays import Floats
from keepunder.engine.cells import in_rounds, positions
from keepunder.errors import StateError
from keepunder.state.snapshot import Facts, Revisions, Snapshot


def merged(parts: Sequence[tuple[Snapshot, Collection[str]]]) -> Snapshot:
    """The series with those keys out of each snapshot, round by round. Their learners are not kept."""
    first = parts[0][0].facts
    facts = Facts(dataclasses.replace(first.layout, panel=True), [], {name: [] for name in first.codes}, [])
    pieces: list[dict[str, Any]] = []
    for snapshot, keys in parts:
        facts.spellings |= snapshot.facts.spellings
        pieces += _series_of(_recoded(snapshot, facts), keys, facts)
    cells = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    rows, waits, is_revised, stated = (cells.pop(name) for name in ("rows", "waits", "is_revised", "stated"))

    ranks = np.argsort(np.argsort([series.key for series in facts.series]))
    order, begins = in_rounds(cells["series"], cells["times"], rows, ranks)
    places = np.argsort(order)
    arrived = np.flatnonzero(waits >= 0)
    arrived_at = places[arrived + waits[arrived]] + 1
    turns = np.lexsort((places[arrived], arrived_at))
    numbers = {series.key: number for number, series in enumerate(facts.series)}
    strays = [
        (numbers[key], time)
        for snapshot, keys in parts
        for series, time in snapshot.revisions.strays
        if (key := snapshot.facts.series[int(series)].key) in keys
    ]
    return Snapshot(
        facts,
        {name: array[order] for name, array in cells.items()} | {"begins": begins},
        places[arrived][turns],
        arrived_at[turns],
        parts[0][0].carry,
        Revisions(places[is_revised], stated[is_revised], np.array(strays).reshape(-1, 2)),
    )


def _series_of(snapshot: Snapshot, keys: Collection[str], facts: Facts) -> list[dict[str, Any]]:
    """Each series' cells, with how many more of its rounds were decided before each value came."""
    cells, revisions = snapshot.cells, snapshot.revisions
    count = len(cells["series"])
    arrived_at = np.zeros(count, np.int64)
    arrived_at[snapshot.arrivals] = snapshot.arrived_at
    stated = np.zeros((count, revisions.stated.shape[1]))
    stated[revisions.cells] = revisions.stated
    is_revised, pieces = np.isin(np.arange(count), revisions.cells), []
    every = positions(cells["series"], len(snapshot.facts.series))
    for series, own in zip(snapshot.facts.series, every, strict=True):
        if series.key in keys:
            rows = np.arange(len(own))
            waits = np.searchsorted(own, arrived_at[own]) - 1 - rows  # negative if it has not come
            piece = {name: array[own] for name, array in cells.items()}
            piece |= {"series": np.full(len(own), len(facts.series)), "rows": rows, "waits": waits}
            pieces.append(piece | {"is_revised": is_revised[own], "stated": stated[own]})
            facts.series.append(series)
            facts.ids[series.key] = snapshot.facts.ids.get(series.key, {})
    return pieces


def _recoded(snapshot: Snapshot, facts: Facts) -> Snapshot:
    """With the codes that its categories and groups have in `facts`, to which any new ones are added."""
    layout, cells = snapshot.facts.layout, {name: array.copy() for name, array in snapshot.cells.items()}
    own = {name: getattr(layout, name) for name in ("targets", "time", "panel")}
    if dataclasses.replace(facts.layout, **own) != layout:
        raise StateError("The saved series have different columns, so they cannot be one panel.")
    width = cells["values"].shape[1] + len(layout.known) + len(layout.forecasts) + 1
    stated = snapshot.revisions.stated.copy().reshape(-1, width)
    known = (*layout.known, *layout.forecasts, *layout.known * (layout.foresight - 1))
    values = (None,) * len(layout.targets) + layout.past
    for array, names in ((cells["known"], known), (cells["values"], values), (stated, values + known)):
        for column, name in zip(array.T[: len(array.T) - (array is stated)], names, strict=False):
            if name in facts.codes:
                column[:] = _renumbered(column, snapshot.facts.codes[name], facts.codes[name])
    for groups in (cells["groups"], *stated.T[-1:]) if snapshot.facts.groups else ():
        groups[:] = _renumbered(groups, snapshot.facts.groups, facts.groups)
    return snapshot._replace(cells=cells, revisions=snapshot.revisions._replace(stated=stated))


def _renumbered(codes: Floats, labels: list[str], shared: list[str]) -> Floats:
    shared[:] = dict.fromkeys([*shared, *labels])
    numbers = np.append(pd.Index(shared).get_indexer(labels), np.nan)
    return numbers[np.fmin(np.nan_to_num(codes, nan=len(labels)), len(labels)).astype(np.int64)]
