"""Notices if the rows that a stream has played are now stated otherwise."""

import numpy as np
import pandas as pd

from keepunder.arrays import Flags, Floats, Ints
from keepunder.clock import show
from keepunder.errors import StateError
from keepunder.running.feed import Feed
from keepunder.running.rows import Rows
from keepunder.running.stream import Stream
from keepunder.state.revising import Revisions

ROUNDING = 1e-9  # a spreadsheet keeps fewer digits than a float has
PRICE_ROUNDING = 2e-5  # of a return between prices of six digits
GROUP, TIME = -2, -1  # the last columns of a row as it is compared, after its values and known cells


def review(stream: Stream, rows: Rows, is_old: Flags, played: Ints, removed: Ints, accept: bool) -> None:
    """Refuse changes to the old rows, or else leave them in `stream.revisions`.

    `played` has each old row's cell, -1 if it was never played. The `removed` cells have lost their rows.
    """
    feed, old, history = stream.feed, rows.take(is_old), stream.engine.history
    layout, is_added = feed.layout, played < 0
    goes_on = np.isin(old.series, rows.series[~is_old])
    cells, last_prices = _as_stated_now(feed, old)
    known = history.known[played, : len(layout.known) + len(layout.forecasts)]
    groups = stream.accounts.groups_of(history.groups[played])
    saved = np.column_stack([history.values[played], known, groups, history.times[played]])
    slack = ROUNDING * np.abs(saved)
    slack[:, TIME] = 0
    if history.lead:
        slack[:, : old.targets.shape[1]] = _slack_of_returns(old.targets, feed.carry)
        if goes_on.any() or played[-1] == stream.engine.decided - 1:
            # The next return is measured from the last price as it is stated today.
            np.copyto(feed.carry, last_prices, where=~np.isnan(last_prices))
    changed = (np.isnan(cells) != np.isnan(saved)) | (np.abs(cells - saved) > slack)
    changed[:, TIME] &= bool(feed.time)
    changed[:, feed.retired] = False
    changed[old.to_come() & ~goes_on] = False  # an older export ends with rows still to come
    changed[is_added] = True
    if not (len(removed) or changed.any()):
        return
    disputed = changed.copy()
    disputed[:, stream.joining] = False
    if not accept and (len(removed) or disputed.any()):
        count = len(removed) + int(disputed.any(axis=1).sum()) - 1
        others = f", and {count:,} more {'row differs' if count == 1 else 'rows differ'}" if count else ""
        if len(removed):
            cause = f"the row for {show(history.times[removed[0]])} is missing or repeated"
        elif is_added.any():
            cause = f"the row for {show(cells[is_added][0, TIME])} has been added among the old ones"
        else:
            cause = _change(stream, old, cells, saved, disputed)
        raise StateError(
            f"The history was revised: {cause}{others}. To learn and score anew on the corrected rows, with "
            "the decisions that were played standing, pass --accept-revisions."
        )
    is_revised, width = changed.any(axis=1), history.values.shape[1]
    now = np.where(changed, cells, saved)[is_revised]
    stated = {"values": now[:, :width], "known": now[:, width:GROUP], "groups": now[:, GROUP]}
    stated |= {"times": now[:, TIME], "series": old.series[is_revised]}
    stream.revisions = Revisions(played[is_revised], stated, removed)


def _as_stated_now(feed: Feed, rows: Rows) -> tuple[Floats, Floats]:
    """The rows' values, known cells, groups and times, and what they would carry on."""
    places, times, saved_carry = np.arange(len(rows.series)), feed.times(rows.table), feed.carry.copy()
    feed.carry[:] = np.nan
    known, groups = feed.announce(rows.table, places[:, None], times)
    values = feed.values(rows.table, places, rows.targets, known, feed.layout.targets)
    carry, feed.carry[:] = feed.carry.copy(), saved_carry
    return np.column_stack([values, known, groups, times]), carry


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


def _change(stream: Stream, rows: Rows, cells: Floats, saved: Floats, changed: Flags) -> str:
    feed, (row, column) = stream.feed, np.argwhere(changed)[0]
    layout, where = feed.layout, rows.table.where(row)
    if changed[row, TIME]:
        return f"the last row was dated {show(saved[row, TIME])}, and {where} has {show(cells[row, TIME])}"
    targets = stream.series[rows.series[row]].targets if feed.problem.separate_targets else layout.targets
    name = (*targets, *layout.past, *layout.known, *layout.forecasts, feed.problem.per)[column]
    if name in feed.codes or column == cells.shape[1] + GROUP:
        change = f"{name} has changed"
    else:
        old, new = ("empty" if np.isnan(x) else f"{x:.10g}" for x in (saved[row, column], cells[row, column]))
        change = f"{'the return of ' * feed.problem.pivots}{name} was {old} and is now {new}"
    hint = "" if feed.time else " (without a time column, the data must hold the whole history)"
    return f"in {where}, {change}{hint}"
