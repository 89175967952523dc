"""The audit, period by period: each limit's figure in every calendar period, or in every window.

A period that the data covers only in part is judged against its whole budget: it is filled up with rounds
that spend nothing. Those are an account's first and last, and any that falls short of `Pace.fewest`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints, ints
from keepunder.engine.allowances import NOT_BEGUN
from keepunder.engine.audit import Audit
from keepunder.engine.history import History
from keepunder.engine.ledger import Ledger, empty_ledger, ledger_with_room
from keepunder.engine.periods import Pace, Period, new_pace
from keepunder.jit import kernel
from keepunder.limits import Limit, Measure


class Review(NamedTuple):
    """A row for each period of each account, in that order."""

    accounts: Ints
    first: Ints  # its first cell,
    last: Ints  # and its last
    missing: Floats  # the rounds that it was filled up with
    figures: Floats  # for each limit


class _Cuts(NamedTuple):
    starts: Ints  # places among the cells, once they are sorted by account
    stops: Ints
    missing: Floats


def review(
    limits: Sequence[Limit], period: Period, history: History, audit: Audit, decided: Ints, proved: bool
) -> Review:
    """If the limits are `proved`, a window's rounds that were never scored count as spending nothing."""
    counted = ~np.isnan(audit.bases[:, 0])
    keys, fewest, accounts = ints(len(counted)), np.zeros(len(counted)), len(audit.ledger.rounds)
    scratch = ints(1), new_pace(accounts), ints(accounts, fill=NOT_BEGUN)
    _label(period, history, counted, decided, *scratch, keys, fewest)
    cells = decided[decided <= np.flatnonzero(counted).max(initial=-1)]
    cells = cells[np.argsort(history.groups[cells], kind="stable")]
    owners = history.groups[cells]
    starts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(keys[cells], prepend=NOT_BEGUN))
    stops = np.append(starts[1:], len(cells))[: len(starts)]
    scored = np.append(0, counted[cells].cumsum())
    if period.on_calendar():
        whole = _whole_lengths(period, history.times[cells], owners, keys[cells], starts, stops, scored)
        missing = np.maximum(whole, fewest[cells[starts]]) - (scored[stops] - scored[starts])
        cuts = _Cuts(starts, stops, missing.clip(min=0))
    else:
        cuts = _windows(period.rounds, owners, starts, stops)
        if proved:
            cuts.missing[:] += cuts.stops - cuts.starts - (scored[cuts.stops] - scored[cuts.starts])
    kept = scored[cuts.stops] > scored[cuts.starts]
    cuts = _Cuts(cuts.starts[kept], cuts.stops[kept], cuts.missing[kept])
    figures = np.empty((len(cuts.starts), len(limits)))
    usual_bases = (audit.ledger.bases / audit.ledger.rounds.clip(min=1)[:, None])[owners[cuts.starts]]
    for i, limit in enumerate(limits):
        figures[:, i] = _figures(
            limit, audit.amounts[cells, i], audit.bases[cells, i], cuts, usual_bases[:, i]
        )
    return Review(owners[cuts.starts], cells[cuts.starts], cells[cuts.stops - 1], cuts.missing, figures)


@kernel
def _label(
    period: Period,
    history: History,
    counted: Flags,
    decided: Ints,
    heard: Ints,
    pace: Pace,
    latest: Ints,
    keys: Ints,
    fewest: Floats,
) -> None:
    """Give each cell its period or round, and a period's first cell what the guard took for `Pace.fewest`."""
    for t in decided:
        for place in history.newly_settled(heard, t):
            row = history.settled[place]
            if counted[row]:
                pace.add(history.groups[row], history.times[row])
        account, seconds = history.groups[t], history.times[t]
        if not period.on_calendar():
            latest[account] = history.rounds[t]
        elif not np.isnan(seconds) and period.number(seconds) > latest[account]:
            latest[account], fewest[t] = period.number(seconds), pace.fewest(account, period, seconds)
        keys[t] = latest[account]


