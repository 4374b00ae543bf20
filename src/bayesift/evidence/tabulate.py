"""Tabulate smooth functions of a model's size and Wald statistic, with a checked error.

The functions may be integrals, which are dear. So they are first interpolated on a few adaptive
Chebyshev panels in log x, and the many small cells that kernels read are filled from those.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from bayesift.arrays import Floats, Ints
from bayesift.kernels.simd import aligned_zeros
from bayesift.kernels.table import DEGREE, FUNCTIONS, Table

# From numbers of columns and Wald statistics to rows of: log B, then three positive functions.
Functions = Callable[[Floats, Floats], Floats]

_PANEL_NODES = chebyshev.chebpts1(24)
_PANEL_FIT = np.linalg.inv(chebyshev.chebvander(_PANEL_NODES, len(_PANEL_NODES) - 1))
_CELL_NODES = chebyshev.chebpts1(DEGREE + 1)
_CELL_FIT = np.linalg.inv(polynomial.polyvander(_CELL_NODES, DEGREE))
_WIDEST_PANEL, _NARROWEST_PANEL = 4.0, 1 / 64
_BATCH = 4096


def octaves_for(largest_wald: float) -> int:
    """How many a table spans. Nothing else in it depends on the largest Wald statistic."""
    return max(math.ceil(math.log2(1 + largest_wald) + 1e-6), 1)


def tabulate(functions: Functions, knee: Floats, largest_wald: float) -> Table:
    """The table for 0 to len(knee) - 1 columns, good to about 1e-10 plus the values' rounding."""
    octaves = octaves_for(largest_wald)
    panels = _fit_panels(functions, knee, octaves * math.log(2))
    for bits in range(3, 9):
        coefficients, is_accurate = _fill_cells(panels, len(knee), octaves, 2**bits)
        if is_accurate:
            break
    return Table(coefficients, np.append(knee, 0.0), 52 - bits, math.nextafter(2.0**octaves, 0))


def interpolate(table: Table, columns: Ints, wald: Floats) -> Floats:
    """The kernels' `look_up` for many models: functions by models."""
    rows, cells = np.minimum(columns, len(table.knee) - 1), table.coefficients.shape[1]
    x = np.clip(wald - table.knee[rows] + 1, 1, table.reach)
    codes = x.view(np.int64) >> table.shift
    distance = x - ((2 * codes + 1) << (table.shift - 1)).view(float)
    places = rows * cells + codes - (1023 << (52 - table.shift))
    series = table.coefficients.reshape(-1, DEGREE + 1, FUNCTIONS).transpose(1, 0, 2).copy()
    values, distance = (
        series[DEGREE].take(places, axis=0),
        np.repeat(distance[:, None], FUNCTIONS, 1),
    )
    for power in range(DEGREE - 1, -1, -1):
        values *= distance
        values += series[power].take(places, axis=0)
    return values.T


def _tolerance(values: Floats, digits: int) -> Floats:
    """Absolute for log B, relative for the rest. Axis -2 runs over neighbouring points."""
    size = np.abs(values).max(axis=-2)
    rounding = 1e-13 * size[..., :1]
    tolerance = (10.0**-digits + rounding) * size + 1e-300
    tolerance[..., :1] = 10.0**-digits + rounding
    return np.asarray(tolerance)


@dataclass(frozen=True)
class _Panels:
    columns: Ints
    ends: Floats  # [panel, 2], in log x
    series: Floats  # [panel, power, function]

    def evaluate(self, columns: int, x: Floats) -> Floats:
        own = np.flatnonzero(self.columns == columns)
        own = own[np.argsort(self.ends[own, 0])]
        panel = own[np.searchsorted(self.ends[own[1:], 0], np.log(x))]
        low, high = self.ends[panel].T
        basis = chebyshev.chebvander(
            (2 * np.log(x) - low - high) / (high - low), len(_PANEL_NODES) - 1
        )
        values = np.empty((len(x), FUNCTIONS))
        for each in own:
            values[panel == each] = basis[panel == each] @ self.series[each]
        return values


def _fit_panels(functions: Functions, knee: Floats, reach: float) -> _Panels:
    edges = np.linspace(0, reach, math.ceil(reach / _WIDEST_PANEL) + 1)
    columns = np.repeat(np.arange(len(knee)), len(edges) - 1)
    ends = np.tile(np.column_stack([edges[:-1], edges[1:]]), (len(knee), 1))
    done = []
    while len(columns):
        middle, half = ends.mean(axis=1, keepdims=True), np.diff(ends) / 2
        wald = (np.expm1(middle + half * _PANEL_NODES) + knee[columns, None]).ravel()
        sizes = np.repeat(columns * 1.0, len(_PANEL_NODES))
        batches = [slice(start, start + _BATCH) for start in range(0, len(wald), _BATCH)]
        values = np.concatenate([functions(sizes[batch], wald[batch]) for batch in batches])
        values = values.reshape(len(columns), len(_PANEL_NODES), FUNCTIONS)
        series = _PANEL_FIT @ values
        good = (np.abs(series[:, -2:]).sum(axis=1) <= _tolerance(values, 11)).all(axis=1)
        good |= 2 * half[:, 0] < _NARROWEST_PANEL
        done.append((columns[good], ends[good], series[good]))
        columns = np.repeat(columns[~good], 2)
        ends = np.column_stack([ends[:, :1], middle, middle, ends[:, 1:]])[~good].reshape(-1, 2)
    return _Panels(*map(np.concatenate, zip(*done, strict=True)))


def _fill_cells(panels: _Panels, rows: int, octaves: int, cells: int) -> tuple[Floats, bool]:
    """The coefficients, and whether they are accurate at the cells' ends, where error peaks."""
    octave = np.repeat(2.0 ** np.arange(octaves), cells)[:, None]
    half = octave / (2 * cells)
    centre = octave + half * np.tile(np.arange(1, 2 * cells, 2), octaves)[:, None]
    x = centre + half * np.append(_CELL_NODES, 1.0)
    coefficients = aligned_zeros(rows + 1, len(x), DEGREE + 1, FUNCTIONS)
    coefficients[rows, :, 0, 0] = -np.inf
    is_accurate = True
    for columns in range(rows):
        values = panels.evaluate(columns, x.ravel()).reshape(*x.shape, FUNCTIONS)
        powers = _CELL_FIT @ (values[:, :-1] - values[:, :1])
        powers[:, 0] += values[:, 0]
        error = np.abs(powers.sum(axis=1) - values[:, -1])
        is_accurate &= bool(np.all(error <= _tolerance(values, 10)))
        coefficients[columns] = powers / (half ** np.arange(DEGREE + 1))[:, :, None]
    return coefficients, is_accurate
