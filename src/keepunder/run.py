"""The result of a replay."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keepunder.limits import Standing
from keepunder.record import Record
from keepunder.summary import Summary, next_decision, summarise


class Run:
    """The decisions for one or many series, and how they turned out."""

    def __init__(self, records: Sequence[Record], failures: Mapping[str, str] | None = None) -> None:
        self.records = list(records)
        self.failures = dict(failures or {})  # the series that could not be run, and why

    def __repr__(self) -> str:
        return str(self.summary())

    @functools.cached_property
    def decisions(self) -> pd.DataFrame:
        """One line for each round and series, ending with the rounds whose outcomes are not known yet."""
        parts = [record.columns(min(record.first, record.rounds), record.rounds) for record in self.records]
        return pd.DataFrame(
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, copy=False
        )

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
        return all(standing.held for record in self.records for standing in record.standings)

    @property
    def next_decision(self) -> dict[str, Any] | None:
        """The decision for the first unseen round, with its row and time; with several series, each one's by name.

        It is None if that round needs known columns and the data has no row for it.
        """
        if len(self.records) == 1:
            return next_decision(self.records[0])
        return {str(record.name): next_decision(record) for record in self.records}

    def summary(self) -> Summary:
        """A dictionary, fit for JSON, that prints as the command line's summary."""
        return summarise(self.records, self.failures)
