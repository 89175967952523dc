"""Keeps the names of users' columns apart from those that keepunder adds beside them."""

import functools

LABELS = ("row", "time", "series")  # the decisions file's own columns


@functools.lru_cache
def clear_of(reserved: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """Column names that are none of the reserved ones: an asset called "cash" becomes "cash_"."""
    taken, given = {*reserved, *wanted}, []
    for name in wanted:
        if name in reserved:
            while name in taken:
                name += "_"
            taken.add(name)
        given.append(name)
    return tuple(given)
