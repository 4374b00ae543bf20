"""The predictive distributions of new responses, and of their means."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, ndtr, softmax

from bayesift.arrays import Floats, Ints
from bayesift.evidence.base import Distributions
from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.evidence.glm.linear import NormalMixtures
from bayesift.evidence.glm.links import Link
from bayesift.evidence.glm.merged import padded
from bayesift.kernels.glm.marginal import Cases, log_marginals
from bayesift.kernels.glm.objective import Observed
from bayesift.kernels.glm.state import new_evaluation

_SCORES = np.linspace(-4.8, 4.8, 13)  # at which the quantiles of a linear predictor are found
_LEAP = 3  # times the step beside it
_LOG_RANGE = 690.0
_MOST_TRIED = 32  # counts, past which it is quicker to solve for a quantile


@dataclass(frozen=True, eq=False)
class MeanResponses:
    """The `Distributions` of some rows' mean responses."""

    link: Link
    predictors: Distributions

    def cdf(self, x: Floats) -> Floats:
        """The probability of at most x."""
        with np.errstate(divide="ignore"):
            return self.predictors.cdf(self.link(x).clip(-1e300, 1e300))

    def quantile(self, probability: Floats) -> Floats:
        """The least x at which the cdf reaches the probability."""
        return self.link.inverse(self.predictors.quantile(probability))


@dataclass(frozen=True, eq=False)
class NewResponses:
    """The `Distributions` of some rows' responses. Extras are taken as independent of the mean."""

    likelihood: Likelihood
    predictors: NormalMixtures
    extras: Floats  # [point, extra]
    shares: Floats  # of those points
    size: Floats

    def _predictors_at(self, scores: Floats) -> Floats:
        """Quantiles at many normal scores: interpolated, unless they leap from model to model."""
        known = self.predictors.quantiles(ndtr(_SCORES))
        found = known @ [np.interp(scores, _SCORES, each) for each in np.eye(len(_SCORES))]
        steps = np.diff(known[:, 2:-2])  # No limit depends on the farthest tails.
        low, high = np.sort([steps[:, :-1], steps[:, 1:]], axis=0)
        weight = self.likelihood.information(np.median(known, axis=1), self.shares @ self.extras)
        outweighs_noise = high * np.sqrt(weight * self.size)[:, None] > 1
        if (leaps := ((high > _LEAP * low) & outweighs_noise).any(axis=1)).any():
            found[leaps] = self.predictors.take(leaps).quantiles(ndtr(scores))
        return found

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        """A rule over all models together: rows by mean responses, and the points' weights."""
        scores = np.linspace(_SCORES[0], _SCORES[-1], 49)
        means = self.likelihood.link_function.inverse(self._predictors_at(scores))
        return means, softmax(-(scores**2) / 2)

    def cdf(self, x: Floats) -> Floats:
        """The probability of at most x."""
        return self._cdf(np.floor(x) if self.likelihood.is_discrete else x, np.arange(len(x)))

    def _cdf(self, response: Floats | float, row: Ints) -> Floats:
        (means, weights), cdf = self._means, self.likelihood.cdf
        response, means, size = np.asarray(response)[..., None], means[row], self.size[row, None]
        by_extras = [cdf(response, means, extras, size) @ weights for extras in self.extras]
        return np.asarray(np.tensordot(self.shares, by_extras, 1))

    @cached_property
    def _middles(self) -> Floats:
        """Each row's mean response at the median of its linear predictor."""
        means = self._means[0]
        return means[:, means.shape[1] // 2] * self.size**self.likelihood.is_proportion

    def quantile(self, probability: Floats) -> Floats:
        """The least x at which the cdf reaches the probability."""
        return self.quantiles(probability[:, None])[:, 0]

    def quantiles(self, probabilities: Floats) -> Floats:
        """The same for several in each row. Small counts are tried one by one."""
        result = np.full((len(self.size), probabilities.shape[-1]), np.nan)
        probabilities = np.broadcast_to(probabilities, result.shape)
        rows = np.flatnonzero((self._middles < _MOST_TRIED / 2) & self.likelihood.is_discrete)
        for count in range(_MOST_TRIED):
            if not len(rows):
                break
            is_reached = self._cdf(float(count), rows)[:, None] >= probabilities[rows]
            result[rows] = np.fmin(result[rows], np.where(is_reached, count, np.nan))
            rows = rows[~is_reached.all(axis=1)]
        if len((left := np.nonzero(np.isnan(result)))[0]):
            result[left] = self._roots(left[0], probabilities[left])
        return result

    def _roots(self, rows: Ints, probabilities: Floats) -> Floats:
        """One quantile for each of the rows, sought on a scale that is logarithmic far out."""
        from scipy.optimize import elementwise  # Small fits should not wait for this import.

        shift, cases = float(self.likelihood.is_discrete), (rows, probabilities)
        is_signed = self.likelihood.is_possible(np.array([-1.0]))[0]

        def spread(x: Floats, row: Ints) -> Floats:
            return (
                self._middles[row] + self.likelihood.unit * np.sinh(x) if is_signed else np.exp(x)
            )

        def excess(x: Floats, row: Ints, probability: Floats) -> Floats:
            cdf = self._cdf(spread(np.clip(x, -_LOG_RANGE, _LOG_RANGE), row) - shift, row)
            return np.where(np.abs(x) < _LOG_RANGE, cdf - probability, np.sign(x))

        middles = np.ones(len(rows)) if is_signed else self._middles[rows] + shift + 1e-290
        start = np.log(middles).clip(max=_LOG_RANGE)
        bracket = elementwise.bracket_root(excess, start - 1, start + 1, args=cases).bracket
        found = elementwise.find_root(excess, bracket, args=cases, tolerances={"xatol": 1e-9})
        if not shift:
            return np.asarray(spread(found.x, rows))
        # A binomial cdf leaps to 1 at the trials, and a root there may round to either side.
        most = self.size[rows] if self.likelihood.is_proportion else np.inf
        return np.asarray(np.minimum(np.ceil(spread(found.x, rows)) - 1, most))

    def log_density(self, response: Floats) -> Floats:
        """Of one response for each row."""
        likelihood, (weight, mean, variance) = self.likelihood, self.predictors
        y, counts, anchor, level, constant = likelihood.encode(response, self.size)
        predictor = (mean - anchor[:, None]) / likelihood.unit, variance / likelihood.unit**2
        fields = np.broadcast_arrays(*predictor, counts[:, None], *np.atleast_2d(y.T)[..., None])
        cases = padded(np.column_stack([each.ravel() for each in fields]))
        cases[:, mean.size :], out = cases[:, :1], np.empty(cases.shape[1])
        extras, levels = np.zeros(self.extras.shape[1]), np.array([level, np.zeros(len(level))])
        observed = Observed(cases[3:], cases[2], levels, extras.copy(), 0.0)
        at = new_evaluation(observed, extras, extras.copy())
        functions, sd = likelihood.compiled.bind(at)[:2], np.sqrt(cases[1]) + 1e-140
        whole, logs = Cases(at, *functions, cases[0], sd, likelihood.link_function.reach), []
        for extras[:] in self.extras:
            log_marginals(whole, out)
            by_component = out[: mean.size].reshape(mean.shape) + np.log(weight + 1e-300)
            logs.append(logsumexp(by_component, axis=1) + at.level_value)
        return np.asarray(constant + logsumexp(logs, axis=0, b=self.shares[:, None]))
