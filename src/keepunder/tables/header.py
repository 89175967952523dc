"""Finding a table's header among titles and comments, from the words of the first rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, chain, zip_longest
from typing import NamedTuple

from keepunder.errors import DataError
from keepunder.tables import dates, numerals
from keepunder.tables.shapes import shape_of

HEAD_ROWS = 100  # the header is among these
FEWEST_ACROSS = 3  # dates in a header that make it a line of time; two may be a start and an end


class Header(NamedTuple):
    names: list[str]
    start: int  # the first of its rows
    stop: int  # the row after its last
    titles: int  # how many rows above it hold anything


def read_header(rows: Sequence[Sequence[str]], place: Callable[[int], str], origin: str) -> Header:
    """The columns' names. Names that repeat are joined with the rows above or below that tell them apart."""
    if (at := find_header(rows)) is None:
        raise DataError(f"There is nothing in {origin}: it is empty.")
    start, stop = at, at + 1
    while stop < len(rows) and _only_labels(rows[stop]) and _adds_names(rows, start, stop, start, stop + 1):
        stop += 1
    while start and _adds_names(rows, start, stop, start - 1, stop):
        start -= 1
    names = _joined(rows[start:stop])
    if stop - start == 1:
        _check_header(names, rows[stop : stop + 1], place(at))
    elif stop + 1 < len(rows) and _names_the_index(rows[stop], rows[stop + 1]):
        names[0], stop = rows[stop][0], stop + 1
    return Header(names, start, stop, sum(map(any, rows[:start])))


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
            if (2 * len(row) > width and at + 1 in filled) or len(row) >= max(width, FEWEST_ACROSS + 1):
                return at  # data, or names that are numbers
        elif best is None or merit > best_merit or (merit == best_merit and _is_title(rows[best:at])):
            best, best_merit = at, merit
    return next(iter(filled)) if best is None else best


def is_date(word: str) -> bool:
    return bool(dates.stamp(shape_of(word)))


def _check_header(header: Sequence[str], below: Sequence[Sequence[str]], place: str) -> None:
    """Refuse a first row that is data. Whole numbers can be names, and so can dates that stand over none."""
    words = [word for word in header if word]
    over_dates = any(is_date(a) and is_date(b) for row in below for a, b in zip(header, row, strict=False))
    if sum(map(is_date, words)) >= FEWEST_ACROSS and not over_dates:
        return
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
    is_number = numerals.numeral(shape) or numerals.is_currency_dash(shape)
    return bool(is_number or dates.stamp(shape) or shape.lower() in numerals.TRUTHS)


def _joined(rows: Sequence[Sequence[str]]) -> list[str]:
    """A name for each column. In an upper row, a word also covers the empty cells to its right."""
    columns = list(zip_longest(*rows, fillvalue=""))
    *upper, lowest = zip(*columns, strict=True) if columns else [()]
    spread = map(_spread, upper)
    return [
        " ".join(dict.fromkeys(filter(None, parts if any(own) else own)))
        for own, parts in zip(columns, zip(*spread, lowest, strict=True), strict=True)
    ]


def _spread(row: Sequence[str]) -> list[str]:
    words: Iterable[str] = accumulate(row, lambda left, word: word or left)
    return list(words)


def _only_labels(row: Sequence[str]) -> bool:
    return sum(map(is_label, row)) > 1 and not any(map(is_value, row))


def _adds_names(rows: Sequence[Sequence[str]], start: int, stop: int, new_start: int, new_stop: int) -> bool:
    """Whether more rows tell more columns apart. Naming a column that had no name is not enough."""
    old, new = _joined(rows[start:stop]), _joined(rows[new_start:new_stop])
    covered = _spread(old) if new_stop > stop else old
    pairs = {(before, after) for before, after in zip(covered, new, strict=False) if before and after}
    has_values = any(map(is_value, chain.from_iterable(rows[new_stop : new_stop + 4])))
    gained = len(pairs) - len({before for before, _ in pairs})
    return has_values and gained > (1 if "" in old[1:] else 0)  # one word under an empty cell is a remark


def _names_the_index(row: Sequence[str], below: Sequence[str]) -> bool:
    """Under a header of several rows, pandas gives the name of the first column a row to itself."""
    return bool(row and below) and is_label(row[0]) and not any(row[1:]) and is_value(below[0])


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
