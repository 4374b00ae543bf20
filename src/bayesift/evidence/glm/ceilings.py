"""Keep a far tail from running away with a mean response under a log link.

A model with almost as many columns as rows can give a new row a mean of 1e80, though it is so
improbable that the upper limit stays at 40. So a prediction has a ceiling: a little above the mean
that is left when the tail is cut off far beyond both that limit and any rate in the data.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtri

from bayesift.arrays import Floats
from bayesift.design import Rows
from bayesift.evidence.glm.links import Log

UPPER = 0.975
_LOG_REACH = math.log(10)  # how far beyond
SLACK = 1.1  # It leaves ordinary means exact.
_exp = Log().inverse


class Ceilings(NamedTuple):
    """They follow from the logarithms of two rates in the data, as responses over exp(offset)."""

    overall: float
    highest: float

    @classmethod
    def of(cls, fitted: Rows) -> Self:
        """From the fitted rows."""
        counts, y, offset = fitted.frequencies, fitted.response, fitted.offset
        return cls(
            Log().intercept(y, counts, offset), float(np.max(np.log(y[y > 0]) - offset[y > 0]))
        )

    def least(self, mean_predictors: Floats, offset: Floats) -> Floats:
        """A mean near its geometric mean, or a tiny one, stands. That spares most rows the work."""
        return SLACK * _exp(np.maximum(mean_predictors, self.overall - _LOG_REACH + offset))

    def cuts(self, upper: Floats, offset: Floats | float) -> Floats:
        """The linear predictors at which tails are cut off, given their `UPPER` quantiles."""
        return np.asarray(np.maximum(upper, self.highest + offset) + _LOG_REACH)

    def normal_means(self, mean: Floats, variance: Floats | None, offset: Floats) -> Floats:
        """The predictions of models that are each one normal."""
        variance = np.zeros_like(mean) if variance is None else variance
        means, least = _exp(mean + variance / 2), self.least(mean, offset)
        high = np.nonzero(means > least)
        cuts = self.cuts(mean[high] + ndtri(UPPER) * np.sqrt(variance[high]), offset[high[-1]])
        found = SLACK * cut_means(mean[high], variance[high], cuts)
        means[high] = np.clip(found, least[high], means[high])
        return means


def cut_means(mean: Floats, variance: Floats | None, cuts: Floats) -> Floats:
    """E[exp(min(predictor, cut))], for normal predictors or for points."""
    if variance is None:
        return _exp(np.minimum(mean, cuts))
    sd = np.sqrt(variance) + 1e-100
    z = (cuts - mean) / sd
    return _exp(np.logaddexp(mean + variance / 2 + log_ndtr(z - sd), cuts + log_ndtr(-z)))
