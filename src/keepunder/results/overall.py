"""All of a run's series together: their limits, their joint result, and those that fared worst."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from keepunder.arrays import Floats, Ints
from keepunder.limits import Standing
from keepunder.problems.record import Record
from keepunder.results.panel import PanelResult


class Reading(NamedTuple):
    """Where the data came from, and what was skipped, changed or taken as missing on the way."""

    file: str = ""
    notes: Sequence[str] = ()


class Overall:
    """Series are known by their place in `names`. Nothing here cuts out their records unless it must."""

    def __init__(self, panels: Sequence[PanelResult], reading: Reading | None = None) -> None:
        self.reading = reading or Reading()
        self.panels, self.problem = panels, panels[0].problem
        self._homes = [(panel, series) for panel in panels for series in panel.shown]
        self.names = [panel.names.series[series].name for panel, series in self._homes]
        self._records: dict[int, Record] = {}

    @property
    def remarks(self) -> list[str]:
        """What a reader must know of the run as a whole."""
        lines = [f"In reading the data: {'; '.join(self.reading.notes)}."] if self.reading.notes else []
        if until := self.panels[0].superseded_until:
            lines.append(f"The limits were made stricter after {until}, and count from then on.")
        return lines

    def record(self, place: int) -> Record:
        if place not in self._records:
            panel, series = self._homes[place]
            self._records[place] = panel.record(series)
        return self._records[place]

    @property
    def records(self) -> list[Record]:
        return [self.record(place) for place in range(len(self.names))]

    @functools.cached_property
    def standings(self) -> list[Standing]:
        if not self.problem.overall or len(self.panels) == 1:
            return [standing for panel in self.panels for standing in panel.standings]
        alike = defaultdict(list)
        for panel in self.panels:
            for step in range(self.problem.steps):
                record = panel.overall_record(step)
                for place, (each, base) in enumerate(
                    zip(record.standings, record.audit.ledger.bases.flat, strict=False)
                ):
                    alike[step, each.group, place % len(self.problem.limits)].append((each, base))
        return [_pooled(*zip(*parts, strict=True)) for parts in alike.values()]

    @property
    def held(self) -> bool:
        has_failed = any(panel.steps[0].has_failed for panel in self.panels)
        return not has_failed and all(standing.held for standing in self.standings)

    @functools.cached_property
    def saving(self) -> float | None:
        """The share of the first step's loss that `--overall` would save, where that can be told."""
        losses = [panel.shared_loss for panel in self.panels]
        own = sum(np.nansum(panel.steps[0].audit.losses) for panel in self.panels)
        return float(1 - np.sum(losses) / own) if own > 0 and not np.isnan(losses).any() else None

    @property
    def time_range(self) -> tuple[float, float] | None:
        """The times of the first and the last scored round, if all of them have one."""
        times = (panel.steps[0].history.times[panel.steps[0].scored] for panel in self.panels)
        ends = np.array([(each.min(), each.max()) for each in times if len(each)])
        return None if np.isnan(ends).any() else (ends.min(), ends.max())

    def joint_record(self, step: int = 0) -> Record:
        """Of every cell of every panel, for a problem to describe. It has no groups or standings."""
        first, *others = wholes = [panel.steps[step] for panel in self.panels]
        parts = {name: _Joined(wholes, name) for name in ("history", "journal", "audit") if others}
        rounds = sum(whole.rounds for whole in wholes)
        return dataclasses.replace(first, rounds=rounds, groups=[], standings=[], **parts)  # type: ignore[arg-type]

    def joint_figures(self, step: int = 0) -> Floats:
        """Each limit's figure over all the cells, were it a ratio, as a bound from above."""
        ledgers = [panel.steps[step].audit.ledger for panel in self.panels]
        amounts, bases = (
            sum(getattr(each, name).sum(axis=0) for each in ledgers) for name in ("amounts", "bases")
        )
        return np.divide(amounts, bases, out=np.full(len(self.problem.limits), np.nan), where=bases != 0)

    @functools.cached_property
    def figures(self) -> Floats:
        """Series x limit: each one's own figure at the first step, over all its groups."""
        figures = []
        for panel in self.panels:
            whole = panel.steps[0]
            series, count = whole.history.series[whole.scored], len(panel.names.series)
            amounts, bases = (
                np.array([np.bincount(series, column, count) for column in each[whole.scored].T]).reshape(
                    -1, count
                )
                for each in (whole.audit.amounts, whole.audit.bases)
            )
            figures.append((amounts / np.where(bases == 0, np.nan, bases)).T[panel.shown])
        return np.vstack(figures)

    @functools.cached_property
    def worst_first(self) -> Ints:
        """Series that broke a limit, and then those closest to one."""
        bounds = np.array([limit.bound for limit in self.problem.limits])
        over = np.fmax.reduce(
            (self.figures - bounds) / np.where(bounds, np.abs(bounds), 1.0), 1, initial=-np.inf
        )
        broken = {standing.series for standing in self.standings if not standing.held}
        return np.lexsort((-over, [name not in broken for name in self.names]))


class _Joined:
    """Several records' arrays of one kind, end to end. Only those that are asked for are copied."""

    def __init__(self, records: Sequence[Record], part: str) -> None:
        self._parts = [(getattr(record, part), record.rounds) for record in records]

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._parts[0][0], name)
        if isinstance(value, np.ndarray):
            value = np.concatenate([getattr(part, name)[:rounds] for part, rounds in self._parts])
        return value


def _pooled(standings: Sequence[Standing], bases: Sequence[float]) -> Standing:
    """One limit over several blocks of series, each of which keeps it alone."""
    counted = [(each, base) for each, base in zip(standings, bases, strict=True) if base]
    if not counted or standings[0].period:
        return max(
            standings, key=lambda each: (not each.held, -each.realised if each.floor else each.realised)
        )
    first, weights = standings[0], [base for _, base in counted]
    realised, price = np.average([(each.realised, each.price) for each, _ in counted], 0, weights).tolist()
    is_within = realised >= first.limit if first.floor else realised <= first.limit
    held = is_within or all(each.held for each in standings)
    return dataclasses.replace(first, realised=realised, price=price, held=held, reachable=None)
