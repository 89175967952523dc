"""The report of a sweep: what each value of a setting bought, as a table and a curve."""

import numbers

import numpy as np

from keepunder.options import flag_of
from keepunder.report.blocks import PALETTE, RED, Cell, Chart, Report, Section, Trace, table_of, verdict_cell
from keepunder.report.jobs import presenter_of
from keepunder.report.overview import (
    MOST_PARTS,
    anchor_of,
    failure_sections,
    part_of,
    with_failures,
)
from keepunder.report.page import fragment
from keepunder.report.presenter import realised_cells
from keepunder.report.sections import period_of
from keepunder.report.settings import command_of, is_rate, setting_text
from keepunder.results.run import Results
from keepunder.results.sweep import SweepResults, verdict


def sweep_report(sweep: SweepResults) -> Report:
    first, swept = sweep.runs[0].records[0], list(sweep.settings[0])
    several = any(len(run.records) > 1 for run in sweep.runs)
    results = [_results(run) for run in sweep.runs]
    parts = [
        part_of(presenter_of(run.records[0]), i, _label(run, swept))
        for i, run in enumerate([] if several else sweep.runs[:MOST_PARTS])
    ]
    notes = presenter_of(first).caveats()
    if several:
        notes.append("Each result is the mean over the series, and each limit's figure is the worst.")
    table = table_of(_lines(sweep, results, linked=len(parts)))
    sections = [Section("The trade-off", [table, *notes, *_curves(sweep, results)])]
    if parts:
        title = "Each variant in full" if len(parts) == len(results) else "The first variants"
        sections.append(Section(title, []))
    subject = f"{len(sweep.runs[0].records):,} series" if several else period_of(first)
    return Report(
        subject=f"{subject} · {command_of(first.problem, sweep.runs[0].overall.reading.file, without=swept)}",
        verdict=with_failures(verdict(sweep), sweep.failures),
        held=sweep.held and not sweep.failures,
        lead=[
            f"The same data was replayed under each value of {' and '.join(map(flag_of, swept))}.",
            *sweep.runs[0].overall.remarks,
        ],
        sections=[*failure_sections(sweep.failures), *sections],
        parts=parts,
    )


def sweep_fragment(sweep: SweepResults) -> str:
    table = table_of(_lines(sweep, [_results(run) for run in sweep.runs]))
    return fragment(with_failures(verdict(sweep), sweep.failures), [table])


def _label(run: Results, names: list[str]) -> str:
    return " ".join(f"{flag_of(name)} {setting_text(run.records[0].problem, name)}" for name in names)


def _results(run: Results) -> dict[str, Cell]:
    """Each of the job's figures, as a mean over the series that have it."""
    each = [presenter_of(record).figures() for record in run.records if len(record.scored)]
    results = {}
    for name, cell in (each[0] if each else {}).items():
        values = [value for figures in each if not np.isnan(value := float(figures[name].value))]
        results[name] = cell._replace(value=float(np.mean(values)) if values else np.nan)
    return results


def _lines(sweep: SweepResults, results: list[dict[str, Cell]], linked: int = 0) -> list[dict[str, Cell]]:
    lines = []
    for i, run in enumerate(sweep.runs):
        problem, link = run.records[0].problem, anchor_of(i) if i < linked else ""
        line = {
            name.replace("_", " "): Cell(setting_text(problem, name), link=link) for name in sweep.settings[i]
        }
        realised = [realised_cells(record) for record in run.records]
        for name, limit in zip(run.records[0].limit_names, problem.limits, strict=True):
            line[f"Realised {name}"] = max(
                (cells[name] for cells in realised),
                key=lambda cell: np.nan_to_num(limit.as_stated(float(cell.value)), nan=-np.inf),
            )
        lines.append(line | ({"Verdict": verdict_cell(run.held)} if problem.limits else {}) | results[i])
    return lines


def _curves(sweep: SweepResults, results: list[dict[str, Cell]]) -> list[Chart]:
    """The main figure against each swept number, with a curve for each value of the other settings."""
    if not all(results):
        return []
    head, main = next(iter(results[0].items()))
    y = np.array([next(iter(each.values())).value for each in results], float)
    broken, charts = np.array([not run.held for run in sweep.runs]), []
    for name in sweep.settings[0]:
        values = [settings[name] for settings in sweep.settings]
        if not all(isinstance(value, numbers.Real) for value in values):
            continue
        x, others = np.array(values, float), [other for other in sweep.settings[0] if other != name]
        labels, order = np.array([_label(run, others) for run in sweep.runs]), np.argsort(x)
        traces = []
        for i, label in enumerate(dict.fromkeys(labels.tolist())):
            own = order[labels[order] == label]
            traces.append(Trace(label or head, x[own], y[own], PALETTE[i % len(PALETTE)], "curve"))
        if len(over := order[broken[order]]):
            traces.append(Trace("limit exceeded", x[over], y[over], RED, "dots"))
        flag, rate = flag_of(name), is_rate(sweep.runs[0].records[0].problem, name)
        title = f"{head}, for each value of {flag}"
        charts.append(Chart(title, traces, percent=main.percent, x_title=flag, x_percent=rate, height=320))
    return charts
