"""Turns a file's bytes into text."""

import charset_normalizer

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decoded(raw: bytes) -> str | None:
    """The text, or None if the bytes are not text."""
    # Nearly any bytes pass for cp1252, which the library may rank above valid UTF-8, so take the first fit.
    fits = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False)
    fit = min(fits, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    return None if fit is None or "\0" in str(fit) else str(fit)
