"""An orthonormal basis for a changing set of columns, with the response's fit on it.

Columns enter by Gram-Schmidt, repeated while it cancels digits, and leave by Givens rotations.
Neither forms a cross-product, so the condition number is never squared.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import routine
from bayesift.kernels.vectors import add_multiple, dot, rotate

# A residual whose squared length falls under this share is no longer orthogonal to the basis.
_CANCELLATION = 0.1


class Basis(NamedTuple):
    """The QR factorisation of the columns held[:size[0]] of the data."""

    data: Floats  # one column a row, each of length 1; the response is the last
    tolerance: Floats  # the residual length under which each column is dependent
    held: Ints
    size: Ints
    vectors: Floats  # Q, one vector a row
    triangle: Floats  # R, one column a row
    fit: Floats  # Q'y
    residual: Floats  # y - QQ'y

    @classmethod
    def empty(cls, factor: Floats, tolerance: Floats, room: int) -> Self:
        """A basis with room for so many columns of a reduction's factor, which it shares."""
        data = np.ascontiguousarray(factor.T)
        held, size = np.zeros(room, np.int64), np.zeros(1, np.int64)
        vectors, triangle = np.zeros((room, len(factor))), np.zeros((room, room))
        return cls(data, tolerance, held, size, vectors, triangle, np.zeros(room), data[-1].copy())


@routine
def _copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@routine
def clear(basis: Basis) -> None:
    """Hold no columns, and so forget all rounding errors."""
    basis.size[0] = 0
    _copy(basis.residual, basis.data[-1])


@routine
def append(basis: Basis, column: int) -> bool:
    """Add a column, unless it depends on those held. There must be room for it."""
    k = basis.size[0]
    vector, coordinates = basis.vectors[k], basis.triangle[k]
    _copy(vector, basis.data[column])
    for i in range(k):
        coordinates[i] = 0.0
    before = 1.0
    while True:
        for i in range(k):
            share = dot(basis.vectors[i], vector)
            coordinates[i] += share
            add_multiple(vector, -share, basis.vectors[i])
        square = dot(vector, vector)
        if not square > basis.tolerance[column] ** 2:
            return False
        if square > _CANCELLATION * before:
            break
        before = square
    coordinates[k] = math.sqrt(square)
    inverse = 1 / coordinates[k]
    for i in range(len(vector)):
        vector[i] *= inverse
    basis.fit[k] = dot(vector, basis.residual)
    add_multiple(basis.residual, -basis.fit[k], vector)
    basis.held[k] = column
    basis.size[0] = k + 1
    return True


@routine
def remove(basis: Basis, place: int) -> None:
    """Remove the column held[place]. Those after it move up."""
    last, triangle, fit = basis.size[0] - 1, basis.triangle, basis.fit
    for j in range(place, last):
        a, b = triangle[j + 1, j], triangle[j + 1, j + 1]
        length = math.sqrt(a * a + b * b)
        cosine, sine = a / length, b / length
        for i in range(j + 1, last + 1):
            a, b = triangle[i, j], triangle[i, j + 1]
            triangle[i, j], triangle[i, j + 1] = cosine * a + sine * b, cosine * b - sine * a
        for i in range(j + 1):
            triangle[j, i] = triangle[j + 1, i]
        a, b = fit[j], fit[j + 1]
        fit[j], fit[j + 1] = cosine * a + sine * b, cosine * b - sine * a
        rotate(basis.vectors[j], basis.vectors[j + 1], cosine, sine)
        basis.held[j] = basis.held[j + 1]
    add_multiple(basis.residual, fit[last], basis.vectors[last])
    basis.size[0] = last
