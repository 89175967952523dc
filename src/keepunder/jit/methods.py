"""Lets kernels call the methods of named tuples, through Numba's interface for extensions."""

import inspect
from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.typing import templates
from numba.extending import register_model

compilers: dict[Any, Callable[[Any], Any]] = {}  # for each class, what compiles one of its methods


class _Method(types.BoundFunction):
    """A method of a tuple, as a kernel sees it. The value is the tuple."""

    def __init__(self, function: Any, this: Any) -> None:
        super().__init__(type("Method", (), {"key": function}), this)

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        kinds = (self.this, *map(types.unliteral, args))
        return types.Dispatcher(self.typing_key).get_call_type(context, kinds, kws).as_method()

    def get_impl_key(self, sig: Any) -> Any:
        return self.typing_key.get_overload(sig.as_function().args)


register_model(_Method)(lambda manager, kind: manager.lookup(kind.this))


@templates.infer_getattr
class TupleMethods(templates.AttributeTemplate):
    """For a tuple that is passed by value, as one that a kernel builds is."""

    key = types.BaseNamedTuple

    def generic_resolve(self, kind: Any, name: str) -> Any:
        cls, method = kind.instance_class, getattr(kind.instance_class, name, None)
        return (
            _Method(compilers[cls](method), kind) if cls in compilers and inspect.isfunction(method) else None
        )
