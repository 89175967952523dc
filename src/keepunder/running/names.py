"""The names by which a live agent's caller speaks of series and rounds."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from keepunder.errors import DataError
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


def split_by_series(cells: Mapping[str, Any], names: Sequence[Any]) -> dict[Any, dict[str, Any]]:
    """Each series' cells, out of columns that hold one value for all, or a mapping by name."""
    own = {column: keyed_by_series(cell, column) for column, cell in cells.items() if hasattr(cell, "keys")}
    return {name: {**cells, **{column: own[column].get(name) for column in own}} for name in names or [None]}
