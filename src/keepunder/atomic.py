"""Files that are written whole or not at all."""

import hashlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from keepunder.errors import KeepunderError


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends, and vanishes if the block fails.

    After a kill, `path` holds either its old or its new content, and so it does after a power cut if the
    drive obeys a request to flush. A link is followed, and an existing file's permissions are kept. A device
    or a pipe cannot be replaced, so it is written in place.
    """
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as file:
                yield file
        else:
            with _drafting(Path(os.path.realpath(path))) as file:
                yield file
    except OSError as error:
        raise KeepunderError(f"Cannot write {path}: {error.strerror or error}.") from error


def discard_drafts(path: str | Path) -> None:
    """Remove what killed writers left behind. No writer of this file may be at work."""
    target = Path(os.path.realpath(path))
    with suppress(OSError):
        for draft in target.parent.glob(_draft_name(target, "[0-9a-f]" * 8)):
            draft.unlink()


def _draft_name(target: Path, token: str) -> str:
    return f".keepunder-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}-{token}.tmp"


@contextmanager
def _drafting(target: Path) -> Iterator[BinaryIO]:
    # Beside the target, because a rename is atomic only within one file system.
    draft = target.with_name(_draft_name(target, secrets.token_hex(4)))
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # the target may be new, or its file system may have no permissions
                shutil.copymode(target, draft)
            yield file
            file.flush()
            _sync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's own cache
        import fcntl

        with suppress(OSError):  # a network share may not offer it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    """Make the rename itself durable, on systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