def _whole_lengths(
    period: Period, times: Floats, owners: Ints, keys: Ints, starts: Ints, stops: Ints, scored: Ints
) -> Floats:
    """For an account's first and last period, the rounds that it would have had at the account's pace."""
    whole = np.zeros(len(starts))
    firsts = np.flatnonzero(np.diff(owners[starts], prepend=-1))
    for first, last in zip(firsts, np.append(firsts[1:], len(starts)) - 1, strict=False):
        own = np.unique(times[starts[first] : stops[last]])
        own = own[~np.isnan(own)]
        if len(own) < 2:
            continue
        step = (own[-1] - own[0]) / (len(own) - 1)
        cells_a_round = (scored[stops[last]] - scored[starts[first]]) / len(own)
        before = own[0] - period.start(int(keys[starts[first]]))
        after = period.start(int(keys[starts[last]]) + 1) - own[-1]
        for end in {first, last}:
            whole[end] = scored[stops[end]] - scored[starts[end]]
        for end, gap, own_round in ((first, before, 0), (last, after, 1)):
            if gap > np.diff(own).max():  # else it may be only a night or a weekend
                whole[end] += np.round(cells_a_round * (gap / step - own_round))
    return whole


def _windows(size: int, owners: Ints, starts: Ints, stops: Ints) -> _Cuts:
    """Every `size` rounds in a row of an account, or all that it has if they are fewer."""
    accounts = owners[starts]
    ends = np.searchsorted(accounts, accounts, side="right")
    places = np.arange(len(starts))
    places = places[(places + size <= ends) | (np.diff(accounts, prepend=-1) != 0)]
    lasts = np.minimum(places + size, ends[places]) - 1
    rounds, cells = lasts + 1 - places, stops[lasts] - starts[places]
    return _Cuts(starts[places], stops[lasts], np.ceil((size - rounds) * cells / rounds))


def figure_of(limit: Limit, amounts: Floats, bases: Floats) -> float:
    """Of any rounds, taken as they are."""
    cuts = _Cuts(ints(1), ints(1, fill=len(amounts)), np.zeros(1))
    return float(_figures(limit, amounts, bases, cuts, np.zeros(1))[0])


def _figures(limit: Limit, amounts: Floats, bases: Floats, cuts: _Cuts, usual_bases: Floats) -> Floats:
    if limit.measure not in (Measure.RATIO, Measure.TOTAL):
        figures, longest = (
            np.empty(len(cuts.starts)),
            (cuts.stops - cuts.starts + cuts.missing).max(initial=0),
        )
        ledger = ledger_with_room(empty_ledger([limit]), int(longest) + 1, 1)
        _recount(ledger, amounts, bases, cuts, np.zeros(1), np.ones(1), figures)
        return figures
    spent, base = np.empty((2, len(cuts.starts)))
    _sum_up(np.nan_to_num(amounts, posinf=np.inf), cuts, spent)
    if limit.measure == Measure.TOTAL:
        return spent
    _sum_up(np.nan_to_num(bases), cuts, base)
    nothing = np.fmin.reduce(amounts, initial=0.0)  # a formula's amounts may be negative
    with np.errstate(invalid="ignore", divide="ignore"):
        return (spent + cuts.missing * nothing) / (base + cuts.missing * usual_bases)


@kernel
def _sum_up(values: Floats, cuts: _Cuts, sums: Floats) -> None:
    """Each cut afresh: differences of one running sum would lose a small account after a large one."""
    for i in range(len(sums)):
        sums[i] = values[cuts.starts[i] : cuts.stops[i]].sum()


@kernel
def _recount(
    ledger: Ledger, amounts: Floats, bases: Floats, cuts: _Cuts, zero: Floats, one: Floats, figures: Floats
) -> None:
    for i in range(len(figures)):
        ledger.clear(0)
        for t in range(cuts.starts[i], cuts.stops[i]):
            if not np.isnan(bases[t]):
                ledger.record(0, amounts[t : t + 1], bases[t : t + 1])
        for _ in range(int(cuts.missing[i])):
            ledger.record(0, zero, one)
        figures[i] = ledger.figure(0, 0)
