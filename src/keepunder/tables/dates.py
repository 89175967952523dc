"""Dates and times as people write them. Time zones are dropped: seasons follow the local clock."""

import re
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from keepunder.arrays import Floats, Ints
from keepunder.tables.shapes import Characters, Words, by_shape, characters

Times: TypeAlias = NDArray[np.datetime64]

UNIT = "datetime64[us]"
ORDERS = ("dmy", "mdy", "ymd")
_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_A_DAY = np.timedelta64(1, "D")

_MONTH_NAMES = (
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_CLOCK = r"""(?P<hour>99?)
    (?::(?P<minute>99)(?::(?P<second>99)(?:[.,](?P<fraction>9{1,6})9*)?)?|(?=\ ?[ap]\.?m))
    \ ?(?:(?P<half>[ap])\.?m\.?)?\ ?(?:z|utc|gmt|[a-z]{1,3}[sd]?t)?\ ?(?:[-+]99?(?::?99)?)?(?:\[[\w/]+\])?"""
_CLOCK_ALONE = re.compile(_CLOCK, re.VERBOSE)
_STAMP = re.compile(
    rf"""'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\ +)?
    (?P<date>.+?)(?:(?:t|,?\ +(?:at\ )?){_CLOCK}|z)?""",
    re.VERBOSE,
)
# Fields a, b and c are those whose meaning depends on the order of day and month.
_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>9999)(?P<mark>[-/. ])(?P<month>99?)(?P=mark)(?P<day>99?)\.?",
        r"(?P<a>99?)(?P<mark>[-/.]|\. )(?P<b>99?)(?P=mark)(?P<c>9999|99)",
        r"(?P<year>9999)(?:[-/]|-?m)(?P<month>99?)",
        r"(?P<month>99?)[-/](?P<year>9999)",
        r"(?P<year>9999)[- ]?q(?P<quarter>9)",
        r"q(?P<quarter>9)[-/ ]?(?P<year>9999)",
        r"(?P<year>9999)[- ]?w(?P<week>99?)",
        r"(?P<year>9999)年(?P<month>99?)月(?:(?P<day>99?)日)?",
        rf"(?P<day>99?)(?:st|nd|rd|th|\.)?[-/ ]?{_NAME},?[-/ ]?(?P<year>9999|99)",
        rf"{_NAME}[-/ ](?P<day>99?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?P<year>9999|99)",
        rf"{_NAME},?[-/ ]?(?P<year>9999|99)",
        rf"(?P<year>9999)[-/ ]{_NAME}(?:[-/ ](?P<day>99?))?",
    )
]
_COMPACT = re.compile(
    r"(?P<year>9999)(?P<month>99)(?P<day>99)t(?P<hour>99)(?P<minute>99)(?P<second>99)?z?",
)


class Stamp(NamedTuple):
    """How to read the cells of one shape."""

    fields: dict[str, range]  # where each field's digits are
    month: int = 1  # when no digits give it
    half: str | None = None  # "a" or "p" on a twelve-hour clock
    mark: str = ""


@lru_cache(maxsize=4096)
def stamp(shape: str) -> Stamp | None:
    text = shape.lower()
    if len(text) > 80 or len(text) != len(shape) or "9" not in text:
        return None
    if compact := _COMPACT.fullmatch(text):
        return Stamp(_fields(compact))
    if (whole := _STAMP.fullmatch(text)) is None:
        return None
    for pattern in _DATES:
        if date := pattern.fullmatch(text, *whole.span("date")):
            parts = date.groupdict()
            month = _month_named(parts["name"]) if "name" in parts else 1
            if month:
                return Stamp(_fields(whole) | _fields(date), month, whole["half"], parts.get("mark", ""))
    return None


def clock(shape: str) -> Stamp | None:
    """A time of day with no date."""
    match = _CLOCK_ALONE.fullmatch(shape.lower())
    return Stamp(_fields(match), half=match["half"]) if match else None


def read_times(words: Words, order: str | None) -> list[Times]:
    """Every best reading of a column, with NaT where a cell is no date. More than one leaves it in doubt."""
    shapes = [(found, rows) for shape, rows in by_shape(words) if (found := stamp(shape))]
    open_marks = {found.mark[0] for found, _ in shapes if "a" in found.fields}
    readings = {}
    for candidate in [order] if order else ORDERS if open_marks else ORDERS[:1]:
        readings[candidate] = np.full(len(words), "NaT", UNIT)
        for found, rows in shapes:
            readings[candidate][rows] = _times(characters(words[rows]), found, candidate)
    fewest = min(np.isnat(times).sum() for times in readings.values())
    readings = {key: times for key, times in readings.items() if np.isnat(times).sum() == fewest}
    if open_marks == {"."} and "dmy" in readings:
        readings.pop("mdy", None)  # nobody who writes dots puts the month first
    if "ymd" in readings and len(readings) > 1:
        readings = _with_the_year_in_place(readings)
    first, *others = readings.values()
    return [first, *(times for times in others if not np.array_equal(times, first, equal_nan=True))]


