"""Turn the fit at a model's mode into its log Bayes factor."""

import math
from typing import NamedTuple

from bayesift.arrays import Ints
from bayesift.kernels.glm.density import whiten
from bayesift.kernels.glm.newton import find_mode
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import separate
from bayesift.kernels.simd import lane
from bayesift.kernels.table import Table, look_up

# Laplace's method for all parameters, or for the base's with a table for the rest, or for none.
LAPLACE, TABULATED, PENALISED = range(3)


class LaplaceScorer(NamedTuple):
    """The scorer of every generalised linear model."""

    data: Data
    work: Work
    rule: int
    per_column: float  # what each candidate column adds to log B
    table: Table  # log E[u^(k/2)·exp(-uQ/2)], E[u] and E[u²], for u = 1/(1 + g)
    origin: float  # the base model's log marginal likelihood
    starts: Ints  # term j has the columns starts[j] : starts[j + 1]
    columns: Ints  # room for the largest model's


@separate
def wald(data: Data, work: Work, size: int) -> float:
    """The Wald statistic Q of the candidates in the latest fit."""
    squares = 0.0
    for a in range(len(data.base), size):
        squares += whiten(data, work, size, work.parameters, a) ** 2
    return squares


@separate
def log_bayes_factor(scorer: LaplaceScorer, columns: Ints) -> float:
    """Fit a model. The result is -inf for dependent columns, and NaN if there is no mode."""
    data, work, count = scorer.data, scorer.work, len(columns)
    value, size = find_mode(data, work, columns), len(data.base) + count
    if not math.isfinite(value):
        return value
    if scorer.rule != PENALISED:
        for a in range(size if scorer.rule == LAPLACE else len(data.base)):
            value -= math.log(work.factor[a, a])
        for weight in work.group_weight:
            value -= 0.5 * math.log(weight)
    if scorer.rule == TABULATED:
        q = wald(data, work, size)
        # The table is constant under its knee, but u is 1 there, which makes the function -Q/2.
        value += lane(look_up(scorer.table, count, q), 0) + max(scorer.table.knee[count] - q, 0) / 2
    return value + count * scorer.per_column - scorer.origin


def score_laplace(scorer: LaplaceScorer, terms: Ints, size: int) -> float:
    """What a `Scorer` gives."""
    count = 0
    for term in terms[:size]:
        for column in range(scorer.starts[term], scorer.starts[term + 1]):
            if count == len(scorer.columns):
                return -math.inf
            scorer.columns[count] = column
            count += 1
    return log_bayes_factor(scorer, scorer.columns[:count]) if count else 0.0
