"""What the families of generalised linear models share.

A new one subclasses `Generalised` in a file of its own, and adds its log-likelihood for one row
to kernels/glm/likelihoods.py.
"""

from bayesift.design import Design
from bayesift.evidence.base import Evidence
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.families.base import Family
from bayesift.priors import GPrior, HyperG, HyperGN, Robust
from bayesift.priors.base import Dimensions, Prior


class Generalised(Family, Likelihood):
    """A family whose Bayes factors come from Laplace's approximation."""

    usual_priors = (GPrior("effective"), Robust(), HyperGN(), HyperG())

    def dimensions(self, design: Design) -> Dimensions:
        """Rows that the base fits exactly come off n, and their parameters off k₀."""
        whole, rows, cells = super().dimensions(design), design.rows(), self.exact_cells(design)
        observations = whole.observations - float((rows.frequencies * rows.trials) @ (cells >= 0))
        return Dimensions(observations, whole.base - int(cells.max() + 1), whole.candidates)

    def evidence(self, design: Design, dimensions: Dimensions, prior: Prior, seed: int) -> Evidence:
        return LaplaceEvidence(design, dimensions, self, prior, seed)
