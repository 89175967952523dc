"""Numbers as people write them: 1,234.5 and 1.234,5 and 12% and ($40)."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from keepunder.arrays import Flags, Floats, Ints
from keepunder.tables.shapes import Words, by_shape, characters, shape_of

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "null", "none", "nan", "nat", "-", "--", "."})
TRUTHS = {"true": 1.0, "false": 0.0}
ANSWERS = {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0}

_CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč)"
_NUMERAL = re.compile(
    rf"""'?(?P<before>[-+(]?\ ?(?:{_CURRENCY}\ ?)?[-+(]?)
    (?P<digits>[.,]?9(?:[9.,'\ ]*[9.,])?)(?P<exponent>[eE][-+]?9{{1,3}})?
    (?P<after>\)?\ ?(?:%|{_CURRENCY})?[-)]?)""",
    re.VERBOSE,
)
# The digits, for each decimal mark. Thousands come in threes, or in India in twos and then a three.
_DIGITS = {
    mark: re.compile(
        rf"(?:9*|9{{1,3}}(?P<group>[{other}' ])(?:999(?P=group))*999|99?(?:,99)+,999)(?:[{mark}]9*)?"
    )
    for mark, other in (".,", ",.")
}
# A spreadsheet's accounting format shows zero as a dash, with the currency or with padding in its place.
_CURRENCY_DASH = re.compile(rf"{_CURRENCY} *-|- *{_CURRENCY}")
_WITH_UNIT = re.compile(r"(?P<number>.*9) ?(?P<unit>°?[^\W\d_][^\s\d]{0,11})")
_LONGEST = 400  # characters; the largest float has 309 digits


class Numeral(NamedTuple):
    """How to read the cells of one shape."""

    marks: str  # the decimal marks under which it is a number
    digits: range
    exponent: range
    negative: bool
    percent: bool


@lru_cache(maxsize=4096)
def numeral(shape: str) -> Numeral | None:
    match = _NUMERAL.fullmatch(shape) if len(shape) <= _LONGEST else None
    if match is None:
        return None
    signs = "".join(sign for sign in match["before"] + match["after"] if sign in "+-()")
    marks = "".join(mark for mark in ".," if _DIGITS[mark].fullmatch(match["digits"]))
    if re.match(r"99?(,99)+,999", match["digits"]):
        marks = marks.replace(",", "")
    percent = "%" in match["after"]
    if not marks or signs not in ("", "+", "-", "()") or (percent and match["exponent"]):
        return None
    digits, exponent = range(*match.span("digits")), range(*match.span("exponent"))
    return Numeral(marks, digits, exponent, signs in ("-", "()"), percent)


def is_missing(word: str) -> bool:
    return shape_of(word).lower() in MISSING


def is_currency_dash(shape: str) -> bool:
    return bool(_CURRENCY_DASH.fullmatch(shape))


def unit_of(shape: str) -> str:
    """The "ms" of "22 ms", or else nothing."""
    match = None if len(shape) > _LONGEST or numeral(shape) else _WITH_UNIT.fullmatch(shape)
    return match["unit"] if match and numeral(match["number"]) else ""


def column_unit(words: Words, counts: Ints) -> str:
    """The unit that all of a column's numbers have, zero aside. Among bare numbers, 12k or 12O is a slip.

    Beside words that keep coming, such as "new", "7 years" is a category.
    """
    units, others = set(), 0
    for shape, rows in by_shape(words):
        if unit_of(shape) or (numeral(shape) and (words[rows] != "0").any()):
            units.add(unit_of(shape))
        elif not numeral(shape) and shape.lower() not in MISSING:
            others += counts[rows].sum()
    return units.pop() if len(units) == 1 and _are_slips(others, counts.sum()) else ""


def decimal_marks(words: Iterable[str]) -> set[str]:
    """The decimal marks that these words prove: 1,5 and 0,125 prove the comma, and 1,125 proves nothing."""
    proved = set()
    for word in words:
        shape = shape_of(word)
        if (found := numeral(shape)) is None:
            continue
        if len(found.marks) == 1:
            proved.add(found.marks)
        elif (mark := _mark_in(shape, found)) and (found.exponent or word[found.digits.start] == "0"):
            proved.add(mark)
    return proved


def column_mark(words: Words, counts: Ints) -> str | None:
    """The decimal mark that most of a column's cells prove, if any does. `counts` are each word's cells."""
    votes = {".": 0, ",": 0}
    for shape, rows in by_shape(words):
        if found := numeral(shape):
            # Of the words of one shape, the least is the likeliest to start with a zero.
            for mark in decimal_marks([words[rows].min() if len(found.marks) > 1 else shape]):
                votes[mark] += counts[rows].sum()
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def read_numbers(words: Words, mark: str | None) -> tuple[Floats, Flags]:
    """The values, and which cells are neither missing nor one certain number under this decimal mark."""
    values = np.full(len(words), np.nan)
    unread = np.zeros(len(words), bool)
    answers = np.zeros(len(words), bool)
    for shape, rows in by_shape(words):
        found = numeral(shape)
        if found and (mark in found.marks if mark else not _mark_in(shape, found)):
            values[rows] = _values(words[rows], shape, found, mark)
        elif shape.lower() not in MISSING:
            values[rows] = (TRUTHS | ANSWERS).get(shape.lower(), np.nan)
            unread[rows] = np.isnan(values[rows])
            answers[rows] = shape.lower() in ANSWERS
    if answers.any() and not np.isin(values[~np.isnan(values)], (0, 1)).all():
        unread |= answers  # among quantities, "n" is a slip and not a zero
    return values, unread


def mostly_numbers(words: Words, counts: Ints) -> bool:
    """Whether this is a column of numbers, perhaps with typing errors, rather than one of categories."""
    numbers = answers = filled = commonest_other = 0
    for shape, rows in by_shape(words):
        if shape.lower() not in MISSING:
            cells = int(counts[rows].sum())
            filled += cells
            numbers += cells * bool(numeral(shape) or shape.lower() in TRUTHS)
            answers += cells * (shape.lower() in ANSWERS)
            if not numeral(shape) and shape.lower() not in TRUTHS | ANSWERS:
                commonest_other = max(commonest_other, cells)
    # "N" and "NO" are also a direction and a country, so answers need more than a bare majority. A third
    # answer that keeps coming, such as "Unknown", is no slip.
    has_third_answer = not _are_slips(commonest_other, filled)
    return 2 * numbers >= filled or (numbers + answers >= 0.9 * filled and not has_third_answer)


def _are_slips(odd: int, cells: int) -> bool:
    """Whether so few odd cells are typing errors, which should be reported."""
    return odd <= max(2, 0.005 * cells)


def _mark_in(shape: str, found: Numeral) -> str | None:
    return next((shape[at] for at in found.digits if shape[at] in ".,"), None)


def _values(words: Words, shape: str, found: Numeral, mark: str | None) -> Floats:
    """Respell the words as Python would write them, so that the conversion is correctly rounded."""
    kept = [at for at in found.digits if shape[at] in ("9", mark)] + list(found.exponent)
    plain = characters(words)[:, kept]
    plain[plain == ord(",")] = ord(".")
    if found.exponent and shape[found.exponent[1]] == "-":
        plain[:, 1 - len(found.exponent)] = ord("-")  # it may have been a typographic minus
    if found.percent:
        plain = np.hstack([plain, np.tile(np.frombuffer(b"e-2", np.uint8), (len(words), 1))])
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(plain).view(f"S{plain.shape[1]}").ravel().astype(np.float64)
    return -values if found.negative else values
