"""A report as one HTML file, with its styles, its scripts and plotly inside."""

import functools
import html
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from keepunder import __version__
from keepunder.atomic import replacing
from keepunder.report.blocks import TRACE_POINTS, Cell, Chart, Report, Table
from keepunder.report.figures import figure_of
from keepunder.tables import check_output

SUFFIXES = (".html",)
PAGE_POINTS = 90_000  # at under 40 bytes each, beside plotly's 5 MB


class Page:
    """Shows itself in a notebook. `html` is the whole file."""

    def __init__(self, report: Report, path: str | Path | None = None) -> None:
        from plotly.offline import get_plotlyjs

        sections = [*report.sections, *(section for part in report.parts for section in part.sections)]
        charts = [block for section in sections for block in section.blocks if isinstance(block, Chart)]
        points = PAGE_POINTS // max(sum(len(chart.traces) for chart in charts), 1)
        self._verdict = report.verdict
        self.html = _template("page.html").render(
            report=report,
            figure_of=functools.partial(figure_of, points=max(min(points, TRACE_POINTS), 4)),
            plotly=get_plotlyjs(),
            version=__version__,
        )
        if path is not None:
            self.save(path)

    def __repr__(self) -> str:
        return f"<Page: {self._verdict} Write it to a file with .save(path).>"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" title="keepunder report" style="width:100%;height:800px;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'

    def save(self, path: str | Path) -> None:
        check_output(path, (), SUFFIXES)
        with replacing(path) as file:
            file.write(self.html.encode(errors="replace"))


def fragment(verdict: str, tables: Sequence[Table]) -> str:
    """Plain tables, for a notebook to style."""
    return _template("fragment.html").render(verdict=verdict, tables=tables)


def _bar(cell: Cell, table: Table) -> float:
    """The cell's size, as a percentage of the largest in its column."""
    sizes = [abs(float(each.value)) for each in (cell, *(row[table.bars or 0] for row in table.rows))]
    largest = max(filter(math.isfinite, sizes), default=0.0)
    return round(100 * sizes[0] / largest, 1) if largest and math.isfinite(sizes[0]) else 0.0


@functools.cache
def _template(name: str) -> Any:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("keepunder.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["bar"] = _bar
    return templates.get_template(name)
