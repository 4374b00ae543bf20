"""What a fit reads, and the memory that it works in.

A model's parameters are one vector: the effects of the absorbed groups, if the base has a factor
of many levels, and then its *coordinates*. Those are the family's extras, the base's other
columns, and the candidates. The columns are kept orthonormal under `metric`, so that a g-prior is
a ridge, and no choice of units or near copies can spoil the Hessian.

A row may have m linear predictors. Arrays of predictors and their terms then hold m blocks of rows,
and each column has m coordinates: coordinate j is the column basis[j // m] in the block j % m.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.objective import (
    Compiled,
    Coupling,
    Evaluation,
    Normaliser,
    Objective,
    Observed,
    Products,
)
from bayesift.kernels.glm.rows import CHUNK, TILE
from bayesift.kernels.simd import aligned_zeros


class Data(NamedTuple):
    """The rows and the prior. Threads share it."""

    observed: Observed
    pins: Floats  # by row, or empty: the precision of a normal predictor in place of a likelihood
    offset: Floats  # the predictor when all coefficients are 0
    metric: Floats  # sums to 1
    group: Ints  # by row
    mass: Floats  # of the metric, by group; empty if none is absorbed
    extras: int  # how many; their columns are all 0
    base: Floats  # [coordinate, row]
    candidates: Floats  # [column, row]: of length 1, and orthogonal to the base
    tolerance: Floats  # by column: the length under which it depends on others
    start: Floats  # the base model's parameters
    precision: float  # of the candidates' prior; 0 if flat
    base_precision: float
    predictors: int = 1  # m. Only `base` repeats its columns so often.


def new_evaluation(
    observed: Observed, extras: Floats, gradient: Floats, predictors: int = 1
) -> Evaluation:
    """Room to evaluate a likelihood at the extras that an array holds."""
    count, rows = len(extras), predictors * len(observed.counts)
    predictor, value, slope, weight = aligned_zeros(4, rows)
    slopes, cross = aligned_zeros(2, count, rows)
    by_extra = gradient, np.zeros((count, count)), np.zeros(observed.levels.shape[1])
    return Evaluation(observed, predictor, extras, value, slope, weight, slopes, cross, *by_extra)


class Work(NamedTuple):
    """One thread's latest fit."""

    at: Evaluation
    objective: Objective
    normaliser: Normaliser
    coupling: Coupling
    coupled_products: Products
    coupled_metric: Coupling
    chunk: int  # how many rows the objective is given at a time
    basis: Floats  # [coordinate, row]
    held: Ints  # the candidate columns, in the order of their coordinates
    triangle: Floats  # candidates[held[j]] = Σ triangle[j, i]·basis[len(base) + i]
    sizes: Ints  # how many columns are held, and whether their fit converged
    peak: Floats  # the log density at the latest mode
    factor: Floats  # Cholesky's, of minus the Hessian with the groups eliminated
    products: Floats  # room for the Hessian of one pair of predictors
    group_weight: Floats  # minus the Hessian's diagonal, by group
    group_cross: Floats  # [coordinate, group]: minus the Hessian
    parameters: Floats
    gradient: Floats
    step: Floats
    ones: Floats  # by row, as is the last
    spare: Floats

    @classmethod
    def of(cls, data: Data, compiled: Compiled, max_columns: int) -> Self:
        """Room for models of at most so many candidate columns."""
        size, groups, rows = len(data.base) + max_columns + TILE, len(data.mass), len(data.offset)
        m, by_row = data.predictors, aligned_zeros(2, rows)
        basis = aligned_zeros((size - TILE) // m + TILE, rows // m)
        basis[: len(data.base) // m], by_row[0] = data.base[::m], 1.0
        by_parameter = np.zeros((3, groups + size))
        extras, gradient = by_parameter[:2, groups : groups + data.extras]
        at = new_evaluation(data.observed, extras, gradient, m)
        return cls(
            at,
            *(functions := compiled.bind(at)),
            compiled.bind_products(functions[2], size),
            compiled.bind_metric(data),
            rows if compiled.coupling else CHUNK,
            basis,
            np.zeros(max_columns, np.int64),
            np.zeros((max_columns, max_columns)),
            np.zeros(2, np.int64),
            np.zeros(1),
            np.zeros((size, size)),
            np.zeros((len(basis) * (m > 1), len(basis))),
            np.zeros(groups),
            np.zeros((size, groups)),
            *by_parameter,
            *by_row,
        )
