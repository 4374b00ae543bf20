"""Call a compiled function through a pointer, so that its caller is compiled once for all.

A `Closure` is two addresses: of a function's machine code, and of the NamedTuple that it works on.
A subclass states the types of the other arguments, and is all that the caller's code depends on:

    class Score(Closure):
        signature = "float64(int64[::1], int64)"

    def score_gaussian(scorer, terms, size): ...  # A plain function; `scorer` is a reference.

    score = Score.bind(score_gaussian, scorer)    # In Python.
    value = call(score, terms, size)              # In compiled code.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numba
import numpy as np
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils, sigutils
from numba.extending import intrinsic

from bayesift.kernels.compiler import EntryCompiler
from bayesift.kernels.jit import cached, routine
from bayesift.kernels.reference import Reference


class _Addresses(NamedTuple):
    code: int
    data: int


class Closure(_Addresses):
    """A compiled function with its first argument. It may be a field of another NamedTuple.

    It keeps the state's arrays alive, and shares them with Python. Addresses hold in one process
    only, so pickling or copying a closure binds it again.
    """

    signature: ClassVar[str]
    function: Callable[..., Any]
    state: Any
    _memory: ctypes.Structure

    @classmethod
    def bind(cls, function: Callable[..., Any], state: tuple[Any, ...]) -> Self:
        """Compile a function, or load it from the cache. It cannot allocate arrays."""
        memory = _lay_out(state)
        code = _address(function, _type_of(state), cls.signature)
        closure = cls(code, ctypes.addressof(memory))
        closure.function, closure.state, closure._memory = function, state, memory
        return closure

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).bind, (self.function, self.state)


@functools.cache
def _address(function: Callable[..., Any], state: Any, signature: str) -> int:
    arguments, result = sigutils.normalize_signature(signature)
    dispatcher = cached(routine(function, EntryCompiler))
    compiled = dispatcher.get_compile_result(result(Reference(state), *arguments))
    _COMPILED.append(dispatcher)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


_COMPILED: list[object] = []  # Machine code refers to objects that its dispatcher owns.
_TYPES: dict[tuple[type, bytes], Any] = {}


def _type_of(state: tuple[Any, ...]) -> Any:
    """`numba.typeof`, which is slow for a large tuple, by the short cut that kernels take."""
    key = type(state), compute_fingerprint(state)
    if key not in _TYPES:
        _TYPES[key] = numba.typeof(state)
    return _TYPES[key]


def _lay_out(value: Any) -> Any:
    """A value as Numba holds it in memory."""
    if isinstance(value, np.ndarray):  # With no owner, so that references are not counted.
        words = (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        return (ctypes.c_ssize_t * len(words))(*words)
    if isinstance(value, tuple):
        fields = [_lay_out(field) for field in value]
        return _structure(tuple(map(type, fields)))(*fields)
    return np.ctypeslib.as_ctypes_type(np.asarray(value).dtype)(value)


@functools.cache
def _structure(kinds: tuple[type, ...]) -> type:
    fields = [(f"field{place}", kind) for place, kind in enumerate(kinds)]
    return type("Fields", (ctypes.Structure,), {"_fields_": fields})


def _call(typing: Any, closure: Any, *given: Any) -> Any:
    """Call a closure, or a reference to one, with the arguments of its signature."""
    given = tuple(given[0]) if given and isinstance(given[0], numba.types.BaseTuple) else given
    kind = getattr(closure, "target", closure)
    wanted, result = sigutils.normalize_signature(kind.instance_class.signature)
    if len(given) != len(wanted) or not all(map(typing.can_convert, given, wanted)):
        return None

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pair, arguments = values[0], cgutils.unpack_tuple(builder, values[1])
        if kind is not closure:
            pair = builder.load(builder.bitcast(pair, context.get_value_type(kind).as_pointer()))
        code, data = cgutils.unpack_tuple(builder, pair)
        kinds = (numba.types.voidptr, *wanted)
        arguments = [
            builder.inttoptr(data, cgutils.voidptr_t),
            *map(functools.partial(context.cast, builder), arguments, given, wanted),
        ]
        convention = context.call_conv
        callee = builder.inttoptr(code, convention.get_function_type(result, kinds).as_pointer())
        status, value = convention.call_function(builder, callee, result, kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    return result(closure, numba.types.StarArgTuple.from_types(given)), generate


call = intrinsic(_call)
