"""What methods and results ask of any space of models."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Floats
from bayesift.model_list import ModelList


@dataclass(frozen=True, eq=False)
class SpaceSum:
    """A sum of weights over all admissible models, and each term's share of it."""

    log_total: float
    inclusion: Floats
    is_estimate: bool = False
    eligibility: Floats | float = 1.0  # the share of the models that hold the parents it needs

    @property
    def total(self) -> float:
        """The sum, as a whole number: to 13 digits, or exactly for all subsets of some terms."""
        if self.log_total > 709:
            return math.inf
        if self.log_total == (bits := round(self.log_total / math.log(2))) * math.log(2):
            return 2.0**bits
        return float(round(math.exp(self.log_total)))

    def in_words(self) -> str:
        """The sum for a sentence: every digit while they are few and certain."""
        if self.log_total < math.log(3e12) and not self.is_estimate:
            return f"{self.total:,.0f}"
        exponent, fraction = divmod(self.log_total / math.log(10), 1)
        return f"about {10**fraction:.2f}e{exponent:.0f}"


class ModelSpace(ABC):
    """The admissible models, with a prior that sums to 1 over them."""

    names: tuple[str, ...]  # of the candidate terms
    max_terms: int
    max_columns: int
    prior: SpaceSum  # of the model prior, before it is normalised

    @property
    @abstractmethod
    def count(self) -> SpaceSum:
        """The sum in which every admissible model has weight 1."""

    @abstractmethod
    def log_prior(self, models: ModelList) -> Floats:
        """log P(M), which is -inf for a model that is not admissible."""

    @property
    def prior_eligibility(self) -> Floats | float:
        """`eligibility` under the model prior."""
        return self.prior.eligibility

    @abstractmethod
    def eligibility(self, models: ModelList, probabilities: Floats) -> Floats:
        """For each term, the probability of those models that hold the parents it needs."""

    def odds_given_others(self, inclusion: Floats, eligibility: Floats | float) -> Floats:
        """Each term's prior odds if the others are in that often, up to a factor of its own."""
        return np.ones(len(inclusion))

    @abstractmethod
    def objection(self, model: Sequence[int]) -> str | None:
        """Why a model is not admissible, as a clause; None if it is."""

    @abstractmethod
    def batches(self, size: int) -> Iterator[ModelList]:
        """Every admissible model once, at most `size` at a time."""

    @abstractmethod
    def smallest_with(self, model: Sequence[int], terms: Sequence[int]) -> ModelList:
        """For each of the terms, a model like `model` that holds it, admissible if one is."""
