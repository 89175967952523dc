"""Closes the books on a run: counts it afresh, and says how each limit stands."""

from collections.abc import Iterator, Sequence

import numpy as np

from keepunder.arrays import Flags, Floats
from keepunder.engine.audit import audit
from keepunder.engine.ledger import final_figures
from keepunder.engine.loop import Player
from keepunder.limits import Standing
from keepunder.problems.record import ROUNDING, Record


def standings_of(
    record: Record, player: Player, places: Sequence[tuple[str | None, str | None]]
) -> Iterator[Standing]:
    """Of each account, whose series and group are given, and within that of each limit."""
    ledger, limits = record.audit.ledger, record.problem.limits
    figures, prices = record.figures, _late_prices(record)
    typical = np.sqrt(ledger.squares / ledger.rounds.clip(min=1)[:, None])
    slack = ROUNDING * np.where(ledger.bounds == 0, typical, np.abs(ledger.bounds))
    held = (
        (figures <= ledger.bounds + slack) | (ledger.bases == 0) | (np.isnan(figures) & bool(record.periods))
    )
    reachable, estimated = _reachable(record, player, held), _estimated(record)
    for group, (series, label) in enumerate(places):
        for i, limit in enumerate(limits):
            within_reach = float(reachable[group, i])
            yield Standing(
                name=limit.name,
                limit=limit.as_stated(limit.bound),
                realised=limit.as_stated(float(figures[group, i])),
                held=bool(held[group, i]),
                price=float(prices[group, i]),
                reachable=None if np.isnan(within_reach) else limit.as_stated(within_reach),
                floor=limit.mirror is not None,
                percent=limit.percent,
                group=label,
                series=series,
                step=record.step,
                period=_worst_period(record, group, i),
                estimated=bool(estimated[group, i]),
            )


def _estimated(record: Record) -> Flags:
    """For each group and limit: whether a round with no outcome was counted by an estimate."""
    counted, estimated = record.audit, np.zeros(record.audit.ledger.bases.shape, bool)
    may_be = np.array([limit.estimated for limit in record.problem.limits], bool)
    rounds, limits = np.nonzero(np.isnan(counted.losses)[:, None] & (counted.bases > 0) & may_be)
    estimated[record.history.groups[rounds], limits] = True
    return estimated


def _worst_period(record: Record, group: int, limit: int) -> str | None:
    if (periods := record.periods) is None or not record.problem.every:
        return None
    start, stop = np.searchsorted(periods.accounts, [group, group + 1])
    worst = start + np.flatnonzero(periods.figures[start:stop, limit] == record.figures[group, limit])
    if not len(worst):
        return None
    return record.period_name(record.problem.every, int(periods.first[worst[0]]), int(periods.last[worst[0]]))


def _late_prices(record: Record) -> Floats:
    """Each group's mean over the later half of its rounds: any one round's price also carries its luck."""
    prices = np.full_like(record.audit.ledger.amounts, np.nan)
    decided = record.decided[np.argsort(record.history.groups[record.decided], kind="stable")]
    groups = record.history.groups[decided]
    counts = np.bincount(groups, minlength=len(prices))
    late = np.arange(len(decided)) >= (counts.cumsum() - counts + counts // 2)[groups]
    for limit in range(prices.shape[1]):
        sums = np.bincount(groups[late], record.journal.prices[decided[late], limit], len(prices))
        np.divide(sums, counts - counts // 2, out=prices[:, limit], where=counts > 0)
        prices[:, limit] *= record.problem.price_unit(record, limit)
    return prices


def _reachable(record: Record, player: Player, held: Flags) -> Floats:
    """For a limit that failed in the run's second half too, though at a high price: its better figure."""
    reachable = np.full(held.shape, np.nan)
    if not record.problem.has_safe_decision and not held.all():
        limits, rounds = record.problem.limits, record.rounds
        half = audit(player.rules, limits, record.history, record.journal, rounds // 2, rounds)
        lately = np.minimum(final_figures(half.ledger), final_figures(record.audit.ledger))
        for group, limit in np.argwhere(~held & (lately > half.ledger.bounds)):
            if player.keeper.strained(group, limit):
                reachable[group, limit] = lately[group, limit]
    return reachable
