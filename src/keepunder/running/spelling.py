"""Reads one live cell as a table's column would."""

import contextlib
import functools
from typing import Any

import numpy as np
import pandas as pd

from keepunder.errors import DataError
from keepunder.tables import Table
from keepunder.tables.column import BadCell, Column, Spelling
from keepunder.tables.numerals import numeral
from keepunder.tables.shapes import shape_of
from keepunder.tables.sizes import LARGEST

PLAIN = Spelling(unit="")  # of a column that no table has shown: one "12k" is a slip, and no unit


class NotANumber(DataError):
    """Text in a column of numbers."""

    column = ""


def spelling_of(table: Table, name: str) -> Spelling:
    """The column's decimal mark and unit, which one cell alone may leave in doubt."""
    column = table.column(name)
    return column.take(slice(0)).spelling if column.is_text else PLAIN


def read_number(value: Any, name: str, spelling: Spelling) -> float:
    if value is None or value is pd.NA or value is pd.NaT:
        return np.nan
    try:
        number = _from_text(value, spelling) if isinstance(value, str) else float(value)
    except BadCell as bad:
        refusal = NotANumber(f"{name} cannot be {value!r}: that {bad.complaint}")
        refusal.column = name
        raise refusal from None
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{name} cannot be {value!r}: {error}") from None
    if abs(number) > LARGEST:
        raise DataError(too_large(name, number))
    return number


def too_large(name: str, number: float) -> str:
    return f"{name} cannot be {number:g}: numbers must be finite, and within {LARGEST:g} of zero"


def is_category(cell: Any) -> bool:
    """Text is, unless it spells a quantity such as "2.50" or "$40". Bare digits may well be a code."""
    return isinstance(cell, str) and (cell.strip().isdigit() or numeral(shape_of(cell.strip())) is None)


def _from_text(text: str, spelling: Spelling) -> float:
    if spelling.decimal != ",":
        with contextlib.suppress(ValueError):
            return float(text)
    return _as_in_a_table(text, spelling)


@functools.lru_cache(4096)
def _as_in_a_table(text: str, spelling: Spelling) -> float:
    return Column(np.array([text], object), spelling).numbers().item()
