"""Notices if the rows that a stream has played are now stated otherwise."""

import numpy as np

from keepunder.arrays import Flags, Floats, Ints
from keepunder.clock import show
from keepunder.engine.history import as_stated
from keepunder.errors import StateError
from keepunder.problems.base import Problem
from keepunder.running.delivery import estimates_of
from keepunder.running.feed import Feed
from keepunder.running.rows import Rows
from keepunder.running.stream import Stream
from keepunder.state.revising import Revisions

ROUNDING = 1e-9  # a spreadsheet keeps fewer digits than a float has
GROUP, TIME = -2, -1  # the last columns of a row as it is compared, after its values and known cells


def review(stream: Stream, rows: Rows, is_old: Flags, played: Ints, removed: Ints, accept: bool) -> None:
    """Refuse changes to the old rows, or else leave them in `stream.revisions`.

    `played` has each old row's cell, -1 if it was never played. The `removed` cells have lost their rows.
    """
    feed, old, history = stream.feed, rows.take(is_old), stream.engine.history
    layout, is_added = feed.layout, played < 0
    goes_on = np.isin(old.series, rows.series[~is_old])
    cells, carried = _as_stated_now(feed, old, feed.problem if accept else feed.problem.for_old_rows())
    known = history.known[played, : len(layout.known) + len(layout.forecasts)]
    groups = stream.accounts.groups_of(history.groups[played])
    saved = np.column_stack([as_stated(history, played)[0], known, groups, history.times[played]])
    slack = ROUNDING * np.abs(saved)
    slack[:, TIME] = 0
    if (restated := feed.problem.restated(old.targets, feed.carry)) is not None:
        slack[:, : old.targets.shape[1]] = restated
        if goes_on.any() or played[-1] == stream.engine.decided - 1:
            # New rows go on from the old ones as those are stated today.
            np.copyto(feed.carry, carried, where=~np.isnan(carried))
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
    stated["estimates"] = estimates_of(stream, played[is_revised], stated["values"])
    stream.revisions = Revisions(played[is_revised], stated, removed)


def _as_stated_now(feed: Feed, rows: Rows, reader: Problem) -> tuple[Floats, Floats]:
    """The rows' values, known cells, groups and times, and what they would carry on."""
    places, times, saved_carry = np.arange(len(rows.series)), feed.times(rows.table), feed.carry.copy()
    feed.carry[:] = np.nan
    known, groups = feed.announce(rows.table, places[:, None], times)
    problem, feed.problem = feed.problem, reader
    try:
        values = feed.values(rows.table, places, rows.targets, known, feed.layout.targets)
    finally:
        feed.problem = problem
    carry, feed.carry[:] = feed.carry.copy(), saved_carry
    known = known[:, : len(feed.layout.known) + len(feed.layout.forecasts)]
    return np.column_stack([values, known, groups, times]), carry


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
        change = f"{feed.problem.prepared_as * (name in targets)}{name} was {old} and is now {new}"
    hint = "" if feed.time else " (without a time column, the data must hold the whole history)"
    return f"in {where}, {change}{hint}"
