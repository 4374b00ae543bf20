"""Probabilities from conditional logistic regression, which needs each stratum's effect back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from bayesift.arrays import Floats, Ints, per_block
from bayesift.design import Design, Rows
from bayesift.evidence.base import Distributions, Mixture
from bayesift.evidence.glm.links import Logit
from bayesift.evidence.partial.mixture import PartialMixture

_DRAWS = 2000  # for the coefficients' covariance
_LISTED = 40
_LONGEST_STEP, _MOST_STEPS = 2.0, 200
_expit = Logit().inverse


class SetEffects:
    """Each stratum's intercept is the one that expects its own number of cases.

    A stratum of one outcome is taken to have half a row more of each. A last, extra stratum holds
    all rows, and stands for any that the fit never saw.
    """

    def __init__(self, design: Design) -> None:
        rows, self.design = design.rows(), design
        strata, places = rows.strata(), np.tile(np.arange(len(rows)), 2)
        self._strata, self._rows = np.append(strata, np.full(len(rows), strata.max() + 1)), places
        counts = (rows.trials * rows.frequencies)[places]
        self._members: Any = sparse.csr_array((counts, (self._strata, np.arange(len(places)))))
        self._sizes = self._members.sum(axis=1)[:, None]
        cases = self._members @ (rows.response / rows.trials)[places, None]
        is_mixed = (cases > 0) & (cases < self._sizes)
        self._shares = np.where(is_mixed, cases / self._sizes, (cases + 0.5) / (self._sizes + 1))

    def solve(self, predictors: Floats) -> Floats:
        """Strata by columns, for the fitted rows by columns of linear predictors."""
        predictors = predictors[self._rows]
        effects = logit(self._shares) - self._members @ predictors / self._sizes
        low, high = np.full((2, *effects.shape), np.array([-np.inf, np.inf])[:, None, None])
        for _ in range(_MOST_STEPS):  # Newton's method inside a bracket
            chances = _expit(predictors + effects[self._strata])
            gaps = self._shares * self._sizes - self._members @ chances
            if not (is_open := np.abs(gaps) > 1e-9 * self._sizes).any():
                break
            low, high = np.where(gaps > 0, effects, low), np.where(gaps > 0, high, effects)
            steps = gaps / (self._members @ (chances * (1 - chances)) + 1e-100)
            new = effects + steps.clip(-_LONGEST_STEP, _LONGEST_STEP)
            effects = np.where(
                is_open, np.where((low < new) & (new < high), new, (low + high) / 2), effects
            )
        return np.asarray(effects)

    def given(self, predictor: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
        """By stratum: the effect, its variance, and some columns' means, which move it."""
        effects = self.solve(predictor[:, None])[:, 0]
        chances = _expit(predictor[self._rows] + effects[self._strata])
        weighted = sparse.csr_array(self._members * (chances * (1 - chances) + 1e-12))
        variances = 1 / weighted.sum(axis=1)
        return effects, variances, weighted @ values[self._rows] * variances[:, None]

    def of(self, rows: Rows) -> Ints:
        """Each row's place among them."""
        return self.design.strata_of(rows)

    def probabilities(self, fitted: Floats, predictors: Floats, rows: Rows) -> Floats:
        """From models by linear predictors: of the fitted rows, and of some `rows`."""
        return _expit(predictors + self.solve(fitted.T)[self.of(rows)].T)


@dataclass(frozen=True)
class _Frozen:
    """The `Distributions` of one of SciPy's."""

    distribution: Any

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(self.distribution.cdf(x))

    def quantile(self, probability: Floats) -> Floats:
        return np.asarray(self.distribution.ppf(probability))


class SetMixture(PartialMixture):
    """A row's probability has a beta distribution, as it does in a stratum of equal rows."""

    def __init__(self, linear: Mixture, design: Design, effects: SetEffects, seed: int) -> None:
        super().__init__(linear, design)
        self._effects, self._seed = effects, seed

    def _values(self, rows: Rows) -> Floats:
        base = rows.base().toarray()
        return np.hstack([base, rows.candidates(self.columns[base.shape[1] :] - base.shape[1])])

    @cached_property
    def _strata(self) -> tuple[Floats, Floats, Floats]:
        rows = self.design.rows()
        return self._effects.given(self.predictors(rows), self._values(rows))

    def means(self, rows: Rows) -> Floats:
        return _expit(self.predictors(rows) + self._strata[0][self._effects.of(rows)])

    def mean_draws(self, count: int, rng: np.random.Generator) -> Callable[[Rows], Floats]:
        """Each stratum keeps its number of cases."""
        (effects, _, centres), draws = self._strata, self.draws(count, rng)
        changes = draws - self.moments().mean[self.columns]

        def at(rows: Rows) -> Floats:
            own = self._effects.of(rows)
            shifts = effects[own, None] - centres[own] @ changes.T
            return _expit(self._linear_predictors(rows, draws) + shifts)

        return at

    @cached_property
    def _covariance_root(self) -> Floats:
        draws = self.draws(
            min(_DRAWS, per_block(len(self.columns))), np.random.default_rng(self._seed)
        )
        return np.asarray(np.linalg.qr(draws - draws.mean(axis=0), mode="r") / np.sqrt(len(draws)))

    def _shapes(self, rows: Rows) -> tuple[Floats, Floats]:
        """Of the beta distributions, whose log odds have about the variance 1/a + 1/b."""
        (_, variances, centres), own = self._strata, self._effects.of(rows)
        moves = (self._values(rows) - centres[own]) @ self._covariance_root.T
        variance, means = (
            variances[own] + (moves**2).sum(axis=1),
            self.means(rows).clip(1e-12, 1 - 1e-12),
        )
        return 1 / (variance * (1 - means)), 1 / (variance * means)

    def predictive(self, rows: Rows, kind: str) -> Distributions:
        from scipy import stats  # Other fits should not wait for this import.

        shapes = self._shapes(rows)
        return _Frozen(
            stats.beta(*shapes) if kind == "mean" else stats.betabinom(rows.trials, *shapes)
        )

    def log_density(self, rows: Rows, outcomes: Floats) -> Floats:
        from scipy import stats

        return np.asarray(stats.betabinom.logpmf(outcomes.T, rows.trials, *self._shapes(rows))).T

    def quadrature(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each number of cases, or with many trials some of their quantiles."""
        if (most := int(rows.trials.max())) < _LISTED:
            outcomes: Floats = np.zeros((len(rows), 1)) + np.arange(most + 1)
            return outcomes, np.exp(self.log_density(rows, outcomes))
        levels = (np.arange(_LISTED)[:, None] + 0.5) / _LISTED
        outcomes = self.predictive(rows, "observation").quantile(levels).T
        return outcomes, np.full(outcomes.shape, 1 / _LISTED)
