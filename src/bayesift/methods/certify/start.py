"""What is known before any pruning: a few good models, and a crude bound on the whole mass."""

import math

import numpy as np

from bayesift.methods.enumeration.batches import BatchPlan
from bayesift.methods.enumeration.plan import PartTask
from bayesift.methods.enumeration.tree import TreePlan
from bayesift.model_list import ModelList
from bayesift.problem import Problem
from bayesift.tally import Retention, Tally

_MOST_STEPS = 4


def tally_of(problem: Problem, keeping: Retention, models: ModelList) -> Tally:
    """Fit each of a few distinct models."""
    task = PartTask(models, -math.inf, -math.inf, -math.inf)
    return BatchPlan(problem, keeping)(task, np.zeros(1, np.bool_))


def good_models(problem: Problem, plan: TreePlan) -> Tally:
    """The best of the tree's leading terms, improved a term at a time, and its neighbours."""
    order = plan.tree.order.tolist()
    leading = ModelList.of(order[:size] for size in range(plan.rules.max_terms + 1))
    tally = tally_of(problem, plan.keeping, leading)
    for _ in range(_MOST_STEPS if len(tally.top) else 0):
        best = next(iter(tally.top.models))
        near = ModelList.of([best, *({*best} ^ {term} for term in order)])
        tally = tally_of(problem, plan.keeping, near[problem.space.log_prior(near) > -np.inf])
        if next(iter(tally.top.models)) == best:
            break
    return tally


def log_most_mass(plan: TreePlan) -> float:
    """Priors sum to 1, and no B exceeds the likelihood ratio of the model with every term."""
    length = max(abs(plan.tree.factor[0, 0]), plan.tree.tolerance[0])
    return -plan.evidence.design.observations * math.log(length)
