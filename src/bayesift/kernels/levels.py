"""Decide a column by cross-products, for a node of the model tree in each lane.

A node holds the cross-products A of the undecided columns and y, given the included ones.
Column 0 is y, and columns are decided from the last. Leaving one out is therefore free.

Down, taking in column k:   l = A[k, :] / A[k, k],   A ← A - A[:, k] l'.
Up: with β[0] = -1 for y, β[k] = -l·β. So the weighted sums T = Σ w E[β] and U = Σ w E[ββ'] of a
subtree gain the row T[k] = -l·T, U[k, :] = -U l, U[k, k] = l'U l + V / A[k, k], where V is the
weighted sum of the multiplier of (X'X)⁻¹ in each model's covariance.

Half of all nodes have one column left and a quarter two, so both passes cost O(1) a model.

A node is its lower triangle, row by row. Its sums are V, the mass, and then each row of U with its
entry of T in front. So the sums of fewer columns are a prefix, and T is column -1 of U.
"""

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import LANES, Vector, load, splat, store

V, MASS = 0, LANES


@inlined
def entry(i: int, j: int) -> int:
    """Where a node has A[i, j], for j <= i."""
    return ((i * (i + 1) >> 1) + j) * LANES


@inlined
def summed(i: int, j: int) -> int:
    """Where the sums have U[i, j]. Those of k columns end at summed(k + 1, -1)."""
    return entry(i + 1, j + 2)


@separate
def take_in(source: Floats, target: Floats, k: int, takes: Vector) -> None:
    """Eliminate column k in the lanes where `takes` is 1. Row k is left with l and 1/A[k, k]."""
    row, at = entry(k, 0), 0
    inverse = takes / load(source, row + k * LANES)
    store(target, row + k * LANES, inverse)
    for i in range(k):
        a = load(source, row + i * LANES)
        store(target, row + i * LANES, a * inverse)
        for j in range(i + 1):
            store(target, at, load(source, at) - a * load(target, row + j * LANES))
            at += LANES


@separate
def lift(node: Floats, sums: Floats, k: int) -> None:
    """Add row k to the sums under a node that took column k in."""
    multipliers, row, at = entry(k, 0), summed(k, 0), summed(0, -1)
    first = splat(0.0)
    for i in range(k):
        l, product = load(node, multipliers + i * LANES), splat(0.0)
        first = first - l * load(sums, at)
        for j in range(i):  # U[i, j] stands for U[j, i] too.
            u = load(sums, at + (j + 1) * LANES)
            product = product - u * load(node, multipliers + j * LANES)
            store(sums, row + j * LANES, load(sums, row + j * LANES) - u * l)
        store(sums, row + i * LANES, product - l * load(sums, at + (i + 1) * LANES))
        at += (i + 2) * LANES
    square = load(sums, V) * load(node, multipliers + k * LANES)
    for i in range(k):
        square = square - load(node, multipliers + i * LANES) * load(sums, row + i * LANES)
    store(sums, row - LANES, first)
    store(sums, row + k * LANES, square)


@inlined
def fold(source: Floats, target: Floats, rest: int, k: int) -> None:
    """Add sums of k columns to those of the first `rest`."""
    shared = summed(rest + 1, -1)
    for at in range(0, shared, LANES):
        store(target, at, load(target, at) + load(source, at))
    for at in range(shared, summed(k + 1, -1), LANES):
        store(target, at, load(source, at))


@inlined
def clear(sums: Floats, start: int, k: int) -> None:
    """Make the sums of k columns 0, from an offset on."""
    for at in range(start, summed(k + 1, -1), LANES):
        store(sums, at, splat(0.0))
