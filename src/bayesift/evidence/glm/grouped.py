"""The evidence and the posterior of a generalised linear model with a random intercept."""

import zlib
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from bayesift.arrays import Bools, Floats, Ints, per_block
from bayesift.design import Rows
from bayesift.design.frames import find_levels
from bayesift.evidence.glm.ceilings import SLACK, UPPER, Ceilings, cut_means
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.evidence.glm.laplace import Laplace
from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.evidence.glm.linear import ModelAverage, NormalMixtures, histograms
from bayesift.evidence.glm.mixture import LaplaceMixture
from bayesift.evidence.glm.random_intercept import RandomIntercept
from bayesift.evidence.glm.refinement import plain_average, refine
from bayesift.kernels.glm.groups import Groups, effect_quantiles
from bayesift.kernels.glm.objective import Evaluation
from bayesift.kernels.glm.special import normal_rule
from bayesift.kernels.glm.state import new_evaluation
from bayesift.model_list import ModelList

_SCORES, _SHARES = normal_rule(9)  # at which an effect's quantiles are found
_MOST_DRAWS, _FEWEST_DRAWS, _FEWEST_POINTS = 4096, 256, 16
_DRAWN_CELLS, _INTEGRATED_CELLS = 2**22, 2**21  # rows times draws; rows times points
_FEW_BINS, _MANY_BINS = 32, 256


def _power_of_two(wanted: float, least: int, most: int) -> int:
    return 1 << int(np.log2(np.clip(wanted, least, most)))


def _grouped(laplace: Laplace) -> RandomIntercept:
    assert isinstance(laplace.likelihood, RandomIntercept)
    return laplace.likelihood


def family_of(laplace: Laplace) -> Likelihood:
    """The likelihood of a row, given its group's effect."""
    return _grouped(laplace).family


def _places(laplace: Laplace, rows: Rows) -> tuple[Ints, Ints, list[str]]:
    """Each row's label; each label's fitted group, or -1; and the labels."""
    members, labels = rows.groups()
    return members.indices, find_levels(labels, laplace.design.group_levels), labels


def _fitted_columns(average: ModelAverage) -> Floats:
    """[coordinate, merged row]"""
    return np.vstack([average.laplace.data.base, average.laplace.candidates(average.held)])


def _effect_quantiles(average: ModelAverage, points: Floats) -> Floats:
    """[point, group, score]: of the effects, given each point's coordinates."""
    data, likelihood = average.laplace.data, _grouped(average.laplace)
    at = new_evaluation(data.observed, *np.zeros((2, data.extras)))
    groups = Groups.of(at, likelihood.family.compiled, likelihood.count)
    out, columns = np.empty((len(points), likelihood.count, len(_SCORES))), _fitted_columns(average)
    for start in range(0, len(points), step := per_block(len(data.offset))):
        some = points[start : start + step]
        predictors, extras = data.offset + some @ columns, some[:, : data.extras].copy()
        effect_quantiles(groups, predictors, extras, ndtr(_SCORES), out[start : start + step])
    return out


