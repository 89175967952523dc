"""The result of a sweep: a run for each variant, and the trade-off between them."""

import functools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keepunder.limits import Standing
from keepunder.problems.headings import clear_of
from keepunder.results.run import Results
from keepunder.results.summary import Summary, failure_lines, for_json, ruined


class SweepResults:
    """A run for each variant of a problem."""

    def __init__(self, settings: Sequence[Mapping[str, Any]], runs: Sequence[Results]) -> None:
        self.settings = [dict(each) for each in settings]  # the swept ones, for each variant
        self.runs = list(runs)

    def __repr__(self) -> str:
        return str(self.summary())

    @property
    def held(self) -> bool:
        """Whether every limit held in every variant."""
        return all(run.held for run in self.runs)

    @property
    def failures(self) -> dict[str, str]:
        """The series that could not be run in some variant, and why."""
        return {name: reason for run in self.runs for name, reason in run.failures.items()}

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A line for each variant: its settings, its main result, each limit's realised figure, and `held`.

        Over several series or groups, the result is the mean, and a realised figure is the worst.
        """
        lines = [
            {**settings, **_result(run), **{name: each.realised for name, each in _worst(run).items()}}
            for settings, run in zip(self.settings, self.runs, strict=True)
        ]
        return pd.DataFrame(lines).assign(held=[run.held for run in self.runs])

    @functools.cached_property
    def decisions(self) -> pd.DataFrame:
        """Every variant's decisions, each line headed by its settings."""
        frames = [run.decisions for run in self.runs]
        names = clear_of(tuple(name for frame in frames for name in frame), tuple(self.settings[0]))
        values = [[_cell(value) for value in settings.values()] for settings in self.settings]
        heads = pd.DataFrame(values, columns=names).loc[np.repeat(range(len(frames)), list(map(len, frames)))]
        return pd.concat([heads.reset_index(drop=True), pd.concat(frames, ignore_index=True)], axis=1)

    def summary(self) -> Summary:
        """A dictionary, fit for JSON, that prints as the trade-off table."""
        variants = [
            {"settings": {name: _cell(value) for name, value in settings.items()}, **run.summary()}
            for settings, run in zip(self.settings, self.runs, strict=True)
        ]
        table = self.table.assign(**{name: self.table[name].map(_cell) for name in self.settings[0]})
        content = {"held": self.held, "table": table.to_dict("records"), "variants": variants}
        summary = Summary(for_json({"job": variants[0]["job"], **content, "failures": self.failures}))

        spell: dict[str, Any] = {name: each.show for run in self.runs for name, each in _worst(run).items()}
        spell["held"] = lambda held: "yes" if held else "EXCEEDED"
        lines = [table.to_string(index=False, formatters=spell, float_format="{:.6g}".format), ""]
        if len(self.runs[0].overall.names) > 1:
            lines.append("Each result is the mean over the series, and each realised figure is the worst.")
        summary.text = "\n".join(
            [*lines, *self.runs[0].overall.remarks, *failure_lines(self.failures), verdict(self)]
        )
        return summary


def verdict(sweep: SweepResults) -> str:
    count = len(sweep.runs)
    if lost := sum(ruined(run.overall) is not None for run in sweep.runs):
        return f"RUINED in {lost:,} of {count:,} variants."
    if broken := sum(not run.held for run in sweep.runs):
        return f"A limit was EXCEEDED in {broken:,} of {count:,} variants."
    if any(run.overall.standings for run in sweep.runs):
        return f"The limits held in all {count:,} variants."
    return f"No limit was set in any of the {count:,} variants."


def _result(run: Results) -> dict[str, float]:
    """The problem's headline figure, as a mean over the series that have one."""
    problem = run.records[0].problem
    figures = pd.DataFrame([problem.describe(record).figures for record in run.records if len(record.scored)])
    if figures.empty:
        return {}
    name = problem.headline if problem.headline in figures else figures.columns[0]
    return {name: float(figures[name].astype(float).mean())}


def _worst(run: Results) -> dict[str, Standing]:
    """Each limit in the series, step and group where it fared worst."""
    names = run.overall.record(0).limit_names
    return {
        f"realised {name}": max(
            run.overall.standings[i :: len(names)],
            key=lambda each: np.nan_to_num(-each.realised if each.floor else each.realised, nan=-np.inf),
        )
        for i, name in enumerate(names)
        if run.overall.standings
    }


def _cell(value: Any) -> Any:
    """A setting's value as one cell of a table."""
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return value if value is None or isinstance(value, numbers.Real) else str(value)
