"""Tells a table's new rows from those that a stream has played."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keepunder.arrays import Floats, Ints, ints
from keepunder.engine.cells import positions
from keepunder.engine.history import NEVER
from keepunder.engine.layout import Layout
from keepunder.errors import StateError
from keepunder.problems.base import Problem
from keepunder.running.revisions import review
from keepunder.running.rows import Rows
from keepunder.running.stream import Stream
from keepunder.text import folded


class Overlap(NamedTuple):
    rounds: Ints  # for each old row of the table, the round that it was; -1 if it was never played
    removed: Ints  # the rounds that the table passes over


def new_rows(stream: Stream, layout: Layout, rows: Rows, accept_revisions: bool) -> Rows:
    """The rows that are yet to be played. `layout` is the table's own."""
    history, played = stream.engine.history, stream.cells_by_series()
    stream.feed.time = layout.time if stream.is_timed else None
    times, cells = stream.feed.times(rows.table), ints(len(rows.series), fill=-1)
    is_old, removed = np.zeros(len(cells), bool), [ints(0)]
    for series, places in enumerate(positions(rows.series, len(played))):
        if not (len(places) and len(own := played[series])):
            continue
        if (history.seen_at[own] == NEVER).any():
            raise StateError("Some rounds are still open. Load the agent, and observe them or give them up.")
        overlap = _by_time(times[places], history.times[own]) if stream.feed.time else _by_row(places, own)
        old = places[: len(overlap.rounds)]
        is_old[old], cells[old] = True, np.where(overlap.rounds < 0, -1, own[overlap.rounds])
        removed.append(own[overlap.removed])
    if is_old.any():
        review(stream, rows, is_old, cells[is_old], np.concatenate(removed), accept_revisions)
    return rows.take(~is_old)


def check_columns(saved: Layout, found: Layout, problem: Problem) -> None:
    """Their order and letter case are free to change."""
    for role in ("targets", "known", "forecasts", "past")[problem.separate_targets :]:
        old = {folded(name): name for name in getattr(saved, role) if name not in saved.retired}
        new = {folded(name): name for name in getattr(found, role)}
        if odd := old.keys() ^ new.keys():
            name = min(odd)
            change = f"{new[name]!r} is new" if name in new else f"{old[name]!r} is missing"
            way = "name a new state file and give the whole history"
            if role == "targets" and problem.pivots:
                way = "pass --accept-settings to go on"
            raise StateError(
                f"The columns differ from the state's: {change} among the {role}. "
                f"Use the saved columns, or {way}."
            )
    if saved.time and not found.time:
        raise StateError(f"The state has the time column {saved.time!r}, and the data has none.")


def _by_row(given: Ints, played: Ints) -> Overlap:
    if len(given) < len(played):
        raise StateError(
            f"The state has seen {len(played):,} rows, and the data has {len(given):,}. "
            "Without a time column, the data must hold the whole history."
        )
    return Overlap(np.arange(len(played)), ints(0))


def _by_time(given: Floats, played: Floats) -> Overlap:
    """Rows are matched by their time, and by their turn among the rows that share it."""
    if given[0] > played.max():
        return Overlap(ints(0), ints(0))
    if len(twins := np.flatnonzero(played == given[0])):  # the table may begin partway through them
        start = twins[max(len(twins) - int(np.count_nonzero(given == given[0])), 0)]
    else:
        start = np.argmax(played > given[0])
    before, played, shared = played[:start], played[start:], min(len(given), len(played) - start)
    if np.array_equal(given[:shared], played[:shared]):
        return Overlap(start + np.arange(shared), ints(0))

    places = _with_turns(played).get_indexer(_with_turns(given))
    _match_mistyped_end(places, given, played, before)
    last = places == len(played) - 1
    old = int(np.flatnonzero(last if last.any() else given <= played.max())[-1]) + 1
    places = places[:old]
    expected = np.arange(len(played) if old < len(given) else places.max() + 1)
    return Overlap(np.where(places < 0, -1, start + places), start + np.setdiff1d(expected, places))


def _match_mistyped_end(places: Ints, given: Floats, played: Floats, before: Floats) -> None:
    """The last rounds may be dated far past the table's end. Its first unplayed rows are then theirs."""
    row, first = int(np.flatnonzero(places >= 0).max(initial=-1)) + 1, int(places.max()) + 1
    count, sound = len(played) - first, np.r_[before, played[:first], given[row:]]
    if 0 < count <= len(given) - row and played[first] - given[-1] > 2 * np.diff(sound).max(initial=0):
        places[row : row + count] = first + np.arange(count)


def _with_turns(times: Floats) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([times, pd.Series(times).groupby(times).cumcount()])
