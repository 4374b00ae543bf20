"""Gibbs draws for many weighted regressions at once, each on its own few features.

The horseshoe prior (Carvalho, Polson and Scott 2010) leaves a close relation as it is. It is nearly
flat where rows far outnumber features, and shrinks ever more as they do not. So chance correlations
among a thousand columns impute nothing.
"""

from typing import Any

import numpy as np
from scipy import sparse

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design.limits import pieces

_MOST_FEATURES = 32  # those most correlated with the target
_AMPLE = 2.0  # observed rows for each feature, at which the prior's scale is a standard error
_LEAST_SQUARES = 0.01  # a prior sum of squares, which keeps an exact relation's variance above 0
_LOGIT_VARIANCE, _LOGIT_PRECISION = 4.0, 0.1  # of a working response, and at least of a slope
_INTERCEPT_PRECISION, _UNUSED = 0.01, 1e30
_ROUNDS = 2


class Regressions:
    """Linear or logistic ones, with a random intercept where there are groups.

    Features are rows × features, the first all ones. Targets and weights are regressions × rows.
    """

    def __init__(
        self,
        features: Floats,
        targets: Floats,
        observed: Floats,
        allowed: Bools,
        is_linear: Bools,
        groups: Ints | None,
        by_group: Bools,
    ) -> None:
        """The targets are centred, and each is `observed` so often together with each feature.

        That is regressions × features, as are `allowed` and `slopes`.
        """
        rows, count = len(features), np.maximum(allowed.sum(axis=1, keepdims=True), 1)
        lengths = np.outer(np.linalg.norm(targets, axis=1), np.linalg.norm(features, axis=0))
        scores = np.where(allowed, rows * (targets @ features / (lengths + 1e-300)) ** 2, -1)
        scores[:, 0] = np.inf
        width = min(int(count.max(initial=0)) + 1, _MOST_FEATURES)
        self._chosen = np.argsort(-scores, axis=1, kind="stable")[:, :width]
        scores = np.take_along_axis(scores, self._chosen, axis=1)
        self._is_linear, self._is_used = is_linear, scores >= 0
        observed = np.take_along_axis(observed, self._chosen, axis=1)
        self._global = (np.maximum(observed, 1) / count / _AMPLE) ** 4 / rows
        self._local = np.where(scores > 2 * np.log(count), np.maximum(1 / self._global, 1), 1.0)
        self._mixing = np.ones(scores.shape)
        self.slopes, self.variance = np.zeros(allowed.shape), np.ones(len(targets))
        self.effects = np.zeros((len(targets), 1))  # regressions × rows, once they are drawn
        self._groups, self._by_group = groups, by_group
        self._group_variance = np.full((len(targets), 1), 0.5)
        self._context = np.zeros((len(targets), 1))

    def means(self, features: Floats) -> Floats:
        """Regressions × rows: the linear predictors."""
        return self.slopes @ features.T + self.effects

    def redraw(
        self,
        features: Floats,
        targets: Floats,
        weights: Floats,
        rng: np.random.Generator,
    ) -> None:
        """Draw all parameters again. A logistic regression's targets are 0 or 1."""
        if len(logistic := np.flatnonzero(~self._is_linear)):
            counts, targets, weights = weights[logistic], targets.copy(), weights.copy()
            weights[logistic] = _polya_gamma(counts, self.means(features)[logistic], rng)
            targets[logistic] = counts * (targets[logistic] - 0.5) / (weights[logistic] + 1e-100)
        own, (count, width) = targets - self.effects, self._chosen.shape
        gram, cross = np.empty((count, width, width)), np.empty((count, width, 1))
        for piece in pieces(count, width * len(features)):
            x = features.T[self._chosen[piece]]
            weighted = x * weights[piece, None]
            gram[piece], cross[piece] = weighted @ x.mT, weighted @ own[piece, :, None]
        squares = np.einsum("ri,ri,ri->r", weights, own, own)
        for _ in range(_ROUNDS):
            slopes = self._draw_slopes(gram, cross, squares, weights.sum(axis=1), rng)
        np.put_along_axis(self.slopes, self._chosen, slopes, axis=1)
        if self._groups is not None:
            self._draw_effects(self._groups, targets, self.slopes @ features.T, weights, rng)

    def _draw_slopes(
        self, gram: Floats, cross: Floats, squares: Floats, rows: Floats, rng: np.random.Generator
    ) -> Floats:
        """With the errors' variance, and then the horseshoe's scales (Makalic and Schmidt 2016)."""
        unit = np.where(self._is_linear, 1, _LOGIT_VARIANCE)[:, None] * self._global
        prior = 1 / (unit * self._local) + _LOGIT_PRECISION * ~self._is_linear[:, None] + 1e-6
        prior[:, 0], prior[~self._is_used] = _INTERCEPT_PRECISION, _UNUSED
        precision = gram + prior[:, :, None] * np.eye(prior.shape[1])
        noise = np.linalg.cholesky(precision) @ rng.standard_normal(cross.shape)
        mean, noise = np.linalg.solve(precision, np.concatenate([cross, noise], axis=2)).T
        left = np.maximum(squares - (mean.T * cross[..., 0]).sum(axis=1), 0) + _LEAST_SQUARES
        sizes = np.diagonal(gram, axis1=1, axis2=2)
        degrees = np.maximum(
            rows - (sizes / (sizes + prior)).sum(axis=1), 1
        )  # as flat priors leave
        self.variance = np.where(self._is_linear, left / rng.chisquare(degrees), 1.0)
        slopes = (mean + np.sqrt(self.variance) * noise).T * self._is_used
        first, second = rng.standard_exponential((2, *slopes.shape))
        local = (1 / self._mixing + slopes**2 / (2 * unit * self.variance[:, None])) / first
        self._local = local.clip(1, 1e30)  # without the pole at 0, which no scale would flatten
        self._mixing = (1 + 1 / self._local) / second
        return np.asarray(slopes)

    def _draw_effects(
        self,
        groups: Ints,
        targets: Floats,
        fitted: Floats,
        weights: Floats,
        rng: np.random.Generator,
    ) -> None:
        """Each leans on its group's mean fit, so slopes may differ within and between (Mundlak)."""
        members: Any = sparse.csr_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)))
        weights, means = weights / self.variance[:, None], fitted @ members / np.bincount(groups)
        means -= means.mean(axis=1, keepdims=True)
        precision = weights @ members + 1 / self._group_variance
        pulls = (
            weights * (targets - fitted)
        ) @ members + self._context * means / self._group_variance
        effects = rng.normal(pulls / precision, precision**-0.5)
        known = (means**2).sum(axis=1, keepdims=True) / self._group_variance + 1
        pulls = (means * effects).sum(axis=1, keepdims=True) / self._group_variance
        self._context = rng.normal(pulls / known, known**-0.5)
        squares = ((effects - self._context * means) ** 2).sum(
            axis=1, keepdims=True
        ) + 10 * _LEAST_SQUARES
        self._group_variance = squares / rng.chisquare(effects.shape[1] + 1, squares.shape)
        self.effects = (effects * self._by_group[:, None])[:, groups]


def _polya_gamma(counts: Floats, predictors: Floats, rng: np.random.Generator) -> Floats:
    """Gammas with the mean and variance of Pólya-Gamma weights, of which only sums matter."""
    size = np.maximum(np.abs(predictors), 0.01)
    slope = np.tanh(size / 2)
    mean, variance = slope / (2 * size), (2 * slope - size * (1 - slope**2)) / (4 * size**3)
    return rng.gamma(counts * mean**2 / variance, variance / mean)
