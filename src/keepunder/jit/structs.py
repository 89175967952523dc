"""Teaches Numba to pass a named tuple by reference.

Left alone, Numba spreads a tuple over one argument for each word of each array in it. For the loop's
parts that is hundreds of arguments to every call, which is slow to compile and slow to run.
"""

import hashlib
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, typeof_impl, unbox

from keepunder.jit.methods import TupleMethods


class Struct(types.Type):
    """A named tuple that came from Python: a pointer to its fields, on the stack of the call that took it."""

    def __init__(self, instance_class: Any, members: tuple[Any, ...]) -> None:
        self.instance_class = instance_class
        self.types = members
        identity = f"{instance_class.__module__} {instance_class._fields} {members}"
        super().__init__(f"{instance_class.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:12]}")


def register(cls: Any) -> None:
    typeof_impl.register(cls)(lambda value, c: Struct(cls, tuple(typeof_impl(field, c) for field in value)))


@register_model(Struct)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Struct) -> None:
        fields = ir.LiteralStructType([manager.lookup(member).get_value_type() for member in kind.types])
        super().__init__(manager, kind, fields.as_pointer())


@unbox(Struct)
def _unbox(kind: Struct, value: Any, c: Any) -> Any:
    pointer_type = c.context.get_value_type(kind)
    fields, failed = cgutils.alloca_once(c.builder, pointer_type.pointee), cgutils.false_bit
    for i, member in enumerate(kind.types):
        native = c.unbox(member, c.pyapi.tuple_getitem(value, i))
        c.builder.store(native.value, cgutils.gep_inbounds(c.builder, fields, 0, i))
        failed = c.builder.or_(failed, native.is_error)
    # Reads are marked invariant below. An opaque step keeps them from being moved before these writes.
    opaque = c.builder.asm(
        ir.FunctionType(pointer_type, [pointer_type]), "", "=r,0,~{memory}", [fields], True
    )
    return NativeValue(opaque, is_error=failed)


@lower_getattr_generic(Struct)
def _read_field(context: Any, builder: Any, kind: Struct, pointer: Any, name: str) -> Any:
    field = builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.instance_class._fields.index(name)))
    field.set_metadata("invariant.load", builder.module.add_metadata([]))  # lets loops over a field vectorise
    return field


@templates.infer_getattr
class _StructAttributes(TupleMethods):
    key = Struct

    def generic_resolve(self, kind: Any, name: str) -> Any:
        fields = kind.instance_class._fields
        return kind.types[fields.index(name)] if name in fields else super().generic_resolve(kind, name)
