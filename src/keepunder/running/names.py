"""The names by which a live agent's caller speaks of series and rounds."""

import numbers
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from keepunder.errors import DataError
from keepunder.problems.base import Problem
from keepunder.problems.selling import Selling
from keepunder.tables.column import word_of


def name_of(series: Any) -> str:
    return "/".join(map(word_of, series)) if isinstance(series, tuple) else word_of(series)


def names_of(series: Iterable[Any]) -> list[Any]:
    is_one = isinstance(series, str) or not isinstance(series, Iterable)
    names = [*map(name_of, [series] if is_one else series)]
    if not all(names) or len(set(names)) < max(len(names), 1):
        raise DataError("series= must name each of the round's series once")
    return names


def id_of(given: Any) -> str | None:
    """Ids are kept as text, so that 17 and "17" name the same round."""
    if given is None or type(given) is int:
        return None if given is None else str(given)
    if not isinstance(given, Hashable) or not (name := name_of(given)):
        raise DataError(f"an id is one word or number, not {given!r}")
    return name


def keyed_by_series(cells: Any, what: str) -> dict[str, Any]:
    if not hasattr(cells, "items"):
        raise DataError(f"{what} must map their names to values, not {cells!r}")
    return {name_of(series): value for series, value in cells.items()}


def sell_outs(problem: Problem, told: Any, names: Collection[str | None]) -> dict[str | None, float]:
    """For each series: 1 if it was said to have sold out, 0 if not, and NaN if nothing was said."""
    if not isinstance(problem, Selling):
        raise DataError(f"sold_out applies to stock and replenish, not to {problem.job}")
    flags: Mapping[Any, Any] = (
        keyed_by_series(told, "sold_out") if hasattr(told, "keys") else dict.fromkeys(names, told)
    )
    for name, flag in flags.items():
        if name not in names:
            raise DataError(f"{name!r} is not one of this agent's series")
        if not (flag is None or (isinstance(flag, numbers.Real | np.bool_) and flag in (0, 1))):
            raise DataError(f"sold_out must be True or False, not {flag!r}")
    return {name: np.nan if flag is None else float(flag) for name, flag in flags.items()}


def split_by_series(cells: Mapping[str, Any], names: Sequence[Any]) -> dict[Any, dict[str, Any]]:
    """Each series' cells, out of columns that hold one value for all, or a mapping by name."""
    own = {column: keyed_by_series(cell, column) for column, cell in cells.items() if hasattr(cell, "keys")}
    return {name: {**cells, **{column: own[column].get(name) for column in own}} for name in names or [None]}
