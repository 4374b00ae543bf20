"""Pass a large NamedTuple between compiled routines as one pointer.

Numba passes a tuple field by field, with seven or more arguments for each array. With dozens of
arrays, those calls take most of the time to compile. A reference has the tuple's attributes, and
a field that is itself a NamedTuple is read as a reference too. It lasts until the function that
took it returns. Each use of a field is a load, so a hot loop should name its arrays beforehand.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class Reference(types.Type):  # type: ignore[misc]
    """The type of a pointer to a NamedTuple."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")


register_model(Reference)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        field = kind.target[kind.target.fields.index(name)]
        return Reference(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    whole = builder.bitcast(pointer, context.get_value_type(kind.target).as_pointer())
    place = kind.target.fields.index(name)
    address, field = cgutils.gep_inbounds(builder, whole, 0, place), kind.target[place]
    if isinstance(field, types.BaseNamedTuple):
        return builder.bitcast(address, cgutils.voidptr_t)
    return impl_ret_borrowed(context, builder, field, builder.load(address))


def _reference(_: Any, value: Any) -> Any:
    """A reference to a NamedTuple."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, values[0]), cgutils.voidptr_t)

    return Reference(value)(value), generate


reference = intrinsic(_reference)
