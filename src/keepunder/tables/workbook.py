"""Excel workbooks."""

import io
import re
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from keepunder.errors import DataError
from keepunder.tables import numerals, outline, sizes
from keepunder.tables.column import Column, Spelling, word_of
from keepunder.tables.header import HEAD_ROWS, check_header, find_header, is_value
from keepunder.tables.table import Table
from keepunder.text import listed

Grid = list[list[Any]]


def read_workbook(raw: bytes, origin: str, spelling: Spelling, sheet: str | None) -> Table:
    grids = _grids(raw, origin, sheet)
    heads = {
        name: [[word_of(cell) for cell in row] for row in grid[:HEAD_ROWS]] for name, grid in grids.items()
    }
    name = _sheet_with_data(heads, origin)
    if len(grids) > 1 or sheet is not None:
        origin = f"{origin}, sheet {name!r}"
    at = find_header(heads[name])
    if at is None:
        raise DataError(f"There is nothing in {origin}: it is empty.")
    header, body = heads[name][at], grids[name][at + 1 :]
    check_header(header, f"row {at + 1} of {origin}")
    typed = (cell.strip() for row in body[:HEAD_ROWS] for cell in row if isinstance(cell, str))
    if len(proved := numerals.decimal_marks(typed)) == 1:
        spelling = replace(spelling, usual_decimal=proved.pop())
    columns = [Column(_cells([row[j] for row in body]), spelling) for j in range(len(header))]
    return outline.trimmed(header, columns, at + 2 + np.arange(len(body)), "row", origin)


def _grids(raw: bytes, origin: str, sheet: str | None) -> dict[str, Grid]:
    """The cells of the named sheet, or of every visible one."""
    try:
        _check_size(raw, origin)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [entry.name for entry in sheets if entry.visible == SheetVisibleEnum.Visible]
        else:
            names = [entry.name for entry in sheets if entry.name.strip().lower() == sheet.strip().lower()]
        if not names:
            wanted = "visible sheet" if sheet is None else f"sheet {sheet!r}"
            raise DataError(
                f"There is no {wanted} in {origin}. For --sheet it has {listed(book.sheet_names)}."
            )
        pages = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        return {
            name: page.to_python(skip_empty_area=False, preserve_errors=True) for name, page in pages.items()
        }
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust reader is not an Exception
        raise DataError(f"Cannot read {origin} as a workbook ({error}). Is it damaged or locked?") from None


def _check_size(raw: bytes, origin: str) -> None:
    """A small archive can unpack to a huge sheet, and one stray cell can make a sheet's range huge."""
    if not raw.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        sizes.check_bytes(sum(member.file_size for member in archive.infolist()), f"{origin}, unpacked,")
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                sizes.check_shape(int(corner[2]), columns, origin)


def _sheet_with_data(heads: dict[str, list[list[str]]], origin: str) -> str:
    """The one sheet that holds a table. A cover or a page of notes has next to no rows of values."""
    counts = {name: sum(any(map(is_value, row)) for row in head) for name, head in heads.items()}
    most = max(counts.values())
    tables = [name for name, count in counts.items() if count == most or count > 3]
    if most and len(tables) > 1:
        raise DataError(f"Several sheets of {origin} hold data: {listed(tables)}. Choose one with --sheet.")
    return tables[0]


def _cells(values: list[Any]) -> NDArray[Any]:
    if all(type(value) in (float, int) or value == "" for value in values):
        return np.array([np.nan if value == "" else value for value in values], np.float64)
    # An error such as #DIV/0! stays as text, so that it is refused and not taken for an empty cell.
    return np.array([value.value if isinstance(value, CellError) else value for value in values], object)
