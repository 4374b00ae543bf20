"""Distributions of the response."""

from bayesift.families.binomial import Binomial
from bayesift.families.cox import Cox
from bayesift.families.gamma import Gamma
from bayesift.families.gaussian import Gaussian
from bayesift.families.multinomial import Multinomial
from bayesift.families.negative_binomial import NegativeBinomial
from bayesift.families.ordinal import Ordinal
from bayesift.families.poisson import Poisson
from bayesift.families.student_t import StudentT

__all__ = [
    "Binomial",
    "Cox",
    "Gamma",
    "Gaussian",
    "Multinomial",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "StudentT",
]
