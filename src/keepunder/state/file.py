"""The state file: an uncompressed zip of `state.json` and one snapshot for each block of series."""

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

FORMAT = 2
BLOCK_SERIES = 4096  # the most in one panel: more would teach it little, and leave other cores idle
_MANIFEST = "state.json"


class Block(NamedTuple):
    series: dict[str, str | None]  # each one's name as users see it, by key
    is_panel: bool  # whether more may join them
    snapshot: bytes

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.snapshot).digest()


class State(NamedTuple):
    job: str
    variants: list[dict[str, Any]]  # the settings: one set, or several for a sweep
    blocks: list[Block]
    format: int = FORMAT

    @property
    def series(self) -> dict[str, str | None]:
        return {key: name for block in self.blocks for key, name in block.series.items()}


class _Version(msgspec.Struct):
    """All that a file of any format is sure to say."""

    format: int
    written_by: str


class _Manifest(_Version, omit_defaults=True):
    job: str
    variants: list[dict[str, Any]]
    checksum: str
    blocks: list[tuple[dict[str, str | None], bool]] = []
    series: dict[str, str | None] = {}  # format 1 has these in place of blocks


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
        heads = manifest.blocks or [({key: name}, False) for key, name in manifest.series.items()]
        blocks = [Block(*head, archive.read(_member(i, manifest.format))) for i, head in enumerate(heads)]
        state = State(manifest.job, manifest.variants, blocks, manifest.format)
        if _checksum(state) != manifest.checksum:
            raise ValueError("its checksum is wrong")
    return state


def write_state(state: State, path: str | Path) -> None:
    """Whole or not at all. The caller holds the lock."""
    heads = [(block.series, block.is_panel) for block in state.blocks]
    manifest = _Manifest(FORMAT, __version__, state.job, state.variants, _checksum(state), heads)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
        for place, block in enumerate(state.blocks):
            archive.writestr(_member(place, FORMAT), block.snapshot)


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
    heads = [next(iter(block.series.items())) if state.format == 1 else block[:2] for block in state.blocks]
    blocks = [(*head, block.digest.hex()) for head, block in zip(heads, state.blocks, strict=True)]
    return hashlib.sha256(msgspec.json.encode([state.job, state.variants, blocks])).hexdigest()


def _member(place: int, format: int) -> str:
    return f"{place}.npz" if format == 1 else f"{place}.msgpack"
