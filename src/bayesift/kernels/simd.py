"""A vector of doubles for compiled code: eight with AVX-512, and otherwise four.

Numba vectorises only long, simple loops, and never a table look-up or `exp`. With this type the
hot loops say what they mean, and LLVM maps it onto whatever registers the processor has.
Vectors take + - * / with each other and with floats. No index is checked.

A job or a checkpoint may go to a processor of the other width. So what they hold is padded to
MOST_LANES, and never depends on LANES.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined

Vector = Any
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
MOST_LANES = 8
LANES = MOST_LANES if "+avx512f" in _FEATURES else 4

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_INDEX = ir.IntType(32)
_FUSABLE = ("contract",)


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, since a vector that straddles two costs double."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


_vector = _VectorType("Vector")


def _shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, LANES), lanes))


def _spread(builder: Any, value: Any) -> Any:
    """A scalar in every lane; a vector as it is."""
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, _INDEX(0)), empty, [0] * LANES)


def _lanewise(emit: Callable[..., Any], result: Any = _vector) -> Any:
    """A function of two vectors or scalars, from the instructions for two vectors."""

    def typer(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *(_spread(builder, value) for value in values))

        return result(a, b), generate

    return intrinsic(typer)


def _define_arithmetic(function: Any, instruction: str) -> None:
    pairs = [(_vector, _vector), (_vector, types.float64), (types.float64, _vector)]
    type_callable(function)(lambda _: lambda a, b: _vector if (a, b) in pairs else None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (_spread(builder, value) for value in values)
        return getattr(builder, instruction)(a, b, flags=_FUSABLE)

    for pair in pairs:
        lower_builtin(function, *pair)(generate)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")


def _bitwise(instruction: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        words = getattr(builder, instruction)(builder.bitcast(a, _WORDS), b)
        return builder.bitcast(words, _DOUBLES)

    return _lanewise(emit)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


# Each takes a vector and an integer, and works on the lanes' bits.
bits_and, bits_or = _bitwise("and_"), _bitwise("or_")
bits_left, bits_right = _bitwise("shl"), _bitwise("lshr")

# Where `a` is NaN these give `b`, so they also clean lanes that hold no value.
maximum, minimum = _lanewise(_greater), _lanewise(_lesser)

# Bit i of the result says whether lane i of `a` is the greater.
greater_lanes = _lanewise(
    lambda ops, a, b: ops.zext(
        ops.bitcast(ops.fcmp_ordered(">", a, b), ir.IntType(LANES)), ir.IntType(64)
    ),
    types.int64,
)


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any = _DOUBLES) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), kind.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    """array[index : index + LANES], counting through a contiguous array of any shape."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _vector(array, types.intp), generate


def _load_four(_: Any, array: Any, index: Any) -> Any:
    """array[index : index + 4], in the first lanes. Any others are 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.DoubleType(), 4)
        four = builder.load(_address(context, builder, signature, values, kind), align=8)
        return _shuffle(builder, four, ir.Constant(kind, None), list(range(LANES)))

    return _vector(array, types.intp), generate


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """array[index : index + LANES] = value."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.none(array, types.intp, _vector), generate


def _splat(_: Any, value: Any) -> Any:
    """A float in every lane."""
    return _vector(types.float64), lambda context, ops, signature, values: _spread(ops, values[0])


def _lane(_: Any, vector: Any, index: Any) -> Any:
    """One lane of a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float64(_vector, types.intp), generate


def _unary(name: str) -> Any:
    """One of LLVM's functions of a float, applied to each lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, values)

    def typer(_: Any, vector: Any) -> Any:
        return _vector(_vector), generate

    return intrinsic(typer)


def _where_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a > b, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = (_spread(builder, value) for value in values)
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    return _vector(a, b, then, otherwise), generate


def _reduction(combine: Callable[..., Any]) -> Any:
    """A function of all lanes, from the instructions that combine two vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x = values[0]
        for bit in reversed(range(LANES.bit_length() - 1)):
            x = combine(builder, x, _shuffle(builder, x, x, [i ^ 1 << bit for i in range(LANES)]))
        return builder.extract_element(x, _INDEX(0))

    def typer(_: Any, vector: Any) -> Any:
        return types.float64(_vector), generate

    return intrinsic(typer)


def _float_bits(_: Any, value: Any) -> Any:
    """The bits of one float, as an integer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.IntType(64))

    return types.int64(types.float64), generate


load, store, splat, lane = map(intrinsic, (_load, _store, _splat, _lane))
floor, root, where_greater = _unary("floor"), _unary("sqrt"), intrinsic(_where_greater)
load_four, float_bits = intrinsic(_load_four), intrinsic(_float_bits)
total, largest, smallest = map(_reduction, (ir.IRBuilder.fadd, _greater, _lesser))


