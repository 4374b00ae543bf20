"""Look up four functions of a model's size and fit at once.

The argument is x = 1 + max(Q - knee, 0), with Q the model's Wald statistic. The exponent and the
first bits of x number a cell directly, so no logarithm is taken. Each cell holds a polynomial in
the distance from its centre.
"""

from typing import NamedTuple

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined
from bayesift.kernels.simd import (
    Vector,
    bits_and,
    bits_or,
    bits_right,
    float_bits,
    lane,
    load_four,
    maximum,
    minimum,
    polynomials,
    splat,
)

DEGREE, FUNCTIONS = 7, 4
_CELL = (DEGREE + 1) * FUNCTIONS
_BITS_OF_ONE = 1023 << 52
_WHOLE = 2.0**52  # From here up, the low bits of a float count in ones.
_evaluate = polynomials(DEGREE)


class Table(NamedTuple):
    """Piecewise polynomials by number of columns. The last row, for larger models, is -inf."""

    coefficients: Floats  # [columns, cell, power, function]
    knee: Floats  # by columns: the Q under which the functions are constant
    shift: int  # 52 - log2(cells an octave)
    reach: float  # the largest x


@inlined
def _locate(table: Table, excess: Vector) -> tuple[Vector, Vector]:
    """x, and its distance from the centre of its cell, from Q - knee."""
    x = minimum(maximum(excess, 0.0) + 1.0, table.reach)
    return x, x - bits_or(bits_and(x, -1 << table.shift), 1 << (table.shift - 1))


@inlined
def look_up_each(table: Table, rows: Vector, excess: Vector) -> tuple[Vector, ...]:
    """Each function for a model in each lane, from its row of the table and its Q - knee."""
    x, distance = _locate(table, excess)
    first = _WHOLE + (_BITS_OF_ONE >> table.shift)
    cells = bits_or(bits_right(x, table.shift), float_bits(_WHOLE)) - first
    starts = (rows * float(table.coefficients.shape[1]) + cells) * float(_CELL)
    values: tuple[Vector, ...] = _evaluate(table.coefficients, starts, distance)
    return values


@inlined
def look_up(table: Table, columns: int, wald: float) -> Vector:
    """The functions for one model, as the first lanes of a vector."""
    row = min(columns, len(table.knee) - 1)
    x, distance = _locate(table, splat(wald - table.knee[row]))
    cell = (float_bits(lane(x, 0)) - _BITS_OF_ONE) >> table.shift
    at = (row * table.coefficients.shape[1] + cell) * _CELL
    value = load_four(table.coefficients, at + DEGREE * FUNCTIONS)
    for power in range(DEGREE - 1, -1, -1):
        value = value * distance + load_four(table.coefficients, at + power * FUNCTIONS)
    return value
