"""Finding a table's header among titles and comments, from the words of the first rows."""

import re
from collections.abc import Sequence
from functools import lru_cache

from keepunder.errors import DataError
from keepunder.tables import dates, numerals
from keepunder.tables.shapes import shape_of

HEAD_ROWS = 100  # the header is among these


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The row above the data that puts the most words over columns of values. None if the page is empty."""
    filled = {at: {j: word for j, word in enumerate(row) if word} for at, row in enumerate(rows) if any(row)}
    filled = {at: row for at, row in filled.items() if not is_comment(rows[at])} or filled
    if not filled:
        return None
    valued, width = _body_of(list(filled.values()))
    best, best_merit = None, (False, 0, 0)
    for at, row in filled.items():
        labels = sum(j in valued and is_label(word) for j, word in row.items())
        merit = (len(row) >= width, labels, len(set(row.values())))
        if not labels:
            if best is not None and 2 * len(filled[best]) >= width and 2 * len(row) > width:
                return best
            if 2 * len(row) > width and at + 1 in filled:
                return at  # data, or names that are numbers
        elif best is None or merit > best_merit or (merit == best_merit and _is_title(rows[best:at])):
            best, best_merit = at, merit
    return next(iter(filled)) if best is None else best


def check_header(header: Sequence[str], place: str) -> None:
    """Refuse a first row that is data. Whole numbers can be names: products, or pandas' 0, 1, 2."""
    words = [word for word in header if word]
    if words == [str(count) for count in range(len(words))]:
        return
    values = [word for word in words if is_value(word)]
    if len(values) == len(words) or 2 * sum(not word.isdigit() for word in values) >= len(words):
        raise DataError(
            f"There is no header: {place} already holds data. Add a first row that names the columns."
        )


def is_value(word: str) -> bool:
    """Whether a cell is a number, a truth value or a date."""
    return _is_value_shape(shape_of(word))


def is_label(word: str) -> bool:
    return not is_value(word) and not numerals.is_missing(word)


def is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith("# ") and not any(row[1:])


@lru_cache(maxsize=4096)
def _is_value_shape(shape: str) -> bool:
    return bool(numerals.numeral(shape) or dates.stamp(shape) or shape.lower() in numerals.TRUTHS)


def _body_of(rows: list[dict[int, str]]) -> tuple[set[int], int]:
    """The columns that hold values, and how many cells a row of data usually fills."""
    body = [(values, len(row)) for row in rows if (values := {j for j in row if is_value(row[j])})]
    if not body:
        return set(), max(map(len, rows))
    valued = set().union(*(values for values, _ in body[len(body) // 2 :]))
    return valued, sorted(width for _, width in body)[len(body) // 2]


def _is_title(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of these rows only introduces the one that follows them all."""
    words = [word for word in rows[0] if word]
    is_prose = len(words) <= 2 and bool(re.search(r":|=|```|\w \w+ \w", words[0]))
    return is_prose or not all(map(any, rows))
