"""The seam between a family's mathematics and the methods and results that use it."""

from abc import ABC, abstractmethod
from typing import Literal, Protocol, Self

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design import Design, Rows
from bayesift.kernels.scoring import Scorer
from bayesift.model_list import ModelList
from bayesift.priors.base import Dimensions
from bayesift.tally import Moments, Weighted

EvidenceMethod = Literal["analytic", "laplace", "criterion", "monte_carlo"]


class Distributions(Protocol):
    """Several distributions on the line. Arguments and results have one entry for each."""

    def cdf(self, x: Floats) -> Floats:
        """The probability of at most x."""

    def quantile(self, probability: Floats) -> Floats:
        """The least x at which the cdf reaches the probability."""


class Mixture(ABC):
    """The joint posterior of the coefficients under some weighted models, or under one."""

    weights: Floats  # by model; they sum to 1
    columns: Ints  # the design columns that any model holds, ascending: the base's come first
    drawn = 0.0  # the weight of models that are known here better than `Evidence.average` knew them

    @abstractmethod
    def moments(self) -> Moments:
        """Over all design columns."""

    @abstractmethod
    def marginals(self, chosen: Bools) -> Distributions:
        """The coefficients of some of `columns`, each given that the model holds it."""

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Joint draws of the coefficients: draws by `columns`."""

    def pooled(self) -> Self:
        """The mixture to draw from for an average over many rows. It must agree with `predict`."""
        return self

    @abstractmethod
    def interval(self, rows: Rows, level: float, kind: str) -> tuple[Floats, Floats]:
        """Equal-tailed limits for each row's "mean" response or a new "observation"."""

    @abstractmethod
    def log_density(self, rows: Rows, outcomes: Floats) -> Floats:
        """The log predictive density, or probability, of a matrix of rows by outcomes."""

    def log_scores(self, rows: Rows) -> Floats:
        """The same for each row's own response, which may be an outlier."""
        return self.log_density(rows, rows.response[:, None]).ravel()

    @abstractmethod
    def quadrature(self, rows: Rows) -> tuple[Floats, Floats]:
        """Rows by outcomes, and their weights, for expectations under each row's predictive."""


class Evidence(ABC):
    """A family and a prior on coefficients, applied to one design. Safe to share among threads."""

    design: Design
    dimensions: Dimensions
    method: EvidenceMethod
    is_linear = False  # whether the mean response is linear in the coefficients
    default_interval = "observation"
    revision = 0  # A fix that changes the Bayes factors raises it, so that checkpoints start anew.
    moments_revision = 0  # The same for a fix of `average`'s moments, which only enumeration saves.

    @abstractmethod
    def seconds_to_fit(self, columns: float) -> float:
        """A rough cost of a model in `average` on one core, from its size and not from a clock."""

    @property
    def seconds_per_model(self) -> float:
        """That cost for the kind of model that a posterior favours."""
        return self.seconds_to_fit(min(self.dimensions.candidates / 2, 12))

    @abstractmethod
    def log_bayes_factors(self, models: ModelList) -> Floats:
        """log B against the base model. It is -inf for a model with dependent columns."""

    @abstractmethod
    def average(
        self, models: ModelList, log_prior: Floats, slight: float = -np.inf
    ) -> tuple[Floats, Moments]:
        """The log Bayes factors, and the moments under the weights P(M)·B(M) (0 if all are 0).

        A model whose log weight is under `slight` may get rougher moments.
        """

    @abstractmethod
    def mixture(self, models: ModelList, probabilities: Floats) -> Mixture:
        """The posterior given that one of some models, all with finite log B, is the true one.

        Their probabilities may sum to less than 1. An improbable model may then get less effort.
        """

    @abstractmethod
    def scorer(self, max_columns: int) -> Scorer:
        """A new compiled scorer, for one thread and models of at most so many columns."""

    def inclusion_error(self, posterior: Weighted) -> Floats:
        """The standard error that random error in the Bayes factors gives each inclusion."""
        return np.zeros(len(self.design.terms))

    def notes(self, posterior: Mixture) -> list[str]:
        """Sentences for the summary on anything that the reader should know of this fit."""
        return []
