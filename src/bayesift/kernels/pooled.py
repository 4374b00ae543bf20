"""Score a model in several problems at once."""

import math
from typing import NamedTuple

from bayesift.arrays import Ints
from bayesift.kernels.closure import call
from bayesift.kernels.scoring import Scorer


class ScorerPair(NamedTuple):
    """Two scorers with their log weights. Either may be a pair again."""

    first: Scorer
    second: Scorer
    first_weight: float
    second_weight: float


def score_pair(pair: ScorerPair, terms: Ints, size: int) -> float:
    """The logarithm of their weighted sum of Bayes factors."""
    a: float = call(pair.first, terms, size) + pair.first_weight
    b: float = call(pair.second, terms, size) + pair.second_weight
    if a + b == -math.inf:
        return max(a, b)
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))
