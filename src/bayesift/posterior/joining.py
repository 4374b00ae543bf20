"""Where a term that the posterior all but rules out would enter: the best models that hold it."""

import numpy as np

from bayesift.arrays import Ints
from bayesift.methods.roaming import heights_of
from bayesift.model_list import ModelList
from bayesift.model_space import Lattice
from bayesift.problem import Problem

_SECONDS = 1.0  # for one round of exchanges, by the evidence's own estimate


def models_with(problem: Problem, model: tuple[int, ...], terms: Ints) -> ModelList:
    """For each term, `model` joined by it. Where a cap leaves no room, another term gives way."""
    space = problem.space
    best = list(space.smallest_with(model, terms.tolist()))
    is_crowded = [not {*model} <= {*each} for each in best]
    waiting = np.flatnonzero((space.prior.inclusion[terms] > 0) & is_crowded)
    if not isinstance(space, Lattice) or not len(waiting):
        return ModelList.of(best)
    heights = heights_of(problem, ModelList.of(best))
    while model and len(waiting):
        smaller = ModelList.of({*model} - {term} for term in model)
        ranked = list(smaller[np.argsort(-heights_of(problem, smaller), kind="stable")])
        affordable = int(_SECONDS / (len(waiting) * problem.evidence.seconds_to_fit(len(model))))
        is_placed = np.zeros(len(waiting), bool)
        for rest in ranked[: max(affordable, 1)]:
            tried = space.smallest_with(rest, terms[waiting].tolist())
            is_placed |= [{*rest} <= {*each} for each in tried]
            for i, each, height in zip(waiting, tried, heights_of(problem, tried), strict=True):
                if height > heights[i]:
                    best[i], heights[i] = each, height
        model, waiting = ranked[0], waiting[~is_placed]
    return ModelList.of(best)
