"""The posterior of a generalised linear model, averaged over models."""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr

from bayesift.arrays import Bools, Floats, per_block
from bayesift.design import Rows
from bayesift.evidence.base import Distributions, Mixture
from bayesift.evidence.component import LEVELS, SHARES, Component
from bayesift.evidence.glm.ceilings import SLACK, UPPER, Ceilings, cut_means
from bayesift.evidence.glm.likelihood import sizes
from bayesift.evidence.glm.linear import Functions, ModelAverage, NormalMixtures
from bayesift.evidence.glm.merged import distinct_rows
from bayesift.evidence.glm.responses import MeanResponses, NewResponses
from bayesift.evidence.student import Joined
from bayesift.kernels.glm.special import normal_rule
from bayesift.priors.quadrature import gauss_rule
from bayesift.tally import Moments

_LISTED = 40  # Counts under this are summed over one by one.
_ROWS = 2048  # at a time, for mean responses
_NARROW = (
    0.05  # With such an sd, one normal for all models gives a mean response to 2e-5 or better.
)


def by_distinct_rows(
    average: ModelAverage, rows: Rows, function: Callable[[Functions], Floats]
) -> Floats:
    """Apply a function to blocks of the rows' predictors, and join its results' last axes."""
    parts = []
    for block in rows.blocks(per_block(average.first + len(average.held))):
        predictors = average.predictors(block)
        group = predictors.groups @ np.arange(float(average.groups))
        first, kinds = distinct_rows([*predictors.values.T, predictors.offset, group])
        found = [
            function(predictors.take(each))
            for each in np.split(first, range(_ROWS, len(first), _ROWS))
        ]
        parts.append(np.concatenate(found, axis=-1)[..., kinds])
    return np.concatenate(parts, axis=-1)


