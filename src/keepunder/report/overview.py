"""The report of a run: one series in full, or many in a table that leads to those most worth a look."""

from collections.abc import Mapping, Sequence

import numpy as np

from keepunder.problems.record import Record
from keepunder.report.blocks import Cell, Part, Report, Section, Table, table_of, verdict_cell
from keepunder.report.jobs import presenter_of
from keepunder.report.limits import bound_of
from keepunder.report.page import fragment
from keepunder.report.presenter import Presenter, realised_cells, worst_figures
from keepunder.report.sections import lead_of, next_cells, period_of, sections_of, verdict_of
from keepunder.report.settings import command_of

MOST_PARTS = 20
MOST_ROWS = 5_000
NOTEBOOK_ROWS = 20
MOST_COLUMNS = 4  # of a decision, in a table of series


def run_report(records: Sequence[Record], failures: Mapping[str, str]) -> Report:
    first, held = records[0], all(record.held for record in records)
    presenters = [presenter_of(record) for record in sorted(records, key=_strain, reverse=True)]
    if len(records) == 1:
        subject = ", ".join(filter(None, [first.name, period_of(first)]))
        lead, sections, parts = lead_of(presenters[0]), sections_of(presenters[0]), []
    else:
        subject, lead = f"{len(records):,} series", presenters[0].caveats()
        parts = [part_of(each, i, str(each.record.name)) for i, each in enumerate(presenters[:MOST_PARTS])]
        order = "Series that exceeded a limit come first, and then those closest to one."
        if len(records) > MOST_ROWS:
            order += f" The table has the first {MOST_ROWS:,}; --json lists them all."
        detail = f"These are the first {MOST_PARTS} of the table. For any other, pass --series NAME."
        sections = [
            Section("All series", [order, _series_table(presenters[:MOST_ROWS], linked=len(parts))]),
            Section("Each series in full", [detail] if len(records) > MOST_PARTS else []),
        ]
    return Report(
        subject=f"{subject} · {command_of(first.problem)}",
        verdict=with_failures(verdict_of(records), failures),
        held=held and not failures,
        lead=lead,
        sections=[*failure_sections(failures), *sections],
        parts=parts,
    )


def run_fragment(records: Sequence[Record], failures: Mapping[str, str]) -> str:
    shown = sorted(records, key=_strain, reverse=True)[:NOTEBOOK_ROWS]
    verdict = with_failures(verdict_of(records), failures)
    if len(records) > len(shown):
        verdict += f" Here are the {len(shown)} series closest to a limit, or over one."
    return fragment(verdict, [_series_table([presenter_of(record) for record in shown])])


def part_of(presenter: Presenter, number: int, title: str) -> Part:
    record = presenter.record
    opening = Section("", [f"{verdict_of([record])} {period_of(record)}.", *lead_of(presenter)])
    return Part(anchor_of(number), title, record.held, [opening, *sections_of(presenter)])


def anchor_of(number: int) -> str:
    return f"part-{number}"


def with_failures(verdict: str, failures: Mapping[str, str]) -> str:
    return f"{verdict} {len(failures):,} series could not be run." if failures else verdict


def failure_sections(failures: Mapping[str, str]) -> list[Section]:
    rows = [[Cell(name), Cell(reason)] for name, reason in failures.items()][:MOST_ROWS]
    return [Section("Series that could not be run", [Table(["Series", "Reason"], rows)])] if rows else []


def _strain(record: Record) -> tuple[bool, float]:
    bounds = np.array([limit.bound for limit in record.problem.limits])
    over = (worst_figures(record) - bounds) / np.where(bounds, np.abs(bounds), 1.0)
    return not record.held, float(np.fmax.reduce(over, initial=-np.inf))


def _series_table(presenters: Sequence[Presenter], linked: int = 0) -> Table:
    lines = []
    for i, presenter in enumerate(presenters):
        record = presenter.record
        line = {"Series": Cell(record.name, link=anchor_of(i) if i < linked else "")} if record.name else {}
        if record.standings:
            line["Verdict"] = verdict_cell(record.held)
        for (name, cell), standing in zip(realised_cells(record).items(), record.standings, strict=False):
            line[f"{name} ({bound_of(standing)})"] = cell
        line |= presenter.figures() if len(presenter.rounds) else {}
        line["Rounds"] = Cell(len(presenter.rounds))
        if len(cells := next_cells(presenter)[1]) <= MOST_COLUMNS:
            line |= {f"Next {name}": cell for name, cell in cells.items()}
        lines.append(line)
    return table_of(lines)
