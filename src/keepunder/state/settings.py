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
_OF_THE_DATA = ("target", "time", "sum", "absent")  # compared by the columns and rows that they give
_ADJUSTABLE = {
    *("every", "start", "worst_case", "subject_to", "safe", "cvar_level"),
    *("max_weight", "leverage", "short", "cash", "mandate", "rebalance", "periods_a_year"),
}


def settings_of(problem: Problem) -> dict[str, Any]:
    return {field.name: _plain(getattr(problem, field.name)) for field in _saved_fields(problem)}


def _saved_fields(problem: Problem) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(problem) if field.metadata.get("saved", True)]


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


def check_settings(
    state: State, problems: Sequence[Problem], path: str | Path, accept: bool = False
) -> list[Problem] | None:
    """The problems as they were saved, if they differ and that is to be accepted."""
    if state.job != problems[0].job:
        raise _refusal(path, f"the job {state.job}, and this run is {problems[0].job}")
    if len(state.variants) != len(problems):
        raise _refusal(path, f"{len(state.variants)} sets of limits, and this run has {len(problems)}")
    changes = list(map(_changes, state.variants, problems))
    differing = [(field, old, new) for each in changes for field, old, new in each]
    for field, old, new in sorted(differing, key=lambda change: _is_adjustable(change[0])):
        if not (accept and _is_adjustable(field)):
            name = flag_of(field.name) if field.metadata else {"wait": "--delay"}.get(field.name, field.name)
            raise _refusal(
                path, f"{name} {_shown(old)}, and this run has {_shown(new)}", _is_adjustable(field)
            )
    if not differing:
        return None
    return [
        problem.replace(**{field.name: old for field, old, _ in each})
        for problem, each in zip(problems, changes, strict=True)
    ]


def _refusal(path: str | Path, change: str, is_adjustable: bool = False) -> StateError:
    way = (
        "pass --accept-settings to go on"
        if is_adjustable
        else "name a new state file and give the whole history"
    )
    return StateError(f"{path} was saved with {change}. Use the saved settings, or {way}.")


def _is_adjustable(field: dataclasses.Field[Any]) -> bool:
    """Limits, costs and constraints. The other settings say what the saved numbers mean."""
    return bool(field.metadata.get("sweeps")) or field.name in _ADJUSTABLE


def _changes(saved: dict[str, Any], problem: Problem) -> list[tuple[dataclasses.Field[Any], Any, Any]]:
    changes = []
    for field in _saved_fields(problem):
        # A setting that is younger than the state had its default.
        old = _plain(_as_read(field, saved.get(field.name)) if field.name in saved else field.default)
        new = _plain(getattr(problem, field.name))
        same_order = not isinstance(old, dict) or list(old) == list(new or ())
        if field.name not in _OF_THE_DATA and not (old == new and same_order):
            changes.append((field, old, new))
    return changes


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
