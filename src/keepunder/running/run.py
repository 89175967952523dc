"""What users get back: results that can also be drawn and explained."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from keepunder.results.run import Results
from keepunder.results.sweep import SweepResults

if TYPE_CHECKING:
    from keepunder.report.explanation import Explanation
    from keepunder.report.page import Page


class Run(Results):
    """The decisions for one or many series, and how they turned out."""

    def _repr_html_(self) -> str:
        from keepunder.report.overview import run_fragment

        return run_fragment(self.overall, self.failures)

    def plot(self, path: str | Path | None = None, *, series: str | None = None) -> Page:
        """The report, which shows in a notebook.

        Args:
            path: An HTML file to save it in.
            series: The one series to report on; by default all.
        """
        from keepunder.report.overview import run_report, series_report
        from keepunder.report.page import Page

        if series is None and len(self.overall.names) > 1:
            return Page(run_report(self.overall, self.failures), path)
        return Page(
            series_report(self.record_of(series), self.overall, {} if series else self.failures), path
        )

    def explain(self, when: Any = "next", *, series: str | None = None) -> Explanation:
        """The past moments and the limits behind one decision.

        The run is played again up to that round: from where its state was saved, or else from the start.

        Args:
            when: The number of a row, a date or time, or "next".
            series: Its series, if there are several.
        """
        from keepunder.report.explanation import explain

        return explain(self.record_of(series), when)


class Sweep(SweepResults):
    """A run for each variant of a problem."""

    def _repr_html_(self) -> str:
        from keepunder.report.tradeoff import sweep_fragment

        return sweep_fragment(self)

    def plot(self, path: str | Path | None = None) -> Page:
        """The trade-off table and curve, which show in a notebook.

        Args:
            path: An HTML file to save them in.
        """
        from keepunder.report.page import Page
        from keepunder.report.tradeoff import sweep_report

        return Page(sweep_report(self), path)
