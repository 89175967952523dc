"""How each limit stands at the end of a run, by a fresh count."""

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
    limits, figures, prices, held = (
        record.problem.limits,
        record.figures,
        _late_prices(record),
        held_of(record),
    )
    out_of_reach, estimated = _out_of_reach(record, player, held), _estimated(record)
    prices[out_of_reach] = np.nan  # it has only risen as far as it may
    for group, (series, label) in enumerate(places):
        for i, limit in enumerate(limits):
            yield Standing(
                name=limit.name,
                limit=limit.as_stated(limit.bound),
                realised=limit.as_stated(float(figures[group, i])),
                held=bool(held[group, i]),
                price=float(prices[group, i]),
                out_of_reach=bool(out_of_reach[group, i]),
                floor=limit.mirror is not None,
                percent=limit.percent,
                group=label,
                series=series,
                step=record.step,
                period=_worst_period(record, group, i),
                estimated=bool(estimated[group, i]),
            )


def held_of(record: Record) -> Flags:
    """For each account and limit."""
    ledger, figures = record.audit.ledger, record.figures
    typical = np.sqrt(ledger.squares / ledger.rounds.clip(min=1)[:, None])
    slack = ROUNDING * np.where(ledger.bounds == 0, typical, np.abs(ledger.bounds))
    return (
        (figures <= ledger.bounds + slack) | (ledger.bases == 0) | (np.isnan(figures) & bool(record.periods))
    )


def _estimated(record: Record) -> Flags:
    """For each group and limit: whether an unheard or sold-out round was counted by an estimate."""
    counted, estimated = record.audit, np.zeros(record.audit.ledger.bases.shape, bool)
    may_be = np.array([limit.estimated for limit in record.problem.limits], bool)
    is_sold_out = ~np.isnan(record.history.floors[: record.rounds, None])
    rounds, limits = np.nonzero(
        (np.isnan(counted.losses)[:, None] & may_be | is_sold_out) & (counted.bases > 0)
    )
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


def _out_of_reach(record: Record, player: Player, held: Flags) -> Flags:
    """With no safe decision: the limits that failed in the run's second half too, though at a high price."""
    failed = np.zeros(held.shape, bool)
    if not record.problem.has_safe_decision and not held.all():
        limits, rounds = record.problem.limits, record.rounds
        half = audit(player.rules, limits, record.history, record.journal, rounds // 2, rounds).ledger
        for group, limit in np.argwhere(~held & (final_figures(half) > half.bounds)):
            failed[group, limit] = player.keeper.strained(group, limit)
    return failed
