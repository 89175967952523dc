"""Short vectors (SIMD), for the few hot loops that are too short or too irregular for LLVM to vectorise.

A vector is 64 bytes: `SINGLES` numbers of 32 bits, or `DOUBLES` of 64. It has +, - and *, also with a number
on the right, and lives in registers. LLVM splits it for a processor whose registers are narrower. Each
function's body is what it means, and is what runs with the JIT off.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

BYTES = 64  # a cache line, and the widest register
SINGLES, DOUBLES = BYTES // 4, BYTES // 8

Vector = NDArray[Any]


def load(array: NDArray[Any], start: int) -> Vector:
    """From a contiguous array of one dimension, which must reach that far."""
    return array[start : start + BYTES // array.itemsize].copy()


def store(array: NDArray[Any], start: int, vector: Vector) -> None:
    array[start : start + len(vector)] = vector


def repeated(number: Any) -> Vector:
    return np.full(BYTES // np.asarray(number).itemsize, number)


def summed(vector: Vector) -> Any:
    return vector.sum()


def below(vector: Vector, bound: Any) -> np.uint64:
    """A word with a bit for each element that is less than the bound."""
    return np.uint64(sum(1 << int(i) for i in np.flatnonzero(vector < bound)))


def count_ones(word: np.uint64) -> int:
    return int(word).bit_count()


def prefetch(array: NDArray[Any], index: int) -> None:
    """A hint that the element will be read soon. It need not exist."""


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = float) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that no vector straddles two. Only the speed depends on it."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + BYTES, np.uint8)
    return memory[-memory.ctypes.data % BYTES :][:size].view(dtype).reshape(shape)


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count)
        )


def _is_row(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C"


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row, kind = context.make_array(signature.args[0])(context, builder, values[0]), signature.args[0].dtype
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for place in (start, builder.add(start, start.type(_Vector(kind).count - 1))):
            cgutils.do_boundscheck(context, builder, place, row.nitems, 0)
    return builder.bitcast(builder.gep(row.data, [start]), context.get_value_type(_Vector(kind)).as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, wanted: _Vector) -> Any:
    if isinstance(kind, _Vector):
        return value
    blank, word = context.get_value_type(wanted)(ir.Undefined), ir.IntType(32)
    first = builder.insert_element(blank, context.cast(builder, value, kind, wanted.dtype), word(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(word, wanted.count)(None))


type_callable(load)(lambda _: lambda array, start: _Vector(array.dtype) if _is_row(array) else None)
type_callable(store)(
    lambda _: (
        lambda array, start, vector: types.none if _is_row(array) and vector == _Vector(array.dtype) else None
    )
)
type_callable(repeated)(lambda _: lambda number: _Vector(number))
type_callable(summed)(lambda _: lambda vector: vector.dtype)
type_callable(below)(lambda _: lambda vector, bound: types.uint64)
type_callable(prefetch)(lambda _: lambda array, index: types.none if _is_row(array) else None)
type_callable(count_ones)(lambda _: lambda word: types.intp)


@lower_builtin(load, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=4)


@lower_builtin(store, types.Array, types.Integer, _Vector)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


@lower_builtin(repeated, types.Float)
def _repeated(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _as_vector(context, builder, values[0], signature.args[0], signature.return_type)


@lower_builtin(summed, _Vector)
def _summed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector, word = values[0], ir.IntType(32)
    while half := vector.type.count // 2:
        places = (ir.VectorType(word, half)(list(range(first, first + half))) for first in (0, half))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, each) for each in places))
    return builder.extract_element(vector, word(0))


@lower_builtin(below, _Vector, types.Float)
def _below(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    bound = _as_vector(context, builder, values[1], signature.args[1], signature.args[0])
    flags = builder.fcmp_ordered("<", values[0], bound)
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


@lower_builtin(count_ones, types.uint64)
def _count_ones(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.ctpop(values[0])


@lower_builtin(prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row, word = context.make_array(signature.args[0])(context, builder, values[0]), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    address = builder.bitcast(builder.gep(row.data, [values[1]]), cgutils.voidptr_t)
    to_read, to_keep, is_data = word(0), word(3), word(1)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, to_read, to_keep, is_data])
    return context.get_dummy_value()


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return (
            left if isinstance(left, _Vector) and (right == left or isinstance(right, types.Float)) else None
        )

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        right = _as_vector(context, builder, values[1], signature.args[1], signature.args[0])
        return getattr(builder, instruction)(values[0], right)

    type_callable(operation)(lambda _: typer)
    for right in (_Vector, types.Float):
        lower_builtin(operation, _Vector, right)(lower)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
