"""What a fit reads, and the memory that it works in.

A model's parameters are one vector: the effects of the absorbed groups, if the base has a factor
of many levels, and then its *coordinates*. Those are the log shape if there is one, the base's
other columns, and the candidates. The columns are kept orthonormal under `metric`, so that a
g-prior is a ridge, and no choice of units or near copies can spoil the Hessian.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.rows import TILE
from bayesift.kernels.simd import aligned_zeros


class Data(NamedTuple):
    """The rows, padded with some of count 0, and the prior. Threads share it."""

    kind: int  # the likelihood
    y: Floats
    counts: Floats  # what each row's log-likelihood is multiplied by
    pins: Floats  # by row, or empty: the precision of a normal d, in place of a likelihood
    offset: Floats  # d when all coefficients are 0
    metric: Floats  # sums to 1
    group: Ints  # by row
    mass: Floats  # of the metric, by group; empty if none is absorbed
    levels: Floats  # the distinct arguments of `saturated`, and below them their counts
    lead: int  # 1 if there is a shape, whose column is all 0
    base: Floats  # [coordinate, row]
    candidates: Floats  # [column, row]: of length 1, and orthogonal to the base
    tolerance: Floats  # by column: the length under which it depends on others
    start: Floats  # the base model's parameters
    precision: float  # of the candidates' prior; 0 if flat
    base_precision: float
    shape_prior: float  # the power of the shape's prior: 1, or 0 if it has none
    shape_unit: float  # That prior is Exponential(1) for √(shape_unit/shape).
    largest_log_shape: float  # A fit that passes it is exact, and counts as having no mode.


class Work(NamedTuple):
    """One thread's latest fit."""

    basis: Floats  # [coordinate, row]
    held: Ints  # the candidate columns, in the order of their coordinates
    triangle: Floats  # candidates[held[j]] = Σ triangle[j, i]·basis[len(base) + i]
    sizes: Ints  # how many columns are held, and whether their fit converged
    peak: Floats  # the log density at the latest mode
    parameters: Floats
    gradient: Floats
    step: Floats
    factor: Floats  # Cholesky's, of minus the Hessian with the groups eliminated
    group_weight: Floats  # minus the Hessian's diagonal, by group
    group_cross: Floats  # [coordinate, group]: minus the Hessian
    shape_weight: Floats  # minus its entry for the shape
    d: Floats  # by row, as are the rest
    slope: Floats
    weight: Floats
    cross: Floats
    spare: Floats

    @classmethod
    def of(cls, data: Data, max_columns: int) -> Self:
        """Room for models of at most so many candidate columns."""
        size, groups, rows = len(data.base) + max_columns + TILE, len(data.mass), len(data.y)
        basis = aligned_zeros(size, rows)
        basis[: len(data.base)] = data.base
        parameters, gradient, step = np.zeros((3, groups + size))
        return cls(
            basis,
            np.zeros(max_columns, np.int64),
            np.zeros((max_columns, max_columns)),
            np.zeros(2, np.int64),
            np.zeros(1),
            parameters,
            gradient,
            step,
            np.zeros((size, size)),
            np.zeros(groups),
            np.zeros((size, groups)),
            np.zeros(1),
            *aligned_zeros(5, rows),
        )
