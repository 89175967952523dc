"""The report of a run: one series in full, or many in a table that leads to those most worth a look."""

from collections.abc import Mapping, Sequence

from keepunder.problems.record import Record
from keepunder.report.blocks import UNTESTED, Cell, Part, Report, Section, Table, table_of, verdict_cell
from keepunder.report.jobs import panel_sections, presenter_of
from keepunder.report.limits import bound_of, limit_section
from keepunder.report.page import fragment
from keepunder.report.presenter import Presenter, realised_cells
from keepunder.report.sections import lead_of, next_cells, period_of, sections_of, verdict_of
from keepunder.report.settings import command_of
from keepunder.results.overall import Overall
from keepunder.results.summary import overall_lines

MOST_PARTS = 20  # series shown in full, each with its charts
MOST_ROWS = 5_000  # of a table: a browser sorts more only slowly
NOTEBOOK_ROWS = 20  # about a screen
MOST_COLUMNS = 4  # of a decision, in a table of series


def series_report(record: Record, overall: Overall, failures: Mapping[str, str]) -> Report:
    presenter = presenter_of(record)
    subject = ", ".join(filter(None, [record.name, period_of(record)]))
    return Report(
        subject=f"{subject} · {command_of(record.problem, overall.reading.file)}",
        verdict=with_failures(verdict_of([record]), failures),
        held=record.held and not failures,
        lead=[*lead_of(presenter), *overall.remarks],
        sections=[*failure_sections(failures), *sections_of(presenter)],
        parts=[],
    )


def run_report(overall: Overall, failures: Mapping[str, str]) -> Report:
    count, presenters = len(overall.names), _worst(overall, MOST_ROWS)
    parts = [part_of(each, i, str(each.record.name)) for i, each in enumerate(presenters[:MOST_PARTS])]
    order = "Series that exceeded a limit come first, and then those closest to one."
    if overall.problem.overall:
        order = "The limits hold over all series together. Those that used them most come first."
    if count > MOST_ROWS:
        order += f" The table has the first {MOST_ROWS:,}; --json lists them all."
    detail = f"These are the first {MOST_PARTS} of the table. For any other, pass --series NAME."
    return Report(
        subject=f"{count:,} series · {command_of(overall.problem, overall.reading.file)}",
        verdict=_verdict(overall, presenters, failures),
        held=overall.held and not failures,
        lead=[
            *(f"{line.removesuffix('.')}." for line in overall_lines(overall)),
            *presenters[0].caveats(),
            *overall.remarks,
        ],
        sections=[
            *failure_sections(failures),
            *panel_sections(overall),
            *_shared_limits(overall),
            Section("All series", [order, _series_table(presenters, linked=len(parts))]),
            Section("Each series in full", [detail] if count > MOST_PARTS else []),
        ],
        parts=parts,
    )


def run_fragment(overall: Overall, failures: Mapping[str, str]) -> str:
    presenters = _worst(overall, NOTEBOOK_ROWS)
    verdict = _verdict(overall, presenters, failures)
    if len(overall.names) > len(presenters):
        verdict += f" Here are the {len(presenters)} series closest to a limit, or over one."
    return fragment(verdict, [_series_table(presenters)])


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


def _worst(overall: Overall, count: int) -> list[Presenter]:
    return [presenter_of(overall.record(place)) for place in overall.worst_first[:count]]


def _verdict(overall: Overall, presenters: Sequence[Presenter], failures: Mapping[str, str]) -> str:
    return with_failures(verdict_of([each.record for each in presenters], overall.standings), failures)


def _shared_limits(overall: Overall) -> list[Section]:
    """Their course over time, where one block holds all the series."""
    if not overall.problem.overall or len(overall.panels) > 1:
        return []
    presenter = presenter_of(overall.panels[0].overall_record())
    return [limit_section(presenter, i) for i in range(len(overall.problem.limits)) if len(presenter.rounds)]


def _series_table(presenters: Sequence[Presenter], linked: int = 0) -> Table:
    lines = []
    for i, presenter in enumerate(presenters):
        record = presenter.record
        line = {"Series": Cell(record.name, link=anchor_of(i) if i < linked else "")} if record.name else {}
        if record.standings:
            is_tested = any(each.is_tested for each in record.standings) or not record.held
            line["Verdict"] = verdict_cell(record.held) if is_tested else UNTESTED
        when, cells = next_cells(presenter)
        if len(cells) > MOST_COLUMNS:
            line["Next decision"] = Cell(f"{len(cells):,} parts: see the series' page")
        elif cells:
            line |= {f"Next {name}": cell for name, cell in cells.items()}
        line["Next round"] = Cell(when.partition(" (")[0] or "needs a row")
        for i, (name, cell) in enumerate(realised_cells(record).items()):
            line[f"{name} ({bound_of(record.standings[i])})" if record.standings else name] = cell
        line |= presenter.figures() if len(presenter.rounds) else {}
        line["Rounds"] = Cell(len(presenter.rounds))
        lines.append(line)
    return table_of(lines)
