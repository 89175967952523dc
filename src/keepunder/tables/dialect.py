"""What the first lines of a text file reveal: its separator and its decimal mark."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from keepunder.tables import numerals
from keepunder.tables.column import Spelling
from keepunder.tables.header import HEAD_ROWS, find_header, is_value
from keepunder.tables.shapes import shape_of

_SEPARATORS = ("\t", ";", "|", ",")
_LONE_COLUMN = "\x1f"  # a separator that no text holds
_SAMPLE_CELLS = 20_000  # enough to judge by, and they are studied one by one


def records(text: bytes, separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the line on which the row ends."""
    reader = csv.reader(map(bytes.decode, io.BytesIO(text)), delimiter=separator, skipinitialspace=True)
    return (([cell.strip() for cell in row], reader.line_num) for row in reader)


def first_rows(text: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    """Enough rows to judge the file by, and the line on which each ends."""
    rows, ends, cells = [], [], 0
    for row, end in islice(records(text, separator), HEAD_ROWS):
        rows.append(row)
        ends.append(end)
        cells += len(row) - row.count("")
        if cells > _SAMPLE_CELLS and len(rows) >= 10:
            break
    return rows, ends


def find_separator(text: bytes, spelling: Spelling) -> str:
    """The separator that leaves the most text inside numbers and dates."""
    heads = {}
    for separator in (*(s for s in _SEPARATORS if s.encode() in text[: 2**20]), _LONE_COLUMN):
        with suppress(csv.Error):  # under the wrong separator, a long line is one oversized cell
            heads[separator] = first_rows(text, separator)[0]
    shared = min(map(len, heads.values()), default=0)

    def merit(separator: str) -> tuple[int, int]:
        rows = heads[separator][:shared]
        in_values = sum(len(cell) for row in rows for cell in row if is_value(cell))
        return in_values, sum(len(row) > 1 for row in rows) if separator != _LONE_COLUMN else shared // 2

    best = max(heads, key=merit, default=",")
    if "," in heads and best != "," and 2 * sum(len(row) > 1 for row in heads[best]) < shared:
        # Is 1,5 one number or two? It is two if the header has two names.
        at = find_header(heads[best])
        if at is not None and at < shared and len(heads[","][at]) > 1 and spelling.decimal != ",":
            return ","
        return _LONE_COLUMN
    return best


def usual_decimal(sample: list[list[str]], separator: str) -> str | None:
    """The decimal mark of the file as a whole, for a column that proves none."""
    cells = [cell for row in sample for cell in row]
    proved = numerals.decimal_marks(cells)
    if proved:
        return proved.pop() if len(proved) == 1 else None
    # Unproved, the point is still the mark of a plain CSV file, unless its numbers hold commas.
    has_commas = any("," in cell and numerals.numeral(shape_of(cell)) for cell in cells)
    return "." if separator in (",", _LONE_COLUMN) and not has_commas else None
