"""Replays the same data under several values of a setting, to show what a looser limit would buy."""

import contextlib
import dataclasses
import functools
import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keepunder.engine.engine import Progress
from keepunder.errors import SettingError
from keepunder.limits import Standing
from keepunder.options import flag_of
from keepunder.problems.base import Problem, clear_of
from keepunder.replaying import playing
from keepunder.run import Run
from keepunder.summary import Summary, failure_lines, for_json
from keepunder.tables import as_table

if TYPE_CHECKING:
    from keepunder.report.page import Page

MAX_VARIANTS = 1_000


class Sweep:
    """A run for each variant of a problem."""

    def __init__(self, settings: Sequence[Mapping[str, Any]], runs: Sequence[Run]) -> None:
        self.settings = [dict(each) for each in settings]  # the swept ones, for each variant
        self.runs = list(runs)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        from keepunder.report.tradeoff import sweep_fragment

        return sweep_fragment(self)

    def plot(self, path: str | Path | None = None) -> "Page":
        """The trade-off table and curve. It shows in a notebook, and is saved if a path is given."""
        from keepunder.report.page import Page
        from keepunder.report.tradeoff import sweep_report

        return Page(sweep_report(self), path)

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
        names = clear_of({name for frame in frames for name in frame}, list(self.settings[0]))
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
        broken = sum(not run.held for run in self.runs)
        verdict = f"Limits were EXCEEDED in {broken} of" if broken else "The limits held in all"
        lines = [table.to_string(index=False, formatters=spell, float_format="{:.6g}".format), ""]
        if len(self.runs[0].records) > 1:
            lines.append("Each result is the mean over the series, and each realised figure is the worst.")
        summary.text = "\n".join(
            [*lines, *failure_lines(self.failures), f"{verdict} {len(self.runs)} variants."]
        )
        return summary


def sweep(
    problem: Problem,
    data: Any,
    *,
    state: str | Path | None = None,
    accept_revisions: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    publish: Callable[[Sweep], object] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Sweep:
    """Replay under every combination of the settings that are given as lists. The rest is as in `replay`.

        sweep(Portfolio(fee=0.001), prices, cvar=[0.01, 0.02, 0.03]).table

    Variants that differ only in limits and costs share the work of matching the past. A setting that is a
    list by nature, such as `known`, is swept by a list of lists.
    """
    swept = swept_settings(type(problem), settings)
    if not swept or not 0 < np.prod([len(values) for values in swept.values()], dtype=float) <= MAX_VARIANTS:
        raise SettingError(f"A sweep takes from 1 to {MAX_VARIANTS:,} variants, as in cvar=[0.01, 0.02].")
    variants = [
        problem.replace(**settings | dict(zip(swept, values, strict=True)))
        for values in itertools.product(*swept.values())
    ]
    apart = [
        field.name
        for field in dataclasses.fields(problem)
        if field.name in swept and not field.metadata.get("sweeps")
    ]
    families: dict[str, list[int]] = {}
    for i, variant in enumerate(variants):
        families.setdefault(repr([getattr(variant, name) for name in apart]), []).append(i)
    if len(families) > 1:
        if state is not None:
            raise SettingError(f"Each value of {flag_of(apart[0])} needs a state file of its own.")
        data = as_table(data)

    runs: dict[int, Run] = {}
    with contextlib.ExitStack() as unsaved:
        for family in families.values():
            problems = [variants[i] for i in family]
            played = playing(problems, data, state, accept_revisions, jobs, scheduler, progress)
            runs.update(zip(family, unsaved.enter_context(played), strict=True))
        chosen = [{name: getattr(variant, name) for name in swept} for variant in variants]
        result = Sweep(chosen, [runs[i] for i in range(len(variants))])
        if publish:
            publish(result)
    return result


def swept_settings(kind: type[Problem], settings: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The settings that are given several values, with those values."""
    fields, swept = {field.name: field for field in dataclasses.fields(kind)}, {}
    for name, value in settings.items():
        if name not in fields or isinstance(value, Mapping) or not isinstance(value, Iterable):
            continue
        if isinstance(value, str):
            if "," in value and fields[name].metadata.get("sweeps"):
                swept[name] = value.split(",")
        elif not isinstance(fields[name].default, tuple):
            swept[name] = list(value)
        elif isinstance(value, list) and value and all(isinstance(each, list) for each in value):
            swept[name] = value
    return swept


def _result(run: Run) -> dict[str, float]:
    """The problem's headline figure, as a mean over the series that have one."""
    problem = run.records[0].problem
    figures = pd.DataFrame([problem.describe(record).figures for record in run.records if len(record.scored)])
    if figures.empty:
        return {}
    name = problem.headline if problem.headline in figures else figures.columns[0]
    return {name: float(figures[name].astype(float).mean())}


def _worst(run: Run) -> dict[str, Standing]:
    """Each limit in the series and group where it fared worst."""
    limits = run.records[0].problem.limits
    return {
        f"realised {limit.name}": max(
            (standing for record in run.records for standing in record.standings[i :: len(limits)]),
            key=lambda each: np.nan_to_num(-each.realised if each.floor else each.realised, nan=-np.inf),
        )
        for i, limit in enumerate(limits)
    }


def _cell(value: Any) -> Any:
    """A setting's value as one cell of a table."""
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return value if value is None or isinstance(value, numbers.Real) else str(value)
