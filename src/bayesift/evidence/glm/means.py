"""Each model's mean responses."""

import itertools

import numpy as np

from bayesift.arrays import Floats
from bayesift.design import Rows
from bayesift.evidence.glm.drawing import Drawn
from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.evidence.glm.linear import Linear
from bayesift.evidence.glm.sample import distinct_rows, padded
from bayesift.kernels.glm.batch import Posteriors
from bayesift.kernels.glm.means import Predictors, mean_responses
from bayesift.kernels.simd import LANES
from bayesift.priors.quadrature import gauss_rule

_ROWS = 256  # whose columns stay in the cache while every model reads them


def mean_matrix(likelihood: Likelihood, linear: Linear, rows: Rows) -> Floats:
    """The posterior mean of the mean response, as rows by models."""
    functions = linear.predictors(rows)
    group = np.rint(functions.groups @ np.arange(linear.absorbed))
    first, kinds = distinct_rows([*functions.values.T, functions.offset, group])
    table = np.column_stack([functions.values, functions.offset, group])[first]
    blocks = [padded(table[start : start + _ROWS]) for start in range(0, len(first), _ROWS)]
    predictors = [Predictors(each[:-2], each[-2], each[-1].astype(np.int64)) for each in blocks]
    models = np.sort(np.concatenate([group.rows for group in linear.groups]))
    result = np.zeros((len(models), sum(block.shape[1] for block in blocks)))
    for whole in linear.groups:
        for numbers, posteriors in whole.points() if isinstance(whole, Drawn) else [whole]:
            places, own = linear.places(posteriors), np.searchsorted(models, np.unique(numbers))
            rules = _short_rules(posteriors)
            for start, block in zip(itertools.count(0, _ROWS), predictors):
                out = np.empty((len(numbers), len(block.offset)))
                mean_responses(likelihood.kind, posteriors, rules, places, block, out)
                by_model = out.reshape(len(own), -1, out.shape[1])
                result[own, start : start + _ROWS] = by_model.mean(axis=1)
    return result.T[: len(first)] if len(first) == len(kinds) else result.T[kinds]


def _short_rules(p: Posteriors) -> Floats:
    """Gauss's rule for each bent axis: [model, axis, shares or points, lane]."""
    rules = np.zeros((*p.bins.shape[:2], 2, LANES))
    if (is_bent := np.arange(p.bins.shape[1]) < p.bent[:, None]).any():
        shares, middles, variances = p.bins[is_bent].transpose(1, 0, 2)
        points = np.hstack([middles - np.sqrt(variances), middles + np.sqrt(variances)])
        rules[is_bent] = np.stack(gauss_rule(points, np.tile(shares / 2, 2), LANES)[::-1], axis=1)
    return rules