class LaplaceMixture(Mixture):
    """`average` is the posterior, and `plain` has Laplace's normals for the same models."""

    def __init__(
        self, average: ModelAverage, plain: ModelAverage, ceilings: Ceilings | None
    ) -> None:
        self.average, self.plain, self._ceilings = average, plain, ceilings
        self.laplace, self.likelihood = average.laplace, average.laplace.likelihood
        self.weights, self._link = average.weights, self.likelihood.link_function
        base = len(average.coordinates.dense)
        self.columns = np.concatenate([np.arange(base), base + average.held])

    @cached_property
    def block_size(self) -> int:
        return min(self.average.block_size, 4096)

    @cached_property
    def _plain_moments(self) -> tuple[Moments, Floats]:
        return self.plain.moments()

    def corrected(self, included: Moments) -> Moments:
        """By the change from the plain moments, which a sample of the models gives well."""
        if self.average is self.plain:
            return included
        plain, own = self._plain_moments[0], self.average.moments()[0]
        ratio = np.divide(
            own.variance, plain.variance, np.ones(len(own.mean)), where=plain.variance > 0
        )
        return Moments(included.mean + own.mean - plain.mean, included.variance * ratio)

    def moments(self) -> Moments:
        included, shares = self._plain_moments
        return self.corrected(included).with_zeros(shares)

    def marginals(self, chosen: Bools) -> Joined:
        average, (base, own) = self.average, np.split(chosen, [len(self.average.coordinates.dense)])
        blocks = average.base_functions(np.flatnonzero(base))
        parts = [average.mixtures(each).distributions() for each in blocks]
        return Joined([*parts, average.own_marginals(own)] if own.any() else parts)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.average.draws(self.average.effects.sample(count, rng), rng)

    def mean_draws(self, count: int, rng: np.random.Generator) -> Callable[[Rows], Floats]:
        """With extras, absorbed effects get normal noise that leaves each level at its own mean."""
        effects, link = self.average.effects, self._link
        if self.average.extras:
            lift = link(link.expected(0 * effects.scale, effects.scale**2))
            noise: Floats = rng.normal(-lift, effects.scale, (count, len(lift)))
        else:
            noise = effects.sample(count, rng)
        draws = self.average.draws(noise, rng)
        return lambda rows: link.inverse(self._linear_predictors(rows, draws))

    def means(self, rows: Rows) -> Floats:
        return by_distinct_rows(self.average, rows, self._means) if len(rows) else np.empty(0)

    @cached_property
    def _predicting(self) -> ModelAverage:
        """With extras, a posterior mean can be infinite. Such a model predicts from its mode.

        It is known by means that more than double the total of the responses.
        """
        average, weights = self.average, self.weights
        if not (self._ceilings and average.extras and average.drawn):
            return average
        few = [batch.with_draws(batch.rule()[0]) for batch in average.drawn]
        rough = ModelAverage(self.laplace, few, weights, average.effects)
        excess: Floats = np.zeros(len(weights))
        for rows in self.laplace.design.rows().blocks(_ROWS):
            means = rough.mean_responses(rough.predictors(rows), self._link.expected)
            excess += (means.clip(max=1e200) - 2 * rows.response) @ (sizes(rows) * rows.frequencies)
        modes = [each.at_centres() for each in self.plain.reweighted(1.0 * (excess > 0)).batches]
        batches = [*average.reweighted(1.0 * (excess <= 0)).batches, *modes]
        return ModelAverage(self.laplace, batches, weights, average.effects)

    def _means(self, predictors: Functions) -> Floats:
        is_narrow, *moments = self.average.nearly_normal(predictors, _NARROW * self._link.scale)
        means = np.empty(len(is_narrow))
        means[is_narrow] = self._link.expected(*moments)
        if len(rest := np.flatnonzero(~is_narrow)):
            means[rest] = self._means_by_model(predictors.take(rest))
        return means

    def _means_by_model(self, predictors: Functions) -> Floats:
        average, ceilings = self._predicting, self._ceilings
        means = self.weights @ average.mean_responses(predictors, self._link.expected)
        if ceilings is None:
            return np.asarray(means)
        least = ceilings.least(average.centres(predictors), predictors.offset)
        high, step = np.flatnonzero(means > least), self.block_size
        for some in (high[start : start + step] for start in range(0, len(high), step)):
            own = predictors.take(some)
            cuts = ceilings.cuts(average.mixtures(own).distributions().quantile(UPPER), own.offset)
            found = self.weights @ average.mean_responses(own, partial(cut_means, cuts=cuts))
            means[some] = np.clip(SLACK * found, least[some], means[some])
        return np.asarray(means)

    def components(self) -> dict[str, Component]:
        if not self.average.extras:
            return {}
        quantiles = self.average.mixtures(self.average.extra_functions()).quantiles(LEVELS)
        return self.laplace.likelihood.components([Component(each, SHARES) for each in quantiles])

    @cached_property
    def _extras(self) -> tuple[Floats, Floats]:
        """The product of Gauss's rules on the extras' principal axes: points, and their weights."""
        points, shares, axes = [], np.ones(1), np.empty((0, 0))
        if count := self.likelihood.extra_count:
            axes = np.linalg.eigh(self._covariance_of_extras(count)).eigenvectors.T
            weight, mean, variance = self._sums_of_extras(axes)
            scores, each = normal_rule(5)
            values = (mean[..., None] + np.sqrt(variance)[..., None] * scores).reshape(
                len(mean), -1
            )
            rules = gauss_rule(values, (weight[..., None] * each).reshape(values.shape), 4)
            points, shares = list(rules[0]), np.prod(list(itertools.product(*rules[1])), axis=1)
        return np.array(list(itertools.product(*points))) @ axes, shares / shares.sum()

    def _sums_of_extras(self, factors: Floats) -> NormalMixtures:
        """Linear functions of the first few."""
        own = self.average.extra_functions()
        values = factors @ own.values[: factors.shape[1]]
        return self.average.mixtures(own.take(np.zeros(len(values), int))._replace(values=values))

    def _covariance_of_extras(self, count: int) -> Floats:
        pairs = (np.eye(count)[:, None] + np.eye(count)).reshape(-1, count)
        weight, mean, variance = self._sums_of_extras(pairs)
        gaps = mean - (weight * mean).sum(axis=1, keepdims=True)
        sums = (weight * (variance + gaps**2)).sum(axis=1).reshape(count, count)
        return np.asarray(sums - np.add.outer(sums.diagonal(), sums.diagonal()) / 4) / 2

    def _predictors(self, rows: Rows) -> NormalMixtures:
        return self.average.mixtures(self.average.predictors(rows))

    def _responses(self, rows: Rows) -> NewResponses:
        return NewResponses(self.likelihood, self._predictors(rows), *self._extras, sizes(rows))

    def _blocks(self, rows: Rows) -> Iterator[NewResponses]:
        return map(self._responses, rows.blocks(self.block_size))

    def predictive(self, rows: Rows, kind: str) -> Distributions:
        responses = self._responses(rows)
        if kind == "mean":
            return MeanResponses(self._link, responses.predictors.distributions())
        return responses

    def log_density(self, rows: Rows, outcomes: Floats) -> Floats:
        self.likelihood.check_responses(outcomes, rows, self.laplace.design.response_name)
        result, start = np.empty(outcomes.shape), 0
        for responses in self._blocks(rows):
            block = slice(start, start := start + len(responses.size))
            result[block] = np.column_stack(list(map(responses.log_density, outcomes[block].T)))
        return result

    def quadrature(self, rows: Rows) -> tuple[Floats, Floats]:
        scores, shares = normal_rule(16)
        if self.likelihood.is_proportion and rows.trials.max() < _LISTED:
            outcomes, top = np.zeros((len(rows), 0)), rows.trials
        else:
            outcomes = np.concatenate([r.quantiles(ndtr(scores)) for r in self._blocks(rows)])
            top = outcomes[:, -2]
        weights = np.zeros_like(outcomes) + shares[: outcomes.shape[1]]
        is_listed = (top < _LISTED) & self.likelihood.is_discrete
        if not is_listed.any():
            return outcomes, weights
        counts = np.arange(max(float(top[is_listed].max()) + 1, outcomes.shape[1]))
        listed = np.minimum(counts, top[:, None])
        mass = np.exp(self.log_density(rows, listed)) * (counts <= top[:, None])
        mass /= np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)
        room = ((0, 0), (0, len(counts) - outcomes.shape[1]))
        return (
            np.where(is_listed[:, None], listed, np.pad(outcomes, room)),
            np.where(is_listed[:, None], mass, np.pad(weights, room)),
        )
