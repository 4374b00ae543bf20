"""The negative binomial family."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammainc

from bayesift.arrays import Floats
from bayesift.families.counts import Counts
from bayesift.kernels.glm.likelihoods import NEGATIVE_BINOMIAL

_VAST = 1e50


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """Counts with variance mean + mean²/shape, with a log link.

    Every model has the shape, with the prior 1/√shape ~ Exponential(1). That reaches the Poisson
    limit, so the family also suits counts that are not overdispersed.

    Examples
    --------
    >>> import bayesift as bs
    >>> post = bs.fit("npreg ~ age + bp", bs.datasets.load("pima"), family=NegativeBinomial())
    >>> post.median_model.terms
    ('age',)
    """

    name = "negative_binomial"
    has_shape = True

    @property
    def description(self) -> str:
        return "negative binomial regression"

    @property
    def kind(self) -> int:
        return NEGATIVE_BINOMIAL

    def variance(self, mean: Floats, shape: float) -> Floats:
        return mean + mean**2 / shape

    def cdf(self, response: Floats, mean: Floats, shape: Floats, size: Floats) -> Floats:
        if np.any(is_vast := response > _VAST):  # There betainc fails, and the count is a gamma.
            with np.errstate(over="ignore", divide="ignore"):
                limit = gammainc(shape, shape * (response / mean))
            return np.where(is_vast, limit, self.cdf(response.clip(max=_VAST), mean, shape, size))
        # Only the lesser of the two shares keeps its digits.
        is_large, total = mean > shape, mean + shape
        count = np.maximum(response + 1, 1e-300)  # At 0, SciPy 1.15 gives NaN.
        a, b = np.where(is_large, shape, count), np.where(is_large, count, shape)
        tail = betainc(a, b, np.minimum(mean, shape) / total)
        return np.where(is_large, tail, 1 - tail)
