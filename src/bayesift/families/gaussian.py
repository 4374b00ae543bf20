"""The Gaussian family."""

from dataclasses import dataclass

from bayesift.design import Design
from bayesift.errors import InputError
from bayesift.evidence.base import Evidence
from bayesift.evidence.gaussian.independent import IndependentEvidence
from bayesift.evidence.gaussian.intrinsic import IntrinsicEvidence
from bayesift.evidence.gaussian.smooth import SmoothEvidence
from bayesift.families.base import Family
from bayesift.priors import GPrior, HyperG, Independent, IntrinsicBayesFactor, Robust, ZellnerSiow
from bayesift.priors.base import Criterion, Dimensions, GFamily, Prior


@dataclass(frozen=True)
class Gaussian(Family):
    """Linear regression with independent normal errors of one unknown variance.

    Examples
    --------
    >>> Gaussian().description
    'linear regression'
    """

    name = "gaussian"
    usual_priors = (Robust(), GPrior(), ZellnerSiow(), HyperG())
    options = ("weights",)

    @property
    def description(self) -> str:
        return "linear regression"

    def dimensions(self, design: Design) -> Dimensions:
        """Fixed effects come off n and k₀ alike, so a level of one row changes nothing."""
        whole, absorbed = super().dimensions(design), design.fixed_effect_columns
        return Dimensions(whole.observations - absorbed, whole.base - absorbed, whole.candidates)

    def evidence(self, design: Design, dimensions: Dimensions, prior: Prior, seed: int) -> Evidence:
        if isinstance(prior, GFamily | Criterion):
            return SmoothEvidence(design, dimensions, prior)
        if isinstance(prior, Independent):
            return IndependentEvidence(design, dimensions, prior)
        if isinstance(prior, IntrinsicBayesFactor):
            return IntrinsicEvidence(design, dimensions, prior, seed)
        raise InputError(f"{prior} is not a prior for Gaussian models.")
