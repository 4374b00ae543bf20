"""A treatment's effect: the coefficients under flat priors, averaged over sets of controls."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.design.independence import independent_terms
from bayesift.errors import InputError
from bayesift.evidence.base import Mixture
from bayesift.evidence.pooled import EvenMixture
from bayesift.model_list import ModelList
from bayesift.posterior.average import HALF, Average
from bayesift.posterior.coefficients import column_index
from bayesift.priors import BIC
from bayesift.priors.base import Prior
from bayesift.problem import Problem
from bayesift.tally import Adjustment, Moments

_MOST_COLUMNS = 500  # of a full model that is fitted only for comparison


def unshrunk(problem: Problem, models: ModelList, shares: Floats) -> Mixture:
    """Shrinking a control's coefficient would leave some of its confounding in the effect.

    Where a likelihood has no maximum, as under separation, the family's default prior bounds it.
    """
    if tables := problem.tables:
        parts = [unshrunk(each, models, shares / len(tables)) for each in tables]
        pooled = EvenMixture(parts)
        pooled.leading = tables[0].evidence, parts[0]
        return pooled
    settings, size = problem.settings, problem.evidence.dimensions
    size = replace(size, candidates=min(size.candidates, problem.design.most_fitted_columns))
    held = shares / shares.sum() @ models.incidence(len(problem.design.terms))
    likely = tuple(np.flatnonzero(held >= HALF).tolist())

    def mixture_under(prior: Prior) -> Mixture:
        own = Problem.of(problem.design, replace(settings, prior=prior), size)
        errors = problem.errors.about(own.evidence, likely)
        return own.with_errors(errors).evidence.mixture(models, shares)

    try:
        return mixture_under(BIC())  # A criterion's posterior is the one of flat priors.
    except InputError:
        return mixture_under(settings.family.default_prior)


def full_model(problem: Problem) -> tuple[int, ...] | None:
    """The terms that span all candidates, if the rows allow."""
    design = problem.design
    if len(design.candidate_names) > min(design.most_fitted_columns, _MOST_COLUMNS):
        return None
    return independent_terms(design, range(len(design.terms)))


def base_table(problem: Problem, mixture: Mixture, columns: Ints) -> pd.DataFrame:
    """The mean, sd and 95% limits of some of the base's coefficients."""
    moments, marginals = mixture.moments(), mixture.marginals(np.isin(mixture.columns, columns))
    table = {"mean": moments.mean[columns], "sd": np.sqrt(moments.variance[columns])}
    for name, tail in (("lower", 0.025), ("upper", 0.975)):
        table[name] = marginals.quantile(np.full(len(columns), tail))
    return pd.DataFrame(table, column_index(problem.design)[columns])


@dataclass(frozen=True, eq=False)
class AdjustedAverage(Average):
    """The models are weighed as usual, but coefficients and predictions follow the adjustment."""

    adjustment: Adjustment

    @cached_property
    def mixture(self) -> Mixture:
        unions = self.adjustment.unions
        return unshrunk(self.problem, unions.models, np.exp(unions.log_weights))

    @cached_property
    def _mixture_for_tails(self) -> Mixture:
        return self.mixture

    @cached_property
    def moments(self) -> Moments:
        return self.mixture.moments()

    @cached_property
    def term_shares(self) -> Floats:
        unions, terms = self.adjustment.unions, len(self.problem.design.terms)
        return np.minimum(np.exp(unions.log_weights) @ unions.models.incidence(terms), 1)

    @cached_property
    def effect(self) -> pd.DataFrame:
        """A row for each of the treatment's columns."""
        return self._effect_in(self.mixture)

    def effect_given(self, terms: tuple[int, ...]) -> pd.DataFrame:
        """The same with just these controls."""
        return self._effect_in(unshrunk(self.problem, ModelList.of([terms]), np.ones(1)))

    def _effect_in(self, mixture: Mixture) -> pd.DataFrame:
        columns = np.array(self.problem.design.always[-1].columns)
        return base_table(self.problem, mixture, columns)

    @property
    def confounders(self) -> pd.DataFrame:
        """Each candidate's probability in either regression, and of being adjusted for."""
        outcome, treatment = self.adjustment.outcome, self.adjustment.treatment
        table = {"outcome": outcome, "treatment": treatment}
        table["adjusted"] = 1 - (1 - outcome) * (1 - treatment)
        return pd.DataFrame(table, pd.Index(self.problem.space.names, name="term")).clip(0, 1)
