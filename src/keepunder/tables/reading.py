"""The two ways in: a file, or data in memory."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
from pathlib import Path
from typing import IO, Any

import pandas as pd

from keepunder.errors import DataError, SettingError
from keepunder.tables import sizes
from keepunder.tables.column import Spelling
from keepunder.tables.dates import ORDERS
from keepunder.tables.delimited import read_delimited
from keepunder.tables.frames import from_memory
from keepunder.tables.table import Table
from keepunder.tables.workbook import read_workbook
from keepunder.text import listed

NEEDS_PYARROW = "Parquet files need pyarrow. Install it with: pip install 'keepunder[parquet]'"
_MARKS = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
_ZIP = b"PK\x03\x04"
_WORKBOOK_SIGNATURES = (_ZIP, b"\xd0\xcf\x11\xe0")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # of xlsx and ods, which are zip archives too
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}


def read_table(
    source: str | Path, *, decimal: str | None = None, dates: str | None = None, sheet: str | None = None
) -> Table:
    """Read CSV, TSV, xlsx or parquet, perhaps compressed, told apart by content.

    Args:
        source: The file's path, or "-" for standard input.
        decimal: The decimal mark, "." or ",", where the numbers leave it in doubt.
        dates: The order within dates, "dmy", "mdy" or "ymd", where it is in doubt.
        sheet: The sheet of a workbook, where several hold data.
    """
    if decimal is not None and decimal.lower() not in _MARKS:
        raise SettingError(f"--decimal must be . or , and not {decimal!r}.")
    if dates is not None and dates.lower() not in ORDERS:
        raise SettingError(f"--dates must be dmy, mdy or ymd, and not {dates!r}.")
    spelling = Spelling(decimal and _MARKS[decimal.lower()], dates and dates.lower())
    origin = "standard input" if source == "-" else Path(source).name or str(source)
    raw = _unpacked(_content(source, origin), origin)
    if raw.startswith(_WORKBOOK_SIGNATURES):
        return read_workbook(raw, origin, spelling, sheet)
    if sheet is not None:
        raise SettingError(f"--sheet is for workbooks, and {origin} is not one.")
    if raw.startswith(b"PAR1") and b"\0" in raw:
        return from_memory(_parquet_frame(raw, origin), spelling, origin)
    return read_delimited(raw, origin, spelling)


def as_table(data: Any) -> Table:
    """A Table from a data frame or series, an array, a list, a dict of columns or a path."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(os.fspath(data))
    return from_memory(data, Spelling(usual_decimal="."))


def _content(source: str | Path, origin: str) -> bytes:
    try:
        if source == "-":
            return _drained(sys.stdin.buffer, origin)
        path = Path(source).expanduser()
        sizes.check_bytes(path.stat().st_size, origin)
        with path.open("rb") as file:
            return file.read() if path.is_file() else _drained(file, origin)
    except OSError as error:
        raise DataError(f"Cannot read {source}: {error.strerror or error}.") from None


def _unpacked(raw: bytes, origin: str) -> bytes:
    """What a compressed file holds, or the one file in a zip archive."""
    try:
        for signature, opener in _COMPRESSED.items():
            if raw.startswith(signature):
                return _drained(opener(io.BytesIO(raw)), f"{origin}, unpacked,")
        if not raw.startswith(_ZIP):
            return raw
        archive = zipfile.ZipFile(io.BytesIO(raw))
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return raw
        # Folders end in a slash, and macOS adds hidden files of its own.
        files = [name for name in archive.namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
        if len(files) != 1:
            raise DataError(f"{origin} holds {len(files):,} files: {listed(files)}. Unpack it, and name one.")
        return _drained(archive.open(files[0]), f"{origin}, unpacked,")
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each format has its own errors
        raise DataError(
            f"Cannot read {origin} as a workbook or an archive ({error}). Is it damaged or locked?"
        ) from None


def _drained(stream: IO[bytes], origin: str) -> bytes:
    """All of a pipe, whose size is not known beforehand."""
    content = io.BytesIO()
    while block := stream.read(2**20):
        content.write(block)
        sizes.check_bytes(content.tell(), origin)
    return content.getvalue()


def _parquet_frame(raw: bytes, origin: str) -> pd.DataFrame:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise DataError(NEEDS_PYARROW) from None
    try:
        file = pq.ParquetFile(pa.BufferReader(raw))
        sizes.check_shape(file.metadata.num_rows, file.metadata.num_columns, origin)
        frame = file.read().to_pandas(integer_object_nulls=True)
        is_named = any(name is not None and name not in frame.columns for name in frame.index.names)
        return frame.reset_index() if is_named else frame
    except DataError:
        raise
    except Exception as error:  # damage shows up as errors of Arrow, JSON, Unicode or pandas
        raise DataError(f"Cannot read {origin} as parquet ({str(error).strip()}). Is it damaged?") from None
