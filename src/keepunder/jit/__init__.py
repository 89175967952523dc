"""How code gets compiled: `@kernel` for functions, `@compiled` for named tuples with methods.

Compiled code never allocates. Python owns every array, scratch space included, so a kernel carries no
reference counts, compiles quickly, and leaves all state where it can be copied and saved. Views such as
`array[i, :n]` are free, but a kernel cannot return one, and `a[:] = b` is spelt `copy(b, a)`.
"""

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from keepunder.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

KNOWN_NUMBA = ("0.68.",)  # the versions that whole.py has been tested with
IS_OFF = bool(numba.config.DISABLE_JIT)  # kernels then run as Python, for a debugger or for coverage
_backend = importlib.import_module(
    "keepunder.jit.whole" if numba.__version__.startswith(KNOWN_NUMBA) else "keepunder.jit.plain"
)
_namesakes: set[tuple[str, tuple[str, ...]]] = set()


def kernel(function: Function) -> Function:
    """Compile a function. It releases the GIL, and is cached on disk where a folder is writable."""
    return np.errstate(all="ignore")(function) if IS_OFF else _backend.kernel(function)


def compiled(cls: Class) -> Class:
    """Let kernels take a named tuple by reference, and call its methods. They cannot index or unpack it.

    The method is chosen at compile time from the tuple's class, so one generic kernel serves every class
    with the same methods, at no cost per call.
    """
    # Numba tells tuples apart by their names and fields alone, and would run a namesake's code.
    while (identity := (cls.__name__, cls._fields)) in _namesakes:  # type: ignore[attr-defined]
        cls.__name__ += "_"
    _namesakes.add(identity)
    return _backend.register(cls)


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
