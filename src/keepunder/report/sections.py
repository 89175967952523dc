"""One series, as a reader asks about it: the limits, the baselines, the picture, the mix, and what next."""

from collections.abc import Sequence

import numpy as np

from keepunder.arrays import Floats
from keepunder.clock import show
from keepunder.limits import Standing
from keepunder.report.blocks import AMBER, PALETTE, Block, Cell, Section, Trace, spell, table_of, verdict_cell
from keepunder.report.presenter import MOST_DRAWN, Presenter
from keepunder.report.prices import Price
from keepunder.results.record import Record
from keepunder.results.summary import next_decision, ruin, verdict

MOST_LISTED = 60  # groups of a limit
SETTLING = 30  # first rounds, whose wild figures may fall outside a chart
PRICED = ("auto", "mha")


def sections_of(presenter: Presenter) -> list[Section]:
    record = presenter.record
    if not len(presenter.rounds):
        return [_next(presenter)]
    return [
        *(_limit(presenter, i) for i in range(len(record.problem.limits))),
        Section("Against plain rules", presenter.baselines()),
        presenter.picture(),
        _experts(record),
        _next(presenter),
    ]


def verdict_of(records: Sequence[Record]) -> str:
    standings = [standing for record in records for standing in record.standings]
    if not any(len(record.scored) for record in records):
        return "Nothing has been scored yet."
    if lost := ruin(records):
        return lost
    if not standings:
        return "No limit was set."
    start, broken = verdict(standings).removesuffix("."), [each for each in standings if not each.held]
    start = start.replace("All 2 ", "Both ")
    if len(named := broken or standings) <= 2:
        return f"{start}: {', and '.join(_against(each, len(records) > 1) for each in named)}."
    return f"{start}, in {len(records):,} series." if len(records) > 1 and not broken else f"{start}."


def lead_of(presenter: Presenter) -> list[str]:
    record = presenter.record
    lead = presenter.result() if len(presenter.rounds) else []
    if record.surprises:
        lead.append(
            f"{record.surprises:,} rounds were worse than the stated worst case, which voids its guarantee."
        )
    return lead


def period_of(record: Record) -> str:
    scored = record.scored
    if len(scored) and not np.isnan(times := record.history.times[scored[[0, -1]]]).any():
        return f"{len(scored):,} rounds, {show(times[0])} to {show(times[1])}"
    return f"{len(scored):,} rounds"


def next_cells(presenter: Presenter) -> tuple[str, dict[str, Cell]]:
    """When the next decision is for, and its parts, of which there are none if it cannot be made yet."""
    if (decision := next_decision(presenter.record)) is None:
        return "", {}
    row, time, _ = (decision.pop(label, None) for label in ("row", "time", "series"))
    made = not np.isnan(presenter.record.journal.shares[row])
    return f"{time} (row {row})" if time else f"row {row}", presenter.decision_cells(decision) if made else {}


def bound_of(standing: Standing) -> str:
    return f"{'at least' if standing.floor else 'at most'} {standing.show(standing.limit)}"


def _against(standing: Standing, name_series: bool) -> str:
    where = ", ".join(part for part in (standing.series if name_series else None, standing.group) if part)
    name = f"{standing.name} ({where})" if where else standing.name
    return f"{name} came to {spell(standing.realised, standing.percent)}, against {bound_of(standing)}"


