"""The command line. Exit status: 0 if the limits held, 2 for bad input, 3 if a limit was exceeded."""

import contextlib
import gc
import sys
from collections.abc import Iterator, Sequence

from keepunder.cli.arguments import parse
from keepunder.errors import KeepunderError

BAD_INPUT, LIMIT_EXCEEDED, INTERRUPTED = 2, 3, 130


def main(words: Sequence[str] | None = None) -> int:
    try:
        arguments = parse(words)
        with _lasting_objects():
            from keepunder.cli.command import execute
        return execute(arguments)
    except KeepunderError as error:
        print(f"keepunder: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("keepunder: interrupted", file=sys.stderr)
        return INTERRUPTED


@contextlib.contextmanager
def _lasting_objects() -> Iterator[None]:
    """Imports make many objects and no garbage. Searching them, then and at exit, slows a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
