"""Tables out, as CSV, TSV, parquet or xlsx."""

import importlib.util
import io
import math
import os
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keepunder.atomic import replacing
from keepunder.errors import KeepunderError, SettingError
from keepunder.tables.reading import NEEDS_PYARROW

_BLOCK_CELLS = 200_000  # formatted at a time, which bounds memory
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the columns, but not the index, in the format that the suffix names: whole or not at all."""
    check_output(path, ())
    with replacing(path) as file:
        _WRITERS[Path(path).suffix.lower() or ".csv"](frame, file)


def check_output(
    path: str | Path, inputs: Iterable[str | Path | None], suffixes: Collection[str] | None = None
) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy one of `inputs`.

    `suffixes` are the endings allowed: by default those of tables, and any if it is empty.
    """
    target = Path(os.path.realpath(path))
    allowed = _WRITERS if suffixes is None else suffixes
    suffix = Path(path).suffix.lower()
    try:
        if target.is_dir():
            raise SettingError(f"Cannot write {path}: it is a folder. Name a file.")
        for source in inputs:
            if source is not None and source != "-" and _is_same_file(target, Path(source)):
                raise SettingError(f"Writing {path} would overwrite {source}. Choose another name.")
        if not suffix and Path(path).exists() and not Path(path).is_file():
            return  # a device or a pipe, such as /dev/stdout
        if allowed and suffix not in allowed:
            raise SettingError(f"Cannot tell the format of {path}. End its name in {' or '.join(allowed)}.")
        if not target.parent.is_dir():
            raise SettingError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise SettingError(f"Cannot write {path}: permission denied.")
    except OSError as error:
        raise SettingError(f"Cannot write {path}: {error.strerror}.") from None
    if suffix == ".parquet" and importlib.util.find_spec("pyarrow") is None:
        raise SettingError(NEEDS_PYARROW)


def _is_same_file(target: Path, source: Path) -> bool:
    if target.exists() and source.exists():
        return target.samefile(source)
    return target == Path(os.path.realpath(source))


def _write_delimited(frame: pd.DataFrame, file: BinaryIO, separator: str) -> None:
    file.write((separator.join(_text_cell(str(name)) for name in frame.columns) + "\n").encode())
    columns = [_formatter(column) for _, column in frame.items()]
    step = max(1, _BLOCK_CELLS // max(1, len(columns)))
    for start in range(0, len(frame), step):
        rows = zip(*(cells(slice(start, start + step)) for cells in columns), strict=True)
        file.write("\n".join([line or '""' for line in map(separator.join, rows)]).encode() + b"\n")


def _formatter(column: pd.Series) -> Callable[[slice], list[str]]:
    """A function from some of a column's rows to their cells."""
    missing = column.isna().to_numpy()
    values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.to_numpy(object)
    spell = _number_cells if values.dtype.kind in "fiu" else _other_cells
    if values.dtype.kind == "M":
        values, spell = values.astype(_coarsest_unit(values[~missing])), _time_cells

    def cells(rows: slice) -> list[str]:
        words = spell(values[rows])
        for row in np.flatnonzero(missing[rows]).tolist():
            words[row] = ""
        return words

    return cells


def _coarsest_unit(times: NDArray[Any]) -> str:
    units = (f"datetime64[{unit}]" for unit in ("D", "s", "ms", "us", "ns"))
    return next(unit for unit in units if (times == times.astype(unit)).all())


def _number_cells(values: NDArray[Any]) -> list[str]:
    """The JSON encoder finds the shortest exact digits far quicker than `repr`, but has no infinity."""
    words = msgspec.json.encode(values.tolist())[1:-1].decode().split(",")
    for row in np.flatnonzero(np.isinf(values)):
        words[row] = str(values[row])
    return words


def _time_cells(values: NDArray[Any]) -> list[str]:
    return b",".join(values.astype("S").tolist()).replace(b"T", b" ").decode().split(",")


def _other_cells(values: NDArray[Any]) -> list[str]:
    spell_text = cache(_text_cell)  # a series' name fills its whole column
    return [spell_text(cell) if isinstance(cell, str) else _quoted(str(cell)) for cell in values.tolist()]


def _text_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even in quotes. An apostrophe keeps it text."""
    return _quoted("'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text)


def _quoted(text: str) -> str:
    # Every separator is quoted, since the spreadsheet that opens the file may split on another than ours.
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in '",;\t\r\n') else text


def _write_parquet(frame: pd.DataFrame, file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False), file)


class _Exact(float):
    """XlsxWriter formats numbers to 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).upper()


def _write_workbook(frame: pd.DataFrame, file: BinaryIO) -> None:
    import xlsxwriter

    if len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise KeepunderError(
            f"{len(frame):,} rows of {frame.shape[1]:,} columns do not fit on a sheet. Write CSV or parquet."
        )
    packed = io.BytesIO()  # so that a full disk is an OSError of ours, and not wrapped in one of XlsxWriter's
    with xlsxwriter.Workbook(packed, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{clock}"}) for clock in ("", " hh:mm:ss"))
        styles, columns = [], []
        for at, (name, column) in enumerate(frame.items()):
            style = None
            if column.dtype.kind == "M":
                style = day if column.equals(column.dt.normalize()) else moment
                column = _serials(column)
            styles.append(style)
            columns.append(column.to_numpy(object, na_value=None))
            sheet.set_column(at, at, 19 if style else 12)
            sheet.write_string(0, at, str(name))
        for row, cells in enumerate(zip(*columns, strict=True), 1):
            for at, cell in enumerate(cells):
                if isinstance(cell, int | float | np.number) and math.isfinite(cell):
                    sheet.write_number(row, at, _Exact(cell), styles[at])
                elif cell is not None:
                    sheet.write_string(row, at, str(cell))
    file.write(packed.getbuffer())


def _serials(times: pd.Series) -> pd.Series:
    """Times as Excel's count of days. It is unreliable before 1901, so those are left to become text."""
    times = times.dt.tz_localize(None)
    days = (times.to_numpy("datetime64[us]") - np.datetime64("1899-12-30")) / np.timedelta64(1, "D")
    early = times.dt.year <= 1900
    return pd.Series(days, times.index, object).mask(early, times[early].map(str))


_WRITERS: dict[str, Callable[[pd.DataFrame, BinaryIO], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
