"""Which code this is. The package imports this first, so the files are read as the code is, and not later."""

import hashlib
from pathlib import Path

_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
FINGERPRINT = hashlib.sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()
