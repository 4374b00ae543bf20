"""The gamma family."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc

from bayesift.arrays import Bools, Floats
from bayesift.evidence.glm.likelihood import Encoded
from bayesift.families.generalised import Generalised
from bayesift.kernels.glm.likelihoods import GAMMA


@dataclass(frozen=True)
class Gamma(Generalised):
    """Positive amounts with variance mean²/shape, with a log link.

    A row's weight multiplies its shape, as it would for an average of so many amounts. Every model
    has the shape, with the prior 1/√shape ~ Exponential(1) at the mean weight.

    Examples
    --------
    >>> import bayesift as bs
    >>> post = bs.fit("bmi ~ skin + npreg", bs.datasets.load("pima"), family=Gamma())
    >>> post.median_model.terms
    ('skin',)
    """

    name = "gamma"
    has_log_link = True
    takes_weights = has_shape = True
    is_discrete = False
    remedy_for_overdispersion = "Look for outliers, or fit the logarithm with family='gaussian'."
    range_in_words = (
        "amounts above 0. Model the zeros apart with family='binomial', or use family='gaussian'."
    )

    @property
    def description(self) -> str:
        return "gamma regression"

    @property
    def ratio_name(self) -> str:
        return "mean ratio"

    @property
    def kind(self) -> int:
        return GAMMA

    def is_possible(self, response: Floats) -> Bools:
        return response > 0

    def encode(self, response: Floats, size: Floats) -> Encoded:
        anchor = np.log(response)
        return Encoded(response, size, anchor, size, -anchor - 0.5 * np.log(2 * np.pi))

    def effective_observations(self, information: float) -> float:
        return np.inf  # No amount is a rare event, so every row counts.

    def variance(self, mean: Floats, shape: float) -> Floats:
        return mean**2 / shape

    def cdf(self, response: Floats, mean: Floats, shape: Floats, size: Floats) -> Floats:
        with np.errstate(over="ignore", divide="ignore"):  # The cdf of infinity is 1.
            return gammainc(size * shape, size * shape * (response / mean))
