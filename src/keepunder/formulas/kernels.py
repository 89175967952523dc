"""How compiled code calls a formula: by address, so that one compiled solver serves every formula."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from keepunder.arrays import Floats
from keepunder.jit import IS_OFF, compiled, kernel


@compiled
class Kernels(NamedTuple):
    """The entry points of a `Program`. They are good in this process only, and while the program lives.

    Arrays are C-contiguous float64, and results have exactly the stated shapes. Outside a loss's domain
    the results are NaN or infinite.
    """

    at_address: int
    rounding_address: int
    means_address: int
    terms_address: int

    def terms(self, outcome: Floats, terms: Floats) -> None:
        """Write what `means` needs to know of one row of outcomes."""
        call(self.terms_address, (outcome, 1, terms))

    def at(self, decision: Floats, given: Floats, outcome: Floats, values: Floats) -> None:
        """Write `values[loss]` for one row of raw outcomes, exactly as the losses were written."""
        call(self.at_address, (decision, given, outcome, values))

    def rounding(self, decision: Floats, given: Floats, outcome: Floats, errors: Floats) -> None:
        """Write `errors[loss]`: how far rounding may have moved the results of `at`."""
        call(self.rounding_address, (decision, given, outcome, errors))

    def means(
        self,
        decision: Floats,
        given: Floats,
        columns: Floats,
        counts: Floats,
        size: int,
        smoothing: float,
        values: Floats,
        gradients: Floats,
        hessians: Floats,
    ) -> None:
        """Write mean `values[loss]`, `gradients[loss, variable]` and `hessians[loss, variable, variable]`.

        The sample is `columns[term, :size]`, with weights `counts[:size]` that sum to 1. Each kink is
        smoothed over `smoothing` times its argument's travel across the box; with 0, values are exact and
        gradients are subgradients.
        """
        sample = columns, columns.shape[1], counts, size
        call(self.means_address, (decision, given, *sample, float(smoothing), values, gradients, hessians))


@kernel
def call(address: int, arguments: tuple[Any, ...]) -> None:
    """Call a C function that returns nothing. Arrays go as pointers, and integers as 64 bits."""
    _call(address, arguments)


def _call_from_python(address: int, arguments: tuple[Any, ...]) -> None:
    passed = [
        ctypes.c_void_p(each.ctypes.data)
        if isinstance(each, np.ndarray)
        else (ctypes.c_double if isinstance(each, float) else ctypes.c_int64)(each)
        for each in arguments
    ]
    ctypes.CFUNCTYPE(None, *map(type, passed))(int(address))(*passed)


@intrinsic
def _call_from_kernel(typing_context: Any, address: Any, arguments: Any) -> Any:
    arrays = [kind for kind in arguments if isinstance(kind, types.Array)]
    if any(kind.layout != "C" or kind.dtype != types.float64 for kind in arrays):
        raise TypeError(f"A formula takes C-contiguous arrays of float64, but got {arguments}.")

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        passed = []
        for i, kind in enumerate(arguments):
            value = builder.extract_value(values[1], i)
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer):
                value = context.cast(builder, value, kind, types.int64)
            passed.append(value)
        function = ir.FunctionType(ir.VoidType(), [value.type for value in passed])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)

    return types.void(address, arguments), generate


_call = _call_from_python if IS_OFF else _call_from_kernel
