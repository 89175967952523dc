"""The result of a replay."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keepunder.errors import SettingError
from keepunder.limits import Standing
from keepunder.problems.record import Record
from keepunder.results.summary import Summary, next_decision, summarise
from keepunder.text import listed

if TYPE_CHECKING:
    from keepunder.report.explanation import Explanation
    from keepunder.report.page import Page


class Run:
    """The decisions for one or many series, and how they turned out."""

    def __init__(self, records: Sequence[Record], failures: Mapping[str, str] | None = None) -> None:
        self.records = list(records)
        self.failures = dict(failures or {})  # the series that could not be run, and why

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        from keepunder.report.overview import run_fragment

        return run_fragment(self.records, self.failures)

    @functools.cached_property
    def decisions(self) -> pd.DataFrame:
        """One line for each round and series, ending with the rounds whose outcomes are not known yet."""
        parts = [record.columns(min(record.first, record.rounds), record.rounds) for record in self.records]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return pd.DataFrame(columns, copy=False)

    @property
    def limits(self) -> pd.DataFrame:
        """Each limit against its realised figure, for each series and group."""
        columns = [field.name for field in dataclasses.fields(Standing) if field.name != "percent"]
        standings = [vars(standing) for record in self.records for standing in record.standings]
        frame = pd.DataFrame(standings, columns=columns)
        return frame.drop(columns=[name for name in ("group", "series") if frame[name].isna().all()])

    @property
    def held(self) -> bool:
        """Whether every limit held."""
        return all(record.held for record in self.records)

    @property
    def next_decision(self) -> dict[str, Any] | None:
        """The decision for the first unseen round, with its row and time; with several series, by name.

        It is None if that round needs known columns and the data has no row for it.
        """
        if len(self.records) == 1:
            return next_decision(self.records[0])
        return {str(record.name): next_decision(record) for record in self.records}

    def summary(self) -> Summary:
        """A dictionary, fit for JSON, that prints as the command line's summary."""
        return summarise(self.records, self.failures)

    def plot(self, path: str | Path | None = None, *, series: str | None = None) -> Page:
        """The report, of every series or of one. It shows in a notebook, and is saved if a path is given."""
        from keepunder.report.overview import run_report
        from keepunder.report.page import Page

        shown = (self.records, self.failures) if series is None else ([self._record(series)], {})
        return Page(run_report(*shown), path)

    def explain(self, when: Any = "next", *, series: str | None = None) -> Explanation:
        """The past moments and the limits behind one decision: that of a row, of a date or time, or "next".

        The run is played again up to that round, which takes as long as it did the first time.
        """
        from keepunder.report.explanation import explain

        return explain(self._record(series), when)

    def _record(self, series: str | None) -> Record:
        found = [record for record in self.records if series is None or record.name == str(series)]
        if len(found) == 1:
            return found[0]
        if series in self.failures:
            raise SettingError(f"The series {series!r} could not be run: {self.failures[str(series)]}")
        if not (names := [record.name for record in self.records if record.name is not None]):
            raise SettingError("This run has one series, with no name: leave out --series.")
        raise SettingError(f"Name one of the series with --series (series= in Python): {listed(names)}")
