"""What the families share whose response is one of several labels."""

from abc import abstractmethod

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Response, Rows
from bayesift.design.stacking import Layout, StackedDesign
from bayesift.errors import InputError
from bayesift.evidence.base import Evidence
from bayesift.evidence.categorical.evidence import CategoricalEvidence
from bayesift.evidence.categorical.likelihood import LabelLikelihood
from bayesift.families.base import Family
from bayesift.families.generalised import Generalised
from bayesift.priors import UnitInformation
from bayesift.priors.base import Dimensions, Prior


class Categorical(Family):
    """It names its coefficients, and makes a likelihood for the labels that the data have."""

    usual_priors = Generalised.usual_priors

    @abstractmethod
    def layout(self, response: Response) -> Layout:
        """The names of its intercepts, and of each column's coefficients."""

    @abstractmethod
    def likelihood(self, design: StackedDesign) -> LabelLikelihood:
        """For the design's labels."""

    def lay_out(self, design: Design) -> StackedDesign:
        if isinstance(design, StackedDesign):
            return design
        return StackedDesign.around(design, self.layout(design.response))

    def observed(self, rows: Rows) -> Floats:
        return np.eye(len(rows._schema.response.classes))[self.strata(rows)]

    def strata(self, rows: Rows) -> Ints:
        return rows.response.astype(np.int64)

    def odds(self, means: Floats) -> Floats:
        return means / np.maximum(1 - means, 1e-16)

    def evidence(self, design: Design, dimensions: Dimensions, prior: Prior, seed: int) -> Evidence:
        if isinstance(prior, UnitInformation):
            raise InputError(
                f"UnitInformation() is not defined for the {self.name} family. The default prior "
                "gives the slopes the same information."
            )
        design = self.lay_out(design)
        return CategoricalEvidence(design, dimensions, self.likelihood(design), prior, seed)
