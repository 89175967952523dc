"""Names for the arrays that kernels pass around, and the one way in which they grow."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.int32]
Points: TypeAlias = NDArray[np.floating[Any]]


def ints(*shape: int, fill: int = 0) -> Ints:
    return np.full(shape, fill, np.int64)


def grown(array: NDArray[Any], length: int, fill: float = 0, axis: int = 0) -> NDArray[Any]:
    """The array itself if it reaches `length` along the axis, else a padded copy at least half as long again.

    There is one rule, so arrays that grow together have one length, and a check of one holds for all.
    """
    old = array.shape[axis]
    if old >= length:
        return array
    shape = list(array.shape)
    shape[axis] = max(length, old + old // 2)
    larger = np.zeros(shape, array.dtype) if fill == 0 else np.full(shape, fill, array.dtype)
    larger.swapaxes(0, axis)[:old] = array.swapaxes(0, axis)
    return larger


def each_grown(owner: object, names: Iterable[str], length: int) -> dict[str, Any]:
    """Those of a named tuple's arrays, by name, each with at least so many rows."""
    return {name: grown(getattr(owner, name), length) for name in names}
