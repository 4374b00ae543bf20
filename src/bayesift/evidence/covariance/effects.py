"""Predictions under a random intercept or autocorrelation, given the variance parameters.

A known group's effect is a share of its mean residual, plus independent noise. So a row's mean
response is still linear in the coefficients, with that share of the group's means taken away.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Rows
from bayesift.design.frames import find_levels
from bayesift.design.prediction import Prediction


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Their posterior given the coefficients, in the terms of `Whitened`."""

    levels: Sequence[str]
    ratio: float
    rotation: sparse.csr_array
    sizes: Floats
    means: Floats
    base_fit: Floats  # what `means` has lost to the base

    def split(self, rows: Rows) -> tuple[sparse.csr_array, sparse.csr_array, list[str]]:
        """Rows by independent known effects, rows by unseen groups, and the labels of those."""
        members, labels = rows.groups()
        places = find_levels(labels, self.levels)
        unseen = np.flatnonzero(places < 0)
        known = members[:, places >= 0] @ self.rotation[places[places >= 0]]
        return sparse.csr_array(known), members[:, unseen], [labels[each] for each in unseen]

    @property
    def variances(self) -> Floats:
        """Of the known effects, over σ²."""
        return self.ratio / (1 + self.sizes * self.ratio)


@dataclass(frozen=True, eq=False)
class _InGroups(Prediction):
    effects: GroupEffects

    @cached_property
    def _split(self) -> tuple[sparse.csr_array, sparse.csr_array, list[str]]:
        return self.effects.split(self.rows)

    @cached_property
    def _shares(self) -> sparse.csr_array:
        return self._split[0] @ sparse.diags_array(self.effects.sizes * self.effects.variances)

    def _means(self, columns: Ints) -> Floats:
        """The rows' shares of the groups' means of some of [candidates | y]."""
        means, fit = self.effects.means, self.effects.base_fit
        own = means[:, len(fit) + columns] + means[:, : len(fit)] @ fit[:, columns]
        return np.asarray(self._shares @ own)

    def base(self) -> sparse.csr_array:
        means = self.effects.means[:, : len(self.effects.base_fit)]
        return sparse.csr_array(self.rows.base() - self._shares @ means)

    def candidates(self, columns: ArrayLike | None = None) -> Floats:
        every = np.arange(self.effects.base_fit.shape[1] - 1)
        return self.rows.candidates(columns) - self._means(
            every if columns is None else np.asarray(columns)
        )

    @property
    def offset(self) -> Floats:
        last = np.array([self.effects.base_fit.shape[1] - 1])
        return self.rows.offset + self._means(last)[:, 0]

    @property
    def effect_variance(self) -> Floats:
        known, unseen, _ = self._split
        own = known.multiply(known) @ self.effects.variances
        return np.asarray(own + self.effects.ratio * unseen.multiply(unseen).sum(axis=1))

    def effect_noise(self, seed: int, count: int) -> Floats:
        known, unseen, labels = self._split
        used = np.unique(known.indices)
        keys = [(0, each) for each in used] + [(1, zlib.crc32(each.encode())) for each in labels]
        noise = [np.random.default_rng([seed, *key]).standard_normal(count) for key in keys]
        variances = np.append(self.effects.variances[used], [self.effects.ratio] * len(labels))
        members = sparse.hstack([known[:, used], unseen])
        return np.asarray(members @ (np.sqrt(variances)[:, None] * noise))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WhitenedDesign(Design):
    """Its reduction is that of generalised least squares."""

    effects: GroupEffects | None
    inflation: float  # an error's variance over σ², which is that of one step of its series

    def prediction(self, rows: Rows) -> Prediction:
        if self.effects is None:
            return Prediction(rows, self.inflation)
        return _InGroups(rows, self.inflation, self.effects)
