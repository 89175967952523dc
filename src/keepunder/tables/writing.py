"""Tables out, as CSV, TSV, parquet or xlsx."""

import importlib.util
import io
import os
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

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
        file.write("".join([(separator.join(row) or '""') + "\n" for row in rows]).encode())


def _formatter(column: pd.Series) -> Callable[[slice], list[str]]:
    """A function from some of a column's rows to their cells."""
    missing = column.isna().to_numpy()
    values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.to_numpy(object)
    spell: Callable[[Any], list[str]]
    if values.dtype.kind == "M":
        given = values[~missing]
        unit = next((u for u in ("D", "s", "ms", "us") if (given == given.astype(f"M8[{u}]")).all()), "ns")
        spell = lambda part: [x.replace("T", " ") for x in part.astype(f"M8[{unit}]").astype(str).tolist()]  # noqa: E731
    elif values.dtype.kind in "fiub":
        spell = lambda part: list(map(repr, part.tolist()))  # noqa: E731
    else:
        spell = lambda part: [_text_cell(x) if isinstance(x, str) else _quoted(str(x)) for x in part]  # noqa: E731

    def cells(rows: slice) -> list[str]:
        words = spell(values[rows])
        for row in np.flatnonzero(missing[rows]).tolist():
            words[row] = ""
        return words

    return cells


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
    with xlsxwriter.Workbook(packed, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{clock}"}) for clock in ("", " hh:mm:ss"))
        styles = []
        for at, (name, column) in enumerate(frame.items()):
            is_time = column.dtype.kind == "M"
            styles.append(
                moment if is_time and (column.dropna() != column.dropna().dt.normalize()).any() else day
            )
            sheet.set_column(at, at, 19 if is_time else 12)
            sheet.write_string(0, at, str(name))
        for row, cells in enumerate(frame.itertuples(index=False, name=None), 1):
            for at, cell in enumerate(cells):
                if pd.isna(cell):
                    continue
                if isinstance(cell, int | float | np.number) and np.isfinite(float(cell)):
                    sheet.write_number(row, at, _Exact(cell))
                elif isinstance(cell, pd.Timestamp) and cell.year > 1900:  # Excel has no earlier dates
                    sheet.write_datetime(row, at, cell, styles[at])
                else:
                    sheet.write_string(row, at, str(cell))
    file.write(packed.getbuffer())


_WRITERS: dict[str, Callable[[pd.DataFrame, BinaryIO], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
