"""Tells a table's new rows from those that a stream has played, and notices if the old ones have changed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keepunder.arrays import Flags, Floats, Ints
from keepunder.clock import seconds_of, show
from keepunder.engine.history import NEVER
from keepunder.engine.layout import Layout
from keepunder.errors import StateError
from keepunder.stream import Revisions, Stream, rows_with_outcomes
from keepunder.tables import Table

ROUNDING = 1e-9  # a spreadsheet keeps fewer digits than a float has
PRICE_ROUNDING = 2e-5  # of a return between prices of six digits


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
        _review(stream, table, overlap, accept_revisions)
    return table.take(slice(len(overlap.rounds), None))


def _check_columns(saved: Layout, found: Layout) -> None:
    """Their order and letter case are free to change."""
    for role in ("targets", "known", "forecasts", "past"):
        old, new = (
            {"_".join(name.casefold().split()): name for name in getattr(layout, role)}
            for layout in (saved, found)
        )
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


def _review(stream: Stream, table: Table, overlap: Overlap, accept: bool) -> None:
    """Refuse changes to the old rows, or else note them so that they are not refused tomorrow."""
    feed, history, accepted = stream.feed, stream.engine.history, stream.revisions
    rounds, strays = overlap.rounds, np.setdiff1d(overlap.strays, accepted.times)
    rows, is_last = table.take(slice(len(rounds))), len(rounds) == len(table)
    targets, mark = feed.targets(rows), feed.mark()
    feed.carry[:] = np.nan
    announcement = feed.announce(rows)
    cells = np.column_stack(
        [feed.values(rows, targets, announcement.known), announcement.known, announcement.groups]
    )
    restated = feed.carry.copy()
    feed.rewind(mark)

    saved = np.column_stack([history.values, history.known, history.groups])
    saved[accepted.rounds] = accepted.cells.reshape(-1, saved.shape[1])
    saved = saved[rounds]
    slack = ROUNDING * np.abs(saved)
    if history.lead:
        slack[:, : targets.shape[1]] = _slack_of_returns(targets, feed.carry)
        if rounds[-1] == stream.engine.rounds - 1 or not is_last:
            # The next return is measured from the last price as it is stated today.
            np.copyto(feed.carry, restated, where=~np.isnan(restated))
    changed = _differ(cells, saved, slack) & (rounds >= 0)[:, None]
    if is_last:  # an older export ends with rows that were still to come
        changed[rows_with_outcomes(targets) :] = False

    if not accept and (len(strays) or changed.any()):
        cause = _stray(stream, strays) if len(strays) else _change(stream, rows, cells, saved, changed)
        raise StateError(
            f"The history was revised: {cause}. To go on, with what was already scored standing, "
            "pass --accept-revisions."
        )
    if len(strays) or changed.any():
        revised = changed.any(axis=1)
        kept = ~np.isin(accepted.rounds, rounds[revised])
        stream.revisions = Revisions(
            np.concatenate([accepted.rounds[kept], rounds[revised]]),
            np.vstack(
                [accepted.cells.reshape(-1, cells.shape[1])[kept], np.where(changed, cells, saved)[revised]]
            ),
            np.union1d(accepted.times, strays),
        )


def _differ(cells: Floats, saved: Floats, slack: Floats) -> Flags:
    return (np.isnan(cells) != np.isnan(saved)) | (np.abs(cells - saved) > slack)


def _slack_of_returns(prices: Floats, last_saved: Floats) -> Floats:
    """How far each return may move when prices are restated and rounded again. A first price has none."""
    filled = pd.DataFrame(prices).ffill()
    before, latest = filled.shift().to_numpy(), filled.to_numpy()[-1]
    tick = np.zeros(prices.shape[1])
    for decimals in range(8, 1, -1):
        tick[~(np.abs(prices.round(decimals) - prices) > 1e-12 * prices).any(axis=0)] = 10.0**-decimals
    tick *= np.fmax(latest / last_saved, 1.0)  # before a reverse split, a tick was a larger share of a price
    slack = prices / before * (PRICE_ROUNDING + tick / prices + tick / before)
    return np.where(np.isnan(before), np.inf, slack)


def _stray(stream: Stream, strays: Floats) -> str:
    was_played = strays[0] in stream.engine.history.times[: stream.engine.rounds]
    cause = "is missing or repeated" if was_played else "has been added among the old ones"
    return f"the row for {show(strays[0])} {cause}" + _others(len(strays) - 1)


def _change(stream: Stream, rows: Table, cells: Floats, saved: Floats, changed: Flags) -> str:
    feed, (row, column) = stream.feed, np.argwhere(changed)[0]
    layout = feed.layout
    name = (*layout.targets, *layout.past, *layout.known, *layout.forecasts, feed.problem.per)[column]
    if name in feed.codes or column == cells.shape[1] - 1:
        change = f"{name} has changed"
    else:
        old, new = ("empty" if np.isnan(x) else f"{x:.10g}" for x in (saved[row, column], cells[row, column]))
        as_return = feed.problem.job == "portfolio"
        change = f"{'the return of ' * as_return}{name} was {old} and is now {new}"
    hint = "" if feed.time else " (without a time column, the data must hold the whole history)"
    return f"in {rows.where(row)}, {change}{_others(int(changed.any(axis=1).sum()) - 1)}{hint}"


def _others(count: int) -> str:
    return f", and {count:,} more {'row differs' if count == 1 else 'rows differ'}" if count else ""
