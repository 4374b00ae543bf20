"""Overdispersion beside a random intercept: one factor divides the rows' log-likelihood."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats
from bayesift.design import Rows
from bayesift.evidence.base import Evidence
from bayesift.evidence.component import Component
from bayesift.evidence.glm.grouped import GroupedEvidence, GroupedMixture, family_of
from bayesift.evidence.glm.likelihood import sizes
from bayesift.evidence.glm.linear import ModelAverage
from bayesift.evidence.glm.random_intercept import RandomIntercept
from bayesift.evidence.glm.responses import NewResponses
from bayesift.evidence.robust.mixture import Squares
from bayesift.evidence.robust.reference import Reference, pearson_residuals
from bayesift.evidence.robust.screening import inflated
from bayesift.evidence.robust.spread import Dispersion, own_effects

_STEPS, _LEAST_DEGREES = 40, 4.0
_LEAST_LEFT = 0.02  # A row that keeps less of its variance, beside its group's effect, is not read.


class WithinGroups(NamedTuple):
    """Residuals about each group's own best fit, which no variance of the effects can explain."""

    squares: Squares  # each with the expectation 1 under the family
    weights: Floats  # a row's information on what varies within its group
    events: Floats  # how many it expects

    @classmethod
    def of(cls, average: ModelAverage) -> Self:
        """At the centre of a posterior. Groups with only one outcome have no residuals."""
        design, family, none = average.laplace.design, family_of(average.laplace), np.empty(0)
        rows, group = design.rows(), np.asarray(design.group_codes)
        predictor, size = average.centres(average.predictors(rows)), sizes(rows)

        def total(values: Floats) -> Floats:
            return np.asarray(np.bincount(group, rows.frequencies * values)[group])

        is_mixed, trials = total(rows.response) > 0, total(size)
        is_mixed &= (total(rows.response) < trials) | (not family.is_proportion)
        for _ in range(_STEPS):
            weights = (size * family.information(predictor, none)).clip(1e-100)
            pearson, variance = pearson_residuals(family, rows, predictor, none)
            step = is_mixed * total(np.sqrt(weights) * pearson) / total(weights)
            if abs(step).max() < 1e-6:
                break
            predictor = predictor + step.clip(-1.5, 1.5)
        left = 1 - weights / total(weights)
        kept = np.flatnonzero(is_mixed & (left > _LEAST_LEFT))
        # A group's few trials make the binomial variance look too small.
        squares = pearson**2 * (1 - family.is_proportion / trials) / left.clip(_LEAST_LEFT)
        own = Squares(rows.take(kept), predictor[kept], squares[kept], np.empty(0, np.int64))
        return cls(own, (weights * left)[kept], (variance * size**2)[kept])


@dataclass(frozen=True)
class Tempering:
    """That factor. Saved results hold it by name."""

    dispersion: float

    @classmethod
    def needed(cls, reference: Reference) -> Self | None:
        """If the rows are decisively overdispersed. The family must have no extras."""
        (rows, _, squares, _), weights, events = WithinGroups.of(reference.mode)
        repeats, slopes = rows.frequencies, len(reference.design.base) + len(reference.columns) - 1
        spare = repeats.sum() - rows.groups()[0].shape[1] if len(rows) else 0
        if spare <= slopes:
            return None
        kept, freedom = 1 - slopes / spare, (spare - slopes) / repeats.sum()
        # An early event ends its own person-time, so its square is vast under the true model.
        shares = events.clip(max=1)
        found = inflated(shares[:, None], squares / kept, 1 / events, repeats, freedom)
        if found is None:
            return None
        # The rows that tell most of the coefficients often vary most. If they are few, the factor
        # also has the variance of a t on their degrees of freedom.
        weighted = max(found[1], float(np.average(squares, weights=repeats * weights) / kept))
        degrees = max(freedom * (repeats @ weights) ** 2 / (repeats @ weights**2), _LEAST_DEGREES)
        return cls(float(weighted * degrees / (degrees - 2)))


class TemperedMixture(GroupedMixture):
    """A new response gets an effect of its own, for the variance that the family lacks."""

    @cached_property
    def _squares(self) -> Squares:
        return WithinGroups.of(self.average).squares

    @cached_property
    def _dispersion(self) -> Dispersion:
        return Dispersion.of(*self._squares)

    def components(self) -> dict[str, Component]:
        return super().components() | {"dispersion": self._squares.mean()}

    def _responses(self, rows: Rows) -> NewResponses:
        predictors, none = self._predictors(rows), np.empty(0)
        centre = (predictors.weight * predictors.mean).sum(axis=1)
        own = self.likelihood, none, centre, sizes(rows), self._dispersion(rows, centre)
        shift, spread = own_effects(*own)
        predictors = predictors._replace(
            mean=predictors.mean + shift[:, None], variance=predictors.variance + spread[:, None]
        )
        return NewResponses(self.likelihood, predictors, *self._extras, sizes(rows))


class TemperedEvidence(GroupedEvidence):
    """The same family and prior."""

    mixture_class = TemperedMixture

    @classmethod
    def of(cls, classical: Evidence, tempering: Tempering) -> Self:
        """From the evidence under classical errors."""
        if not (isinstance(classical, GroupedEvidence) and 1 <= tempering.dispersion < np.inf):
            raise ValueError("its robust errors do not match its design")
        design, laplace = classical.design, classical.laplace
        likelihood = RandomIntercept(family_of(laplace), design, tempering.dispersion)
        return cls(design, classical.dimensions, likelihood, laplace.prior, classical.seed)
