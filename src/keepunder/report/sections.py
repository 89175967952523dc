"""One series, as a reader asks about it: what next, the limits, the baselines, the picture and the mix."""

from collections.abc import Sequence

import numpy as np

from keepunder.limits import Standing
from keepunder.problems.record import Record
from keepunder.report.blocks import Block, Cell, Section, spell, table_of
from keepunder.report.limits import bound_of, limit_section
from keepunder.report.presenter import MOST_DRAWN, Presenter
from keepunder.results.remarks import guard_remarks
from keepunder.results.summary import NOTHING_SCORED, breaches, needs_a_row, next_decision, ruin, verdict


def sections_of(presenter: Presenter) -> list[Section]:
    record = presenter.record
    if not len(presenter.rounds):
        return [_next(presenter)]
    picture = presenter.picture()
    return [
        _next(presenter),
        *(limit_section(presenter, i) for i in range(len(record.problem.limits)) if record.standings),
        Section("Against plain rules", presenter.baselines()),
        picture._replace(blocks=[*picture.blocks, *presenter.misses()]),
        _experts(record),
    ]


def verdict_of(records: Sequence[Record], standings: Sequence[Standing] = ()) -> str:
    """On the records' own limits, unless those of a larger run are given."""
    return " ".join([*breaches(records), _verdict_on_limits(records, standings)])


def _verdict_on_limits(records: Sequence[Record], standings: Sequence[Standing]) -> str:
    standings = standings or [standing for record in records for standing in record.all_standings]
    if not any(len(record.scored) for record in records):
        return NOTHING_SCORED
    if lost := ruin(records):
        return lost
    if not standings:
        is_shared = records[0].problem.overall and records[0].problem.limits
        return "This series shares its limits with the others." if is_shared else "No limit was set."
    start, broken = verdict(standings).removesuffix("."), [each for each in standings if not each.held]
    start = start.replace("All 2 ", "Both ")
    if 0 < len(named := broken or [each for each in standings if each.is_tested]) <= 2:
        return f"{start}: {', and '.join(_against(each, len(records) > 1) for each in named)}."
    count = len({standing.series for standing in standings})
    return (
        f"{start}, in {count:,} series." if count > 1 and start.startswith(("All", "Both")) else f"{start}."
    )


def lead_of(presenter: Presenter) -> list[str]:
    record = presenter.record
    lead = presenter.result() if len(presenter.rounds) else []
    if record.surprises:
        lead.append(
            f"{record.surprises:,} rounds were worse than the stated worst case, which voids its guarantee."
        )
    return lead + guard_remarks(record)


def period_of(record: Record) -> str:
    return ", ".join(filter(None, [f"{len(record.scored):,} rounds", record.period]))


def next_cells(presenter: Presenter) -> tuple[str, dict[str, Cell]]:
    """When the next decision is for, and its parts, of which there are none if it cannot be made yet."""
    if (decision := next_decision(presenter.record)) is None:
        return "", {}
    row, time, _ = (decision.pop(label, None) for label in ("row", "time", "series"))
    made = not np.isnan(presenter.record.journal.shares[row])
    return f"{time} (row {row})" if time else f"row {row}", presenter.decision_cells(decision) if made else {}


def _against(standing: Standing, name_series: bool) -> str:
    parts = (
        standing.series if name_series else None,
        standing.group,
        standing.step and f"step {standing.step}",
    )
    where = ", ".join(str(part) for part in parts if part)
    name = f"{standing.name} ({where})" if where else standing.name
    return f"{name} came to {spell(standing.realised, standing.percent)}, against {bound_of(standing)}"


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
        blocks = [needs_a_row(presenter.record)]
    elif not cells:
        blocks = ["There is none yet, for want of data."]
    elif len(cells) > MOST_DRAWN:
        lines = [{"Name": Cell(name), "Decision": cell} for name, cell in cells.items()]
        blocks = [table_of(lines)]
    else:
        blocks = [table_of([cells])]
    return Section(f"The next decision, for {when}" if when else "The next decision", blocks)
