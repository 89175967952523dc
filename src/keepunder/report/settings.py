"""A problem's settings, as they would be typed."""

import dataclasses
from collections.abc import Sequence

from keepunder.options import flag_of
from keepunder.problems.base import Problem
from keepunder.tables import Table

MOST_LISTED = 4  # values of one setting


def command_of(problem: Problem, file: str = "", without: Sequence[str] = ()) -> str:
    """The command, with the settings that are not the defaults."""
    words = ["keepunder", problem.job, *filter(None, [file])]
    for field in dataclasses.fields(problem):
        value = getattr(problem, field.name)
        if not field.metadata or value == field.default or field.name in without:
            continue
        if isinstance(value, bool):
            words.append(flag_of("no_" * (not value) + field.name))
        else:
            words += [flag_of(field.name), setting_text(problem, field.name)]
    return " ".join([*words, "--delay", problem.wait] if problem.wait else words)


def is_rate(problem: Problem, name: str) -> bool:
    return any(f.name == name and f.metadata.get("metavar") == "RATE" for f in dataclasses.fields(problem))


def setting_text(problem: Problem, name: str) -> str:
    value = getattr(problem, name)
    if isinstance(value, tuple):
        return ",".join(map(str, value[:MOST_LISTED])) + ",…" * (len(value) > MOST_LISTED)
    if isinstance(value, dict | Table):  # it was read from a file
        return getattr(value, "origin", "") or "…"
    if isinstance(value, float):
        return f"{100 * value:g}%" if is_rate(problem, name) else f"{value:g}"
    return str(value)
