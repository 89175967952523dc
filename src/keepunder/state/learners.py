"""Saves any learner, knowing only that it is arrays and scalars inside tuples, lists and plain objects.

Nothing saved names a class or a function. To restore, a new learner is built from the settings, and each
value is put back at the place where it was found.
"""

import functools
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepunder.engine.layout import Layout
from keepunder.engine.roster import Roster
from keepunder.formulas import Kernels, Program
from keepunder.problems.base import Problem
from keepunder.release import FINGERPRINT

_BUILT_ANEW = (Kernels, Program, Problem, Layout)  # addresses in this process, and settings
_SMALL = 256  # an array of fewer entries is not searched for spare rows

# By identity, each array's number and itself: one with two owners is still shared when it is restored.
_Found = dict[int, tuple[int, Any]]


def fingerprint() -> str:
    """Of the code. Learners' arrays mean something only to the code that filled them."""
    return FINGERPRINT


def flatten(learners: Any) -> tuple[bytes, list[NDArray[Any]]]:
    """An outline in JSON, and the arrays."""
    found: _Found = {}
    tree = _outline(learners, found)
    arrays = [np.asarray(array) for _, array in found.values()]
    heads = [_without_spare_rows(array) for array in arrays]
    return json.dumps([tree, [(array.shape, np.isfortran(array)) for array in arrays]]).encode(), heads


def restore(new: Any, outline: bytes, heads: list[NDArray[Any]]) -> Any:
    """The new learners with the saved values. Plain objects among them are changed in place."""
    tree, shapes = json.loads(outline)
    arrays = [
        _padded(head, np.empty(shape, head.dtype, "F" if is_fortran else "C"))
        for head, (shape, is_fortran) in zip(heads, shapes, strict=True)
    ]
    return _filled(arrays, new, tree)


def _outline(value: Any, found: _Found) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        place, _ = found.setdefault(id(value), (len(found), value))
        return {"array" if isinstance(value, np.ndarray) else "scalar": place}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, _BUILT_ANEW):
        return {}
    if type(value) in (list, tuple, Roster):
        return [_outline(each, found) for each in value]
    return {"fields": {name: _outline(each, found) for name, each in _fields(value).items()}}


def _filled(arrays: list[NDArray[Any]], value: Any, saved: Any) -> Any:
    filled = functools.partial(_filled, arrays)
    match saved:
        case {"array": place}:
            return arrays[place]
        case {"scalar": place}:
            return arrays[place][()]
        case {"fields": fields}:
            own = _fields(value)
            own.update({name: filled(own.get(name), each) for name, each in fields.items()})
            return value._make(own.values()) if hasattr(value, "_make") else value
        case dict():
            return value
        case list() if isinstance(value, Roster):
            value.grow(len(saved))
            value[:] = map(filled, value, saved)
            return value
        case list():
            blanks = [*value, *[None] * (len(saved) - len(value))]
            return type(value)(map(filled, blanks, saved))
    return saved


def _fields(value: Any) -> dict[str, Any]:
    if hasattr(value, "_asdict"):
        return value._asdict()
    return value if isinstance(value, dict) else vars(value)


def _without_spare_rows(array: NDArray[Any]) -> NDArray[Any]:
    """Arrays grow along their longest axis. Of a run of blank rows at its end, only the first is kept."""
    if array.size < _SMALL:
        return array
    axis = int(np.argmax(array.shape))
    bits = array.view(f"u{array.itemsize}").swapaxes(0, axis)
    used = np.flatnonzero((bits != bits[-1]).any(axis=tuple(range(1, array.ndim))))
    return array.swapaxes(0, axis)[: used.max(initial=-1) + 2].swapaxes(0, axis)


def _padded(head: NDArray[Any], array: NDArray[Any]) -> NDArray[Any]:
    if head.shape == array.shape:
        array[...] = head
    else:
        axis = int(np.argmax(array.shape))
        rows, kept = array.swapaxes(0, axis), head.swapaxes(0, axis)
        rows[: len(kept)], rows[len(kept) :] = kept, kept[-1]
    return array
