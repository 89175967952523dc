"""Kernels as whole programs, which compile and start quickly. This builds on the internals of one Numba."""

import functools
import gc
from collections.abc import Callable
from typing import Any

import numba
from numba.core.registry import CPUDispatcher

from keepunder.jit import methods, pins, plain, structs
from keepunder.jit.cache import Cache
from keepunder.jit.linking import AsPart, AsWhole

OPTIONS = plain.OPTIONS | {"_nrt": False, "no_cfunc_wrapper": True}

_dispatch = CPUDispatcher.__call__


def kernel(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(nogil=True, pipeline_class=AsWhole, **OPTIONS)(function)
    dispatcher.__class__, dispatcher._cache = _Kernel, _LightCache(function)
    return dispatcher


def register(cls: Any) -> Any:
    cls = pins.pinnable(cls)
    methods.compilers[cls] = _as_part
    structs.register(cls)
    return cls


@functools.cache
def _as_part(function: Callable[..., Any]) -> Any:
    return numba.njit(pipeline_class=AsPart, no_cpython_wrapper=True, **OPTIONS)(function)


class _LightCache(Cache):
    wait = "up to half a minute"

    def _load(self, sig: Any, target_context: Any) -> Any:
        """Numba's own way first imports its whole library of functions, which only compiling needs."""
        return self._load_overload(sig, target_context)


class _Kernel(CPUDispatcher):
    @property
    def _numba_type_(self) -> Any:
        """What other kernels call."""
        return _as_part(self.py_func)._numba_type_

    def compile(self, sig: Any) -> Any:
        """The collector would search the compiler's many objects again and again: a seventh of the time."""
        was_on = gc.isenabled()
        gc.disable()
        try:
            return super().compile(sig)
        finally:
            if was_on:
                gc.enable()

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return _dispatch(self, *[getattr(each, "_passed", each) for each in arguments], **named)
