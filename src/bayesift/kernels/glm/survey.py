"""Look at the latest fit's posterior along its axes.

Laplace's normal is mode + Σ z·axis, for independent standard z. An axis *moves* a row by what it
adds to the row's linear predictor.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.glm.density import log_density, predict, sum_by_group
from bayesift.kernels.glm.rows import dot
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import separate
from bayesift.kernels.simd import aligned_zeros

KNOTS = 40  # the most on either side of the mode
LOOSE = 3.0  # A row with a larger sd is held by little but the prior.


class Survey(NamedTuple):
    """Working memory."""

    origin: Floats  # the parameters that a line runs through
    pull: Floats  # a linear function of the parameters
    reach: Floats  # by bent axis: the sd of the row that it was chosen for, doubled for the probit
    mean: Floats  # by bent axis: of its z
    sd: Floats
    knots: Floats  # z, the log density and its slope
    zeros: Floats  # by row, as are the rest
    move: Floats
    variance: Floats  # what the axes that are not bent give the linear predictor
    third: Floats  # the third derivative of the log-likelihood
    rise: Floats  # the most that any long tail moves the linear predictor up
    fall: Floats

    @classmethod
    def of(cls, work: Work) -> Self:
        """Room to survey any fit in `work`."""
        origin, pull = np.zeros((2, len(work.parameters)))
        reach, mean, sd = np.zeros((3, len(work.factor)))
        knots = np.zeros((2 * KNOTS + 1, 3))
        return cls(origin, pull, reach, mean, sd, knots, *aligned_zeros(6, len(work.d)))


@separate
def along(data: Data, work: Work, origin: Floats, axis: Floats, z: float) -> tuple[float, float]:
    """The log density at origin + z·axis, and its slope. `work` is left there."""
    for i in range(len(axis)):
        work.parameters[i] = origin[i] + z * axis[i]
    value = log_density(data, work, len(axis) - len(data.mass), True)
    return value, inner(work.gradient, axis)


@separate
def inner(function: Floats, axis: Floats) -> float:
    """How far an axis moves a linear function of the parameters."""
    result = 0.0
    for i in range(len(axis)):
        result += function[i] * axis[i]
    return result


@separate
def move_rows(data: Data, work: Work, survey: Survey, axis: Floats) -> None:
    """Fill survey.move."""
    predict(data, work, survey.zeros, axis, survey.move, 0, len(survey.move))


@separate
def combine_rows(data: Data, work: Work, weights: Floats, out: Floats) -> None:
    """Make `out` the function that sums the rows' linear predictors with these weights."""
    groups = len(data.mass)
    sum_by_group(data, weights, out)
    for j in range(len(out) - groups):
        out[groups + j] = dot(weights, work.basis[j], 0, len(weights))