def read_clocks(words: Words) -> NDArray[np.timedelta64]:
    """Times of day, with NaT where a cell is none."""
    clocks = np.full(len(words), "NaT", "timedelta64[us]")
    for shape, rows in by_shape(words):
        if found := clock(shape):
            clocks[rows] = _times(characters(words[rows]), found, "ymd") - np.datetime64("1970-01-01")
    return clocks


def times_from_numbers(values: Floats, serials: bool) -> Times | None:
    """Years, 202401, 20240131 and longer, Unix times and, if `serials`, a spreadsheet's count of days."""
    given = np.isfinite(values) & (values > 0) & (values < 9e18)
    if not given.any():
        return None
    typical = np.median(values[given])
    values = np.where(given, values, typical)
    whole = values.astype(np.int64)
    digits = len(str(int(typical)))
    year = typical / 10 ** (digits - 4)  # if the number starts with one
    if serials and 10_000 < typical < 80_000:
        seconds = np.round(np.minimum(values, 3e6) * 86_400).astype(np.int64)
        times = np.datetime64("1899-12-30", "us") + seconds * np.timedelta64(1, "s")
    elif digits in (4, 6, 8, 10, 12, 14) and (1900 if digits > 8 else 1600) <= year < 2100:
        names = ("year", "month", "day", "hour", "minute", "second")[: digits // 2 - 1]
        fields = {name: whole // 100**place % 100 for place, name in enumerate(reversed(names))}
        times = _assemble(fields | {"year": whole // 10 ** (digits - 4)})
        given &= whole == values
    elif digits in (10, 13, 16, 19):  # seconds to nanoseconds since 1970
        times = np.minimum(np.round(values * 10.0 ** (16 - digits)), 2e17).astype(np.int64).astype(UNIT)
    else:
        return None
    return np.where(given, times, np.datetime64("NaT", "us"))


def _fields(match: re.Match[str]) -> dict[str, range]:
    return {
        name: range(*match.span(name)) for name, text in match.groupdict().items() if text and text.isdigit()
    }


def _month_named(name: str) -> int | None:
    months = [n for n, names in enumerate(_MONTH_NAMES, 1) if any(x.startswith(name) for x in names.split())]
    return months[0] if len(months) == 1 else None


def _with_the_year_in_place(readings: dict[str, Times]) -> dict[str, Times]:
    """In 24/01/31 the year may be at either end. Days taken for years make the rows leap about: drop that."""
    travel = {key: np.abs(np.diff(t[~np.isnat(t)]).astype(float)).sum() for key, t in readings.items()}
    year_last = min(distance for key, distance in travel.items() if key != "ymd")
    if travel["ymd"] > 5 * year_last:
        return {key: times for key, times in readings.items() if key != "ymd"}
    return {"ymd": readings["ymd"]} if year_last > 5 * travel["ymd"] else readings


def _times(cells: Characters, found: Stamp, order: str) -> Times:
    meaning = dict(zip("abc", ({"d": "day", "m": "month", "y": "year"}[x] for x in order), strict=True))
    fields = {"month": np.full(len(cells), found.month, np.int64)}
    for key, places in found.fields.items():
        name = meaning.get(key, key)
        value = np.zeros(len(cells), np.int64)
        for place in places:
            value = 10 * value + (cells[:, place] - ord("0"))
        if name == "year" and len(places) <= 2:
            value = value + np.where(value < 50, 2000, 1900) if len(places) == 2 else 0 * value
        elif name == "fraction":
            value *= 10 ** (6 - len(places))
        elif name == "hour" and found.half:
            value = np.where(value > 12, 99, value % 12 + 12 * (found.half == "p"))
        elif name == "quarter":
            name, value = "month", 3 * value - 2
        fields[name] = value
    return _assemble(fields)


def _assemble(fields: dict[str, Ints]) -> Times:
    """Calendar fields as times, with NaT for the 30th of February and its like."""
    year, month, day = fields.get("year", 1970), fields.get("month", 1), fields.get("day", 1)
    hour, minute, second = (fields.get(name, 0) for name in ("hour", "minute", "second"))
    months = np.asarray(12 * (np.clip(year, 1, 9999) - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1) * _A_DAY
    valid = (year >= 1000) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1)
    valid &= (day <= 28) | (days < months + np.timedelta64(1, "M"))
    if "week" in fields:  # ISO week 1 holds the 4th of January, and day 0 was a Thursday
        days = days + (3 - (days.astype(np.int64) + 6) % 7 + 7 * (fields["week"] - 1)) * _A_DAY
        valid &= (fields["week"] >= 1) & (fields["week"] <= 53)
    elapsed = ((hour * 60 + minute) * 60 + second) * _SECOND + fields.get("fraction", 0)
    valid &= (minute < 60) & (second < 60) & (elapsed <= _DAY)
    return np.where(valid, days + elapsed * np.timedelta64(1, "us"), np.datetime64("NaT", "us"))
