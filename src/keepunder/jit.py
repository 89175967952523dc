"""How code gets compiled: `@kernel` for functions, `@compiled` for named tuples with methods.

Compiled code never allocates. Python owns every array, scratch space included, so a kernel carries no
reference counts, compiles quickly, and leaves all state where it can be copied and saved. Views such as
`array[i, :n]` are free, but a kernel cannot return one, and `a[:] = b` is spelt `copy(b, a)`.
"""

import contextlib
import functools
import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, types

from keepunder.arrays import Floats
from keepunder.dispatch import Dispatcher
from keepunder.linking import AsPart, AsWhole
from keepunder.structs import Struct, register

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
OPTIONS = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

_IMPORT = re.compile(r"^from (keepunder[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function. It releases the GIL, and is cached on disk where a folder is writable."""
    dispatcher = numba.njit(nogil=True, pipeline_class=AsWhole, **OPTIONS)(function)
    dispatcher.__class__, dispatcher._cache = _Kernel, _Cache(function)
    return dispatcher


def compiled(cls: Class) -> Class:
    """Let kernels take a named tuple by reference, and call its methods. They cannot index or unpack it.

    The method is chosen at compile time from the tuple's class, so one generic kernel serves every class
    with the same methods, at no cost per call.
    """
    register(cls, _as_part)
    return cls


@functools.cache
def _as_part(function: Callable[..., Any]) -> Any:
    return numba.njit(pipeline_class=AsPart, no_cpython_wrapper=True, **OPTIONS)(function)


class _Kernel(Dispatcher):
    @property
    def _numba_type_(self) -> Any:
        """What other kernels call."""
        return _as_part(self.py_func)._numba_type_


class _Cache(caching.FunctionCache):
    """Numba's cache watches one file. This one watches every file that a kernel's code can come from.

    Each version has an index to itself, so that processes that compile at once cannot mix up their entries.
    """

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
    reached = modules.union(*(_IMPORT.findall(_source(name)) for name in modules))
    return modules if reached == modules else _with_imports(reached)


@functools.cache
def _source(module: str) -> str:
    return Path(getattr(sys.modules[module], "__file__", None) or "").read_text(encoding="utf-8")


@kernel
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def fill(target: Floats, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@kernel
def total(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@kernel
def dot(left: Floats, right: Floats) -> float:
    result = 0.0
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@kernel
def add_scaled(factor: float, source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] += factor * source[i]


@kernel
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
