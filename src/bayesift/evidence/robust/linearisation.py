"""What robust errors need of a family whose rows are coupled, or have several linear predictors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from bayesift.arrays import Floats, Ints
from bayesift.design import Rows
from bayesift.evidence.base import Mixture


@dataclass(frozen=True, eq=False)
class Linearisation:
    """A least-squares problem with the likelihood's gradient and information at a model's mode.

    Its columns are for the base's parameters, then for all candidates. Its rows are weighted, by
    their frequencies too. A row of the data may have several of them, or none.

    If no rows give those exactly, as in Cox's likelihood, they need only come close. The last two
    fields then hold the exact ones, for the base's parameters and the model's own columns.
    """

    columns: Floats  # Their cross-products are the information.
    residuals: Floats  # Their products with the columns are the gradient.
    owners: Ints  # each row's place among the design's
    point: Floats  # the mode, by column
    to_base: Floats  # [coefficient of the design's base, column]: a linear map
    leading: Floats  # for each of the design's rows, one residual in which dependence would show
    scores: Floats | None = None  # [row, parameter of the model]: its part of the gradient
    information: Floats | None = None  # [parameter of the model, column]


class Linearisable(ABC):
    """A `LaplaceEvidence` that takes robust errors by way of these methods."""

    @abstractmethod
    def linearise(self, terms: tuple[int, ...]) -> Linearisation:
        """At a model's mode."""

    def leading(self, terms: tuple[int, ...]) -> Floats:
        """[residual, row]: those in which dependence would show, if fewer steps give them."""
        return self.linearise(terms).leading[None]

    @abstractmethod
    def predicting(self, coefficients: Mixture, effort: float) -> Mixture:
        """The family's posterior, given any of the coefficients. `effort` is at most 1."""

    @abstractmethod
    def means_at(self, coefficients: Floats, rows: Rows) -> Floats:
        """As `Evidence.means`, from a row of all the design's coefficients for each model."""
