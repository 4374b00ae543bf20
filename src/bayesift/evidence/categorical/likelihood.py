"""What the likelihoods share whose response is one of several labels."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Rows
from bayesift.design.stacking import Layout, StackedDesign
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.glm.likelihood import Likelihood

_STEP = 1e-5  # of a central difference


@dataclass(frozen=True, eq=False)
class LabelLikelihood(Likelihood):
    """For one design, since the number of parameters follows from its labels."""

    layout: Layout
    totals: Floats  # how often each label was seen

    is_proportion = True
    sign = 1  # with which the terms join the intercepts

    @abstractmethod
    def probabilities(self, intercepts: Floats, slopes: Floats) -> Floats:
        """[row, label, draw], from [intercept, draw] and `StackedDesign.slopes`."""

    @abstractmethod
    def on_coefficients(self, design: Design) -> list[str]:
        """How to read them, for the summary."""

    def predictor(
        self, design: StackedDesign, draws: Floats, columns: Ints
    ) -> Callable[[Rows], Floats]:
        """`probabilities` for any rows, from draws by some columns."""
        own = np.ascontiguousarray(draws.T)
        intercepts = own[: design.intercepts]
        return lambda rows: self.probabilities(intercepts, design.slopes(rows, own, columns))

    def derivatives(self, intercepts: Floats, slopes: Floats) -> tuple[Floats, Floats, Floats]:
        """The probabilities at one point, and their slopes in each intercept and each suffix."""
        steps = _STEP * np.eye(len(intercepts))
        centre, up, down = (
            self.probabilities(intercepts[:, None] + each, slopes) for each in (0, steps, -steps)
        )
        by_intercept = (up - down) / (2 * _STEP)
        by_slope = by_intercept.reshape(*up.shape[:2], -1, self.layout.width).sum(axis=2)
        return centre[..., 0], by_intercept, self.sign * by_slope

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