class Traced:
    """A vector in an `unrolled` function. Arithmetic on it emits instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, _spread(builder, value)

    def _apply(self, instruction: str, other: "Traced | float", order: int = 1) -> "Traced":
        if not isinstance(other, Traced):
            other = Traced(self.builder, ir.DoubleType()(other))
        operands = (self.value, other.value)[::order]
        return Traced(self.builder, getattr(self.builder, instruction)(*operands, flags=_FUSABLE))

    __add__ = __radd__ = functools.partialmethod(_apply, "fadd")
    __mul__ = __rmul__ = functools.partialmethod(_apply, "fmul")
    __sub__ = functools.partialmethod(_apply, "fsub")
    __rtruediv__ = functools.partialmethod(_apply, "fdiv", order=-1)

    def __neg__(self) -> "Traced":
        return Traced(self.builder, self.builder.fneg(self.value, flags=_FUSABLE))


class _TracedArray:
    """An array in an `unrolled` function: its item i is the vector at i * LANES."""

    def __init__(self, builder: Any, data: Any) -> None:
        self.builder, self.data = builder, builder.bitcast(data, _DOUBLES.as_pointer())

    def __getitem__(self, i: int) -> Traced:
        address = self.builder.gep(self.data, [_INDEX(i)])
        return Traced(self.builder, self.builder.load(address, align=8))

    def __setitem__(self, i: int, vector: Traced) -> None:
        self.builder.store(vector.value, self.builder.gep(self.data, [_INDEX(i)]), align=8)


def unrolled(function: Callable[..., None]) -> Any:
    """Run a function of arrays while its caller compiles, and keep only what it does to vectors.

    It may use all of Python, such as recursion and lists. What is left has no loop or branch, so
    that its values stay in registers, and Numba has next to nothing to compile.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        given = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
        arrays = (context.make_array(kind)(context, builder, value) for kind, value in given)
        function(*(_TracedArray(builder, array.data) for array in arrays))

    def typer(_: Any, *given: Any) -> Any:
        given = tuple(given[0]) if isinstance(given[0], types.BaseTuple) else given
        return types.none(types.StarArgTuple.from_types(given)), generate

    return intrinsic(typer)


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    for bit in (1 << each for each in range(LANES.bit_length() - 1)):
        lanes = [i + (LANES - bit) * bool(i & bit) for i in range(LANES)]
        rows = [
            _shuffle(builder, rows[r & ~bit], rows[r | bit], [i + (r & bit) for i in lanes])
            for r in range(LANES)
        ]
    return rows


def polynomials(degree: int) -> Any:
    """A function of (array, starts, x) that gives four vectors: four polynomials at each lane's x.

    A lane's coefficients are those of array[start:], as [power, polynomial]. Loading them whole and
    transposing the sums is several times as quick as gathering each.
    """
    powers = LANES // 4  # that one vector holds

    def horner(coefficients: list[Traced], x: Traced) -> Any:
        return functools.reduce(lambda value, own: value * x + own, coefficients[::-1]).value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        starts = builder.fptosi(values[1], ir.VectorType(_INDEX, LANES))
        x, rows = Traced(builder, values[2]), []
        step = functools.reduce(operator.mul, [x] * powers).value
        for i in map(_INDEX, range(LANES)):
            cell = _TracedArray(builder, builder.gep(data, [builder.extract_element(starts, i)]))
            own = Traced(builder, builder.extract_element(step, i))
            rows.append(horner([cell[j] for j in range((degree + 1) // powers)], own))
        columns = [Traced(builder, each) for each in _transposed(builder, rows)]
        results = [horner(columns[function::4], x) for function in range(4)]
        return context.make_tuple(builder, signature.return_type, results)

    def typer(_: Any, array: Any, starts: Any, x: Any) -> Any:
        return types.UniTuple(_vector, 4)(array, _vector, _vector), generate

    return intrinsic(typer)


_LEAST_EXPONENT = -600.0
_ROUNDER = 1.5 * 2.0**52 + 1023  # Adding it leaves round(x) + 1023 in the lowest bits.
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12))


@inlined
def exp(x: Vector) -> Vector:
    """e**x to 1e-14 for x < 709. It is 0 below -600, which keeps slow subnormals out of sums."""
    shifted = x * _LOG2_E + _ROUNDER
    whole = shifted - _ROUNDER
    r = x - whole * _LN2_HIGH - whole * _LN2_LOW
    r2, c = r * r, _TAYLOR
    r4 = r2 * r2  # Estrin's scheme has a shorter chain of dependence than Horner's.
    low = (c[0] + r * c[1]) + r2 * (c[2] + r * c[3])
    middle = (c[4] + r * c[5]) + r2 * (c[6] + r * c[7])
    high = (c[8] + r * c[9]) + r2 * (c[10] + r * c[11])
    value = (low + r4 * (middle + r4 * high)) * bits_left(shifted, 52)
    return where_greater(x, _LEAST_EXPONENT, value, 0.0)


_ATANH = tuple(2 / power for power in range(1, 21, 2))
_BITS_OF_WHOLE = 0x433 << 52  # of 2⁵², under which the bits of a float count in ones


@inlined
def log(x: Vector) -> Vector:
    """The logarithm of positive, normal numbers: x = 2ᵉ(1 + z)/(1 - z), with |z| < 0.18."""
    power = bits_and(x * math.sqrt(2), 0x7FF << 52)
    e = bits_or(bits_right(power, 52), _BITS_OF_WHOLE) - (2.0**52 + 1023)
    z = (x - power) / (x + power)
    z2, c = z * z, _ATANH
    z4 = z2 * z2
    z8 = z4 * z4
    low = (c[0] + z2 * c[1]) + z4 * (c[2] + z2 * c[3])
    high = (c[4] + z2 * c[5]) + z4 * (c[6] + z2 * c[7]) + z8 * (c[8] + z2 * c[9])
    return e * math.log(2) + z * (low + z8 * high)
