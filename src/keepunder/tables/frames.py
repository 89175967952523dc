"""Data that is already in memory: data frames, arrays, lists and dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keepunder.errors import DataError
from keepunder.tables import sizes
from keepunder.tables.across import unpivoted
from keepunder.tables.column import Column, Spelling, word_of
from keepunder.tables.dates import UNIT
from keepunder.tables.table import Table, distinct_names

Named = list[tuple[Any, NDArray[Any]]]


def from_memory(data: Any, spelling: Spelling, origin: str = "") -> Table:
    named = _columns(data)
    lengths = {len(cells) for _, cells in named}
    if len(lengths) > 1:
        raise DataError(f"The columns differ in length, from {min(lengths)} to {max(lengths)} rows.")
    if not any(lengths):
        raise DataError(f"There are no rows of data in {origin or 'the table'}.")
    rows = lengths.pop()
    sizes.check_shape(rows, len(named), origin or "The table")
    names = distinct_names([word_of(name) for name, _ in named])
    columns = {name: Column(cells, spelling) for name, (_, cells) in zip(names, named, strict=True)}
    return unpivoted(Table(columns, np.arange(rows), "row", origin))


def _columns(data: Any) -> Named:
    if isinstance(data, pd.Series):
        data = data.to_frame("x" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        return _index_columns(data) + [(_flat(name), _cells(column)) for name, column in data.items()]
    if isinstance(data, Mapping):
        return _mapping_columns(data)
    if isinstance(data, np.ndarray):
        return _array_columns(data)
    if isinstance(data, Sequence) and not isinstance(data, bytes):
        if data and all(isinstance(row, Mapping) for row in data):
            return _columns(pd.DataFrame(list(data)))
        if len({len(row) if pd.api.types.is_list_like(row) else -1 for row in data}) > 1:
            raise DataError("The rows differ in length.")
        return _array_columns(np.array(data, object))
    return _foreign_columns(data)


def _index_columns(frame: pd.DataFrame) -> Named:
    """The levels of an index that hold times or have a name. Any other only numbers or labels the rows."""
    named = []
    for level in range(frame.index.nlevels):
        index = frame.index.get_level_values(level)
        cells = _cells(index)
        is_time = Column(cells[:100], Spelling()).looks_like_dates
        names_series = frame.index.nlevels > 1 or isinstance(frame.columns, pd.DatetimeIndex | pd.PeriodIndex)
        if is_time or (index.name is not None and names_series):
            name = "time" if index.name is None else index.name
            if name not in frame.columns:
                named.append((name, cells))
            elif index.name is None:
                named.append(("date" if "date" not in frame.columns else "index", cells))
    return named


def _mapping_columns(data: Mapping[Any, Any]) -> Named:
    if data and all(isinstance(column, pd.Series) for column in data.values()):
        first, *others = data.values()
        if not all(other.index.equals(first.index) for other in others):
            raise DataError("The series have different indexes. Join them into one data frame first.")
        return _columns(pd.DataFrame(data))
    named = []
    for name, column in data.items():
        found = _columns(column)[-1:] if isinstance(column, pd.Series) else []
        if not found and (pd.api.types.is_scalar(column) or len(found := _columns(column)) != 1):
            raise DataError(f"Column {name!r} must be a flat sequence with one value for each row.")
        named.append((name, found[0][1]))
    return named


def _array_columns(array: NDArray[Any]) -> Named:
    if array.dtype.names and array.ndim == 1:
        return _mapping_columns({name: array[name] for name in array.dtype.names})
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.array(None), array.data)
    array = np.asarray(array)
    if array.ndim == 1:
        return [("x", _cells(array))]
    if array.ndim == 2:
        sizes.check_shape(array.shape[0], array.shape[1], "The array")
        return [(f"x{at}", _cells(column)) for at, column in enumerate(array.T)]
    raise DataError(f"An array must have one or two dimensions, with a row for each round, not {array.ndim}.")


def _foreign_columns(data: Any) -> Named:
    if isinstance(data, pd.Index):
        return [("x", _cells(data))]
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        frame = frame.alias(frame.name or "x").to_frame()
    if not isinstance(frame, nw.DataFrame):
        raise DataError(
            f"Expected a data frame, an array, a list, a dict or a path, not {type(data).__name__}."
        )
    named = []
    for series in frame.iter_columns():
        if series.dtype == nw.Datetime:
            series = series.dt.replace_time_zone(None)
        is_plain = series.dtype.is_numeric() or series.dtype in (nw.Datetime, nw.Date)
        values = series.to_numpy() if is_plain else np.fromiter(series.to_list(), object, len(series))
        named.append((series.name, _cells(values)))
    return named


def _cells(values: Any) -> NDArray[Any]:
    """A NumPy array, a Series or an Index as one of the kinds of array that a Column holds."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    elif isinstance(values.dtype, pd.DatetimeTZDtype):
        values = pd.DatetimeIndex(values).tz_localize(None)
    elif not isinstance(values.dtype, np.dtype):
        values = values.astype(object)
    cells = np.asarray(values)
    if cells.dtype.kind == "M":
        return cells.astype(UNIT)
    if cells.dtype.kind in "fiub":
        return cells.copy()
    if cells.dtype.kind in "Sm":
        cells = np.char.decode(cells, errors="replace") if cells.dtype.kind == "S" else cells.astype(str)
    cells = cells.astype(object)
    kind = pd.api.types.infer_dtype(cells)
    if kind in ("floating", "mixed-integer-float"):
        return np.where(pd.isna(cells), np.nan, cells).astype(np.float64)
    if kind == "integer" and not pd.isna(cells).any():
        return np.array(cells.tolist())
    return cells


def _flat(name: Any) -> Any:
    return " ".join(map(word_of, name)) if isinstance(name, tuple) else name
