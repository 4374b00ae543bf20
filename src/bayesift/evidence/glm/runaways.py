"""Keep a far tail from running away with a mean response under a log link.

A model with almost as many columns as rows can give a new row a mean of 1e80, though it is so
improbable that the upper limit stays at 40. So a prediction has a ceiling: a little above the mean
that is left when the tail is cut off far beyond that limit.
"""

import math

import numpy as np
from scipy.special import log_ndtr

from bayesift.arrays import Floats
from bayesift.design import Rows
from bayesift.evidence.glm.linear import Linear, Normals

UPPER, REACH = 0.975, 10.0  # The cut is at this multiple of that quantile.
SLACK = 1.1  # It leaves ordinary means exact, though ceilings come from a sample of the models.
_LARGEST_LOG = 690.0


def ceilings(predictors: Normals) -> Floats:
    """Of the mean response, for each of some linear predictors."""
    function, _, weight, mean, sd = predictors
    cut = predictors.mixtures().quantile(UPPER)[function] + math.log(REACH)
    z = (cut - mean) / sd
    logs = np.logaddexp(mean + sd**2 / 2 + log_ndtr(z - sd), cut + log_ndtr(-z))
    return SLACK * np.bincount(function, weight * np.exp(np.minimum(logs, _LARGEST_LOG)))


def ceilings_by_model(linear: Linear, rows: Rows) -> Floats:
    """Rows by models, each taken alone."""
    count, blocks = sum(len(group.rows) for group in linear.groups), []
    for block in rows.blocks(linear.block_size()):
        parts = linear.normals(linear.predictors(block), np.ones(count))
        parts = parts._replace(function=parts.function * count + parts.model)
        order = np.argsort(parts.function, kind="stable")
        blocks.append(ceilings(Normals._make(field[order] for field in parts)))
    return np.concatenate(blocks).reshape(-1, count)
