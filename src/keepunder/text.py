"""Users' text: read from bytes, matched by name, and cited in messages."""

from collections.abc import Sequence

import charset_normalizer

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decoded(raw: bytes) -> str | None:
    """The text, or None if the bytes are not text."""
    # Nearly any bytes pass for cp1252, which the library may rank above valid UTF-8, so take the first fit.
    fits = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False)
    fit = min(fits, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    return None if fit is None or "\0" in str(fit) else str(fit)


def folded(name: str) -> str:
    """What two spellings of one name share: they may differ in letter case, and in spaces for underscores."""
    return "_".join(name.casefold().split())


def quoted(text: str, most: int = 60) -> str:
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def listed(names: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{('es' if noun.endswith('sh') else 's') * (count != 1)}"
