"""Which round a user means: a row, a date or time, or the next."""

import datetime
import numbers
import re
from typing import Any

import numpy as np
import pandas as pd

from keepunder.clock import seconds_at, show
from keepunder.errors import SettingError
from keepunder.problems.record import Record
from keepunder.results.summary import needs_a_row


def read_when(when: Any) -> int | datetime.date | None:
    """A row, a time, or None for the next round. Text is taken only in ISO 8601, which has one reading."""
    if isinstance(when, np.datetime64):
        when = pd.Timestamp(when)
    if isinstance(when, datetime.date):
        return when
    if isinstance(when, numbers.Integral) or re.fullmatch(r"-?[0-9]{1,18}", str(when).strip()):
        return int(when)
    text = str(when).strip()
    try:
        return None if text.lower() == "next" else datetime.datetime.fromisoformat(text)
    except ValueError:
        raise SettingError(
            f'--explain takes a row number, a date or time such as 2024-03-01 or "2024-03-01 14:00", '
            f"or next, not {when!r}"
        ) from None


def round_at(record: Record, when: int | datetime.date | None) -> int:
    if when is None:
        if record.upcoming >= record.rounds:
            raise SettingError(f"There is no next decision. {needs_a_row(record)}")
        return record.upcoming
    if isinstance(when, int):
        if not 0 <= when < record.rounds:
            raise SettingError(f"There is no row {when} to explain: they run from 0 to {record.rounds - 1}.")
        return when
    times, seconds = record.history.times[: record.rounds], seconds_at(when)
    if np.isnan(gaps := np.abs(times - seconds)).all():
        raise SettingError("The rounds have no times, so name the decision to explain by its row.")
    found = np.flatnonzero(gaps < 1e-6)
    if len(found) > 1:
        raise SettingError(
            f"Rows {found[0]} to {found[-1]} are all at {show(seconds)}. Name one by its number."
        )
    if not len(found):
        nearest = int(np.nanargmin(gaps))
        raise SettingError(
            f"No round is at {show(seconds)}. The nearest is row {nearest}, {show(times[nearest])}."
        )
    return int(found[0])
