"""Kernels as whole programs, which compile and start quickly. This builds on the internals of one Numba."""

import functools
from collections.abc import Callable
from itertools import compress
from operator import is_not
from typing import Any

import numba
from numba._dispatcher import compute_fingerprint
from numba.core.registry import CPUDispatcher

from keepunder.jit import methods, plain, structs
from keepunder.jit.cache import Cache
from keepunder.jit.dispatch import last_calls
from keepunder.jit.linking import AsPart, AsWhole

OPTIONS = plain.OPTIONS | {"_nrt": False, "no_cfunc_wrapper": True}

_machine_code: dict[tuple[Any, bytes], Any] = {}


def kernel(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(nogil=True, pipeline_class=AsWhole, **OPTIONS)(function)
    dispatcher.__class__, dispatcher._cache = _Kernel, _LightCache(function)
    return dispatcher


def register(cls: Any) -> None:
    methods.compilers[cls] = _as_part
    structs.register(cls)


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

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        calls = last_calls.get()
        if calls is None or named:
            return super().__call__(*arguments, **named)
        last, last_change, code = calls.get(self, ((), None, None))
        is_new = [*map(is_not, arguments, last)]
        try:
            change = is_new, compute_fingerprint((*compress(arguments, is_new),))
            if change != last_change:
                code = self._code_for(arguments)
        except NotImplementedError:
            return super().__call__(*arguments)
        calls[self] = arguments, change, code
        return code(*arguments)

    def _code_for(self, arguments: tuple[Any, ...]) -> Any:
        if len(arguments) != self.py_func.__code__.co_argcount:
            raise NotImplementedError  # Numba fills in the defaults
        if (key := (self, compute_fingerprint(arguments))) not in _machine_code:
            _machine_code[key] = self.compile(tuple(map(numba.typeof, arguments)))
        return _machine_code[key]
