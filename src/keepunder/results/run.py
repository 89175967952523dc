"""The result of a replay."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keepunder.errors import SettingError
from keepunder.limits import Standing
from keepunder.problems.record import Record
from keepunder.results.overall import Overall, Reading
from keepunder.results.panel import PanelResult
from keepunder.results.summary import Summary, next_decision, summarise, summary_text
from keepunder.text import listed

_WHERE = ("group", "series", "step", "period")  # columns of the limits that are shown only where they apply


class Results:
    """The decisions for one or many series, and how they turned out."""

    def __init__(
        self,
        panels: Sequence[PanelResult],
        failures: Mapping[str, str] | None = None,
        reading: Reading | None = None,
    ) -> None:
        self.panels = list(panels)
        self.failures = dict(failures or {})  # the series that could not be run, and why
        self.overall = Overall(self.panels, reading)

    def __repr__(self) -> str:
        return summary_text(self.overall, self.failures)

    @property
    def records(self) -> list[Record]:
        return self.overall.records

    @functools.cached_property
    def decisions(self) -> pd.DataFrame:
        """One line for each series, round and step, ending with the rounds that are still to come."""
        ends = np.cumsum([panel.line_count for panel in self.panels])
        columns: dict[str, Any] = {}
        for panel, end in zip(self.panels, ends, strict=True):  # in turn, or all would be in memory twice
            for name, cells in panel.columns().items():
                if name not in columns:
                    columns[name] = np.empty(ends[-1], cells.dtype)
                columns[name][end - len(cells) : end] = cells
        return pd.DataFrame(columns, copy=False)

    @property
    def limits(self) -> pd.DataFrame:
        """Each limit against its realised figure, for each series, step and group."""
        columns = [field.name for field in dataclasses.fields(Standing) if field.name != "percent"]
        frame = pd.DataFrame(map(vars, self.overall.standings), columns=columns)
        return frame.drop(columns=[name for name in _WHERE if frame[name].isna().all()])

    @property
    def held(self) -> bool:
        """Whether every limit held."""
        return self.overall.held

    @property
    def next_decision(self) -> dict[str, Any] | None:
        """The decision for the first unseen round, with its row and time; with several series, by name.

        It is None if that round needs known columns and the data has no row for it.
        """
        if len(self.records) == 1:
            return next_decision(self.records[0])
        return {str(record.name): next_decision(record) for record in self.records}

    @property
    def trades(self) -> pd.DataFrame:
        """From a portfolio's `holdings` to its next decision, in money: a line for each asset to trade."""
        if (listing := self.summary()["series"][0]["result"].get("trades")) is None:
            raise SettingError("there are no trades to list without --holdings and a next decision")
        return pd.DataFrame(listing, columns=["asset", "held", "trade", "target", "fee"])

    def summary(self) -> Summary:
        """A dictionary, fit for JSON, that prints as the command line's summary."""
        return summarise(self.overall, self.failures)

    def record_of(self, series: str | None) -> Record:
        """That of the series with that name, or of the only one."""
        names = self.overall.names
        found = [i for i, name in enumerate(names) if series is None or name == str(series)]
        if len(found) == 1:
            return self.overall.record(found[0])
        if series in self.failures:
            raise SettingError(f"The series {series!r} could not be run: {self.failures[str(series)]}")
        if not (named := [name for name in names if name is not None]):
            raise SettingError("This run has one series, with no name: leave out --series.")
        raise SettingError(f"Name one of the series with --series (series= in Python): {listed(named)}")
