"""Keeps machine code on disk, until anything that it came from changes. Numba's cache watches one file."""

import contextlib
import functools
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching

from keepunder.jit.digest import digest


class Cache(caching.FunctionCache):
    """Each version has an index to itself, so that processes that compile at once cannot mix up entries.

    Whatever goes wrong, from a damaged file to a full disk, costs a compilation and no more.
    """

    wait = "a few minutes with this version of Numba"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._cache_path = None  # finding a folder is slow, and most kernels are only ever called by others

    def _open(self, sig: Any) -> None:
        super().__init__(self._function)
        version = digest([type(self).__name__, _compiler(), repr(sig), self._function, *_classes_of(sig)])
        name = f"{self._impl.filename_base}.{version}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, version)

    def _load(self, sig: Any, target_context: Any) -> Any:
        return super().load_overload(sig, target_context)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            self._open(sig)
            if found := self._load(sig, target_context):
                return found
        _announce_compiling(self.wait)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            self._open(sig)
            try:
                super().save_overload(sig, data)
            except Exception:  # a damaged index would fail every later start too
                self._cache_file.flush()
                super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return codegen.magic_tuple()


@functools.cache
def _compiler() -> tuple[Any, ...]:
    own = (source.read_bytes() for source in sorted(Path(__file__).parent.glob("*.py")))
    return numba.__version__, np.__version__, numba.config.BOUNDSCHECK, *own


@functools.cache
def _announce_compiling(wait: str) -> None:
    notice = f"Compiling for this machine, which takes {wait}, once for each job and method."
    logging.getLogger("keepunder").warning(notice)


def _classes_of(kinds: Iterable[Any]) -> Iterator[Any]:
    """The named tuples and the kernels among the arguments, however deep."""
    for kind in kinds:
        yield getattr(kind, "instance_class", None) or getattr(kind, "dispatcher", None)
        yield from _classes_of(getattr(kind, "types", ()))
