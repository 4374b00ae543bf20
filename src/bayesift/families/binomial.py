"""The binomial family."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, expit, log_ndtr, logit, ndtr, ndtri

from bayesift.arrays import Bools, Floats
from bayesift.design import BinaryResponse
from bayesift.errors import check_choice
from bayesift.evidence.glm.likelihood import Encoded
from bayesift.families.generalised import Generalised
from bayesift.kernels.glm.likelihoods import CLOGLOG, LOGIT, PROBIT

_KINDS = {"logit": LOGIT, "probit": PROBIT, "cloglog": CLOGLOG}
_ADJECTIVES = {"logit": "logistic", "probit": "probit", "cloglog": "complementary log-log"}


@dataclass(frozen=True)
class Binomial(Generalised):
    """An event, or a count of events among `trials`. The mean response is the probability.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog"}
        The function of the probability that is linear in the coefficients.

    Examples
    --------
    >>> import bayesift as bs
    >>> post = bs.fit("type ~ glu + bp", bs.datasets.load("pima"), family=Binomial("probit"))
    >>> post.median_model.terms
    ('glu',)
    """

    link: str = "logit"

    name = "binomial"
    reader = BinaryResponse
    is_binary = is_proportion = True
    range_in_words = "a number of successes."
    remedy_for_overdispersion = "Look for a missing term, or for trials that are not independent."

    def __post_init__(self) -> None:
        check_choice("The link of Binomial", self.link, _KINDS)

    @property
    def description(self) -> str:
        return f"{_ADJECTIVES[self.link]} regression"

    @property
    def ratio_name(self) -> str | None:
        return {"logit": "odds ratio", "cloglog": "hazard ratio"}.get(self.link)

    @property
    def kind(self) -> int:
        return _KINDS[self.link]

    def is_possible(self, response: Floats) -> Bools:
        return response >= 0  # The design has compared it with the trials.

    def encode(self, response: Floats, size: Floats) -> Encoded:
        zeros, ways = np.zeros(len(size)), -betaln(response + 1, size - response + 1)
        return Encoded(response / np.maximum(size, 1), size, zeros, zeros, ways - np.log1p(size))

    def variance(self, mean: Floats, shape: float) -> Floats:
        return mean * (1 - mean)

    def cdf(self, response: Floats, mean: Floats, shape: Floats, size: Floats) -> Floats:
        failures = np.maximum(size - response, 1e-300)
        return np.where(response < size, betainc(failures, response + 1, 1 - mean), 1.0)

    def mean(self, predictor: Floats) -> Floats:
        if self.link == "cloglog":
            return -np.expm1(-super().mean(predictor))
        return expit(predictor) if self.link == "logit" else ndtr(predictor)

    def information(self, predictor: Floats, shape: float) -> Floats:
        if self.link == "logit":
            return expit(predictor) * expit(-predictor)
        if self.link == "probit":
            logs = -(predictor**2) - log_ndtr(predictor) - log_ndtr(-predictor)
            return np.exp(logs) / (2 * np.pi)
        rate = np.exp(np.clip(predictor, -300, 6))
        return rate**2 / np.expm1(rate)

    def effective_observations(self, information: float) -> float:
        """An ordinary row has the probability ½."""
        even = np.log(np.log(2)) if self.link == "cloglog" else 0.0
        return information / float(self.information(np.array(even), 1.0))

    def first_intercept(self, y: Floats, count: Floats, offset: Floats) -> float:
        share = np.average(y, weights=count)
        links = {
            "logit": logit(share),
            "probit": ndtri(share),
            "cloglog": np.log(-np.log1p(-share)),
        }
        return float(links[self.link] - np.average(offset, weights=count))
