"""Reads what a user states beside the prices: a mandate, holdings, and rates by the year."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keepunder.errors import DataError, SettingError
from keepunder.options import Reader, names, number, read_toml, text, whole

PER_YEAR = re.compile(r"\s*/\s*(yr|year|y)\s*$", re.IGNORECASE)
FEE = number(0, 0.5, closed=True)  # beyond it, one round trip would cost everything
_WEIGHT = number(-10, 10, closed=True)  # 30 is 30% with its sign left out, not a leverage of thirty
_KEYS: dict[str, dict[str, Reader]] = {
    "assets": {"min": _WEIGHT, "max": _WEIGHT, "fee": FEE},
    "groups": {"assets": names, "min": _WEIGHT, "max": _WEIGHT},
    "cash": {"min": _WEIGHT, "max": _WEIGHT},
}


class Yearly(float):
    """A rate by the year, until the number of periods in a year is known."""

    def __repr__(self) -> str:
        return f"{float(self)!r}/yr"


def periodic(read: Reader) -> Reader:
    """The same reader, which also takes a rate by the year, as in 10%/yr."""

    def read_either(value: Any) -> float:
        figure, yearly = PER_YEAR.subn("", str(value))
        return Yearly(number(closed=True)(figure)) if yearly else read(value)

    return read_either


def rate_or_column(value: Any) -> float | str:
    return (
        periodic(FEE)(value)
        if re.match(r"\s*[-+]?\.?\d[\d.e+-]*\s*(%|bps?|/|$)", str(value))
        else text(value)
    )


def period_or_rounds(value: Any) -> str | int:
    if (word := str(value).strip().lower()) in ("week", "month"):
        return word
    try:
        return whole(1, 100_000)(value)
    except ValueError:
        raise ValueError("week, month or a number of periods") from None


def read_mandate(value: Any) -> dict[str, Any]:
    """A TOML file or its contents, in one plain form."""
    if not isinstance(value, str | Path | Mapping):
        raise SettingError(f"--mandate must be a TOML file or a dictionary, not {value!r}")
    stated = value if isinstance(value, Mapping) else read_toml(value, "mandate")
    mandate: dict[str, Any] = {}
    for part, entries in _table(stated, "the mandate", _KEYS).items():
        if part == "cash":
            mandate[part] = _entry(entries, part, "cash")
        else:
            named = _table(entries, f"the mandate's {part}").items()
            mandate[part] = {str(name): _entry(entry, part, str(name)) for name, entry in named}
    return mandate


def _table(value: Any, what: str, keys: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise SettingError(f'{what} must be a table, as in {{ min = "5%", max = "30%" }}, not {value!r}')
    if keys and (unknown := value.keys() - keys.keys()):
        raise SettingError(
            f"{what} has the unknown key {min(map(str, unknown))!r}; it may have {', '.join(keys)}"
        )
    return value


def _entry(stated: Any, part: str, name: str) -> dict[str, Any]:
    entry = {}
    for key, value in _table(stated, f"{name} in the mandate", _KEYS[part]).items():
        try:
            entry[key] = _KEYS[part][key](value)
        except ValueError as wanted:
            raise SettingError(
                f"in the mandate, the {key} of {name} must be {wanted}, not {value!r}"
            ) from None
    if part == "groups" and not entry.get("assets"):
        raise SettingError(f"in the mandate, the group {name} needs a list of assets")
    return entry


def read_holdings(value: Any) -> dict[str, float]:
    """The value of each holding by name, from a mapping or from a table of names and values."""
    from keepunder.tables import as_table

    if isinstance(value, Mapping) or getattr(value, "ndim", 0) == 1:
        value = {"asset": list(value.keys()), "value": [value[name] for name in value.keys()]}  # noqa: SIM118
    table = as_table(value)
    is_plain = len(table.names) == 2 and table.names[0].casefold() != "value"
    asset, worth = table.names if is_plain else ("asset", "value")
    holdings: dict[str, float] = {}
    for row, (name, amount) in enumerate(zip(table.texts(asset), table.numbers(worth), strict=True)):
        if name is None or math.isnan(amount):
            raise DataError(f"{table.where(row)}: a holding needs an asset and a value")
        holdings[name] = holdings.get(name, 0.0) + float(amount)  # several lots of one asset
    if sum(holdings.values()) <= 0:
        raise DataError("the holdings must be worth more than nothing in all: list the cash too")
    return holdings


def read_signals(value: Any) -> Any:
    """A table, or True if they come with the prices, in columns named as in "AAPL signal"."""
    from keepunder.tables import as_table

    return value if value is True else None if value is False else as_table(value)
