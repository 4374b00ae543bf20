"""Links between the mean response and the linear predictor."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import logit, logsumexp, ndtr, ndtri, softmax

from bayesift.arrays import Floats
from bayesift.kernels.glm.special import normal_rule

_LARGEST = 700.0  # exponent
_FEW, _SEVERAL = normal_rule(3), normal_rule(6)
_NARROW, _WIDE = 0.1, 0.7  # the sds up to which those rules keep six digits


def weighted_median(values: Floats, weights: Floats) -> float:
    """One of the values."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


class Link(ABC):
    """An increasing function of the mean response."""

    scale = 1.0  # the change in the predictor over which the link bends
    reach = np.inf  # A likelihood that holds exp(predictor) is not evaluated beyond this.

    @abstractmethod
    def __call__(self, mean: Floats) -> Floats:
        """The linear predictor."""

    @abstractmethod
    def inverse(self, predictor: Floats) -> Floats:
        """The mean response."""

    def expected(self, mean: Floats, variance: Floats | None) -> Floats:
        """The mean of `inverse` over normal predictors; with no variance, over points."""
        return self.inverse(mean) if variance is None else self._averaged(mean, variance)

    def _averaged(self, mean: Floats, variance: Floats) -> Floats:
        sd = np.sqrt(variance)
        rule = _FEW if sd.max(initial=0) < _NARROW else _SEVERAL
        result = np.asarray(sum(weight * self.inverse(mean + z * sd) for z, weight in rule.T))
        if (is_wide := sd > _WIDE).any():  # The link is then a step, and trapezoids cope better.
            mean, sd = mean[is_wide], sd[is_wide]
            points = np.linspace(-7, 7, 2 * min(int(8 * sd.max()) + 6, 400) + 1)
            terms = zip(points, softmax(-(points**2) / 2), strict=True)
            result[is_wide] = sum(weight * self.inverse(mean + z * sd) for z, weight in terms)
        return result

    def intercept(self, y: Floats, counts: Floats, offset: Floats) -> float:
        """One that nearly fits the mean of y."""
        return float(
            self(np.asarray(counts @ y / counts.sum())) - np.average(offset, weights=counts)
        )


class Identity(Link):
    """The mean itself."""

    scale = np.inf

    def __call__(self, mean: Floats) -> Floats:
        return mean

    def inverse(self, predictor: Floats) -> Floats:
        return predictor

    def intercept(self, y: Floats, counts: Floats, offset: Floats) -> float:
        return weighted_median(y - offset, counts)


class Log(Link):
    """The logarithm."""

    reach = 200.0

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, predictor: Floats) -> Floats:
        return np.exp(np.minimum(predictor, _LARGEST))

    def _averaged(self, mean: Floats, variance: Floats) -> Floats:
        return self.inverse(mean + variance / 2)

    def intercept(self, y: Floats, counts: Floats, offset: Floats) -> float:
        return float(np.log(counts @ y) - logsumexp(offset, b=counts))


class Logit(Link):
    """The log odds."""

    def __call__(self, mean: Floats) -> Floats:
        return logit(mean)

    def inverse(self, predictor: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-predictor, _LARGEST)))  # quicker than SciPy's expit


class Probit(Link):
    """The normal quantile."""

    def __call__(self, mean: Floats) -> Floats:
        return ndtri(mean)

    def inverse(self, predictor: Floats) -> Floats:
        return ndtr(predictor)

    def _averaged(self, mean: Floats, variance: Floats) -> Floats:
        return ndtr(mean / np.sqrt(1 + variance))


class Cloglog(Link):
    """The complementary log-log."""

    reach = Log.reach

    def __call__(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    def inverse(self, predictor: Floats) -> Floats:
        return -np.expm1(-Log().inverse(predictor))
