"""The state file: an uncompressed zip of `state.json` and one npz snapshot for each series."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from keepunder import __version__
from keepunder.atomic import discard_drafts, replacing
from keepunder.errors import StateError

FORMAT = 1
_MANIFEST = "state.json"


class Entry(NamedTuple):
    name: str | None  # as users see it
    snapshot: bytes


class State(NamedTuple):
    job: str
    variants: list[dict[str, Any]]  # the settings: one set, or several for a sweep
    series: dict[str, Entry]  # by key


class _Version(msgspec.Struct):
    """All that a file of any format is sure to say."""

    format: int
    written_by: str


class _Manifest(_Version):
    job: str
    variants: list[dict[str, Any]]
    series: dict[str, str | None]
    checksum: str


def read_state(path: str | Path) -> State:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise StateError(f"Cannot read the state {path}: {error.strerror}.") from None
    with file, reporting_damage(str(path)), zipfile.ZipFile(file) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed")
        text = archive.read(_MANIFEST)
        if (version := msgspec.json.decode(text, type=_Version)).format > FORMAT:
            raise StateError(
                f"{path} has the newer format {version.format}, from keepunder {version.written_by}. "
                f"This is keepunder {__version__}, which reads up to format {FORMAT}: upgrade it."
            )
        manifest = msgspec.json.decode(text, type=_Manifest)
        series = {
            key: Entry(name, archive.read(f"{place}.npz"))
            for place, (key, name) in enumerate(manifest.series.items())
        }
        state = State(manifest.job, manifest.variants, series)
        if _checksum(state) != manifest.checksum:
            raise ValueError("its checksum is wrong")
    return state


def write_state(state: State, path: str | Path) -> None:
    """Whole or not at all. The caller holds the lock."""
    names = {key: entry.name for key, entry in state.series.items()}
    manifest = _Manifest(FORMAT, __version__, state.job, state.variants, names, _checksum(state))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
        for place, entry in enumerate(state.series.values()):
            archive.writestr(f"{place}.npz", entry.snapshot)


@contextmanager
def locked(path: str | Path) -> Iterator[None]:
    """Keep other writers out. The system frees the lock when its holder ends, however that happens."""
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(path))
    lock = FileLock(target.with_name(f".{target.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise StateError(f"Another run is using {path}. Wait for it to end.") from None
    except OSError as error:
        raise StateError(f"Cannot lock {path}: {error.strerror}.") from None
    try:
        discard_drafts(target)
        yield
    finally:
        lock.release()


@contextmanager
def reporting_damage(what: str) -> Iterator[None]:
    """Damaged bytes can make a decoder raise nearly anything."""
    try:
        yield
    except StateError:
        raise
    except Exception as error:
        raise StateError(
            f"{what} is damaged, or is not a keepunder state ({error}). "
            "Restore it from a backup, or name a new file and give the whole history."
        ) from None


def _checksum(state: State) -> str:
    """The zip's own checks cover each member. This one ties the snapshots to their settings and names."""
    series = [(key, name, hashlib.sha256(data).hexdigest()) for key, (name, data) in state.series.items()]
    return hashlib.sha256(msgspec.json.encode([state.job, state.variants, series])).hexdigest()
