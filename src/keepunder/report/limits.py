"""A limit's section of the page: its figure over time, its price, and its groups."""

from collections.abc import Sequence

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.limits import Standing
from keepunder.problems.record import Record
from keepunder.report.blocks import (
    AMBER,
    PALETTE,
    UNTESTED,
    Block,
    Cell,
    Chart,
    Section,
    Table,
    Trace,
    spell,
    table_of,
    verdict_cell,
)
from keepunder.report.moments import SETTLING, closest, worst_rounds
from keepunder.report.presenter import MOST_DRAWN, Presenter
from keepunder.report.prices import Price
from keepunder.results.remarks import limit_remarks

MOST_LISTED = 60  # groups


def limit_section(presenter: Presenter, index: int) -> Section:
    record, limit = presenter.record, presenter.record.problem.limits[index]
    standings = record.standings_of(index)
    worst_first = np.argsort([-limit.as_stated(each.realised) for each in standings], kind="stable")
    worst = standings[worst_first[0]]
    price = Price(presenter, index) if record.problem.approach.prices else None
    sentences = [presenter.meaning(index), _outcome(worst, len(standings)), *limit_remarks(record, index)]
    sentences += [] if worst.period else [closest(record, index)]
    blocks: list[Block] = [
        " ".join(filter(None, sentences)),
        _figure_chart(presenter, index, worst_first),
        *worst_rounds(record, index),
    ]
    if worst.out_of_reach:
        price = None  # it has only risen as far as it may
    elif price:
        blocks += _price_blocks(presenter, price, worst_first)
    else:
        blocks.append(f"The method {record.problem.method} measures limits, but does nothing to keep them.")
    if record.groups:
        blocks.append(_group_table(record, standings, price, worst_first[:MOST_LISTED]))
    if len(standings) > MOST_LISTED:
        blocks.append(f"These are the {MOST_LISTED} worst of {len(standings):,} groups.")
    return Section(f"Limit: {limit.name} {bound_of(worst)}", blocks)


def bound_of(standing: Standing) -> str:
    return f"{'at least' if standing.floor else 'at most'} {standing.show(standing.limit)}"


def _figure_chart(presenter: Presenter, index: int, groups: Ints) -> Chart:
    record, limit = presenter.record, presenter.record.problem.limits[index]
    running = record.audit.figures[:, index]
    stated = running if limit.mirror is None else limit.mirror - running
    if record.groups:
        traces = _group_traces(presenter, groups, stated)
    else:
        traces = [Trace(limit.name, presenter.rounds, stated[presenter.rounds])]
    which = f", in the {MOST_DRAWN} worst of {len(groups):,} groups" if len(groups) > MOST_DRAWN else ""
    standing = record.standings[index]
    return presenter.chart(
        f"{limit.name[0].upper()}{limit.name[1:]}, over all rounds up to each point{which}",
        traces,
        percent=limit.percent,
        level=(standing.limit, f"limit: {bound_of(standing)}"),
        y_range=_range([trace.y for trace in traces], standing.limit),
        height=260 if record.groups else 220,
    )


def _price_blocks(presenter: Presenter, price: Price, groups: Ints) -> list[Block]:
    record = presenter.record
    prices = price.at(np.arange(record.rounds))
    if record.groups:
        worth, traces = f"this much {price.gain.name}", _group_traces(presenter, groups, prices)
    else:
        worth = price.worth(record.decided[-1])
        traces = [Trace("price", presenter.rounds, prices[presenter.rounds], AMBER, "thin")]
    title, height = "The limit's price over time (log scale)", 190 if record.groups else 140
    return [
        "The price says how hard the limit presses. By the method's own rough estimate, "
        f"{price.loosening} is now worth {worth}.",
        presenter.chart(title, traces, percent=price.gain.percent, log=True, height=height),
    ]


def _group_traces(presenter: Presenter, groups: Ints, values: Floats) -> list[Trace]:
    """A line for each of the first groups, from a value for every round."""
    record, traces = presenter.record, []
    for group, colour in zip(groups, PALETTE, strict=False):
        rounds = presenter.rounds[record.history.groups[presenter.rounds] == group]
        traces.append(Trace(record.groups[group], rounds, values[rounds], colour, "thin"))
    return traces


def _group_table(record: Record, standings: Sequence[Standing], price: Price | None, groups: Ints) -> Table:
    lines = []
    for group in groups:
        standing, own = standings[group], record.decided[record.history.groups[record.decided] == group]
        line = {
            "Group": Cell(record.groups[group]),
            "Realised": Cell(standing.realised, standing.percent),
            "Verdict": UNTESTED if not standing.is_tested else verdict_cell(standing.held),
        }
        if price and len(own):
            line["Price"] = price.cell(own[-1])
        lines.append(line)
    return table_of(lines)


def _outcome(worst: Standing, groups: int) -> str:
    if not worst.is_tested:
        return "There has been nothing to measure it on."
    subject = f"In the worst of {groups:,} groups, {worst.group}, it" if groups > 1 else "It"
    text = f"{subject} came to {spell(worst.realised, worst.percent)}"
    text += f" in its worst period, {worst.period}, so the limit " if worst.period else ", so the limit "
    text += "held." if worst.held else "was EXCEEDED."
    return f"{text.removesuffix('.')}; {worst.prospect}." if worst.out_of_reach else text


def _range(series: Sequence[Floats], level: float) -> tuple[float, float]:
    settled = np.concatenate([[level], *(values[min(SETTLING, len(values) // 10) :] for values in series)])
    low, high = (float(extreme(settled[np.isfinite(settled)])) for extreme in (np.min, np.max))
    margin = 0.15 * (high - low) or 0.1 * abs(level) or 1.0
    return (max(low - margin, -margin / 10) if low >= 0 else low - margin), high + margin
