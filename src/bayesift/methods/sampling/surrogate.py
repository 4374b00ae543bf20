"""A least-squares problem whose Bayes factors imitate a costly evidence's near one model.

Chains move under it, and only a few of their draws are scored exactly, as importance weights.
"""

import copy
import math
from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from bayesift.arrays import Floats, Ints
from bayesift.evidence.base import Evidence
from bayesift.evidence.gaussian.fits import Conditionals
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.model_list import ModelList
from bayesift.priors import BIC

_RIDGE = 0.002  # on a term's offset, in models. More would bend the slopes to suit those terms.


class Surrogate(SmoothEvidence):
    """With W the share of the RSS that k columns leave, log B is slopes·(1, k, 1 - W, -log W)."""

    prior, method = BIC(), "criterion"

    def __init__(self, exact: Evidence, expansion: Floats) -> None:
        reduction = replace(exact.design.reduction, factor=expansion)
        self.design, size = replace(exact.design, reduction=reduction), exact.dimensions
        self.slopes = np.array([0, -math.log(size.observations) / 2, 0, size.degrees / 2])
        self.dimensions, self._tables = size, {}
        self._form = [0, 1, 3 if exact.is_linear else 2]  # A GLM's deviance is a sum of squares.

    def with_slopes(self, slopes: Floats) -> Self:
        """On the same expansion."""
        other = copy.copy(self)
        other.slopes, other._tables = slopes, {}
        return other

    def _conditionals(self, columns: Floats, wald: Floats) -> Conditionals:
        nu = self.dimensions.degrees
        logs = _features(columns, wald / nu) @ self.slopes
        return Conditionals.unshrunk(logs, nu / (nu + wald), np.full(len(wald), nu))

    def fitted(
        self, models: ModelList, logs: Floats, weights: Floats, terms: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """Regress the models' exact log B: the slopes, the terms' offsets, and the residuals."""
        features, weights = np.zeros((len(models), 4)), weights.copy()
        for rows, fits, _ in self.groups(models):
            features[rows] = _features(np.full(len(rows), fits.columns.shape[1]), 1 / fits.rss - 1)
        weights *= features[:, 0]
        held = models.incidence(len(self.design.starts) - 1)[:, terms]
        x = sparse.csr_array(sparse.hstack([sparse.csr_array(features[:, self._form]), held]))
        ridge = np.append(np.full(3, 1e-9), np.full(len(terms), _RIDGE))
        gram = (x.T @ x.multiply(weights[:, None])).toarray() + np.diag(ridge)
        solution, slopes = np.linalg.solve(gram, x.T @ (weights * logs)), np.zeros(4)
        slopes[self._form] = solution[:3]
        return slopes, solution[3:], logs - x @ solution


def _features(columns: Floats, odds: Floats) -> Floats:
    """From 1/W - 1."""
    return np.column_stack([np.ones(len(odds)), columns, odds / (1 + odds), np.log1p(odds)])
