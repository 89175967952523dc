"""A digest of all that compiled code is made from: each function that it reaches, and each constant's value.

Numba freezes globals into the machine code. Going by their values, not by files, sees a change wherever it
comes from, and ignores edits to the code around them.
"""

import enum
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = {"numba", "llvmlite", "numpy", "pandas", *sys.stdlib_module_names} - {"__main__"}
_SCALARS = (int, float, complex, str, bytes, np.generic, np.dtype, type(None))


def digest(roots: Iterable[Any]) -> str:
    seen: dict[int, int] = {}
    words = [word for root in roots for word in _words(root, seen)]
    return hashlib.sha256(repr(words).encode()).hexdigest()[:20]


def _words(value: Any, seen: dict[int, int], names: tuple[str, ...] = ()) -> Iterator[Any]:
    """`names` are those that the code at hand may look up in a module."""
    if isinstance(value, _SCALARS):
        yield value
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple):
        yield type(value).__name__, len(value)
        for each in value:
            yield from _words(each, seen, names)
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not _is_library(value.__name__):
            for at, name in enumerate(names):  # each is used once, since modules may hold each other
                yield from _words(vars(value).get(name), seen, names[:at] + names[at + 1 :])
    elif callable(value):
        yield from _definition(getattr(value, "py_func", value), seen)


def _definition(value: Any, seen: dict[int, int]) -> Iterator[Any]:
    if id(value) in seen:
        yield seen[id(value)]
        return
    seen[id(value)] = len(seen)
    module = getattr(value, "__module__", None) or "builtins"
    yield module, getattr(value, "__name__", type(value).__name__)
    if _is_library(module):
        return
    if isinstance(value, enum.EnumType):
        yield list(value)
    elif isinstance(value, type):
        if issubclass(value, tuple):  # no other class can be used in a kernel
            yield getattr(value, "_fields", ()), getattr(value, "_field_defaults", None)
            for name, member in vars(value).items():
                if inspect.isfunction(member) and not name.startswith("__"):
                    yield from _definition(member, seen)
    elif isinstance(value, FunctionType):
        yield from _function(value, seen)
    elif source := getattr(sys.modules.get(module), "__file__", None):  # an intrinsic, say
        yield Path(source).read_bytes()


def _function(function: FunctionType, seen: dict[int, int]) -> Iterator[Any]:
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        yield code.co_code, code.co_names, code.co_varnames
        yield from _words(code.co_consts, seen)
    names = tuple(dict.fromkeys(name for code in codes for name in code.co_names))
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    yield from _words((function.__defaults__, *cells, *used), seen, names)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
