"""Two ways to get a model's log weight, -E[s], E[s²] and E[s·σ²] from its size and RSS.

Each reads one flat array. Values that depend on the size lie side by side, since the threads of a
warp hold models of neighbouring sizes and nearly equal fit, and so share cache lines.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.cuda.arithmetic import (
    BITS_OF_ONE,
    LOG_TABLE,
    from_bits,
    log,
    reciprocal,
    to_bits,
)
from bayesift.kernels.cuda.jit import on_device
from bayesift.kernels.table import DEGREE, FUNCTIONS, Table

SIZES = 64
_LOG_WEIGHT = len(LOG_TABLE)
_VARIANCE, _CONSTANTS = _LOG_WEIGHT + SIZES, _LOG_WEIGHT + 2 * SIZES
_CELL = (DEGREE + 1) * FUNCTIONS * SIZES

Scores = tuple[float, float, float, float]
Scorer = Callable[[Floats, int, float], Scores]


class Formula(NamedTuple):
    """A scorer and the array that it reads. The log weight lacks each term's own log odds."""

    is_tabulated: bool  # A pickled scorer would be a new function, and be compiled again.
    packed: Floats
    unit: float = 1.0  # of the coefficients, in the scorer's moments and all sums of them

    @property
    def scorer(self) -> Scorer:
        """The function that reads `packed`."""
        return _tabulated if self.is_tabulated else _power_law


def _by_size(table: Table, log_prior: Floats) -> tuple[Floats, Floats]:
    """The coefficients and knees, with the row for impossible models repeated up to SIZES."""
    rows = np.minimum(np.arange(SIZES), len(table.knee) - 1)
    coefficients = table.coefficients[rows] * [1, -1, 1, 1]
    coefficients[:, :, 0, 0] += log_prior[:, None]
    return coefficients, table.knee[rows]


def pack_power_law(table: Table, log_prior: Floats, exponent: float) -> Formula:
    """For a prior with one s, under which B is a power of x = RSS + (1 - s)/s and σ² a multiple.

    Such are the g-prior and the criteria. The factors are read from the table at RSS = 1.
    With -s as the unit, y's row of the sums equals the constant's, and is computed only once.
    """
    coefficients, _ = _by_size(table, log_prior)
    distance = -(2.0 ** (table.shift - 53))
    log_weight, first, _, variance = (distance ** np.arange(DEGREE + 1) @ coefficients[:, 0]).T
    s = -first[1]
    by_size = [log_weight + exponent * math.log(s), variance / s]
    return Formula(False, np.concatenate([LOG_TABLE, *by_size, [exponent, 1 / s - 1]]), -s)


@on_device
def _power_law(packed: Floats, size: int, rss: float) -> Scores:
    """The scores in closed form."""
    exponent, x = packed[_CONSTANTS], packed[_CONSTANTS + 1] + rss
    log_weight = packed[np.uint64(_LOG_WEIGHT + size)] + exponent * log(x, packed)
    return log_weight, 1.0, 1.0, packed[np.uint64(_VARIANCE + size)] * x


def pack_table(table: Table, log_prior: Floats, degrees: float) -> Formula:
    """For any prior: a row of constants, the knees, then [cell, power, function, size]."""
    coefficients, knee = _by_size(table, log_prior)
    constants = np.pad([degrees, table.reach, table.shift], (0, SIZES - 3))
    by_cell = np.moveaxis(coefficients, 0, -1).ravel()
    return Formula(True, np.concatenate([constants, knee, by_cell]))


@on_device
def _tabulated(packed: Floats, size: int, rss: float) -> Scores:
    """The scores as `bayesift.kernels.table` finds them."""
    degrees, reach, shift = packed[0], packed[1], np.int64(packed[2])
    excess = degrees * reciprocal(rss) - degrees - packed[np.uint64(SIZES + size)]
    x = min(max(excess, 0.0) + 1.0, reach)
    cell = (to_bits(x) - BITS_OF_ONE) >> shift
    distance = x - from_bits(BITS_OF_ONE + ((2 * cell + 1) << (shift - 1)))
    at = 2 * SIZES + cell * _CELL + size
    return (
        _polynomial(packed, at, distance),
        _polynomial(packed, at + SIZES, distance),
        _polynomial(packed, at + 2 * SIZES, distance),
        _polynomial(packed, at + 3 * SIZES, distance),
    )


@on_device
def _polynomial(packed: Floats, at: np.int64, distance: float) -> float:
    value = packed[np.uint64(at + DEGREE * FUNCTIONS * SIZES)]
    for power in range(DEGREE - 1, -1, -1):
        value = value * distance + packed[np.uint64(at + power * FUNCTIONS * SIZES)]
    return value
