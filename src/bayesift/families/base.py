"""What a family of response distributions must provide."""

from abc import ABC, abstractmethod
from typing import ClassVar

from bayesift.design import Design, Response
from bayesift.evidence.base import Evidence
from bayesift.priors.base import Dimensions, Prior


class Family(ABC):
    """The distribution of the response, given its mean."""

    name: ClassVar[str]  # by which `fit` knows it
    usual_priors: ClassVar[tuple[Prior, ...]]  # the default, and those that `sensitivity` adds
    reader: ClassVar[type[Response]] = Response  # how the formula's left-hand side is read
    is_binary: ClassVar[bool] = False  # whether the response is an event, or a count of events
    is_count: ClassVar[bool] = False  # whether a row counts events, and so may hold many
    has_log_link: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = False

    @property
    @abstractmethod
    def description(self) -> str:
        """The kind of model, for the summary: "linear regression", say."""

    @property
    def default_prior(self) -> Prior:
        """On the candidates' coefficients."""
        return self.usual_priors[0]

    @property
    def ratio_name(self) -> str | None:
        """What exp(coefficient) is called, if it has a meaning."""
        return None

    def dimensions(self, design: Design) -> Dimensions:
        """The sizes that priors and criteria see."""
        return Dimensions(design.observations, len(design.base_names), len(design.candidate_names))

    @abstractmethod
    def evidence(self, design: Design, dimensions: Dimensions, prior: Prior, seed: int) -> Evidence:
        """Apply the family and a prior to a design, or refuse them with an InputError."""
