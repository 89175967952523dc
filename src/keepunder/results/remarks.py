"""What a limit's figure does not tell: its worst period, where its debt came from, and the guard's part."""

from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.engine.periods import period_of
from keepunder.engine.review import figure_of
from keepunder.limits import Measure, Standing
from keepunder.problems.record import ROUNDING, Record

FEWEST_PERIODS, FEWEST_ROUNDS = 2, 12  # for a calendar unit to suit the data: whole ones, and rounds in each
MOST_ACCIDENTS = 3  # rows that a debt is laid to: one that takes more is no accident
OUTSTANDING = 3.0  # times the next largest excess, for a round to be named as an accident
OFTEN = 0.5  # of the later half's decisions: with more than this, the guard is doing the prices' work
ADDITIVE = (Measure.RATIO, Measure.CVAR, Measure.DEVIATION)


class WorstPeriod(NamedTuple):
    limit: str
    unit: str
    period: str
    group: str | None
    realised: float
    exceeded: int  # periods that were over the limit,
    periods: int  # and all of them


class Debt(NamedTuple):
    limit: str
    group: str | None
    rows: list[int]  # the accidents that it comes from, or else the two ends of a bad spell
    is_spell: bool
    rounds_since: int
    realised_since: float
    rounds_to_repay: float  # at the pace since; infinite if nothing has been repaid


def remarks(record: Record) -> dict[str, Any]:
    """For programs."""
    changed = changed_by_guard(record)
    return {
        "worst_periods": [each._asdict() for each in worst_periods(record) if each],
        "debts": [debt._asdict() for _, debt in debts(record)],
        "guard": {"changed": len(changed), "changed_next": bool(record.upcoming in changed)},
    }


def limit_remarks(record: Record, limit: int) -> list[str]:
    """For people: sentences about one limit."""
    standings, lines = record.standings_of(limit), []
    if standings and (worst := _worst_period(record, limit)):
        lines.append(_period_sentence(record, worst, standings[0]))
    own = [(each, debt) for each, debt in debts(record) if any(each is other for other in standings)]
    return lines + [_debt_sentence(record, debt, each) for each, debt in own[:MOST_ACCIDENTS]]


