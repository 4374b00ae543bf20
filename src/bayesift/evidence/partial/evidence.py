"""The evidence of Cox regression, and of conditional logistic regression."""

from functools import cached_property

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Rows
from bayesift.design.strata import are_small
from bayesift.errors import InputError
from bayesift.evidence.base import Mixture
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.evidence.glm.links import Log
from bayesift.evidence.glm.mixture import LaplaceMixture
from bayesift.evidence.glm.refinement import quick_average
from bayesift.evidence.partial.baseline import Baseline
from bayesift.evidence.partial.laplace import PartialLaplace
from bayesift.evidence.partial.likelihood import PartialLikelihood
from bayesift.evidence.partial.mixture import HazardMixture, PartialMixture
from bayesift.evidence.partial.proportionality import on_proportionality
from bayesift.evidence.partial.risk_sets import RiskSets
from bayesift.evidence.partial.set_effects import SetEffects, SetMixture
from bayesift.evidence.robust.linearisation import Linearisable, Linearisation
from bayesift.kernels.glm.objective import Evaluation
from bayesift.model_list import ModelList
from bayesift.priors import UnitInformation
from bayesift.priors.base import Criterion, Dimensions, Prior

_LIGHT = 0.01  # A less probable model is not drawn for its risk.


class PartialEvidence(LaplaceEvidence, Linearisable):
    """`LaplaceEvidence` gives the coefficients, and a subclass predicts from them."""

    likelihood: PartialLikelihood
    approximation = PartialLaplace

    def __init__(
        self,
        design: Design,
        dimensions: Dimensions,
        likelihood: PartialLikelihood,
        prior: Prior,
        seed: int,
    ) -> None:
        _check_prior(prior, dimensions)
        super().__init__(design, dimensions, likelihood, prior, seed)
        self.default_interval = "mean"

    def mixture(self, models: ModelList, probabilities: Floats) -> Mixture:  # type: ignore[override]
        return self.predicting(super().mixture(models, probabilities), 1.0)

    def means(self, models: ModelList, probabilities: Floats, rows: Rows) -> Floats:
        """A light model that no normal fits is taken at its mode."""
        (average, is_rough), base = quick_average(self.laplace, models), len(self.design.base_names)
        coefficients = np.zeros((len(models), base + len(self.design.candidate_names)))
        coefficients[:, np.append(np.arange(base), base + average.held)] = average.modes()
        for i in np.flatnonzero(is_rough & (probabilities >= _LIGHT)):
            coefficients[i] = (
                self.mixture(models[i : i + 1], probabilities[i : i + 1] / 8).moments().mean
            )
        return self.means_at(coefficients, rows)

    def seconds_to_fit(self, columns: float) -> float:
        size = len(self.laplace.data.base) + columns
        by_row = self.likelihood.cost * (22 + 7 * size) + 0.15 * size**2
        return 4e-6 + 1e-9 * len(self.likelihood.order) * by_row

    def _within_groups(self, values: Floats, weight: Floats, at: Evaluation) -> Floats:
        self.likelihood.centre(values.T, weight)
        return values

    def linearise(self, terms: tuple[int, ...]) -> Linearisation:
        """Its rows are from the Hessian's diagonal, scaled to give each block its information."""
        data, likelihood, c = self.laplace.data, self.likelihood, self.laplace.coordinates
        columns, count = np.vstack([data.base, data.candidates]), len(likelihood.order)
        if not (fits := list(self.laplace.fits(ModelList.of([terms]), principal=False))):
            raise InputError("Robust errors need a model whose columns are independent.")
        held = np.append(np.arange(len(data.base)), len(data.base) + fits[0].normals.columns[0])
        mode = np.zeros(len(columns))
        mode[held], held = fits[0].normals.maps[0, 0], np.sort(held)
        point = likelihood.at(data.offset + mode @ columns)
        likelihood.centre(columns, point.at.weight)
        curved, slope = point.curve(own := columns[held]), point.at.slope[:count]
        exact, diagonal = (
            np.bincount(likelihood.blocks, (own * each).sum(axis=0)[:count]).clip(0) + 1e-12
            for each in (curved, own * point.at.weight)
        )
        weight = point.at.weight[:count] * (exact / diagonal)[likelihood.blocks]
        root, leading = (
            np.sqrt(weight + 1e-12 * data.metric[:count] + 1e-300),
            np.zeros(len(self.design.rows())),
        )
        leading[likelihood.order] = slope / likelihood.counts
        units = np.append(np.ones(len(data.base)), c.scale)  # back to the data's
        return Linearisation(
            (columns[:, :count] * root).T * units,
            slope / root,
            self._owners(),
            mode / units,
            np.hstack([c.dense, -c.slopes]),
            leading,
            likelihood.score_residuals(point, own)[:, :count].T * units[held],
            curved @ columns.T * np.outer(units[held], units),
        )

    def _owners(self) -> Ints:
        """A small stratum's scores are far from independent, so they all count as one event's."""
        rows, likelihood = self.design.rows(), self.likelihood
        if not are_small(strata := rows.strata(), rows.frequencies * rows.trials):
            return likelihood.order
        order = likelihood.order[
            np.lexsort([likelihood.cases == 0, rows.frequencies[likelihood.order]])
        ]
        found, firsts = np.unique(strata[order], return_index=True)
        return order[firsts][found.searchsorted(strata[likelihood.order])]

    def notes(self, posterior: Mixture) -> list[str]:
        assert isinstance(posterior, PartialMixture)
        return (
            super().notes(posterior.linear) if isinstance(posterior.linear, LaplaceMixture) else []
        )


