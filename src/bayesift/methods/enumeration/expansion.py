"""Fit the polynomials of `kernels.expansion` to a table, and check them against it."""

import math

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from bayesift.arrays import Bools, Floats
from bayesift.evidence.tabulate import interpolate
from bayesift.kernels import expansion as layout
from bayesift.kernels.expansion import CELLS, DEGREE, POWER, SHRINKAGE_DEGREE, Expansion
from bayesift.kernels.simd import MOST_LANES, aligned_zeros
from bayesift.kernels.stack import Tree
from bayesift.kernels.table import Table
from bayesift.kernels.tile import TILE_TERMS

_LONGEST_STEP, _MOST_FALL = 0.055, 11.0  # from one cell to the next, in log RSS and in log B
_WIDTHS = (6, 5, 4, 2, 1, 0.5)  # to try, in such steps
_TOLERANCE = 5e-10

# With more points than coefficients, the residuals measure the error. It peaks at the ends.
_POINTS = chebyshev.chebpts2(DEGREE + 4)
_POWERS = polynomial.polyvander(_POINTS, DEGREE)
_FITS = {degree: np.linalg.pinv(_POWERS[:, : degree + 1]) for degree in (DEGREE, SHRINKAGE_DEGREE)}


def expand(tree: Tree, table: Table) -> Expansion:
    """Cells from the least RSS up, where the weight is. One that no width suits holds nothing."""
    nu, sizes = tree.degrees, len(table.knee) - 1
    least = np.clip(max(tree.factor[0, 0] ** 2, nu / (nu + table.reach - 1)), 1e-12, 1 - 1e-6)
    step, lower = min(_LONGEST_STEP, 2 * _MOST_FALL / nu), np.full(CELLS + 1, np.inf)
    upper = least * np.exp(np.arange(1, CELLS + 1) * min(step, -math.log(least) / CELLS))
    rows = np.zeros((CELLS, sizes + TILE_TERMS + MOST_LANES, layout.ROW))
    cells, level = np.arange(CELLS), np.zeros(CELLS + 1)
    for width in _WIDTHS:
        if len(cells):
            start = np.maximum(upper[cells] * np.exp(-width * step), least)
            rows[cells, :sizes], level[cells], is_accurate = _fit(nu, table, start, upper[cells])
            lower[cells[is_accurate]], cells = start[is_accurate], cells[~is_accurate]
    rows[..., layout.MIDDLE] = rows[:, :1, layout.MIDDLE]
    is_fixed = bool(np.ptp(table.coefficients[:sizes, :, 0, 1:3], axis=1).max() < 1e-13)
    coefficients = aligned_zeros(CELLS, sizes + TILE_TERMS, layout.ROW, MOST_LANES)
    by_lane = np.arange(sizes + TILE_TERMS)[:, None] + np.bitwise_count(np.arange(MOST_LANES))
    coefficients[:] = rows[:, by_lane].swapaxes(2, 3)
    return Expansion(coefficients, level, lower, upper, is_fixed)


def _fit(
    degrees: float, table: Table, lower: Floats, upper: Floats
) -> tuple[Floats, Floats, Bools]:
    """Cells by columns by coefficients; and each cell's level, and whether it is accurate."""
    middle, half = (upper + lower)[:, None] / 2, (upper - lower)[:, None] / 2
    rss, columns = np.broadcast_arrays(
        (middle + half * _POINTS)[:, None], np.arange(len(table.knee) - 1)[:, None]
    )
    values = interpolate(table, columns.ravel(), degrees / rss.ravel() - degrees)
    log_b, first, second, variance = np.ascontiguousarray(values).reshape(4, *rss.shape)
    level = log_b.max(axis=(1, 2), keepdims=True)
    root, parts, fitted = np.exp((log_b - level) / POWER), [], []
    for exact, degree in ((root, DEGREE), (first, SHRINKAGE_DEGREE), (second, SHRINKAGE_DEGREE)):
        parts.append((exact - exact[..., :1]) @ _FITS[degree].T)
        parts[-1][..., 0] += exact[..., 0]
        fitted.append(parts[-1] @ _POWERS[:, : degree + 1].T)
    shape = fitted[1] - (1 - rss) * fitted[2]
    spread = variance[..., :1] / np.where(shape[..., :1] > 0, shape[..., :1], 1.0)
    exact = np.array([root, first, second, variance])
    errors = np.abs([*fitted, spread * shape] - exact)
    errors[0] *= POWER
    is_accurate = errors <= (_TOLERANCE + 2e-13 * np.abs(level)) * exact  # A large log B rounds.
    root, first, second = (each / half[..., None] ** np.arange(each.shape[2]) for each in parts)
    rows = np.concatenate([spread, middle[..., None] + 0 * spread, root, -first, second], axis=2)
    return rows, level.ravel(), is_accurate.all(axis=(0, 2, 3))
