"""Makes one panel's record out of series that were saved apart."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints
from keepunder.engine.cells import in_rounds, positions, turns_in_runs
from keepunder.errors import StateError
from keepunder.state.snapshot import Arrays, Facts, Snapshot


def merged(parts: Sequence[tuple[Snapshot, Collection[str]]]) -> Snapshot:
    """The series with those keys out of each snapshot, round by round. Their learners are not kept."""
    first = parts[0][0].facts
    facts = Facts(dataclasses.replace(first.layout, panel=True), [], {name: [] for name in first.codes}, [])
    pieces: list[Arrays] = []
    for snapshot, keys in parts:
        facts.spellings |= snapshot.facts.spellings
        pieces += _series_of(_recoded(snapshot, facts), keys, facts)
    cells = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    return assembled(facts, cells, parts[0][0].carry)


def waits_of(snapshot: Snapshot) -> Ints:
    """For each cell, how many more of its series' rounds were decided before its values came, or else -1."""
    series = snapshot.cells["series"]
    arrived_at, waits = np.zeros((2, len(series)), np.int64)
    arrived_at[snapshot.arrivals] = snapshot.arrived_at
    for own in positions(series, len(snapshot.facts.series)):
        waits[own] = np.searchsorted(own, arrived_at[own]) - 1 - np.arange(len(own))
    return waits.clip(min=-1)


def assembled(facts: Facts, cells: Arrays, carry: Floats) -> Snapshot:
    """Cells that come series by series, with their `waits`, in the order of play."""
    series, waits = cells["series"], cells.pop("waits")
    ranks = np.argsort(np.argsort([each.key for each in facts.series]))
    order, begins = in_rounds(series, cells["times"], turns_in_runs(np.diff(series, prepend=-1) != 0), ranks)
    places, arrived = np.argsort(order), np.flatnonzero(waits >= 0)
    lasts = np.searchsorted(series, series[arrived], "right") - 1
    arrived_at = places[np.minimum(arrived + waits[arrived], lasts)] + 1
    turns = np.lexsort((places[arrived], arrived_at))
    cells = {name: array[order] for name, array in cells.items()} | {"begins": begins}
    return Snapshot(facts, cells, places[arrived][turns], arrived_at[turns], carry)


def _series_of(snapshot: Snapshot, keys: Collection[str], facts: Facts) -> list[Arrays]:
    cells, pieces = snapshot.cells | {"waits": waits_of(snapshot)}, []
    every = positions(cells["series"], len(snapshot.facts.series))
    for series, own in zip(snapshot.facts.series, every, strict=True):
        if series.key in keys:
            piece = {name: array[own] for name, array in cells.items()}
            pieces.append(piece | {"series": np.full(len(own), len(facts.series))})
            facts.series.append(series)
            if stated := snapshot.facts.positions.get(series.key):
                facts.positions[series.key] = stated
            facts.ids[series.key] = snapshot.facts.ids.get(series.key, {})
    return pieces


def _recoded(snapshot: Snapshot, facts: Facts) -> Snapshot:
    """With the codes that its categories and groups have in `facts`, to which any new ones are added."""
    layout, cells = snapshot.facts.layout, {name: array.copy() for name, array in snapshot.cells.items()}
    own = {name: getattr(layout, name) for name in ("targets", "time", "panel")}
    if dataclasses.replace(facts.layout, **own) != layout:
        raise StateError("The saved series have different columns, so they cannot be one panel.")
    known = (*layout.known, *layout.forecasts, *layout.known * (layout.foresight - 1))
    for array, names in (
        (cells["known"], known),
        (cells["values"], (None,) * len(layout.targets) + layout.past),
    ):
        for column, name in zip(array.T, names, strict=False):
            if name in facts.codes:
                column[:] = _renumbered(column, snapshot.facts.codes[name], facts.codes[name])
    if snapshot.facts.groups:
        cells["groups"][:] = _renumbered(cells["groups"], snapshot.facts.groups, facts.groups)
    return snapshot._replace(cells=cells)


def _renumbered(codes: Floats, labels: list[str], shared: list[str]) -> Floats:
    shared[:] = dict.fromkeys([*shared, *labels])
    numbers = np.append(pd.Index(shared).get_indexer(labels), np.nan)
    return numbers[np.fmin(np.nan_to_num(codes, nan=len(labels)), len(labels)).astype(np.int64)]
