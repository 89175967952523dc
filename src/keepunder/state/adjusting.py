"""Carries a saved record over to other limits, costs or assets. What was decided stands."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from keepunder.engine.layout import Layout
from keepunder.limits import Limit
from keepunder.problems.base import Problem
from keepunder.state.snapshot import Snapshot
from keepunder.text import folded


def with_limits(snapshot: Snapshot, old: Sequence[Problem], new: Sequence[Problem]) -> Snapshot:
    """Nobody tried to keep a new or tighter limit before today, so the limits then count from here on."""
    cells, facts = dict(snapshot.cells), snapshot.facts
    for variant, (before, after) in enumerate(zip(old, new, strict=True)):
        kinds = [*map(_kind, before.limits)]
        columns = [kinds.index(kind) if kind in kinds else -1 for kind in map(_kind, after.limits)]
        for player in range(variant * after.steps, (variant + 1) * after.steps):
            for name in (f"worst_amounts_{player}", f"worst_bases_{player}"):
                cells[name] = np.column_stack([cells[name], np.zeros(len(cells[name]))])[:, columns]
    if any(map(_is_stricter, old, new)):
        rounds = np.bincount(cells["series"], minlength=len(facts.series)).tolist()
        series = [each._replace(since=count) for each, count in zip(facts.series, rounds, strict=True)]
        facts = replace(facts, series=series)
    return snapshot._replace(facts=facts, cells=cells, cache=None)


def joining(saved: Layout, assets: Sequence[str]) -> list[str]:
    """The assets that are new, or back again."""
    active = {folded(name) for name in saved.targets if name not in saved.retired}
    return [name for name in assets if folded(name) not in active]


def with_assets(snapshot: Snapshot, assets: Sequence[str]) -> Snapshot:
    """A new asset was never held. One that has gone keeps its place in the record, and is retired."""
    facts, cells, layout = snapshot.facts, dict(snapshot.cells), snapshot.facts.layout
    added = [name for name in assets if folded(name) not in map(folded, layout.targets)]
    retired = tuple(name for name in layout.targets if folded(name) not in map(folded, assets))
    if not added and retired == layout.retired:
        return snapshot
    places, targets = [len(layout.targets)] * len(added), (*layout.targets, *added)
    cells["values"] = np.insert(cells["values"], places, np.nan, axis=1)
    for name in [name for name in cells if name.startswith("decisions")]:
        cells[name] = np.insert(cells[name], places, 0 * cells[name][:, :1], axis=1)
    layout = dataclasses.replace(layout, targets=targets, retired=retired)
    series = [each._replace(targets=targets) for each in facts.series]
    carry = np.insert(snapshot.carry, places, np.nan)
    carry[np.isin(targets, retired)] = np.nan
    return snapshot._replace(
        facts=replace(facts, layout=layout, series=series), cells=cells, carry=carry, cache=None
    )


def _kind(limit: Limit) -> tuple[object, ...]:
    return limit.name, limit.measure, limit.mirror


def _is_stricter(old: Problem, new: Problem) -> bool:
    bounds = {_kind(limit): limit.bound for limit in old.limits}
    has_new_periods = new.every not in (None, old.every)
    return has_new_periods or any(limit.bound < bounds.get(_kind(limit), np.inf) for limit in new.limits)
