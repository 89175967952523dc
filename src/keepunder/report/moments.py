"""The dates that a reader asks about: when a limit came closest, and when it was charged most."""

import math

import numpy as np

from keepunder.arrays import Ints
from keepunder.limits import Measure
from keepunder.problems.record import ROUNDING, Record
from keepunder.report.blocks import Block, Cell, Fold, Table, spell

MOST_DATED = 300  # rows of a list by date
SETTLING = 30  # first rounds of an account, whose figure rests on too little to mean much


def closest(record: Record, index: int) -> str:
    """When the figure over all rounds so far was at its worst, once it had settled."""
    limit, rounds = record.problem.limits[index], record.scored
    rounds = rounds[record.history.groups[rounds] < (len(record.groups) or 1)]  # others had looser limits
    groups = record.history.groups[rounds]
    order = np.argsort(groups, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    settled = rounds[order][turns >= SETTLING]
    figures = record.audit.figures[settled, index]
    if np.isnan(figures).all():
        return ""
    t = settled[np.nanargmax(figures)]
    group = f" in {record.groups[record.history.groups[t]]}" if record.groups else ""
    figure = spell(limit.as_stated(record.audit.figures[t, index]), limit.percent)
    where = f"{_when(record, t)}, at {figure}{group}"
    start = f"Along the way, after the first {SETTLING} rounds, it"
    if over := np.count_nonzero(figures > limit.bound + ROUNDING * abs(limit.bound)):
        return f"{start} was past its line in {over:,} of {len(settled):,} rounds, and furthest {where}."
    return f"{start} came closest to its line {where}."


def worst_rounds(record: Record, index: int) -> list[Block]:
    """The rounds that a CVaR is the mean of."""
    limit, rounds = record.problem.limits[index], record.scored
    if limit.measure != Measure.CVAR:
        return []
    amounts = record.audit.amounts[rounds, index]
    worst = np.sort(np.argsort(-amounts, kind="stable")[: math.ceil(limit.tail * len(rounds))])
    cells = {"Loss": [Cell(amount, limit.percent) for amount in amounts[worst][-MOST_DATED:].tolist()]}
    return by_date(record, f"The worst {spell(limit.tail, True)} of rounds", rounds[worst], cells)


def by_date(record: Record, title: str, rounds: Ints, cells: dict[str, list[Cell]]) -> list[Block]:
    """A folded list of some rounds, newest first. `cells` are those of at least the last `MOST_DATED`."""
    if not len(rounds):
        return []
    shown = rounds[-MOST_DATED:].tolist()
    is_dated = not np.isnan(record.history.times[shown]).any()
    columns = {
        "Date" if is_dated else "Row": [Cell(record.time_of(t) or t) if is_dated else Cell(t) for t in shown]
    }
    columns |= {head: column[-len(shown) :] for head, column in cells.items()}
    count = (
        f"all {len(rounds):,}" if len(shown) == len(rounds) else f"the last {len(shown)} of {len(rounds):,}"
    )
    return [
        Fold(
            f"{title}, by date: {count}",
            Table(list(columns), list(zip(*columns.values(), strict=True))[::-1]),
        )
    ]


def _when(record: Record, t: int) -> str:
    return f"on {time}" if (time := record.time_of(t)) else f"in row {t}"
