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
    """A named tuple that came from Python: a pointer to its fields, on the stack of the call or in a pin."""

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
    """The fields of a tuple go on the stack. Those of a pin go in the pin, the first time only."""
    builder, api, pointer_type = c.builder, c.pyapi, c.context.get_value_type(kind)
    place = cgutils.alloca_once_value(builder, cgutils.alloca_once(builder, pointer_type.pointee))
    source, failed = (cgutils.alloca_once_value(builder, each) for each in (value, cgutils.false_bit))
    has_buffer = api._get_function(ir.FunctionType(ir.IntType(32), [api.pyobj]), "PyObject_CheckBuffer")
    with builder.if_then(cgutils.is_true(builder, builder.call(has_buffer, [value]))):
        _open_pin(value, place, source, c)
    fields, members = builder.load(place), builder.load(source)
    with builder.if_then(cgutils.is_not_null(builder, members)):
        for i, member in enumerate(kind.types):
            item, field = api.tuple_getitem(members, i), cgutils.gep_inbounds(builder, fields, 0, i)
            if isinstance(member, types.Array):
                is_error = builder.call(_array_unboxer(member, field.type, c), [item, field])
            else:
                is_error = _unbox_into(member, item, field, c)
            builder.store(builder.or_(builder.load(failed), is_error), failed)
    # Reads are marked invariant below. An opaque step keeps them from being moved before these writes.
    opaque = builder.asm(ir.FunctionType(pointer_type, [pointer_type]), "", "=r,0,~{memory}", [fields], True)
    return NativeValue(opaque, is_error=builder.load(failed))


def _unbox_into(kind: Any, value: Any, place: Any, c: Any) -> Any:
    native = c.unbox(kind, value)
    c.builder.store(native.value, place)
    return native.is_error


def _array_unboxer(kind: Any, place_type: Any, c: Any) -> Any:
    """One function for each type of array: written out for hundreds of fields, it is slow to compile."""
    signature = ir.FunctionType(ir.IntType(1), [c.pyapi.pyobj, place_type])
    function = cgutils.get_or_insert_function(c.builder.module, signature, f"unbox {kind}")
    if function.is_declaration:
        function.linkage, builder = "internal", ir.IRBuilder(function.append_basic_block())
        function.attributes.add("noinline")
        own = c._replace(builder=builder, pyapi=c.context.get_python_api(builder))
        value, place = function.args
        builder.ret(_unbox_into(kind, value, place, own))
    return function


def _open_pin(pin: Any, place: Any, source: Any, c: Any) -> None:
    """Point `place` at the pin's room, and `source` at its fields, or at nothing once they are there."""
    builder, api, word = c.builder, c.pyapi, ir.IntType(64)
    view = api.alloca_buffer()
    api.get_buffer(pin, view)
    is_filled = builder.load(builder.bitcast(view, word.as_pointer().as_pointer()))
    api.release_buffer(view)
    builder.store(builder.bitcast(builder.gep(is_filled, [word(1)]), place.type.pointee), place)
    builder.store(api.get_null_object(), source)
    with builder.if_then(cgutils.is_false(builder, builder.load(is_filled)), likely=False):
        builder.store(word(1), is_filled)
        builder.store(fields := api.object_getattr_string(pin, "fields"), source)
        api.decref(fields)  # the pin holds them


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
