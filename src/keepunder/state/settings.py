"""A problem's settings as they are saved, and whether a later run still has the same ones."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keepunder.errors import SettingError, StateError
from keepunder.formulas import Loss
from keepunder.options import flag_of
from keepunder.problems import JOBS
from keepunder.problems.base import Problem
from keepunder.state.file import State

_PYTHON_LOSS = "python loss"
_COLUMNS = ("target", "time")  # compared by the columns that they pick, so that series may be added


def settings_of(problem: Problem) -> dict[str, Any]:
    return {field.name: _plain(getattr(problem, field.name)) for field in dataclasses.fields(problem)}


def saved_problem(state: State, path: str | Path) -> Problem:
    if len(state.variants) != 1:
        raise StateError(f"{path} is the state of a sweep: go on with sweep(..., state=...).")
    if state.job not in JOBS or f'{{"{_PYTHON_LOSS}":' in json.dumps(state.variants):
        raise StateError(
            f"The problem of {path} is partly Python code, which a state does not hold. "
            "Pass the same problem again: load(path, problem)."
        )
    try:
        return JOBS[state.job](**state.variants[0])
    except (TypeError, SettingError) as error:
        raise StateError(f"{path} has settings that this keepunder does not take: {error}.") from None


def check_settings(state: State, problems: Sequence[Problem], path: str | Path) -> None:
    if change := _change(state, problems):
        raise StateError(
            f"{path} was saved with {change}. Use the saved settings, or name a new state file "
            "and give the whole history."
        )


def _change(state: State, problems: Sequence[Problem]) -> str | None:
    if state.job != problems[0].job:
        return f"the job {state.job}, and this run is {problems[0].job}"
    if len(state.variants) != len(problems):
        return f"{len(state.variants)} sets of limits, and this run has {len(problems)}"
    for saved, problem in zip(state.variants, problems, strict=True):
        for field in dataclasses.fields(problem):
            # A setting that is younger than the state had its default.
            old = _plain(_as_read(field, saved.get(field.name)) if field.name in saved else field.default)
            new = _plain(getattr(problem, field.name))
            same_order = not isinstance(old, dict) or list(old) == list(new or ())
            if field.name not in _COLUMNS and not (old == new and same_order):
                name = flag_of(field.name) if field.metadata else field.name
                return f"{name} {_shown(old)}, and this run has {_shown(new)}"
    return None


def _as_read(field: dataclasses.Field[Any], saved: Any) -> Any:
    """A list of names may have been saved when it was still a single one."""
    if isinstance(field.default, tuple) and field.metadata and not isinstance(saved, list):
        return [] if saved is None else [saved]
    return saved


def _plain(value: Any) -> Any:
    if isinstance(value, Loss):
        return {_PYTHON_LOSS: value.name, "columns": list(value.columns)}
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.item() if hasattr(value, "item") else value


def _shown(value: Any) -> str:
    if value is None or value in ([], {}):
        return "unset"
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
