"""Settings are declared once, as dataclass fields that know how to read and check their values.

Python and the command line both go through these readers, so both take `"2%"` as well as `0.02`.
"""

import dataclasses
import math
import numbers
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from keepunder.errors import SettingError

Reader = Callable[[Any], Any]  # raises ValueError with the end of a sentence: what the value must be
LARGEST_FILE = 1 << 20  # bytes of settings: anything larger is some other file


def option(
    default: Any, read: Reader, metavar: str, help: str, *, sweeps: bool = False, saved: bool = True
) -> Any:
    """A field that the command line offers too. Variants may share a scout if it `sweeps`.

    One that is not `saved` speaks only for the run at hand, so a state neither keeps nor compares it.
    """
    metadata = {"read": read, "metavar": metavar, "help": help, "sweeps": sweeps, "saved": saved}
    return dataclasses.field(default=default, metadata=metadata)


def switch(default: bool, help: str, *, saved: bool = True) -> Any:
    return option(default, one_of(False, True), "", help, saved=saved)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def number(low: float = 0, high: float = math.inf, *, closed: bool = False) -> Reader:
    """A number, as in 0.05, 5% or 500bp, between `low` and `high`. If `closed`, the ends are allowed."""
    if low == -math.inf:
        wanted = "a number"
    elif high == math.inf:
        wanted = f"a number of at least {low:g}" if closed else f"a number above {low:g}"
    else:
        wanted = f"{'from' if closed else 'between'} {low:g} {'to' if closed else 'and'} {high:g}"
        wanted += " (write 5% or 0.05)" * (high <= 1)

    def read(value: Any) -> float:
        text = re.sub(r"\s*%$", "e-2", str(value).strip())
        try:
            result = float(re.sub(r"\s*bps?$", "e-4", text, flags=re.IGNORECASE))
        except ValueError:
            raise ValueError(wanted) from None
        if not math.isfinite(result) or not (low <= result <= high if closed else low < result < high):
            raise ValueError(wanted)
        return result

    return read


rate = number(0, 1)


def whole(low: int, high: int) -> Reader:
    def read(value: Any) -> int:
        text = str(value).strip().removesuffix(".0")
        if not (text.isascii() and text.isdigit() and len(text) < 19 and low <= int(text) <= high):
            raise ValueError(f"a whole number from {low} to {high:,}")
        return int(text)

    return read


def one_of(*choices: Any) -> Reader:
    def read(value: Any) -> Any:
        value = value.strip().lower() if isinstance(value, str) else value
        if value not in choices:
            raise ValueError("one of " + ", ".join(map(str, choices)))
        return choices[choices.index(value)]

    return read


def text(value: Any) -> str:
    if not isinstance(value, str | numbers.Real) or not str(value).strip():
        raise ValueError("a name")
    return str(value).strip()


def several(read_one: Reader) -> Reader:
    """A sequence, a comma list or a single value."""

    def read(value: Any) -> tuple[Any, ...]:
        parts = (
            value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
        )
        return tuple(read_one(part) for part in parts)

    return read


names = several(text)


def read_toml(path: str | Path, what: str) -> dict[str, Any]:
    from keepunder.text import decoded

    try:
        with Path(path).open("rb") as file:
            raw = file.read(LARGEST_FILE + 1)
        if len(raw) > LARGEST_FILE:
            raise SettingError(f"{path} is larger than a {what} file may be: {LARGEST_FILE:,} bytes")
        return tomllib.loads(decoded(raw) or "")
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingError(f"cannot read the {what} file {path}: {error}") from None
