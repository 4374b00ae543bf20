"""What the families share whose Bayes factors come from Laplace's approximation."""

from typing import ClassVar

import numpy as np

from bayesift.design import Design
from bayesift.errors import InputError
from bayesift.evidence.base import Evidence
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.evidence.glm.grouped import GroupedEvidence
from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.evidence.glm.links import Log
from bayesift.evidence.glm.random_intercept import RandomIntercept
from bayesift.families.base import Family
from bayesift.priors import GPrior, HyperG, HyperGN, Robust
from bayesift.priors.base import Dimensions, Prior

_WIDEST_OFFSET = 50  # No two exposures differ by a factor of e to this power.


def check_log_offset(design: Design) -> None:
    """Refuse an offset that cannot be a logarithm."""
    if not (name := design.companions.get("offset")):
        return
    if (spread := np.ptp(design.rows().offset.clip(0))) > _WIDEST_OFFSET:
        raise InputError(
            f"The offset {name!r} ranges over {spread:,.0f}, but is added to the logarithm of "
            f"the mean. For an exposure, write offset='log({name})'."
        )


class Generalised(Family, Likelihood):
    """A new one subclasses this, in a file of its own that holds its compiled objective."""

    usual_priors: ClassVar[tuple[Prior, ...]] = (GPrior("effective"), Robust(), HyperGN(), HyperG())

    def check_design(self, design: Design) -> None:
        if isinstance(self.link_function, Log):
            check_log_offset(design)

    def dimensions(self, design: Design) -> Dimensions:
        """Rows that the base fits exactly come off n, and their parameters off k₀."""
        whole, rows = super().dimensions(design), design.rows()
        if design.structure.group is not None:  # Such rows still tell of their groups' effects.
            return whole
        cells = self.exact_cells(design)
        observations = whole.observations - float((rows.frequencies * rows.trials) @ (cells >= 0))
        return Dimensions(observations, whole.base - int(cells.max() + 1), whole.candidates)

    def evidence(self, design: Design, dimensions: Dimensions, prior: Prior, seed: int) -> Evidence:
        if design.structure.group is None:
            return LaplaceEvidence(design, dimensions, self, prior, seed)
        return GroupedEvidence(design, dimensions, RandomIntercept(self, design), prior, seed)
