"""What the likelihoods share whose response is one of several labels."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Rows
from bayesift.design.stacking import Layout, StackedDesign
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.glm.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class LabelLikelihood(Likelihood):
    """For one design, since the number of parameters follows from its labels."""

    layout: Layout
    totals: Floats  # how often each label was seen

    is_proportion = True

    @abstractmethod
    def probabilities(self, intercepts: Floats, slopes: Floats) -> Floats:
        """[row, label, draw], from [intercept, draw] and `StackedDesign.slopes`."""

    @abstractmethod
    def on_coefficients(self, design: Design) -> str:
        """How to read them, for the summary."""

    def predict(
        self, design: StackedDesign, rows: Rows, coefficients: Floats, columns: Ints
    ) -> Floats:
        """The same, from coefficients as `StackedDesign.slopes` takes them."""
        slopes = design.slopes(rows, coefficients, columns)
        return self.probabilities(coefficients[: design.intercepts], slopes)

    def to_coefficients(self, coordinates: Coordinates) -> Coordinates:
        stack = self.layout.stack
        return replace(
            coordinates,
            groups=stack(coordinates.groups),
            dense=stack(coordinates.dense),
            slopes=stack(coordinates.slopes),
            scale=coordinates.scale.repeat(self.layout.width),
        )

    def events(self, y: Floats, counts: Floats) -> float:
        return float(self.totals.min())

    def exact_cells(self, design: Design) -> Ints:
        return np.full(len(design.rows()), -1)
