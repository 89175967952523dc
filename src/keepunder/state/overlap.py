"""Tells a table's new rows from those that a stream has played."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints
from keepunder.clock import seconds_of
from keepunder.engine.history import NEVER
from keepunder.engine.layout import Layout
from keepunder.errors import StateError
from keepunder.running.stream import Stream
from keepunder.state.revisions import review
from keepunder.tables import Table
from keepunder.text import folded


class Overlap(NamedTuple):
    rounds: Ints  # for each old row of the table, the round that it was; -1 if it was never played
    strays: Floats  # times that only the table has, or only the history


def new_rows(stream: Stream, layout: Layout, table: Table, accept_revisions: bool) -> Table:
    """The rows that are yet to be played. The table is in order of time, and `layout` is its own."""
    history, played = stream.engine.history, stream.engine.rounds
    _check_columns(stream.feed.layout, layout)
    if (history.seen_at[:played] == NEVER).any():
        raise StateError("Some rounds are still open. Load the agent, and observe them or give them up.")
    stream.feed.time = layout.time if stream.is_timed else None
    if stream.feed.time:
        overlap = _by_time(seconds_of(table.times(stream.feed.time)), history.times[:played])
    elif len(table) >= played:
        overlap = Overlap(np.arange(played), np.zeros(0))
    else:
        raise StateError(
            f"The state has seen {played:,} rows, and the data has {len(table):,}. "
            "Without a time column, the data must hold the whole history."
        )
    if len(overlap.rounds):
        review(stream, table, overlap.rounds, overlap.strays, accept_revisions)
    return table.take(slice(len(overlap.rounds), None))


def _check_columns(saved: Layout, found: Layout) -> None:
    """Their order and letter case are free to change."""
    for role in ("targets", "known", "forecasts", "past"):
        old = {folded(name): name for name in getattr(saved, role)}
        new = {folded(name): name for name in getattr(found, role)}
        if odd := old.keys() ^ new.keys():
            name = min(odd)
            change = f"{new[name]!r} is new" if name in new else f"{old[name]!r} is missing"
            raise StateError(
                f"The columns differ from the state's: {change} among the {role}. "
                "Use the saved columns, or name a new state file and give the whole history."
            )
    if saved.time and not found.time:
        raise StateError(f"The state has the time column {saved.time!r}, and the data has none.")


def _by_time(given: Floats, played: Floats) -> Overlap:
    """Rows are matched by their time, and by their turn among the rows that share it."""
    if not len(played) or given[0] > played.max():
        return Overlap(np.zeros(0, np.int64), np.zeros(0))
    if len(twins := np.flatnonzero(played == given[0])):  # the table may begin partway through them
        start = twins[max(len(twins) - int(np.count_nonzero(given == given[0])), 0)]
    else:
        start = np.argmax(played > given[0])
    played, shared = played[start:], min(len(given), len(played) - start)
    if np.array_equal(given[:shared], played[:shared]):
        return Overlap(start + np.arange(shared), np.zeros(0))

    places = _with_turns(played).get_indexer(_with_turns(given))
    last = places == len(played) - 1
    old = int(np.flatnonzero(last if last.any() else given <= played.max())[-1]) + 1
    places = places[:old]
    expected = np.arange(len(played) if old < len(given) else places.max() + 1)
    strays = np.union1d(given[:old][places < 0], played[np.setdiff1d(expected, places)])
    return Overlap(np.where(places < 0, -1, start + places), strays)


def _with_turns(times: Floats) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([times, pd.Series(times).groupby(times).cumcount()])
