"""Completes a problem's docstring with its options, from the help that the command line shows for them."""

import dataclasses
import inspect
import re

from keepunder.errors import with_keywords
from keepunder.problems.base import Problem


def documented(kind: type[Problem]) -> str:
    """Its docstring, with each option that it leaves out added to `Args`."""
    text = inspect.cleandoc(kind.__doc__ or "")
    described = set(re.findall(r"^    (\w+):", text, re.MULTILINE))
    lines = [text] if "\nArgs:" in text else [text, "", "Args:"]
    for field in dataclasses.fields(kind):
        if field.name not in (*described, *kind.unused) and "help" in field.metadata:
            about = with_keywords(field.metadata["help"])
            negated = "if False, " if field.default is True else ""  # the help is that of its `--no-` flag
            lines.append(f"    {field.name}: {negated}{about}.")
    return "\n".join([*lines, "    wait: holds a `delay` that was given as a duration."])
