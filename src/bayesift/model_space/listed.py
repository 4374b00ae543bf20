"""A space that is an explicit list of models."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from bayesift.arrays import Floats, Ints
from bayesift.model_list import ModelList
from bayesift.model_space.base import ModelSpace, SpaceSum


class ListedSpace(ModelSpace):
    """Distinct models, each with a finite log prior weight."""

    def __init__(
        self, names: tuple[str, ...], widths: Ints, models: ModelList, log_weights: Floats
    ) -> None:
        self.names, self.models = names, models
        self.max_terms = int(models.sizes.max())
        self.max_columns = int((models.incidence(len(names)) @ widths).max())
        self._log_weights, self.prior = log_weights, self._sum(log_weights)
        self._log_prior = dict(zip(models, log_weights - logsumexp(log_weights), strict=True))

    def _sum(self, log_weights: Floats) -> SpaceSum:
        log_total = float(logsumexp(log_weights))
        shares = np.exp(log_weights - log_total)
        return SpaceSum(log_total, shares @ self.models.incidence(len(self.names)))

    @cached_property
    def count(self) -> SpaceSum:
        return self._sum(np.zeros(len(self.models)))

    def log_prior(self, models: ModelList) -> Floats:
        return np.array([self._log_prior.get(model, -math.inf) for model in models])

    @cached_property
    def prior_eligibility(self) -> Floats:
        return self.eligibility(self.models, softmax(self._log_weights))

    def eligibility(self, models: ModelList, probabilities: Floats) -> Floats:
        holders, shares = self._holders(models), {frozenset[int](): 1.0}
        for parents in {*self._parents} - {*shares}:
            with_all = set.intersection(*sorted((holders[each] for each in parents), key=len))
            shares[parents] = probabilities[list(with_all)].sum()
        return np.array([shares[parents] for parents in self._parents])

    @cached_property
    def _parents(self) -> list[frozenset[int]]:
        """For each term, those that are in every model with it, and in some other too."""
        holders, models = self._holders(self.models), [{*model} for model in self.models]
        beside = (set.intersection(*[models[row] for row in rows] or [set()]) for rows in holders)
        return [
            frozenset(other for other in others if len(holders[other]) > len(rows))
            for rows, others in zip(holders, beside, strict=True)
        ]

    def _holders(self, models: ModelList) -> list[set[int]]:
        """For each term, the rows of the models that hold it."""
        return [{*rows} for rows in models.incidence(len(self.names)).T.tolil().rows]

    def objection(self, model: Sequence[int]) -> str | None:
        return None if tuple(model) in self._log_prior else "it is not one of the listed models"

    def batches(self, size: int) -> Iterator[ModelList]:
        return (self.models[start : start + size] for start in range(0, len(self.models), size))

    def smallest_with(self, model: Sequence[int], terms: Sequence[int]) -> ModelList:
        nearest = sorted(self.models, key=lambda other: len({*other} ^ {*model}))
        return ModelList.of(next((m for m in nearest if term in m), (term,)) for term in terms)