class CoxEvidence(PartialEvidence):
    """A mean response is a relative hazard."""

    likelihood: RiskSets

    def predicting(self, coefficients: Mixture, effort: float) -> HazardMixture:
        return HazardMixture(coefficients, self.design, Baseline(self.design, self.likelihood))

    def means_at(self, coefficients: Floats, rows: Rows) -> Floats:
        return Log().inverse(_predictors(coefficients, rows))

    def notes(self, posterior: Mixture) -> list[str]:
        assert isinstance(posterior, PartialMixture)
        drift = on_proportionality(self.design, self.likelihood, posterior.linear)
        return [*drift, *super().notes(posterior)]


class ConditionalEvidence(PartialEvidence):
    """A mean response is a probability."""

    @cached_property
    def _effects(self) -> SetEffects:
        return SetEffects(self.design)

    def predicting(self, coefficients: Mixture, effort: float) -> SetMixture:
        return SetMixture(coefficients, self.design, self._effects, self.seed)

    def means_at(self, coefficients: Floats, rows: Rows) -> Floats:
        fitted = _predictors(coefficients, self.design.rows())
        return self._effects.probabilities(fitted, _predictors(coefficients, rows), rows)


def _predictors(coefficients: Floats, rows: Rows) -> Floats:
    """Models by rows."""
    first, own = np.split(coefficients, [(base := rows.base()).shape[1]], axis=1)
    used = np.flatnonzero(own.any(axis=0))
    return np.asarray(first @ base.T + own[:, used] @ rows.candidates(used).T + rows.offset)


def _check_prior(prior: Prior, size: Dimensions) -> None:
    events = (
        f"{size.observations:,.0f} event{'s' * (size.observations != 1)} to compare with other rows"
    )
    if isinstance(prior, UnitInformation):
        raise InputError(
            "UnitInformation() is a prior for an intercept too, which a partial likelihood lacks. "
            "GPrior() holds the information of one event."
        )
    if size.degrees < 1:
        raise InputError(
            f"There are only {events}, too few for the {size.base} columns of `always`."
        )
    if isinstance(prior, Criterion) and size.candidates > size.degrees:
        raise InputError(
            f"{prior} cannot be used with {size.candidates} candidate columns and only {events}, "
            "since it would favour models that interpolate the data. Use the default prior."
        )
