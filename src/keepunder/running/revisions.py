"""Notices if the rows that a stream has played are now stated otherwise."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from keepunder.arrays import Flags, Floats, Ints
from keepunder.clock import show
from keepunder.errors import StateError
from keepunder.running.feed import Feed
from keepunder.running.rows import Rows
from keepunder.running.stream import Stream
from keepunder.state.snapshot import Revisions

ROUNDING = 1e-9  # a spreadsheet keeps fewer digits than a float has
PRICE_ROUNDING = 2e-5  # of a return between prices of six digits


def review(
    stream: Stream, rows: Rows, is_old: Flags, played: Ints, strays: Mapping[int, Floats], accept: bool
) -> None:
    """Refuse changes to the old rows, or else note them so that they are not refused tomorrow.

    `played` has each old row's cell, -1 if it was never played. `strays` are each series' times that only
    the table has, or only the history.
    """
    feed, old, accepted = stream.feed, rows.take(is_old), stream.revisions
    stray_rows = np.array([(series, time) for series in strays for time in strays[series]]).reshape(-1, 2)
    known_strays = set(map(tuple, accepted.strays.tolist()))
    stray_rows = stray_rows[np.array([tuple(each) not in known_strays for each in stray_rows.tolist()], bool)]
    goes_on = np.isin(old.series, rows.series[~is_old])
    cells, last_prices = _as_stated_now(feed, old)
    saved = _as_last_stated(stream)[played]
    slack = ROUNDING * np.abs(saved)
    if stream.engine.history.lead:
        slack[:, : old.targets.shape[1]] = _slack_of_returns(old.targets, feed.carry)
        if goes_on.any() or played[-1] == stream.engine.decided - 1:
            # The next return is measured from the last price as it is stated today.
            np.copyto(feed.carry, last_prices, where=~np.isnan(last_prices))
    changed = (np.isnan(cells) != np.isnan(saved)) | (np.abs(cells - saved) > slack)
    changed[(played < 0) | (old.to_come() & ~goes_on)] = False  # an older export ends with rows still to come
    if not (len(stray_rows) or changed.any()):
        return
    if not accept:
        cause = _stray(stream, stray_rows) if len(stray_rows) else _change(stream, old, cells, saved, changed)
        raise StateError(
            f"The history was revised: {cause}. To go on, with what was already scored standing, "
            "pass --accept-revisions."
        )
    revised = changed.any(axis=1)
    kept = ~np.isin(accepted.cells, played[revised])
    stream.revisions = Revisions(
        np.concatenate([accepted.cells[kept], played[revised]]),
        np.vstack(
            [accepted.stated.reshape(-1, cells.shape[1])[kept], np.where(changed, cells, saved)[revised]]
        ),
        np.vstack([accepted.strays, stray_rows]),
    )


def _as_stated_now(feed: Feed, rows: Rows) -> tuple[Floats, Floats]:
    """The rows' values, known cells and groups, and what they would carry on. The feed is left as it was."""
    mark, places = feed.mark(), np.arange(len(rows.series))
    feed.carry[:] = np.nan
    known, groups = feed.announce(rows.table, places[:, None], feed.times(rows.table))
    values = feed.values(rows.table, places, rows.targets, known, feed.layout.targets)
    cells, carry = np.column_stack([values, known, groups]), feed.carry.copy()
    feed.rewind(mark)
    return cells, carry


def _as_last_stated(stream: Stream) -> Floats:
    history, accepted, layout = stream.engine.history, stream.revisions, stream.feed.layout
    known = history.known[:, : len(layout.known) + len(layout.forecasts)]
    cells = np.column_stack([history.values, known, stream.accounts.groups_of(history.groups)])
    cells[accepted.cells] = accepted.stated.reshape(-1, cells.shape[1])
    return cells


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
    series, time = strays[0]
    was_played = time in stream.engine.history.times[stream.cells_by_series()[int(series)]]
    cause = "is missing or repeated" if was_played else "has been added among the old ones"
    return f"the row for {show(time)} {cause}" + _others(len(strays) - 1)


def _change(stream: Stream, rows: Rows, cells: Floats, saved: Floats, changed: Flags) -> str:
    feed, (row, column) = stream.feed, np.argwhere(changed)[0]
    layout = feed.layout
    targets = stream.series[rows.series[row]].targets if feed.problem.separate_targets else layout.targets
    name = (*targets, *layout.past, *layout.known, *layout.forecasts, feed.problem.per)[column]
    if name in feed.codes or column == cells.shape[1] - 1:
        change = f"{name} has changed"
    else:
        old, new = ("empty" if np.isnan(x) else f"{x:.10g}" for x in (saved[row, column], cells[row, column]))
        as_return = feed.problem.job == "portfolio"
        change = f"{'the return of ' * as_return}{name} was {old} and is now {new}"
    hint = "" if feed.time else " (without a time column, the data must hold the whole history)"
    return f"in {rows.table.where(row)}, {change}{_others(int(changed.any(axis=1).sum()) - 1)}{hint}"


def _others(count: int) -> str:
    return f", and {count:,} more {'row differs' if count == 1 else 'rows differ'}" if count else ""
