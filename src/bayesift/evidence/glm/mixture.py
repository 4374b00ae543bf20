"""The posterior of a generalised linear model, averaged over models."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr

from bayesift.arrays import Bools, Floats, per_block
from bayesift.design import Rows
from bayesift.evidence.base import Mixture
from bayesift.evidence.glm.drawing import Drawn
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.evidence.glm.linear import Linear, Normals
from bayesift.evidence.glm.means import mean_matrix
from bayesift.evidence.glm.responses import Responses
from bayesift.evidence.glm.runaways import Ceilings
from bayesift.evidence.student import Joined
from bayesift.evidence.thinning import thinned_weights
from bayesift.kernels.glm.special import normal_rule
from bayesift.tally import Moments

_MOST_MODELS = 512  # behind a row's interval or density
_LISTED = 40  # Counts under this are summed over one by one.


class LaplaceMixture(Mixture):
    """Means, draws and coefficients use every model. Rows' distributions use a sample of them."""

    def __init__(
        self,
        likelihood: Likelihood,
        response_name: str,
        linear: Linear,
        centres: Linear,  # the same models, for their mean responses
        weights: Floats,
        moments: Moments,
        ceilings: Ceilings | None,
        is_shape_plugged_in: bool,
    ) -> None:
        self.likelihood, self.linear, self.weights = likelihood, linear, weights
        self._name, self._centres, self._moments = response_name, centres, moments
        self._ceilings, self._is_plugged = ceilings, is_shape_plugged_in
        drawn = [group for group in linear.groups if isinstance(group, Drawn)]
        self.drawn = sum(float(weights[group.rows].sum()) for group in drawn)
        base = len(linear.coordinates.dense)
        self.columns = np.concatenate([np.arange(base), base + linear.held])

    def most_probable(self) -> tuple[Linear, float]:
        """That model, for its mean responses, and its shape: 1 in a family that has none."""
        best = self.weights.argmax()
        is_best = np.arange(len(self.weights)) == best
        return _only(self._centres, 1.0 * is_best), float(np.exp(self.log_shapes[0, best]))

    @cached_property
    def _thinned(self) -> tuple[Linear, Floats]:
        return self.thinned(_MOST_MODELS)

    def thinned(self, most: int) -> tuple[Linear, Floats]:
        """The heavy models, and a systematic sample that carries the weight of the rest."""
        if len(self.weights) <= most:
            return self.linear, self.weights
        weights = thinned_weights(self.weights, most)
        return _only(self.linear, weights), weights

    @cached_property
    def log_shapes(self) -> Floats:
        """Each model's posterior mean of the log shape, and below it the sd."""
        result, at = np.zeros((2, len(self.weights))), self.linear.absorbed
        for rows, p in self.linear.groups if self.likelihood.has_shape else ():
            sd = np.linalg.norm(p.axes[:, :, at], axis=1)
            result[:, rows] = p.centre[:, at], sd * (not self._is_plugged)
        return result

    def _predictors(self, rows: Rows, copies: int = 1) -> Iterator[tuple[Rows, Normals]]:
        linear, weights = self._thinned
        for block in rows.blocks(min(linear.block_size(copies), 4096)):
            yield block, linear.normals(linear.predictors(block), weights)

    def _responses(self, rows: Rows, copies: int = 1) -> Iterator[Responses]:
        weights = self._thinned[1]
        for block, normals in self._predictors(rows, copies):
            yield Responses(self.likelihood, normals, self.log_shapes, weights, sizes(block))

    def moments(self) -> Moments:
        return self._moments

    def marginals(self, chosen: Bools) -> Joined:
        linear, weights = self._thinned if self.linear.absorbed else (self.linear, self.weights)
        base, own = np.split(chosen, [len(linear.coordinates.dense)])
        parts = [linear.normals(each, weights) for each in linear.base_functions(base)]
        if own.any():
            parts.append(self.linear.own_normals(self.weights).of(own))
        return Joined([part.mixtures() for part in parts])

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.linear.draws(rng.choice(len(self.weights), count, p=self.weights), rng)

    def pooled(self) -> Self:
        result, linear = copy.copy(self), self.linear
        groups = [group.lowered() for group in linear.groups]
        result.linear = Linear(linear.coordinates, linear.lead, groups)
        return result

    def means_and_runaways(self, rows: Rows) -> tuple[Floats, Bools]:
        """Each row's prediction, and whether a far tail ran away with its mean and was cut."""
        parts = [np.empty((2, 0))]
        for block in rows.blocks(per_block(len(self.weights))):
            means = mean_matrix(self.likelihood, self._centres, block) @ self.weights
            parts.append(np.array([self._restrained(block, means), means]))
        restrained, whole = np.hstack(parts)
        return restrained, restrained < whole

    def _restrained(self, rows: Rows, means: Floats) -> Floats:
        if self._ceilings is None:
            return means
        ceilings, held, result = self._ceilings, self.linear.held, means.copy()
        base, own = np.split(self._moments.mean, [len(self.linear.coordinates.dense)])
        least = ceilings.least(rows.base() @ base + rows.candidates(held) @ own[held], rows.offset)
        if len(high := np.flatnonzero(means > least)):
            found = [ceilings.at(each, b.offset) for b, each in self._predictors(rows.take(high))]
            result[high] = np.clip(np.concatenate(found), least[high], means[high])
        return result

    def interval(self, rows: Rows, level: float, kind: str) -> tuple[Floats, Floats]:
        tails = np.array([1 - level, 1 + level]) / 2
        if kind == "mean":
            limits = [each.mean_quantiles(tails) for each in self._responses(rows)]
        else:
            limits = [each.quantiles(tails) for each in self._responses(rows)]
        lower, upper = np.concatenate(limits).T
        is_count = kind != "mean" and self.likelihood.is_proportion
        trials = np.maximum(rows.trials, 1) if is_count else 1.0
        return lower / trials, upper / trials

    def log_density(self, rows: Rows, outcomes: Floats) -> Floats:
        self.likelihood.check(outcomes, rows, self._name)
        result, start = np.empty(outcomes.shape), 0
        for responses in self._responses(rows, copies=8):
            block = slice(start, start := start + len(responses.size))
            result[block] = np.column_stack(list(map(responses.log_density, outcomes[block].T)))
        return result

    def quadrature(self, rows: Rows) -> tuple[Floats, Floats]:
        scores, shares = normal_rule(16)
        if self.likelihood.is_proportion and rows.trials.max() < _LISTED:
            outcomes, top = np.zeros((len(rows), 0)), rows.trials
        else:
            outcomes = np.concatenate([r.quantiles(ndtr(scores)) for r in self._responses(rows)])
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


def _only(linear: Linear, weights: Floats) -> Linear:
    """The models to which some weights give a share."""
    groups = [group.select(np.flatnonzero(weights[group.rows])) for group in linear.groups]
    return Linear(linear.coordinates, linear.lead, [each for each in groups if len(each.rows)])
