"""Lower bounds on the RSS of every model below a node.

Let A and r be the cross-products of the undecided columns with themselves and with y, given the
included ones, C = A⁻¹, and b = C r. A model that leaves column j out has

    RSS ≥ least + b[j]² / C[j, j].

Let E be diagonal with A - E positive semidefinite. The RSS at coefficients x is a convex function
plus x'Ex, and the convex part lies above its tangent at any point β. Minimising over x, the model
that takes the columns T has

    RSS ≥ y'y - β'(A - E)β - Σ_T u[j]² / E[j],    u = r - (A - E)β.

Every β gives a true bound. With β = b the costs of dropping columns add up, and with β = 0 the
gains of taking them do. The tightest β lies between, and solves a problem like the lasso.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.simd import LANES, load, splat, store, total

_MOST_INFLATION = 1e10  # of a column's variance; beyond it, C has too few digits
_MARGIN = 1e-5  # by which E is shrunk, for the rounding error of C
SLACK = 1e-8  # of the sums of squares that a bound is a difference of, likewise
_MOST_SWEEPS, _SETTLED = 12, 0.1
_PIVOT = 1.7  # Longer pivots favour the later columns; this did best on trial data.


class Relaxation(NamedTuple):
    """Memory for one node. Entry j is for the factor's column j + 1, and rows end in zeros."""

    columns: Floats  # U, with A = U U'
    inverse: Floats  # U⁻¹
    correlation: Floats  # of C, lower triangle
    residual: Floats  # of y at β, in the coordinates of U
    precision: Floats  # 1 / C[j, j]
    diagonal: Floats  # E
    squares: Floats  # the diagonal of A
    point: Floats  # β
    price: Floats  # the fall in RSS at which a column pays for itself
    drop: Floats  # b² / C[j, j]
    gain: Floats  # u² / E


def new_relaxation(columns: int) -> Relaxation:
    """Memory for one thread."""
    side = columns + -columns % LANES
    return Relaxation(*np.zeros((3, side, side)), *np.zeros((8, side)))


@routine
def invert(work: Relaxation, factor: Floats, count: int) -> int:
    """Find the cost of dropping each column. Returns -1, or a column that is nearly dependent."""
    columns, inverse, side = work.columns, work.inverse, len(work.columns)
    end = count + -count % LANES
    for i in range(count - 1, -1, -1):
        if factor[i + 1, i + 1] ** 2 * _MOST_INFLATION < 1.0:
            return i
        start, scale = i - i % LANES, 1.0 / factor[i + 1, i + 1]
        store(columns, i * side + end - LANES, splat(0.0))
        for j in range(i, count):
            columns[i, j] = factor[i + 1, j + 1]
        for n in range(start, end, LANES):
            sums = splat(0.0)
            for k in range(i + 1, min(n + LANES, count)):
                sums = sums - columns[i, k] * load(inverse, k * side + n)
            store(inverse, i * side + n, sums * scale)
        inverse[i, i] = scale
    for n in range(0, end, LANES):
        estimate, variance = splat(0.0), splat(0.0)
        for i in range(min(n + LANES, count)):
            entries = load(inverse, i * side + n)
            estimate, variance = estimate + factor[0, i + 1] * entries, variance + entries * entries
        store(work.precision, n, 1.0 / variance)
        store(work.drop, n, estimate * estimate / variance)
    for j in range(count):
        if not work.precision[j] * _MOST_INFLATION > 1.0:
            return j
    return -1


@routine
def find_diagonal(work: Relaxation, count: int) -> None:
    """Find E = D⁻¹, by building the Cholesky factor of D - C.

    Any positive pivots will do, since they define D. A pivot about as long as the rest of its
    column adds least to the trace.
    """
    inverse, matrix, scale, side = work.inverse, work.correlation, work.diagonal, len(work.inverse)
    for j in range(count):
        scale[j] = math.sqrt(work.precision[j])
    for j in range(count):
        for n in range(0, j + 1, LANES):
            sums = splat(0.0)
            for i in range(min(n + LANES, j + 1)):
                sums = sums + inverse[i, j] * load(inverse, i * side + n)
            store(matrix, j * side + n, sums * load(scale, n) * scale[j])
    for j in range(count - 1, -1, -1):
        square = 1e-30
        for k in range(j):
            square += matrix[j, k] * matrix[j, k]
        pivot = math.sqrt(square) * _PIVOT
        work.diagonal[j] = (1.0 - _MARGIN) * work.precision[j] / (matrix[j, j] + pivot)
        reciprocal = 1.0 / pivot
        for k in range(j):
            weight = matrix[j, k] * reciprocal
            for n in range(0, k + 1, LANES):
                at = k * side + n
                store(matrix, at, load(matrix, at) + weight * load(matrix, j * side + n))


@inlined
def _product(work: Relaxation, j: int, other: Floats, offset: int, count: int) -> float:
    """Of column j with the vector that starts at other[offset]."""
    sums = splat(0.0)
    for n in range(j - j % LANES, count, LANES):
        sums = sums + load(work.columns, j * len(work.columns) + n) * load(other, offset + n)
    return float(total(sums))


@routine
def find_point(work: Relaxation, factor: Floats, count: int) -> None:
    """Choose β by coordinate descent, so that no column gains more than its price needlessly."""
    residual, point, side = work.residual, work.point, len(work.columns)
    for j in range(count):
        residual[j], point[j] = factor[0, j + 1], 0.0
        work.squares[j] = _product(work, j, work.columns, j * side, count)
        work.gain[j] = math.sqrt(work.price[j] * work.diagonal[j])  # the |u| that pays the price
    for _ in range(_MOST_SWEEPS):
        is_settled = True
        for j in range(count - 1, -1, -1):
            square, limit = work.squares[j], work.gain[j]
            pull = _product(work, j, residual, 0, count) + square * point[j]
            if abs(pull) <= limit and point[j] == 0.0:
                continue
            excess = max(abs(pull) - limit, 0.0) / (square - work.diagonal[j])
            step = math.copysign(min(excess, abs(pull) / square), pull) - point[j]
            point[j] += step
            is_settled &= abs(step) * square < _SETTLED * limit
            for n in range(j - j % LANES, count, LANES):
                store(residual, n, load(residual, n) - step * load(work.columns, j * side + n))
        if is_settled:
            break


@routine
def find_gains(work: Relaxation, factor: Floats, count: int) -> float:
    """Fill in each column's gain at β. Returns the bound on the RSS before any gain."""
    added = subtracted = 0.0
    for j in range(count):
        own = work.diagonal[j] * work.point[j]
        u = _product(work, j, work.residual, 0, count) + own
        work.gain[j] = (1.0 + SLACK) * u * u / work.diagonal[j]
        added += factor[0, j + 1] ** 2 + own * work.point[j]
        subtracted += (factor[0, j + 1] - work.residual[j]) ** 2
    return float((1.0 - SLACK) * (factor[0, 0] ** 2 + added) - (1.0 + SLACK) * subtracted)
