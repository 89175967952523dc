"""Kernels through plain `njit`, for a Numba whose internals `whole.py` does not know. They compile slowly."""

import functools
from collections.abc import Callable
from typing import Any

import numba

from keepunder.jit import methods
from keepunder.jit.cache import Cache

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = Cache(function)
    return dispatcher


def register(cls: Any) -> Any:
    methods.compilers[cls] = _compiled
    return cls


@functools.cache
def _compiled(method: Callable[..., Any]) -> Any:
    return numba.njit(**OPTIONS)(method)