def _limit(presenter: Presenter, index: int) -> Section:
    record, price = presenter.record, Price(presenter, index)
    limit, priced = record.problem.limits[index], record.problem.method in PRICED
    standings = record.standings[index :: len(record.problem.limits)]
    worst_first = np.argsort([-limit.as_stated(each.realised) for each in standings], kind="stable")
    groups = record.history.groups[presenter.rounds]
    decided = np.flatnonzero(~np.isnan(record.journal.shares[: record.rounds]))
    figures, prices, lines = [], [], []
    for place, group in enumerate(worst_first[:MOST_LISTED]):
        standing, own = standings[group], decided[record.history.groups[decided] == group]
        line = {"Group": Cell(standing.group or ""), "Realised": Cell(standing.realised, limit.percent)}
        line["Verdict"] = verdict_cell(standing.held)
        if priced and len(own):
            line["Price"] = price.cell(own[-1])
        lines.append(line)
        if place < MOST_DRAWN:
            rounds, name, colour = presenter.rounds[groups == group], standing.group, PALETTE[place]
            running = record.audit.figures[rounds, index]
            running = running if limit.mirror is None else limit.mirror - running
            figures.append(Trace(name or limit.name, rounds, running, colour, "thin" if name else "line"))
            prices.append(Trace(name or "price", rounds, price.at(rounds), colour if name else AMBER, "thin"))

    worst = standings[worst_first[0]]
    which = f", in the {MOST_DRAWN} worst of {len(standings):,} groups" * (len(standings) > MOST_DRAWN)
    blocks: list[Block] = [
        " ".join(filter(None, [presenter.meaning(index), _outcome(worst, len(standings))])),
        presenter.chart(
            f"{limit.name[0].upper()}{limit.name[1:]}, over all rounds up to each point{which}",
            figures,
            percent=limit.percent,
            level=(worst.limit, f"limit: {bound_of(worst)}"),
            y_range=_range([trace.y for trace in figures], worst.limit),
            height=260 if record.groups else 220,
        ),
    ]
    if priced:
        worth = f"this much {price.gain.name}" if record.groups else price.worth(decided[-1])
        blocks += [
            f"The price says how hard the limit presses. By the method's own rough estimate, "
            f"{price.loosening} is now worth {worth}.",
            presenter.chart(
                "The limit's price over time (log scale)",
                prices,
                percent=price.gain.percent,
                log=True,
                height=190 if record.groups else 140,
            ),
        ]
    else:
        blocks.append(f"The method {record.problem.method} measures limits, but does nothing to keep them.")
    if record.groups:
        blocks.append(table_of(lines))
    if len(standings) > MOST_LISTED:
        blocks.append(f"These are the {MOST_LISTED} worst of {len(standings):,} groups.")
    return Section(f"Limit: {limit.name} {bound_of(worst)}", blocks)


def _outcome(worst: Standing, groups: int) -> str:
    subject = f"In the worst of {groups:,} groups, {worst.group}, it" if groups > 1 else "It"
    text = f"{subject} came to {spell(worst.realised, worst.percent)}, so the limit "
    text += "held." if worst.held else "was EXCEEDED."
    if worst.reachable is not None:
        text += f" It looks out of reach: about {worst.show(worst.reachable)} is reachable."
    return text


def _range(series: Sequence[Floats], level: float) -> tuple[float, float]:
    settled = np.concatenate([[level], *(values[min(SETTLING, len(values) // 10) :] for values in series)])
    low, high = (float(extreme(settled[np.isfinite(settled)])) for extreme in (np.min, np.max))
    margin = 0.15 * (high - low) or 0.1 * abs(level) or 1.0
    return (max(low - margin, -margin / 10) if low >= 0 else low - margin), high + margin


def _experts(record: Record) -> Section:
    ranked = sorted(record.weights.items(), key=lambda each: -each[1])
    shown = ranked[:MOST_DRAWN]
    if others := ranked[MOST_DRAWN:]:
        shown.append(others[0] if len(others) == 1 else (f"{len(others)} others", sum(w for _, w in others)))
    lines = [{"Expert": Cell(name), "Mean share": Cell(round(weight, 3), True)} for name, weight in shown]
    about = (
        f"Each decision blends the proposals of {len(ranked)} experts, most of which learn from past moments "
        "that resemble the present in some way. Those whose advice has done well get a larger share."
    )
    return Section("Which experts carry the mix", [about, table_of(lines, bars=1)])


def _next(presenter: Presenter) -> Section:
    when, cells = next_cells(presenter)
    blocks: list[Block]
    if not when:
        blocks = ["For the next decision, add a row with its known columns and an empty target."]
    elif not cells:
        blocks = [f"There is none yet for {when}, for want of data."]
    elif len(cells) > MOST_DRAWN:
        lines = [{"Name": Cell(name), "Decision": cell} for name, cell in cells.items()]
        blocks = [f"For {when}:", table_of(lines)]
    else:
        blocks = [f"For {when}:", table_of([cells])]
    return Section("The next decision", blocks)
