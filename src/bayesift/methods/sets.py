"""Operations on weighted sets of models."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, softmax

from bayesift.arrays import Ints
from bayesift.model_list import ModelList
from bayesift.tally import Weighted

BEST = 2000
NO_MODELS = Weighted(ModelList.of([]), np.empty(0))


@functools.cache
def term_keys(count: int) -> Ints:
    """Random numbers whose exclusive or tells subsets apart. A term's is the same for any count."""
    return np.random.default_rng(0).integers(2**63, size=count)


def keys_of(models: ModelList) -> Ints:
    """A 63-bit hash of each model, which is also its key in a chain's cache."""
    keys = term_keys(1 << int(models.members.max(initial=0)).bit_length())
    return np.asarray(np.bitwise_xor.reduce(np.append(keys, 0)[models.members], axis=1))


def joined(parts: Sequence[Weighted]) -> Weighted:
    """One set after another."""
    models = ModelList.concatenate([part.models for part in parts])
    return Weighted(models, np.concatenate([part.log_weights for part in parts]))


def union(parts: Sequence[Weighted]) -> Weighted:
    """The distinct models of several sets that agree on each model's weight."""
    every = joined(parts)
    return every[np.unique(keys_of(every.models), return_index=True)[1]]


def without(models: Weighted, others: Weighted) -> Weighted:
    """The models that are not among the others."""
    return models[np.flatnonzero(~np.isin(keys_of(models.models), keys_of(others.models)))]


def best_of(parts: Sequence[Weighted], count: int = BEST) -> Weighted:
    """The heaviest of their union."""
    return union(parts).heaviest(count)


def merged(draws: Weighted) -> Weighted:
    """Each distinct model once, with the sum of its weights."""
    _, first, which = np.unique(keys_of(draws.models), return_index=True, return_inverse=True)
    sums = np.bincount(which, softmax(draws.log_weights))
    return Weighted(draws.models[first], np.log(sums + 1e-300) + logsumexp(draws.log_weights))


def thinned(draws: Weighted, count: int) -> Weighted:
    """A systematic sample of equal weights with the same total."""
    points = (np.arange(count) + 0.5) / count
    rows = np.searchsorted(np.cumsum(softmax(draws.log_weights)), points)
    log_weight = logsumexp(draws.log_weights) - np.log(count)
    return Weighted(draws.models[rows], np.full(count, log_weight))
