"""The command line. Exit status: 0 if the limits held, 2 for bad input, 3 if a limit was exceeded."""

import contextlib
import gc
import io
import os
import sys
from collections.abc import Iterator, Sequence

from keepunder.cli.arguments import parse
from keepunder.errors import KeepunderError, showing_flags

BAD_INPUT, LIMIT_EXCEEDED, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141


@showing_flags()
def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it has a code page of 256 letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = parse(words)
        with _lasting_objects():
            from keepunder.cli.command import execute
        status = execute(arguments)
        sys.stdout.flush()
        return status
    except KeepunderError as error:
        print(f"keepunder: {error}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print("keepunder: out of memory. Split the data into parts.", file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:  # the reader has had enough, as `head` does; files were written before
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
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
