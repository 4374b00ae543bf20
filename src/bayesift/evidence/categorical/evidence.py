"""The evidence of a family whose response is one of several labels."""

from collections.abc import Sequence

import numpy as np

from bayesift.arrays import Floats
from bayesift.design import Rows
from bayesift.design.stacking import StackedDesign
from bayesift.evidence.base import Mixture
from bayesift.evidence.categorical.likelihood import LabelLikelihood
from bayesift.evidence.categorical.mixture import LabelMixture, in_blocks
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.evidence.glm.mixture import LaplaceMixture
from bayesift.evidence.glm.refinement import plain_average
from bayesift.evidence.robust.linearisation import Linearisable, Linearisation
from bayesift.model_list import ModelList

_LIGHT = 0.01  # A less probable model predicts from its mode, for its risk.
_EFFORT = 1 / 8  # A sum over rows needs fewer draws than one row does.


class CategoricalEvidence(LaplaceEvidence, Linearisable):
    """Its Bayes factors and coefficients are those of any likelihood. Its predictions are not."""

    design: StackedDesign
    likelihood: LabelLikelihood

    def seconds_to_fit(self, columns: float) -> float:
        """With a coefficient for each label, factorising the Hessian counts too."""
        return super().seconds_to_fit(columns) + 1e-9 * (len(self.design.base_names) + columns) ** 3

    def mixture(self, models: ModelList, probabilities: Floats) -> LabelMixture:  # type: ignore[override]
        return self.predicting(super().mixture(models, probabilities), min(probabilities.sum(), 1))

    def predicting(self, coefficients: Mixture, effort: float) -> LabelMixture:
        return LabelMixture(coefficients, self.design, self.likelihood, self.seed, effort)

    def _modes(self, models: ModelList) -> Floats:
        """Models by all the design's coefficients."""
        fits, first = list(self.laplace.fits(models, False)), len(self.design.base_names)
        average = plain_average(self.laplace, fits, np.ones(len(models)))
        modes = np.zeros((len(models), first + len(self.design.candidate_names)))
        modes[:, np.append(np.arange(first), first + average.held)] = average.modes()
        return modes

    def means(self, models: ModelList, probabilities: Floats, rows: Rows) -> Floats:
        means = self.means_at(self._modes(models), rows)
        for i in np.flatnonzero(probabilities >= _LIGHT):
            own = self.mixture(models[i : i + 1], _EFFORT * probabilities[i : i + 1])
            means[i] = own.means(rows)
        return means

    def means_at(self, coefficients: Floats, rows: Rows) -> Floats:
        first, width = len(self.design.base_names), self.design.layout.width
        is_held = coefficients[:, first:].any(axis=0).reshape(-1, width).any(axis=1).repeat(width)
        columns = np.append(np.arange(first), first + np.flatnonzero(is_held))
        predict = self.likelihood.predictor(self.design, coefficients[:, columns], columns)
        blocks = in_blocks(predict, rows, len(coefficients) * len(self.design.labels))
        return np.moveaxis(np.concatenate(list(blocks)), 2, 0)

    def _pearson(self, terms: tuple[int, ...]) -> tuple[Floats, Floats, Floats, Floats]:
        """A model's mode, its residuals by row and label, and how the parameters move those."""
        design, rows, mode = self.design, self.design.rows(), self._modes(ModelList.of([terms]))[0]
        slopes = design.slopes(rows, mode[:, None], np.arange(len(mode)))
        p, by_intercept, by_slope = self.likelihood.derivatives(mode[: design.intercepts], slopes)
        sd, seen = np.sqrt(p.clip(1e-300)), rows.response[:, None] == np.arange(p.shape[1])
        return mode, (seen - p) / sd, by_intercept / sd[..., None], by_slope / sd[..., None]

    def leading(self, terms: tuple[int, ...]) -> Floats:
        """Each predictor's score, in standard units, and that of a shift in them all."""
        _, residuals, _, moves = self._pearson(terms)
        moves = np.concatenate([moves.sum(axis=2, keepdims=True), moves], axis=2)
        scores = np.einsum("rl,rlp->rp", residuals, moves)
        return np.asarray(scores / np.linalg.norm(moves, axis=1).clip(1e-150)).T

    def linearise(self, terms: tuple[int, ...]) -> Linearisation:
        """Each label of each row has a Pearson residual."""
        rows, (mode, residuals, by_intercept, by_slope) = self.design.rows(), self._pearson(terms)
        x = np.hstack([rows.base()[:, 1:].toarray(), rows.candidates()])
        root = np.sqrt(rows.frequencies)
        by_column = (x[:, None, :, None] * by_slope[:, :, None]).reshape(*residuals.shape, -1)
        columns = np.concatenate([by_intercept, by_column], axis=2)
        columns *= root[:, None, None]
        return Linearisation(
            columns.reshape(residuals.size, -1),
            (root[:, None] * residuals).ravel(),
            np.arange(len(rows)).repeat(residuals.shape[1]),
            mode,
            np.eye(len(self.design.base_names), len(mode)),
            self.leading(terms)[0],
        )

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
        own = posterior.coefficients
        cautions = super().notes(own) if isinstance(own, LaplaceMixture) else []
        return [*self.likelihood.on_coefficients(self.design), *cautions]
