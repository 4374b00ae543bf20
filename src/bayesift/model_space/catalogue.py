"""A space that is an explicit list of models."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from bayesift.arrays import Floats, Ints
from bayesift.model_list import ModelList
from bayesift.model_space.base import Census, ModelSpace


class Catalogue(ModelSpace):
    """Distinct models, each with a finite log prior weight."""

    def __init__(
        self, names: tuple[str, ...], widths: Ints, models: ModelList, log_weights: Floats
    ) -> None:
        self.names, self.models = names, models
        self.max_terms = int(models.sizes.max())
        self.max_columns = int((models.incidence(len(names)) @ widths).max())
        self._log_weights = log_weights
        self._log_prior = dict(zip(models, log_weights - logsumexp(log_weights), strict=True))

    def _census(self, log_weights: Floats) -> Census:
        log_total = float(logsumexp(log_weights))
        shares = np.exp(log_weights - log_total)
        inclusion = shares @ self.models.incidence(len(self.names))
        return Census(log_total, inclusion, eligibility=self.eligibility(self.models, shares))

    @cached_property
    def count(self) -> Census:
        return self._census(np.zeros(len(self.models)))

    @cached_property
    def prior(self) -> Census:
        return self._census(self._log_weights)

    def log_prior(self, models: ModelList) -> Floats:
        return np.array([self._log_prior.get(model, -math.inf) for model in models])

    def eligibility(self, models: ModelList, probabilities: Floats) -> Floats:
        needed = self._parents.sum(axis=1)
        met = csr_array(models.incidence(len(self.names)) @ self._parents.T)
        met.data = 1.0 * (met.data == needed[met.indices])
        return np.asarray((needed == 0) + probabilities @ met)

    @cached_property
    def _parents(self) -> csr_array:
        """Terms by terms: 1 where every model with the row's term holds the column's too."""
        held = self.models.incidence(len(self.names))
        both = (held.T @ held).tocoo()
        both.data = 1.0 * ((both.data == both.diagonal()[both.row]) & (both.row != both.col))
        return csr_array(both)

    def objection(self, model: Sequence[int]) -> str | None:
        return None if tuple(model) in self._log_prior else "it is not one of the listed models"

    def batches(self, size: int) -> Iterator[ModelList]:
        return (self.models[start : start + size] for start in range(0, len(self.models), size))

    def smallest_with(self, model: Sequence[int], terms: Sequence[int]) -> ModelList:
        nearest = sorted(self.models, key=lambda other: len({*other} ^ {*model}))
        return ModelList.of(next((m for m in nearest if term in m), (term,)) for term in terms)
