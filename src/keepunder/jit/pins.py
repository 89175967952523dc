"""Spares a kernel the cost of taking the same large arguments again and again, as a live agent's steps do.

To call a kernel, Numba inspects every field of every argument and converts it, which takes longer than
playing a round. A tuple's fields never change. So one that is passed often gets a pin: a buffer that keeps
the converted fields, and whose class stands for the tuple's Numba type.
"""

import array
import functools
from typing import Any, ClassVar

import numba
from numba._dispatcher import compute_fingerprint
from numba.core.registry import cpu_target
from numba.extending import typeof_impl

OFTEN = 4  # calls: pinning costs about as much as these, and one round's samples are passed fewer times

_classes: dict[tuple[type, bytes], type["Pin"]] = {}


class Pin(array.array):  # type: ignore[type-arg]
    """A word that says whether `structs.py` has filled in the fields yet, and room for them."""

    kind: ClassVar[Any]
    blank: ClassVar[bytes]
    fields: tuple[Any, ...]  # which also keeps their memory alive


typeof_impl.register(Pin)(lambda pin, _: pin.kind)


class _Passed:
    """What a kernel is given for a tuple: the tuple at first, and then its pin, which hides this."""

    def __get__(self, value: Any, owner: type) -> Any:
        if value is None:
            return self
        own = vars(value)
        own["_calls"] = calls = own.get("_calls", 0) + 1
        return value if calls <= OFTEN else _pinned(value)


def pinnable(cls: Any) -> Any:
    """The same named tuple, with a place for a pin. Copies leave it behind, since it holds addresses."""
    members = {name: member for name, member in vars(cls).items() if name != "__slots__"}
    members |= {"__qualname__": cls.__qualname__, "_passed": _Passed(), "__getstate__": lambda _: None}
    return type(cls.__name__, cls.__bases__, members)


def _pinned(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    if not hasattr(type(value), "_passed"):
        return tuple.__new__(type(value), map(_pinned, value))
    if (pin := vars(value).get("_passed")) is None:
        fields = tuple(map(_pinned, value))
        cls = _class_for(value, fields)
        pin = cls("Q", cls.blank)
        pin.fields, vars(value)["_passed"] = fields, pin
    return pin


def _class_for(value: Any, fields: tuple[Any, ...]) -> type[Pin]:
    try:
        key = type(value), compute_fingerprint(fields)
    except NotImplementedError:  # a field of a rarer type, such as text
        return _class_of(numba.typeof(value))
    if key not in _classes:
        _classes[key] = _class_of(numba.typeof(value))
    return _classes[key]


@functools.cache
def _class_of(kind: Any) -> type[Pin]:
    context = cpu_target.target_context
    words = 2 + context.get_abi_sizeof(context.get_value_type(kind).pointee) // 8
    return type("Pin", (Pin,), {"kind": kind, "blank": bytes(8 * words)})
