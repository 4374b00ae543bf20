"""The predictors' columns on scales where linear relations and normal errors are plausible."""

from collections.abc import Sequence

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design.evaluation import has_step
from bayesift.design.schema import Schema

_POWERS = np.array([1, 1 / 3, 0])  # The cube root suits a gamma, and 0 stands for the logarithm.
_DECISIVE = 6.0  # the gain in log-likelihood for which a column is transformed
_NEIGHBOURS = 8
_MARGIN = 0.5  # sds past the largest value, beyond which a transform is not undone


class Features:
    """A matrix of features has a column of ones, and then those of each of the data's columns.

    A factor, or a number with two values, is discrete and has centred indicators. Any other column
    is continuous, and has one feature: its standardised power.
    """

    def __init__(self, schema: Schema, names: Sequence[str], values: Floats) -> None:
        """`values` has a column for each name, with NaN in the gaps."""
        self.levels: dict[int, Floats] = {}  # by discrete column
        self._shares: dict[int, Floats] = {}
        self._grids: dict[int, Floats] = {}  # the only values that some continuous columns take
        self._floor = np.full(len(names), -np.inf)
        computed = [each.expression for each in schema.variables() if each.expression.tree]
        in_functions = {name for each in computed for name in each.inputs}
        in_steps = {
            n for each in computed if each.tree and has_step(each.tree) for n in each.inputs
        }
        for j, (name, column) in enumerate(zip(names, values.T, strict=True)):
            distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            if name in schema.header.labels or len(distinct) <= 2:
                self.levels[j], self._shares[j] = distinct, counts / counts.sum()
            elif name in in_steps:  # x == 0 must be possible, and C(x) must know the level.
                self._grids[j] = distinct
            elif name in in_functions and distinct[0] >= 0:
                self._floor[j] = distinct[0] / 2
        widths = np.ones(len(names), np.int64)
        widths[[*self.levels]] = [self._indicators(j).shape[1] for j in self.levels]
        self.starts = np.cumsum(np.append(1, widths))
        self.owners = np.repeat(np.arange(-1, len(names)), np.append(1, widths))
        self.continuous = np.setdiff1d(np.arange(len(names)), [*self.levels])
        self._power = np.ones(len(names))
        self._choose_powers(values)

    def _standardise(self, values: Floats) -> None:
        powers = _to_power(values, self._power)
        self._centre, spread = np.nanmean(powers, axis=0), np.nanstd(powers, axis=0)
        self._spread = np.where(spread > 0, spread, 1.0)
        highest = np.nanmax(powers, axis=0) + _MARGIN * spread
        self._ceiling = np.where(self._power == 1, np.inf, highest)

    def _choose_powers(self, values: Floats) -> None:
        """Box and Cox's choice for each positive column: alone, and then given its neighbours.

        Two skewed columns may well be linear in each other as they stand.
        """
        ones = np.ones((len(values), 1))
        for j in self.continuous[np.nanmin(values, axis=0)[self.continuous] > 0]:
            self._power[j] = _likeliest_power(values[:, j], ones)
        self._standardise(values)
        z = self.encode(values)
        for j in np.flatnonzero(self._power != 1):
            nearness = np.abs(z[:, self.starts[j]] @ z) * (self.owners != j)
            near = np.argsort(-nearness)[: min(_NEIGHBOURS, len(z) // 10, len(nearness) - 1)]
            near = near[self.owners[near] != j]
            self._power[j] = _likeliest_power(values[:, j], np.hstack([ones, z[:, near]]))
            own = _to_power(values[:, [j]], self._power[[j]])[:, 0]
            z[:, self.starts[j]] = np.nan_to_num((own - np.nanmean(own)) / np.nanstd(own))
        self._standardise(values)

    def _indicators(self, column: int) -> Floats:
        """Levels × features. No level is the reference, since the coefficients are shrunk."""
        shares = self._shares[column]
        return np.asarray(2 * (np.eye(len(shares)) - shares)[:, int(len(shares) == 2) :])

    def encode(self, values: Floats) -> Floats:
        """The features of some rows. A gap gets the mean."""
        z, own = np.zeros((len(values), self.starts[-1]), order="F"), self.continuous
        z[:, 0], powers = 1.0, _to_power(values[:, own], self._power[own])
        z[:, self.starts[own]] = np.nan_to_num((powers - self._centre[own]) / self._spread[own])
        for j in self.levels:
            known = np.flatnonzero(~np.isnan(values[:, j]))
            self.put(z, known, j, self.places(j, values[known, j]))
        return z

    def places(self, column: int, values: Floats) -> Ints:
        """The nearest of a discrete column's levels."""
        return _nearest(self.levels[column], values)

    def put(self, z: Floats, rows: Ints, column: int, places: Ints) -> None:
        """Give some rows' features those of a discrete column's levels."""
        z[rows, self.starts[column] : self.starts[column + 1]] = self._indicators(column)[places]

    def decode(self, z: Floats, columns: Ints) -> Floats:
        """The values of some continuous columns, from just their features."""
        power = self._power[columns]
        values = np.minimum(
            self._centre[columns] + self._spread[columns] * z, self._ceiling[columns]
        )
        values[:, power == 0] = np.exp(values[:, power == 0])
        values[:, power == _POWERS[1]] **= 3
        for place in np.flatnonzero(np.isin(columns, [*self._grids])) if self._grids else ():
            grid = self._grids[columns[place]]
            values[:, place] = grid[_nearest(grid, values[:, place])]
        return np.asarray(np.maximum(values, self._floor[columns]))


def _nearest(grid: Floats, values: Floats) -> Ints:
    return np.searchsorted((grid[:-1] + grid[1:]) / 2, values)


def _to_power(values: Floats, powers: Floats) -> Floats:
    """A new row's value may be 0 or less where no fitted one was. It then counts as a gap."""
    result = np.array(values)
    result[:, powers == _POWERS[1]] = np.cbrt(values[:, powers == _POWERS[1]])
    logged = values[:, powers == 0]
    result[:, powers == 0] = np.log(np.where(logged <= 0, np.nan, logged))
    return result


def _likeliest_power(values: Floats, predictors: Floats) -> float:
    known = ~np.isnan(values)
    relative = values[known] / np.exp(np.log(values[known]).mean())  # so that no Jacobian is left
    powers = _to_power(np.outer(relative, np.ones(len(_POWERS))), _POWERS)
    powers /= np.where(_POWERS > 0, _POWERS, 1)
    residuals = powers - predictors[known] @ np.linalg.lstsq(predictors[known], powers)[0]
    logs = -len(relative) / 2 * np.log((residuals**2).sum(axis=0) + 1e-300)
    return float(_POWERS[np.argmax(logs - _DECISIVE * (_POWERS != 1))])
