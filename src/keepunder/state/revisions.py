"""Notices if the rows that a stream has played are now stated otherwise."""

import numpy as np
import pandas as pd

from keepunder.arrays import Flags, Floats, Ints
from keepunder.clock import show
from keepunder.errors import StateError
from keepunder.running.feed import Feed
from keepunder.running.stream import Revisions, Stream, rows_with_outcomes
from keepunder.tables import Table

ROUNDING = 1e-9  # a spreadsheet keeps fewer digits than a float has
PRICE_ROUNDING = 2e-5  # of a return between prices of six digits


def review(stream: Stream, table: Table, rounds: Ints, strays: Floats, accept: bool) -> None:
    """Refuse changes to the old rows, or else note them so that they are not refused tomorrow.

    The table's first rows are those `rounds`, -1 where a row was never played. `strays` are the times that
    only the table has, or only the history.
    """
    feed, strays = stream.feed, np.setdiff1d(strays, stream.revisions.times)
    rows, has_new_rows = table.take(slice(len(rounds))), len(rounds) < len(table)
    targets = feed.targets(rows)
    cells, last_prices = _as_stated_now(feed, rows, targets)
    saved = _as_last_stated(stream)[rounds]
    slack = ROUNDING * np.abs(saved)
    if stream.engine.history.lead:
        slack[:, : targets.shape[1]] = _slack_of_returns(targets, feed.carry)
        if has_new_rows or rounds[-1] == stream.engine.rounds - 1:
            # The next return is measured from the last price as it is stated today.
            np.copyto(feed.carry, last_prices, where=~np.isnan(last_prices))
    changed = (np.isnan(cells) != np.isnan(saved)) | (np.abs(cells - saved) > slack)
    changed[rounds < 0] = False
    if not has_new_rows:  # an older export ends with rows that were still to come
        changed[rows_with_outcomes(targets) :] = False
    if not (len(strays) or changed.any()):
        return
    if not accept:
        cause = _stray(stream, strays) if len(strays) else _change(stream, rows, cells, saved, changed)
        raise StateError(
            f"The history was revised: {cause}. To go on, with what was already scored standing, "
            "pass --accept-revisions."
        )
    revised = changed.any(axis=1)
    news = Revisions(rounds[revised], np.where(changed, cells, saved)[revised], strays)
    stream.revisions = _merged(stream.revisions, news)


def _as_stated_now(feed: Feed, rows: Table, targets: Floats) -> tuple[Floats, Floats]:
    """The rows' values, known cells and groups, and what they would carry on. The feed is left as it was."""
    mark = feed.mark()
    feed.carry[:] = np.nan
    known, _, groups = feed.announce(rows)
    cells, carry = np.column_stack([feed.values(rows, targets, known), known, groups]), feed.carry.copy()
    feed.rewind(mark)
    return cells, carry


def _as_last_stated(stream: Stream) -> Floats:
    history, accepted = stream.engine.history, stream.revisions
    cells = np.column_stack([history.values, history.known, history.groups])
    cells[accepted.rounds] = accepted.cells.reshape(-1, cells.shape[1])
    return cells


def _merged(old: Revisions, new: Revisions) -> Revisions:
    kept = ~np.isin(old.rounds, new.rounds)
    cells = np.vstack([old.cells.reshape(-1, new.cells.shape[1])[kept], new.cells])
    return Revisions(np.concatenate([old.rounds[kept], new.rounds]), cells, np.union1d(old.times, new.times))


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