def guard_remarks(record: Record) -> list[str]:
    changed, decided, t = changed_by_guard(record), record.decided, record.upcoming
    later = decided[len(decided) // 2 :]
    if t not in changed and not np.isin(changed, later).sum() > OFTEN * len(later):
        return []
    text = f"The guard changed {len(changed):,} of the {len(decided):,} decisions that the experts wanted"
    return [f"{text}, and it is deciding the next." if t in changed else f"{text}."]


def changed_by_guard(record: Record) -> Ints:
    """The rounds in which the decision, as users see it, is not the wanted one."""
    journal = record.journal
    rounds = record.decided[journal.shares[record.decided] < 1]
    made, wanted = (
        record.problem.columns(record.layout, each[rounds]) for each in (journal.decisions, journal.wanted)
    )
    return rounds[np.any([made[name] != wanted[name] for name in made], axis=0)]


def worst_periods(record: Record) -> list[WorstPeriod | None]:
    return [_worst_period(record, limit) for limit in range(len(record.problem.limits))]


def _suitable_unit(record: Record) -> str | int | None:
    """That of `--every`, or else the longest of which the data has a few."""
    times = record.history.times[record.scored]
    if record.problem.every or not len(times) or np.isnan(times).any():
        return record.problem.every
    for unit in ("year", "month", "day"):
        periods = np.ptp(times) / period_of(unit).length(0)
        if periods >= FEWEST_PERIODS:
            return unit if len(times) >= FEWEST_ROUNDS * (periods - 1) * max(len(record.groups), 1) else None
    return None


def _worst_period(record: Record, index: int) -> WorstPeriod | None:
    limit, unit = record.problem.limits[index], _suitable_unit(record)
    if not (isinstance(unit, str) and record.standings):
        return None
    periods = record.periods or record.review(unit)
    is_counted = periods.accounts < (len(record.groups) or 1)  # any others had looser limits
    if np.isnan(figures := np.where(is_counted, periods.figures[:, index], np.nan)).all():
        return None
    worst = int(np.nanargmax(figures))
    return WorstPeriod(
        limit=limit.name,
        unit=unit,
        period=record.period_name(unit, int(periods.first[worst]), int(periods.last[worst])),
        group=record.groups[periods.accounts[worst]] if record.groups else None,
        realised=limit.as_stated(float(figures[worst])),
        exceeded=int((figures > limit.bound + ROUNDING * abs(limit.bound)).sum()),
        periods=int((~np.isnan(figures)).sum()),
    )


def _period_sentence(record: Record, worst: WorstPeriod, standing: Standing) -> str:
    periods = f"{worst.periods:,} {worst.unit}s" + " of all groups" * bool(worst.group)
    met = f"{worst.periods - worst.exceeded:,} of {periods}"
    if record.problem.every:
        return f"The limit on {worst.limit} held in {met}."
    where = f"{worst.period} [{worst.group}]" if worst.group else worst.period
    text = f"The worst {worst.unit} for {worst.limit} was {where}, at {standing.show(worst.realised)}."
    if worst.exceeded and standing.held and record.problem.approach.steers:
        text += f" The limit was met in {met}; --every {worst.unit} asks for all."
    return text


def debts(record: Record) -> list[tuple[Standing, Debt]]:
    """Of each limit that is exceeded, in each group. Under `--every` the period says where to look."""
    found, limits = [], record.problem.limits
    for place, standing in enumerate(() if record.problem.every else record.standings):
        group, limit = divmod(place, len(limits))
        if not (standing.held or standing.out_of_reach) and limits[limit].measure in ADDITIVE:
            counted = ~np.isnan(record.audit.bases[:, limit]) & (
                record.history.groups[: record.rounds] == group
            )
            found.append((standing, _debt(record, standing, group, limit, np.flatnonzero(counted))))
    return found


def _debt(record: Record, standing: Standing, group: int, index: int, rounds: Ints) -> Debt:
    ledger, limit = record.audit.ledger, record.problem.limits[index]
    amounts, bases = record.audit.amounts[rounds, index], record.audit.bases[rounds, index]
    excesses = np.vectorize(ledger.excess)(index, amounts, bases, ledger.anchor(group, index))
    accidents = _accidents(excesses)
    places = accidents if len(accidents) else _worst_spell(excesses)
    since = slice(places[-1] + 1, None)
    repaid, rounds_since = -excesses[since].sum(), len(rounds[since])
    return Debt(
        limit=limit.name,
        group=standing.group,
        rows=rounds[places].tolist(),
        is_spell=not len(accidents),
        rounds_since=rounds_since,
        realised_since=limit.as_stated(figure_of(limit, amounts[since], bases[since])),
        rounds_to_repay=float(np.ceil(rounds_since * excesses.sum() / repaid)) if repaid > 0 else np.inf,
    )


def _accidents(excesses: Floats) -> Ints:
    """The few rounds that stand far above all others, if they make up at least half of the debt."""
    order = np.argsort(-excesses, kind="stable")[: MOST_ACCIDENTS + 1]
    largest = np.append(excesses[order], 0.0).clip(min=0)
    for count in range(min(len(order), MOST_ACCIDENTS), 0, -1):
        if largest[count - 1] > OUTSTANDING * largest[count] and 2 * largest[:count].sum() >= excesses.sum():
            return np.sort(order[:count])
    return order[:0]


def _worst_spell(excesses: Floats) -> Ints:
    """The first and last place of the stretch with the largest sum (the maximum subarray)."""
    sums = np.append(0.0, excesses.cumsum())
    stop = int((sums - np.minimum.accumulate(sums))[1:].argmax()) + 1
    return np.array([sums[:stop].argmin(), stop - 1])


def _debt_sentence(record: Record, debt: Debt, standing: Standing) -> str:
    rows = [f"{row} ({time})" if (time := record.time_of(row)) else str(row) for row in debt.rows]
    cause = (
        f"ran up in rows {rows[0]} to {rows[1]}"
        if debt.is_spell
        else f"comes from row{'s' * (len(rows) > 1)} {', '.join(rows)}"
    )
    text = f"The debt on {debt.limit}{f' [{debt.group}]' if debt.group else ''} {cause}."
    if not np.isnan(debt.realised_since):
        text += (
            f" In the {debt.rounds_since:,} rounds since, the figure is {standing.show(debt.realised_since)}"
        )
        text += (
            f": at that pace, {debt.rounds_to_repay:,.0f} more will repay it."
            if debt.rounds_to_repay < np.inf
            else "."
        )
    return text
