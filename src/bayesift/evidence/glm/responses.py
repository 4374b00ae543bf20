"""The predictive distributions of new responses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, softmax

from bayesift.arrays import Floats, Ints
from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.evidence.glm.linear import Normals
from bayesift.evidence.glm.sample import padded
from bayesift.kernels.glm.marginal import log_marginals
from bayesift.kernels.glm.special import normal_rule
from bayesift.priors.quadrature import gauss_rule

_SCORES = np.linspace(-4.8, 4.8, 13)  # at which the quantiles of a linear predictor are found
_LEAP = 3  # times the step beside it
_SHAPE_POINTS = 5
_LOG_RANGE = 690.0
_MOST_TRIED = 32  # counts, past which it is quicker to solve for a quantile


@dataclass(frozen=True, eq=False)
class Responses:
    """Some rows' responses. Within a model, the shape is taken as independent of the mean."""

    likelihood: Likelihood
    predictors: Normals
    log_shapes: Floats  # by model: the mean, and below it the sd
    weights: Floats  # by model
    size: Floats

    def _shapes(self) -> tuple[Floats, Floats]:
        """Models by points for the log shape, and the points' weights."""
        scores, shares = normal_rule(_SHAPE_POINTS if self.log_shapes[1].any() else 1)
        return self.log_shapes[0, :, None] + self.log_shapes[1, :, None] * scores, shares

    def _predictors_at(self, scores: Floats) -> Floats:
        """Quantiles at many normal scores: interpolated, unless they leap from model to model."""
        known = self.predictors.quantiles(ndtr(_SCORES))
        found = known @ [np.interp(scores, _SCORES, each) for each in np.eye(len(_SCORES))]
        steps = np.diff(known[:, 2:-2])  # No limit depends on the farthest tails.
        low, high = np.sort([steps[:, :-1], steps[:, 1:]], axis=0)
        shape = float(np.exp(self.log_shapes[0] @ self.weights))
        information = self.likelihood.information(np.median(known, axis=1), shape) * self.size
        outweighs_noise = high * np.sqrt(information)[:, None] > 1
        if (leaps := ((high > _LEAP * low) & outweighs_noise).any(axis=1)).any():
            found[leaps] = self.predictors.of(leaps).quantiles(ndtr(scores))
        return found

    def mean_quantiles(self, probabilities: Floats) -> Floats:
        """Of the mean response: rows by probabilities."""
        return self.likelihood.mean(self.predictors.quantiles(probabilities))

    @cached_property
    def _points(self) -> tuple[Floats, Floats, Floats]:
        """A rule over all models together: rows by means, and each point's shape and weight."""
        scores = np.linspace(_SCORES[0], _SCORES[-1], 49)
        means = self.likelihood.mean(self._predictors_at(scores))
        logs, shares = self._shapes()
        logs, shares = logs.reshape(1, -1), np.outer(self.weights, shares).reshape(1, -1)
        logs, shares = gauss_rule(logs, shares, 3 if self.likelihood.has_shape else 1)
        weights = np.outer(softmax(-(scores**2) / 2), shares).ravel()
        return np.repeat(means, logs.size, axis=1), np.tile(np.exp(logs[0]), len(scores)), weights

    def _cdf(self, response: Floats | float, row: Ints) -> Floats:
        means, shapes, weights = self._points
        responses = np.asarray(response)[..., None]
        return self.likelihood.cdf(responses, means[row], shapes, self.size[row, None]) @ weights

    @cached_property
    def _middles(self) -> Floats:
        """Each row's mean response at the median of its linear predictor."""
        means = self._points[0]
        return means[:, means.shape[1] // 2] * self.size**self.likelihood.is_proportion

    def quantiles(self, probabilities: Floats) -> Floats:
        """Of the response: rows by probabilities. Small counts are tried one by one."""
        result = np.full((len(self.size), len(probabilities)), np.nan)
        rows = np.flatnonzero((self._middles < _MOST_TRIED / 2) & self.likelihood.is_discrete)
        for count in range(_MOST_TRIED):
            if not len(rows):
                break
            is_reached = self._cdf(float(count), rows)[:, None] >= probabilities
            result[rows] = np.fmin(result[rows], np.where(is_reached, count, np.nan))
            rows = rows[~is_reached.all(axis=1)]
        rows, places = np.nonzero(np.isnan(result))
        if len(rows):
            result[rows, places] = self._roots(rows, probabilities[places])
        return result

    def _roots(self, rows: Ints, probabilities: Floats) -> Floats:
        """One quantile for each of the rows."""
        from scipy.optimize import elementwise  # Small fits should not wait for this import.

        shift, cases = float(self.likelihood.is_discrete), (rows, probabilities)

        def excess(x: Floats, row: Ints, probability: Floats) -> Floats:
            cdf = self._cdf(np.exp(np.clip(x, -_LOG_RANGE, _LOG_RANGE)) - shift, row)
            return np.where(np.abs(x) < _LOG_RANGE, cdf - probability, np.sign(x))

        start = np.log(self._middles[rows] + shift + 1e-290).clip(max=_LOG_RANGE)
        bracket = elementwise.bracket_root(excess, start - 1, start + 1, args=cases).bracket
        found = elementwise.find_root(excess, bracket, args=cases, tolerances={"xatol": 1e-9})
        if not shift:
            return np.exp(found.x)
        # A binomial cdf leaps to 1 at the trials, and a root there may round to either side.
        most = self.size[rows] if self.likelihood.is_proportion else np.inf
        return np.minimum(np.ceil(np.exp(found.x)) - 1, most)

    def log_density(self, response: Floats) -> Floats:
        """Of one response for each row."""
        parts, (logs, shares) = self.predictors, self._shapes()
        y, count, anchor, level, constant = self.likelihood.encode(response, self.size)
        row, terms = parts.function, []
        for points, share in zip(logs.T, shares, strict=True):
            shape, mean = np.exp(points)[parts.model], parts.mean - anchor[row]
            cases = padded(np.array([y[row], count[row], level[row], shape, mean, parts.sd]).T)
            cases[:, len(row) :] = cases[:, :1]
            log_marginals(self.likelihood.kind, cases, out := np.empty(cases.shape[1]))
            terms.append(out[: len(row)] + np.log(share * parts.weight))
        top = np.maximum.reduceat(np.max(terms, axis=0), parts.starts[:-1])
        return constant + top + np.log(np.bincount(row, np.exp(terms - top[row]).sum(axis=0)))
