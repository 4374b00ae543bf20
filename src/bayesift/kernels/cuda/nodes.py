"""The recurrences of `bayesift.kernels.levels`, for one node of the tree at a time.

A *node* is its prior log odds, its random draw, and the lower triangle of the cross-products A.
Its *sums* are V and the lower triangle of M = Σ w E[(1, β)(1, β)'], which holds the mass, T and U.
Triangles are packed by rows, so to leave the last column out is to ignore the end of an array.
"""

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.cuda.arithmetic import reciprocal
from bayesift.kernels.cuda.jit import on_device

LOG_ODDS, DRAW, A = 0, 1, 2
V, M = 0, 1


def node_length(columns: int) -> int:
    """How many numbers a node with so many undecided columns holds."""
    return A + (columns + 1) * (columns + 2) // 2


def sums_length(columns: int) -> int:
    """How many numbers its sums hold."""
    return M + (columns + 2) * (columns + 3) // 2


@on_device
def _at(start: int, i: int, j: int) -> np.uint32:
    """The place of entry j <= i of a triangle. An unsigned index needs no check for wrapping."""
    return np.uint32(start + (i * (i + 1) >> 1) + j)


@on_device
def take_in(k: int, node: Floats, child: Floats, terms: Floats) -> None:
    """Make the child that holds the last column, k. It may overwrite the node: row k survives."""
    child[LOG_ODDS] = node[LOG_ODDS] + terms[k, LOG_ODDS]
    child[DRAW] = node[DRAW] + terms[k, DRAW]
    inverse = reciprocal(node[_at(A, k, k)])
    for i in range(k):
        l = node[_at(A, k, i)] * inverse
        for j in range(i + 1):
            child[_at(A, i, j)] = node[_at(A, i, j)] - l * node[_at(A, k, j)]


@on_device
def lift(k: int, node: Floats, below: Floats, sums: Floats) -> None:
    """Add column k's row of M to a node's sums, from those of the child that holds it."""
    inverse = reciprocal(node[_at(A, k, k)])
    square = below[V] * inverse
    for i in range(k + 1):
        product = -0.0
        for j in range(1, k + 1):
            product += below[_at(M, max(i, j), min(i, j))] * (node[_at(A, k, j - 1)] * inverse)
        sums[_at(M, k + 1, i)] -= product
        if i > 0:
            square += product * (node[_at(A, k, i - 1)] * inverse)
    sums[_at(M, k + 1, k + 1)] += square


@on_device
def add(count: int, source: Floats, target: Floats) -> None:
    """Add the first numbers of one array to those of another."""
    for i in range(count):
        target[np.uint32(i)] += source[np.uint32(i)]


@on_device
def copy(count: int, source: Floats, target: Floats) -> None:
    """Copy the first numbers of one array to another."""
    for i in range(count):
        target[np.uint32(i)] = source[np.uint32(i)]


@on_device
def clear(count: int, numbers: Floats) -> None:
    """Start some sums. Adding to -0, unlike adding to 0, is an operation that compilers drop."""
    for i in range(count):
        numbers[np.uint32(i)] = -0.0
