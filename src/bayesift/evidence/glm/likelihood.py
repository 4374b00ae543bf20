"""What the evidence needs to know of a family, beside its compiled log-likelihood."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design import Design, Rows
from bayesift.design.phrases import first_row
from bayesift.errors import InputError
from bayesift.evidence.leverage import fitted_exactly, saturated_cells


class Encoded(NamedTuple):
    """Responses as kernels/glm/likelihoods.py takes them."""

    y: Floats
    counts: Floats  # what ℓ is multiplied by
    anchor: Floats  # η - d
    level: Floats  # the argument of `saturated`
    constant: Floats  # the rest of the log density, which no parameter enters


class Likelihood(ABC):
    """A distribution of the response. The defaults are for a log link.

    A row's `size` is its number of trials or its weight, and 1 in a family that has neither.
    """

    range_in_words: ClassVar[str]
    has_shape: ClassVar[bool] = False
    is_discrete: ClassVar[bool] = True
    is_proportion: ClassVar[bool] = False  # whether the mean is a share of the row's size
    most_information: ClassVar[float] = np.inf  # that a g-prior may count for each observation
    remedy_for_overdispersion: ClassVar[str] = "Look for outliers, or for a missing term."

    @property
    @abstractmethod
    def kind(self) -> int:
        """Its number in kernels/glm/likelihoods.py."""

    @abstractmethod
    def is_possible(self, response: Floats) -> Bools:
        """Whether each value is in the family's range."""

    @abstractmethod
    def encode(self, response: Floats, size: Floats) -> Encoded:
        """Prepare responses for the kernels."""

    @abstractmethod
    def variance(self, mean: Floats, shape: float) -> Floats:
        """Of a response of size 1."""

    @abstractmethod
    def cdf(self, response: Floats, mean: Floats, shape: Floats, size: Floats) -> Floats:
        """The probability of at most `response`. For a count it rises smoothly from 0 at -1."""

    def check(self, responses: Floats, rows: Rows, name: str) -> None:
        """Refuse a matrix of rows by responses that has one out of range."""
        if (wrong := ~self.is_possible(responses)).any():
            where = first_row(rows.index[rows.complete], np.asarray(wrong.any(axis=1)))
            raise InputError(
                f"The response {name!r} is {responses[wrong][0]:.15g} in {where}, but this family "
                f"needs {self.range_in_words}"
            )

    def exact_cells(self, design: Design) -> Ints:
        """Number the sets of rows that the base fits exactly; other rows get -1."""
        if not self.has_shape:
            return saturated_cells(design)
        is_exact = fitted_exactly(design)  # Two responses with one mean would tell of the shape.
        return np.where(is_exact, is_exact.cumsum() - 1, -1)

    def effective_observations(self, information: float) -> float:
        """How many ordinary rows have this sum of working weights: for counts, of mean 1."""
        return information

    def mean(self, predictor: Floats) -> Floats:
        """The inverse of the link."""
        return np.exp(np.minimum(predictor, 700))

    def information(self, predictor: Floats, shape: float) -> Floats:
        """The working weight of a row of size 1."""
        mean = self.mean(np.clip(predictor, -300, 300))
        return mean**2 / self.variance(mean, shape)

    def first_intercept(self, y: Floats, count: Floats, offset: Floats) -> float:
        """Where to start the fit of the base model."""
        top = offset.max()
        return float(np.log(count @ y / (count @ np.exp(offset - top))) - top)


def sizes(rows: Rows) -> Floats:
    """Each row's trials or weight."""
    return rows.trials * rows.weights
