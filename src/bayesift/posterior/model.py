"""One model, with the posterior that holds if it is the true one."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.model_list import ModelList
from bayesift.posterior.average import Single
from bayesift.posterior.choice import Choice
from bayesift.posterior.coefficients import coefficient_table
from bayesift.posterior.document import Document, terms_text
from bayesift.posterior.labels import labels
from bayesift.posterior.predictor import Predictor
from bayesift.posterior.summary import summarise_model

if TYPE_CHECKING:
    from bayesift.posterior.posterior import Posterior

_OUTWEIGHS = 1.0  # far more than the error of a sampled log evidence


@dataclass(frozen=True, eq=False, repr=False)
class Model(Predictor):
    """A single model. Its intervals ignore the uncertainty about which model is right.

    Attributes
    ----------
    choice : Choice or None
        For a result of `recommended_model`, `best_model` or `choose`: its expected loss, and
        whether the choice is proven.

    Examples
    --------
    >>> import bayesift as bs
    >>> model = bs.fit("y ~ .", bs.datasets.load("hald")).model(["x2", "x1"])
    >>> model.terms, list(model.coefficients.index)
    (('x1', 'x2'), ['Intercept', 'x1', 'x2'])
    """

    _numbers: tuple[int, ...]
    _posterior: "Posterior | None"  # None where only a search was run
    choice: Choice | None = None

    @property
    def terms(self) -> tuple[str, ...]:
        """Its candidate terms, in the formula's order."""
        return tuple(self._problem.space.names[number] for number in self._numbers)

    @cached_property
    def log_bayes_factor(self) -> float:
        """Against the base model."""
        return float(self._problem.evidence.log_bayes_factors(ModelList.of([self._numbers]))[0])

    @property
    def log_prior(self) -> float:
        """The logarithm of its prior probability."""
        return float(self._problem.space.log_prior(ModelList.of([self._numbers]))[0])

    @property
    def probability(self) -> float:
        """Its posterior probability. NaN after a search, which does not sum over the models."""
        if self._posterior is None:
            return math.nan
        log = self.log_bayes_factor + self.log_prior - self._posterior.log_evidence
        if log > _OUTWEIGHS:
            warnings.warn(
                f"The model {self._text()} outweighs all the models that the fit weighed, so the "
                "fit missed it, and its probabilities are wrong. Fit fewer candidates, or again "
                "with another seed.",
                stacklevel=2,
            )
        return math.exp(min(log, 0))

    @cached_property
    def risk(self) -> float:
        """The squared distance of its fitted values from the averaged ones. NaN after a search."""
        if self._posterior is None:
            return math.nan
        return float(self._posterior._risk(ModelList.of([self._numbers]))[0])

    @property
    def coefficients(self) -> pd.DataFrame:
        """As `Posterior.coefficients`, for its own columns and given this model."""
        design, mixture, moments = self._problem.design, self._belief.mixture, self._belief.moments
        inclusion = np.isin(np.arange(len(moments.mean)), mixture.columns) * 1.0
        table = coefficient_table(design, mixture, inclusion, moments, moments)
        return table.iloc[mixture.columns]

    def _text(self, most: int = 60) -> str:
        """At most so many of its terms, with their copies."""
        return terms_text(labels(self._problem.design, self.terms), most)

    @cached_property
    def _belief(self) -> Single:
        return Single(self._problem, self._numbers)

    @property
    def _needed_terms(self) -> tuple[int, ...]:
        return self._numbers

    def _summary(self) -> Document:
        return summarise_model(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model):
            return NotImplemented
        return other._problem is self._problem and other._numbers == self._numbers

    def __hash__(self) -> int:
        return hash(self._numbers)
