"""The evidence of a family whose response is one of several labels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayesift.arrays import Floats
from bayesift.design import Rows
from bayesift.design.stacking import StackedDesign
from bayesift.evidence.base import Mixture
from bayesift.evidence.categorical.likelihood import LabelLikelihood
from bayesift.evidence.categorical.mixture import LabelMixture, in_blocks
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.evidence.glm.refinement import plain_average
from bayesift.model_list import ModelList

_LIGHT = 0.01  # A less probable model predicts from its mode, for its risk.


class CategoricalEvidence(LaplaceEvidence):
    """Its Bayes factors and coefficients are those of any likelihood. Its predictions are not."""

    design: StackedDesign
    likelihood: LabelLikelihood

    def mixture(self, models: ModelList, probabilities: Floats) -> LabelMixture:  # type: ignore[override]
        coefficients, effort = super().mixture(models, probabilities), min(probabilities.sum(), 1)
        return LabelMixture(coefficients, self.design, self.likelihood, self.seed, effort)

    def means(self, models: ModelList, probabilities: Floats, rows: Rows) -> Floats:
        fits = list(self.laplace.fits(models, principal=False))
        average, first = (
            plain_average(self.laplace, fits, np.ones(len(models))),
            len(self.design.base_names),
        )
        columns = np.append(np.arange(first), first + average.held)
        predict = partial(
            self.likelihood.predict, self.design, coefficients=average.modes().T, columns=columns
        )
        blocks = in_blocks(predict, rows, len(models) * len(self.design.labels))
        means = np.moveaxis(np.concatenate(list(blocks)), 2, 0)
        for i in np.flatnonzero(probabilities >= _LIGHT):
            means[i] = self.mixture(models[i : i + 1], probabilities[i : i + 1] / 8).means(rows)
        return means

    def expansion(self, model: Sequence[int]) -> Floats:
        """With several predictors, each row has its mean information in all directions."""
        data, terms = self.laplace.data, self.design.terms
        if (count := data.predictors) == 1:
            return super().expansion(model)
        columns = np.array([[column for term in model for column in terms[term].columns]], int)
        (finder := self.laplace.finder(columns.size))(columns)
        at = finder.work.at
        predictor, slope = at.predictor.reshape(count, -1), at.slope.reshape(count, -1)
        weight = data.observed.counts * self.likelihood.information(predictor, at.extras)
        weight = np.maximum(weight, 1e-12 * data.metric + 1e-300)
        values = np.vstack([data.base[::count], data.candidates, predictor + slope / weight])
        triangle = np.asarray(np.linalg.qr(values.T * np.sqrt(weight)[:, None], mode="r"))
        first = len(data.base) // count
        x, working = np.split(triangle[first:, first:], [-count], axis=1)
        own = np.column_stack([np.kron(x, np.eye(count)), working.ravel()])
        return np.asarray(own / np.maximum(np.linalg.norm(own, axis=0), 1e-300))

    def notes(self, posterior: Mixture) -> list[str]:
        assert isinstance(posterior, LabelMixture)
        reading = self.likelihood.on_coefficients(self.design)
        return [reading, *super().notes(posterior.coefficients)]
