"""Keeps machine code on disk, until any file that it came from changes. Numba's cache watches only one."""

import contextlib
import functools
import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from numba.core import caching, types

from keepunder.jit.structs import Struct

watched: set[str] = set()  # the modules that hold compiled code, users' own among them

_IMPORT = re.compile(r"^(?:from|import) ([\w.]+)", re.MULTILINE)


class Cache(caching.FunctionCache):
    """Each version has an index to itself, so that processes that compile at once cannot mix up entries."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._cache_path = None  # finding a folder is slow, and most kernels are only ever called by others

    def _open(self, sig: Any) -> bool:
        try:
            super().__init__(self._function)
            sources = sorted(map(_source, _with_imports({self._function.__module__, *_modules_of(sig)})))
        except (RuntimeError, OSError):  # nowhere to write, or code that has no file, as in a notebook
            return False
        version = hashlib.sha256(repr((sig, sources)).encode()).hexdigest()[:20]
        name = f"{self._impl.filename_base}.{version}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, version)
        return True

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own method first imports its whole library of functions, which only compiling needs.
        with contextlib.suppress(OSError):
            if self._open(sig) and (found := self._load_overload(sig, target_context)):
                return found
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._open(sig):
            with contextlib.suppress(OSError):  # a full disk costs the next start its speed, no more
                super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return codegen.magic_tuple()


@functools.cache
def _announce_compiling() -> None:
    notice = "Compiling for this machine, which takes up to half a minute, once for each job and method."
    logging.getLogger("keepunder").warning(notice)


def _modules_of(kinds: Iterable[Any]) -> Iterator[str]:
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple | Struct):
            yield kind.instance_class.__module__
        if isinstance(kind, types.BaseTuple | Struct):
            yield from _modules_of(kind.types)


def _with_imports(modules: set[str]) -> set[str]:
    imported = {name for module in modules for name in _IMPORT.findall(_source(module))} & sys.modules.keys()
    reached = modules | {name for name in imported if name.startswith("keepunder") or name in watched}
    return modules if reached == modules else _with_imports(reached)


@functools.cache
def _source(module: str) -> str:
    return Path(getattr(sys.modules[module], "__file__", None) or "").read_text(encoding="utf-8")
