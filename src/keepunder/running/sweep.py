"""Replays the same data under several values of a setting, to show what a looser limit would buy."""

import contextlib
import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from keepunder.engine.engine import Progress
from keepunder.errors import SettingError
from keepunder.options import flag_of
from keepunder.problems.base import Problem
from keepunder.running.replay import playing
from keepunder.running.run import Run, Sweep
from keepunder.tables import as_table

MAX_VARIANTS = 1_000


def sweep(
    problem: Problem,
    data: Any,
    *,
    state: str | Path | None = None,
    accept_revisions: bool = False,
    accept_settings: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    publish: Callable[[Sweep], object] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Sweep:
    """Replay under every combination of the settings that are given as lists.

        sweep(Portfolio(fee=0.001), prices, cvar=[0.01, 0.02, 0.03]).table

    Variants that differ only in limits and costs share the work of matching the past. A setting that is a
    list by nature, such as `known`, is swept by a list of lists.

    Args:
        problem: What to decide, and the settings that all variants share.
        data: As for `replay`, like `state`, `accept_revisions`, `accept_settings`, `jobs`, `scheduler`,
            `publish` and `progress`.
        **settings: Any of the problem's settings, as one value or as a list to sweep.
    """
    swept = swept_settings(type(problem), settings)
    if not swept or not 0 < math.prod(map(len, swept.values())) <= MAX_VARIANTS:
        raise SettingError(f"A sweep takes from 1 to {MAX_VARIANTS:,} variants, as in cvar=[0.01, 0.02].")
    variants = [
        problem.replace(**settings | dict(zip(swept, values, strict=True)))
        for values in itertools.product(*swept.values())
    ]
    fields = dataclasses.fields(problem)
    apart = [field.name for field in fields if field.name in swept and not field.metadata.get("sweeps")]
    families: dict[str, list[int]] = {}  # variants that can share a scout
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
            played = playing(
                problems, data, state, accept_revisions, accept_settings, jobs, scheduler, progress
            )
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
        if (
            name not in fields
            or hasattr(value, "keys")
            or hasattr(value, "columns")
            or not isinstance(value, Iterable)
        ):
            continue
        if isinstance(value, str):
            if "," in value and fields[name].metadata.get("sweeps"):
                if re.fullmatch(r"\s*\d+,\d+\s*%\s*", value):
                    one, two = value.replace(",", "."), value.replace(",", "%,")
                    raise SettingError(
                        f"{flag_of(name)} {value} is ambiguous: write {one}, or {two} for both"
                    )
                swept[name] = value.split(",")
        elif not isinstance(fields[name].default, tuple):
            swept[name] = list(value)
        elif isinstance(value, list) and value and all(isinstance(each, list) for each in value):
            swept[name] = value
    return swept
