"""What keepunder raises. Each message names the cause and, where there is one, the remedy.

Messages are written with the command line's flags. Shown in Python, they name the keywords in their place.
"""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar

# A flag, and its value if the next word can only be one: a number, a placeholder or one of the usual choices.
_CHOICES = "auto|mha|zero|unknown|prices|returns|relatives|percent|hour|weekday|day|week|month|year|dmy"
_FLAG = re.compile(
    r"""(?P<quoted>(?<!\w)'[^']*')|(?<![\w/-])--(?P<no>no-)?(?P<name>[a-z]+(?:-[a-z]+)*)"""
    rf"(?: (?P<value>\d(?:[\w.]*\w)?%?|(?:[A-Z]+|{_CHOICES})\b))?"
)
_shows_flags = ContextVar("shows_flags", default=False)


class KeepunderError(Exception):
    """The root of all of keepunder's errors. The command line prints the message and exits with 2."""

    def __str__(self) -> str:
        message = super().__str__()
        return message if _shows_flags.get() else with_keywords(message)


class SettingError(KeepunderError, ValueError):
    """An option, a limit or a formula that makes no sense."""


class DataError(KeepunderError, ValueError):
    """Data that cannot be read, or that could be read in more than one way."""


class StateError(KeepunderError):
    """A saved state that cannot be opened, or that does not fit this run."""


class SolverError(KeepunderError, ArithmeticError):
    """An expert's problem that could not be solved to the promised gap."""


@contextlib.contextmanager
def showing_flags(shown: bool = True) -> Iterator[None]:
    """Within it, errors read as the command line's."""
    token = _shows_flags.set(shown)
    try:
        yield
    finally:
        _shows_flags.reset(token)


def with_keywords(text: str) -> str:
    return _FLAG.sub(_as_keyword, text)


def _as_keyword(flag: re.Match[str]) -> str:
    if flag["quoted"]:  # the user's own words
        return flag["quoted"]
    keyword, value = flag["name"].replace("-", "_"), flag["value"]
    if flag["no"]:
        return f"`{keyword}=False`" + (f" {value}" if value else "")
    if value and not re.fullmatch(r"[\d.]+|[A-Z]+", value):
        value = repr(value)
    return f"`{keyword}={value}`" if value else f"`{keyword}`"
