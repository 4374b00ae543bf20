"""The coefficients of the response's model, given its terms and a completed table."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesift.arrays import Floats, Ints
from bayesift.imputation.laplace import Expansion, draw_near_mode
from bayesift.imputation.responses import ResponseModel

_FLAT = 1e-6  # the precision of a fixed effect, as a share of a row's information
_LEAST_SQUARES = 0.01  # a prior sum of the squared random effects, in a row's variances


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's group, from 0, for effects that are fixed or whose variance is learnt."""

    codes: Ints
    is_fixed: bool


class _Effects:
    def __init__(self, grouping: Grouping, response: ResponseModel) -> None:
        self.codes, self._information = grouping.codes, response.information
        entries = np.ones(len(self.codes)), self.codes, np.arange(len(self.codes) + 1)
        self.members: Any = sparse.csr_array(entries).T.tocsr()
        self.values = np.zeros((len(response.start), self.members.shape[0]))
        self._is_flat = grouping.is_fixed and response.is_normal
        self.precision = self._information * (_FLAT if self._is_flat else 1.0)

    def redraw_precision(self, rng: np.random.Generator) -> None:
        if not self._is_flat:
            squares = (self.values**2).sum() + _LEAST_SQUARES / self._information
            self.precision = rng.chisquare(self.values.size + 1) / squares


class ResponseRegression:
    """Its slopes have the unit-information prior, which is near any that a fit may have."""

    def __init__(self, response: ResponseModel, offset: Floats, groupings: list[Grouping]) -> None:
        self.response, self._offset = response, offset / response.unit
        self._effects = [_Effects(each, response) for each in groupings]
        self._fitted = np.zeros((len(response.start), len(offset)))

    @property
    def predictors(self) -> Floats:
        """Linear predictors × rows."""
        total = self.response.start[:, None] + self._offset + self._fitted
        return total + sum(each.values[:, each.codes] for each in self._effects)

    def redraw(self, columns: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw all parameters for some columns. Returns the slopes' mode, and their draw."""
        centred, strata = columns - columns.mean(axis=0), self.response.strata
        if (
            has_strata := strata is not None and strata.any()
        ):  # or their effects would pin the slopes
            centred -= pd.DataFrame(centred).groupby(strata).transform("mean").to_numpy()
        spread = np.sqrt((centred**2).mean(axis=0)) + 1e-12 * np.abs(columns).max(axis=0) + 1e-300
        # In orthonormal coordinates the prior is a ridge, and near copies spoil nothing.
        values, axes = np.linalg.eigh((centred / spread).T @ (centred / spread) / len(columns))
        to_slopes = axes[:, values > 1e-12] / np.sqrt(values[values > 1e-12]) / spread[:, None]
        x = np.hstack([np.ones((len(columns), 1)), centred @ to_slopes])
        if has_strata:
            self._fitted[:] = self._fitted @ x @ x.T / len(x)
            self.response.redraw(self.predictors, rng)
        modes, draws = np.zeros((2, len(self._fitted), x.shape[1]))
        for which, fitted in enumerate(self._fitted):
            draws[which] = fitted @ x / len(x)
            for effects in self._effects if self._effects else (None,):
                own = np.empty(0) if effects is None else effects.values[which]
                fitted[:], start, own[:] = 0, np.append(draws[which], own), 0
                expand = partial(self._expand, x, self.predictors, which, effects)
                mode, draw = draw_near_mode(expand, start, rng)
                modes[which], (draws[which], own[:]) = (
                    mode[: x.shape[1]],
                    np.split(draw, [x.shape[1]]),
                )
            fitted[:] = x @ draws[which]
        for effects in self._effects:
            effects.redraw_precision(rng)
        self.response.redraw(self.predictors, rng)
        return modes[:, 1:] @ to_slopes.T, draws[:, 1:] @ to_slopes.T

    def _expand(
        self, x: Floats, rest: Floats, which: int, effects: _Effects | None, point: Floats
    ) -> Expansion:
        slopes, own, predictors = point[: x.shape[1]], point[x.shape[1] :], rest.copy()
        predictors[which] += x @ slopes if effects is None else x @ slopes + own[effects.codes]
        value, slope, weight = self.response.derivatives(predictors, which)
        ridge, weighted = self.response.information, x * weight[:, None]
        value, gradient = value - ridge * float(slopes @ slopes) / 2, slope @ x - ridge * slopes
        hessian = x.T @ weighted + ridge * np.eye(len(slopes))
        if effects is None:
            return Expansion(value, gradient, hessian)
        members, precision = effects.members, effects.precision
        gradient = np.append(gradient, members @ slope - precision * own)
        by_group = members @ weight + precision, members @ weighted
        return Expansion(value - precision * float(own @ own) / 2, gradient, hessian, *by_group)