class JointDraws:
    """Draws of the coordinates in order of the groups' sd, and the effects' posteriors given each.

    On large data a run of draws shares the posteriors at its mean. A draw's own distance from that
    then shifts them, by the share of its rows' mean predictor that a group's effect takes up.
    """

    def __init__(self, average: ModelAverage, count: int, effort: float, seed: int) -> None:
        self.average, laplace, last = average, average.laplace, average.extras - 1
        values = average.coordinate_draws(np.zeros((count, 0)), np.random.default_rng(seed))[1]
        values[:, 1 + last :] += (average.centre[1] - values.mean(axis=0))[1 + last :]
        self.values = values[np.argsort(values[:, last], kind="stable")]
        self.sd = np.exp(self.values[:, last])
        affordable = _INTEGRATED_CELLS * effort / len(laplace.data.offset)
        self._runs = _power_of_two(affordable, _FEWEST_POINTS, count)
        # Evenly spread scores, in an order that is as even within any stretch of the draws.
        ranks = np.argsort(np.argsort(np.arange(count) * (5**0.5 - 1) / 2 % 1))
        scores = ndtri((ranks + 0.5) / count)
        self.scores = scores / scores.std()

    @cached_property
    def _posteriors(self) -> tuple[Ints, Floats, Floats]:
        """Each draw's run; [group, run, score] of the quantiles; the draws less the runs' means."""
        runs = self.values.reshape(self._runs, -1, self.values.shape[1])
        points = runs.mean(axis=1)
        quantiles = _effect_quantiles(self.average, points).transpose(1, 0, 2)
        gaps = (runs - points[:, None]).reshape(self.values.shape)
        return np.arange(len(gaps)) // runs.shape[1], np.ascontiguousarray(quantiles), gaps

    @cached_property
    def _mean_columns(self) -> Floats:
        """[group, coordinate], under the rows' weights in the base model."""
        data, count = self.average.laplace.data, _grouped(self.average.laplace).count
        entries = data.observed.responses[-1].astype(np.int64), np.arange(len(data.metric))
        members = sparse.csr_array((data.metric, entries), (count, len(data.metric)))
        return np.asarray(members @ _fitted_columns(self.average).T / members.sum(axis=1)[:, None])

    def known_effects(self, groups: Ints, scores: Floats) -> Floats:
        """Fitted groups by draws: the effects at some normal scores of their posteriors."""
        run, quantiles, gaps = self._posteriors
        quantiles = quantiles[groups]
        cell = (np.searchsorted(_SCORES, scores) - 1).clip(0, len(_SCORES) - 2)
        low, high = (quantiles[np.c_[: len(groups)], run, cell + side] for side in (0, 1))
        effects = low + (high - low) * (scores - _SCORES[cell]) / np.diff(_SCORES)[cell]
        if self._runs < len(run):
            variance = (quantiles - (quantiles @ _SHARES)[..., None]) ** 2 @ _SHARES
            taken = (
                1 - variance[:, run] / (self.sd * np.exp(-gaps[:, self.average.extras - 1])) ** 2
            )
            effects -= taken.clip(0) * (self._mean_columns[groups] @ gaps.T)
        return np.asarray(effects)

    def predictors(self, rows: Rows, effects: Callable[[Ints, list[str]], Floats]) -> Floats:
        """Rows by draws, given the effects of some labels with their fitted groups."""
        functions, (label, groups, labels) = (
            self.average.predictors(rows),
            _places(self.average.laplace, rows),
        )
        result = effects(groups, labels)[label]
        result += functions.values @ self.values.T
        result += functions.offset[:, None]
        return result

    def mixtures(self, rows: Rows, bins: int) -> NormalMixtures:
        """The rows' linear predictors. An unseen group's least variance is added as a normal."""
        least = self.sd[0] ** 2

        def effects(groups: Ints, _: list[str]) -> Floats:
            result = np.tile(np.sqrt(self.sd**2 - least) * self.scores, (len(groups), 1))
            if (is_known := groups >= 0).any():
                result[is_known] = self.known_effects(groups[is_known], self.scores)
            return result

        found, (label, groups, _) = (
            histograms(self.predictors(rows, effects), bins),
            _places(self.average.laplace, rows),
        )
        return found._replace(variance=found.variance + least * (groups[label, None] < 0))


