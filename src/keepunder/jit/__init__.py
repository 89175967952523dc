"""How code gets compiled: `@kernel` for functions, `@compiled` for named tuples with methods.

Compiled code never allocates. Python owns every array, scratch space included, so a kernel carries no
reference counts, compiles quickly, and leaves all state where it can be copied and saved. Views such as
`array[i, :n]` are free, but a kernel cannot return one, and `a[:] = b` is spelt `copy(b, a)`.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from keepunder.arrays import Floats
from keepunder.jit.cache import Cache, watched
from keepunder.jit.dispatch import Dispatcher
from keepunder.jit.linking import AsPart, AsWhole
from keepunder.jit.structs import register

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
OPTIONS = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function. It releases the GIL, and is cached on disk where a folder is writable."""
    dispatcher = numba.njit(nogil=True, pipeline_class=AsWhole, **OPTIONS)(function)
    dispatcher.__class__, dispatcher._cache = _Kernel, Cache(function)
    watched.add(function.__module__)
    return dispatcher


def compiled(cls: Class) -> Class:
    """Let kernels take a named tuple by reference, and call its methods. They cannot index or unpack it.

    The method is chosen at compile time from the tuple's class, so one generic kernel serves every class
    with the same methods, at no cost per call.
    """
    register(cls, _as_part)
    watched.add(cls.__module__)
    return cls


@functools.cache
def _as_part(function: Callable[..., Any]) -> Any:
    return numba.njit(pipeline_class=AsPart, no_cpython_wrapper=True, **OPTIONS)(function)


class _Kernel(Dispatcher):
    @property
    def _numba_type_(self) -> Any:
        """What other kernels call."""
        return _as_part(self.py_func)._numba_type_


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
