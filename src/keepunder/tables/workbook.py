"""Excel workbooks."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from keepunder.errors import DataError
from keepunder.tables import numerals, outline, sizes
from keepunder.tables.column import Column, Spelling, word_of
from keepunder.tables.header import HEAD_ROWS, is_value, read_header
from keepunder.tables.table import Table
from keepunder.text import counted, listed

Grid = list[list[Any]]

_INDEXES = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
_LINK = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
# A cell with a formula: its attributes, and its stored value.
_FORMULA = re.compile(rb"<c ([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?")


class Sheet(NamedTuple):
    grid: Grid
    merged: list[tuple[tuple[int, int], tuple[int, int]]]  # the corners of each range, as row and column


def read_workbook(raw: bytes, origin: str, spelling: Spelling, sheet: str | None) -> Table:
    sheets = _sheets(raw, origin, sheet)
    heads = {
        name: [[word_of(cell) for cell in row] for row in page.grid[:HEAD_ROWS]]
        for name, page in sheets.items()
    }
    name = _sheet_with_data(heads, origin)
    if len(sheets) > 1 or sheet is not None:
        origin = f"{origin}, sheet {name!r}"
    header = read_header(heads[name], lambda at: f"row {at + 1} of {origin}", origin)
    notes = [*_unmerge(sheets[name], header.stop), *_uncomputed(raw, name)]
    body = sheets[name].grid[header.stop :]
    typed = (cell.strip() for row in body[:HEAD_ROWS] for cell in row if isinstance(cell, str))
    if len(proved := numerals.decimal_marks(typed)) == 1:
        spelling = replace(spelling, usual_decimal=proved.pop())
    columns = [Column(_cells([row[j] for row in body]), spelling) for j in range(len(header.names))]
    places = header.stop + 1 + np.arange(len(body))
    return outline.trimmed(header, columns, places, "row", origin).noting(*notes)


def _unmerge(sheet: Sheet, first_row: int) -> Iterator[str]:
    """A name or date that is merged down a column holds for each row. An amount cannot be shared out."""
    repeated = missing = 0
    for (top, left), (bottom, right) in sheet.merged:
        if first_row <= top < len(sheet.grid) and left < len(sheet.grid[top]):
            value, below = sheet.grid[top][left], sheet.grid[top + 1 : bottom + 1]
            if value and isinstance(value, str | date):
                for row in below:
                    row[left] = value
                repeated += len(below)
            elif value != "":
                missing += (len(below) + 1) * (right - left + 1) - 1
    if repeated:
        yield f"repeated merged names or dates in {counted(repeated, 'cell')} below them"
    if missing:
        yield f"kept merged numbers in their first cell, and took {counted(missing, 'other')} as missing"


def _uncomputed(raw: bytes, name: str) -> Iterator[str]:
    """A program that writes formulas does not work them out: it stores nothing, or else zero for them all."""
    with suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError):  # only xlsx has these parts
        archive = zipfile.ZipFile(io.BytesIO(raw))
        book, links = (ElementTree.fromstring(archive.read(part)) for part in _INDEXES)
        targets = {link.get("Id"): link.attrib["Target"] for link in links}
        parts = {entry.get("name"): targets[entry.get(_LINK)] for entry in book.iterfind(".//{*}sheet")}
        text = archive.read(posixpath.join("/xl", parts[name]).lstrip("/"))
        stored = [value for kind, value in _FORMULA.findall(text) if value or b'"str"' not in kind]
        advice = "open and save the workbook in a spreadsheet program"
        if empty := stored.count(b""):
            yield f"took {counted(empty, 'formula')} with no stored value as missing ({advice})"
        elif set(stored) == {b"0"}:
            yield f"found 0 stored for every formula (if they were never worked out, {advice})"


def _sheets(raw: bytes, origin: str, sheet: str | None) -> dict[str, Sheet]:
    """The named sheet, or every visible one."""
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
        pages = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
        return {
            name: Sheet(page.to_python(skip_empty_area=False, preserve_errors=True), _merged(page))
            for name, page in pages.items()
        }
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust reader is not an Exception
        raise DataError(f"Cannot read {origin} as a workbook ({error}). Is it damaged or locked?") from None


def _merged(page: CalamineSheet) -> list[Any]:
    with suppress(MergedCellsNotSupported):  # as in ods
        return page.merged_cell_ranges
    return []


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
