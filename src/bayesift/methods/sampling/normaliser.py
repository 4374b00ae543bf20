"""Estimate the evidence, Σ P(M)·B(M), from draws of models."""

import math

import numpy as np
import scipy  # It loads scipy.optimize on first use, which spares small fits the wait.
from scipy.sparse import csr_array
from scipy.special import expit, logit, logsumexp

from bayesift.arrays import Floats
from bayesift.methods.sets import keys_of, thinned
from bayesift.model_list import ModelList
from bayesift.problem import Problem
from bayesift.tally import Weighted

_LEAST_SHARE = 0.02  # of the draws, in a known set
_BRIDGE_DRAWS = 2000
_EDGE = 1e-6  # how near to 0 or 1 a proposal's probability may be


def log_evidence_from_visits(known: Weighted, draws: Weighted) -> float:
    """The exact mass of a set over the share of the draws in it.

    It is biased downwards unless the set was chosen apart from the draws.
    """
    return float(logsumexp(known.log_weights)) - _log_share(known, draws)


def _log_share(known: Weighted, draws: Weighted) -> float:
    is_known = np.isin(keys_of(draws.models), keys_of(known.models))
    inside = logsumexp(np.where(is_known, draws.log_weights, -np.inf))
    return float(inside - logsumexp(draws.log_weights))


def log_evidence(problem: Problem, known: Weighted, draws: Weighted, inclusion: Floats) -> float:
    """From the known set if it holds enough of the posterior, and else by bridge sampling."""
    if _log_share(known, draws) > math.log(_LEAST_SHARE):
        return log_evidence_from_visits(known, draws)
    return _bridge(problem, thinned(draws, _BRIDGE_DRAWS).models, inclusion)


def _bridge(problem: Problem, drawn: ModelList, inclusion: Floats) -> float:
    """The optimal bridge, to terms that enter independently."""
    shares = np.clip(inclusion, _EDGE, 1 - _EDGE)
    proposed = _independent(shares, len(drawn), np.random.default_rng(problem.settings.seed))

    def log_ratios(models: ModelList) -> Floats:
        density = models.incidence(len(shares)) @ logit(shares) + np.log1p(-shares).sum()
        return np.asarray(problem.log_posterior(models) - density)

    own, other = log_ratios(drawn), log_ratios(proposed)
    own = own[np.isfinite(own)]
    if not np.isfinite(other).any():  # No proposal was a model: the two have no overlap to use.
        return -float(logsumexp(-own) - math.log(len(own)))

    def excess(value: float) -> float:
        return float(expit(other - value).sum() - expit(value - own).sum())

    low, high = min(own.min(), other.max()) - 40, max(own.max(), other.max()) + 40
    return float(scipy.optimize.brentq(excess, low, high))


def _independent(shares: Floats, count: int, rng: np.random.Generator) -> ModelList:
    """Subsets that hold each term with its own probability, drawn without a matrix of all terms."""
    counts = rng.binomial(count, shares)
    holders = [rng.choice(count, each, replace=False) for each in counts[counts > 0]]
    rows = np.concatenate([np.empty(0, np.int64), *holders])
    terms = np.repeat(np.arange(len(shares)), counts)
    held = csr_array((np.ones(len(rows)), (rows, terms)), shape=(count, len(shares)))
    return ModelList.of(np.split(held.indices, held.indptr[1:-1]))
