"""Enumerate any space under any evidence, by fitting each model on its own."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp, softmax

from bayesift.arrays import Bools
from bayesift.methods.enumeration.plan import EnumerationPlan, PartTask
from bayesift.model_list import ModelList
from bayesift.problem import Problem
from bayesift.tally import Retention, Tally, Weighted

_SECONDS_PER_TASK = 0.1
_FEWEST_MODELS = 16  # in a task, whose new memory and cold start cost as much as a few fits


def seconds_per_model(problem: Problem) -> float:
    """The rough cost of fitting a typical admissible model on its own."""
    columns = problem.space.count.inclusion @ np.diff(problem.design.starts)
    return problem.evidence.seconds_to_fit(float(columns))


class BatchPlan(EnumerationPlan[ModelList]):
    """The parts are lists of models."""

    def __init__(self, problem: Problem, keeping: Retention) -> None:
        self.evidence, self.space, self.keeping = problem.evidence, problem.space, keeping
        self.seconds_per_model = seconds_per_model(problem)

    def parts(self) -> Iterator[tuple[ModelList, float]]:
        size = max(math.ceil(_SECONDS_PER_TASK / self.seconds_per_model), _FEWEST_MODELS)
        for models in self.space.batches(size):
            yield models, len(models) / self.space.count.total

    def identify(self, part: ModelList) -> bytes:
        return part.members.astype("<i4").tobytes()

    def __call__(self, task: PartTask[ModelList], stop: Bools) -> Tally:
        return self.tally(task.part)

    def tally(self, models: ModelList) -> Tally:
        """Fit some models."""
        p, log_prior = len(self.space.names), self.space.log_prior(models)
        log_bayes_factors, moments = self.evidence.average(models, log_prior)
        scored = Weighted(models, log_prior + log_bayes_factors)
        log_mass = float(logsumexp(scored.log_weights))
        shares = softmax(scored.log_weights) if log_mass > -np.inf else np.zeros(len(models))
        return Tally(
            log_mass,
            shares @ models.incidence(p),
            np.bincount(models.sizes, shares, p + 1).astype(float),
            moments,
            scored.heaviest(self.keeping.top),
            self.keeping.sample(scored),
        )