class GroupedMixture(LaplaceMixture):
    """A row of a fitted group has that group's effect, and any other row a new one."""

    def __init__(
        self,
        averages: tuple[ModelAverage, ModelAverage],
        ceilings: Ceilings | None,
        effort: float,
        seed: int,
    ) -> None:
        super().__init__(*averages, ceilings)
        self.likelihood, self._effort, self._seed = family_of(self.laplace), effort, seed

    @cached_property
    def block_size(self) -> int:
        return per_block(4 * _MOST_DRAWS + len(self.columns))

    @cached_property
    def _draws(self) -> JointDraws:
        return JointDraws(self.average, _MOST_DRAWS, self._effort, self._seed)

    @cached_property
    def _draws_for_means(self) -> JointDraws:
        """A mean needs fewer than a limit does."""
        wanted = _DRAWN_CELLS * self._effort / len(self.laplace.design.rows())
        if (count := _power_of_two(wanted, _FEWEST_DRAWS, _MOST_DRAWS)) == _MOST_DRAWS:
            return self._draws
        return JointDraws(self.average, count, self._effort, self._seed)

    def _predictors(self, rows: Rows) -> NormalMixtures:
        return self._draws.mixtures(rows, _MANY_BINS)

    def means(self, rows: Rows) -> Floats:
        step = per_block(2 * len(self._draws_for_means.sd) + len(self.columns))
        return np.concatenate([np.empty(0), *map(self._block_means, rows.blocks(step))])

    def _block_means(self, rows: Rows) -> Floats:
        weight, mean, variance = found = self._draws_for_means.mixtures(rows, _FEW_BINS)
        means = (weight * self._link.expected(mean, variance)).sum(axis=1)
        if (ceilings := self._ceilings) is None:
            return np.asarray(means)
        least = ceilings.least((weight * mean).sum(axis=1), rows.offset)
        if (high := means > least).any():
            cuts = ceilings.cuts(
                found.take(high).distributions().quantile(UPPER), rows.offset[high]
            )
            cut = (weight[high] * cut_means(mean[high], variance[high], cuts[:, None])).sum(axis=1)
            means[high] = np.clip(SLACK * cut, least[high], means[high])
        return np.asarray(means)

    def mean_draws(self, count: int, rng: np.random.Generator) -> Callable[[Rows], Floats]:
        """A label has the same effects in any rows."""
        draws, seed = self._draws, int(rng.integers(2**62))
        chosen = np.resize(rng.permutation(len(draws.sd)), count)

        def effects(groups: Ints, labels: Sequence[str]) -> Floats:
            keys = [
                (0, g) if g >= 0 else (1, zlib.crc32(s.encode()))
                for g, s in zip(groups, labels, strict=True)
            ]
            scores = np.array(
                [np.random.default_rng([seed, *key]).permutation(draws.scores) for key in keys]
            )
            result = draws.sd * scores
            if (is_known := groups >= 0).any():
                result[is_known] = draws.known_effects(groups[is_known], scores[is_known])
            return result

        return lambda rows: self._link.inverse(draws.predictors(rows, effects))[:, chosen]


class _InNewGroup(Rows):
    """Rows of a group that the fit did not see. No fitted label is blank."""

    def groups(self) -> tuple[sparse.csr_array, list[str]]:
        return sparse.csr_array(np.ones((len(self), 1))), [""]

    def take(self, rows: Ints | slice) -> Rows:
        return self.of(self._table.take(rows), self._schema)


class GroupedEvidence(LaplaceEvidence):
    """Laplace's method covers the coefficients and the groups' sd, and quadrature their effects."""

    mixture_class = GroupedMixture

    def compared(self, fitted: Rows) -> Rows:
        """In their own groups, the effects would stand in for any term that describes groups."""
        return _InNewGroup(**vars(fitted))

    def mixture(self, models: ModelList, probabilities: Floats) -> GroupedMixture:
        averages = refine(self.laplace, models, probabilities, self.seed)
        return self.mixture_class(
            averages, self._ceilings, min(probabilities.sum(), 1.0), self.seed
        )

    def _within_groups(self, values: Floats, weight: Floats, at: Evaluation) -> Floats:
        """By Laplace's Hessian W - ww'/(Σw + 1/σ²), whose inverse is 1/W + σ²."""
        group, variance = at.observed.responses[-1].astype(np.int64), np.exp(2 * at.extras[-1])
        values[:, -1] += variance * np.bincount(group, at.slope)[group]
        members = sparse.csr_array((weight, (group, np.arange(len(weight)))))
        totals = np.bincount(group, weight)[:, None]
        taken = (1 - 1 / np.sqrt(1 + variance * totals)) / totals
        return np.asarray(values - (taken * (members @ values))[group])

    def _rough_means(self, models: ModelList, rows: Rows) -> tuple[Floats, Bools]:
        """With each model's coordinates at their mode."""
        fits = list(self.laplace.fits(models, principal=False))
        average = plain_average(self.laplace, fits, np.ones(len(models)))
        points, link = average.coordinate_modes()[1], self.likelihood.link_function
        functions, (label, groups, _) = average.predictors(rows), _places(self.laplace, rows)
        means = points @ functions.values.T + functions.offset
        step = per_block(len(_SCORES) * (len(rows) + len(self.design.group_levels)))
        for some in (slice(start, start + step) for start in range(0, len(points), step)):
            effects = np.exp(points[some, average.extras - 1, None, None]) * _SCORES
            if (is_known := groups[:, None] >= 0).any():
                known = _effect_quantiles(average, points[some])[:, groups]
                effects = np.where(is_known, known, effects)[:, label]
            means[some] = link.inverse(means[some, :, None] + effects) @ _SHARES
        return means, np.ones(len(models), bool)
