"""What all priors share in a Gaussian model: fit by least squares, then apply the prior."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from bayesift.arrays import Floats, Ints, per_block
from bayesift.design import Design, Rows
from bayesift.errors import ExactFitError, InputError, listing
from bayesift.evidence.base import Evidence
from bayesift.evidence.gaussian.fits import Conditionals, Fits, Group, least_squares
from bayesift.evidence.gaussian.mixture import GaussianMixture
from bayesift.model_list import ModelList
from bayesift.priors.base import Dimensions
from bayesift.tally import Moments


class GaussianEvidence(Evidence):
    """A subclass says what its prior makes of a least-squares fit."""

    is_linear = True

    def __init__(self, design: Design, dimensions: Dimensions) -> None:
        self.design, self.dimensions = design, dimensions

    def __getstate__(self) -> dict[str, object]:
        """Only constructors read the rows, so workers are not sent them."""
        return self.__dict__ | {"design": self.design.without_rows()}

    @abstractmethod
    def update(self, fits: Fits) -> tuple[Fits, Conditionals]:
        """The posteriors of models of full rank, and the fits that they are centred on."""

    def seconds_to_fit(self, columns: float) -> float:
        return 1e-5 + 1e-9 * len(self.design.reduction.factor) * (columns + 2) ** 2

    def groups(self, models: ModelList) -> Iterator[Group]:
        """Fit the models whose B is not 0, in groups of one size."""
        reduction = self.design.reduction
        for rows, columns in models.by_columns(self.design.starts):
            if columns.shape[1] >= self.dimensions.degrees:
                continue
            step = per_block(len(reduction.factor) * (columns.shape[1] + 1))
            for start in range(0, len(rows), step):
                fits = least_squares(reduction, columns[start : start + step])
                independent = np.all(fits.pivots > reduction.tolerance[fits.columns], axis=1)
                if independent.any():
                    fits = fits[independent]
                    if fits.rss.min() < reduction.tolerance[-1] ** 2:
                        raise self._exact_fit(fits.columns[fits.rss.argmin()])
                    yield Group(rows[start : start + step][independent], *self.update(fits))

    def log_bayes_factors(self, models: ModelList) -> Floats:
        return _log_bayes_factors(len(models), self.groups(models))

    def average(self, models: ModelList, log_prior: Floats) -> tuple[Floats, Moments]:
        groups = list(self.groups(models))
        logs = _log_bayes_factors(len(models), iter(groups))
        if not np.isfinite(logs + log_prior).any():
            return logs, Moments(
                *np.zeros((2, len(self.design.base_names + self.design.candidate_names)))
            )
        return logs, GaussianMixture(self.design, groups, softmax(logs + log_prior)).moments()

    def mixture(self, models: ModelList, probabilities: Floats) -> GaussianMixture:
        weights = probabilities / probabilities.sum()
        return GaussianMixture(self.design, list(self.groups(models)), weights)

    def means(self, models: ModelList, probabilities: Floats, rows: Rows) -> Floats:
        reduction, means = self.design.reduction, np.zeros((len(models), len(rows)))
        at = self.design.prediction(rows)
        explained = at.base() @ reduction.base_fit
        x = (at.candidates() - explained[:, :-1]) / reduction.scale[:-1]
        for places, predictions in self._predictions(models, x):
            means[places] = reduction.scale[-1] * predictions
        return means + explained[:, -1] + at.offset

    def _predictions(self, models: ModelList, matrix: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Groups of models, each with matrix @ β at its posterior mean."""
        for rows, fits, conditionals in self.groups(models):
            means = conditionals.mean(1 - conditionals.u)[:, None] * fits.estimates
            yield rows, (means[:, None, :] @ matrix.T[fits.columns])[:, 0]

    @property
    def least_squares(self) -> "GaussianEvidence":
        return self

    def squared_distances(self, models: ModelList, matrix: Floats, target: Floats) -> Floats:
        """As for `LeastSquares`. It is infinite for a model whose B is 0."""
        distances = np.full(len(models), np.inf)
        for rows, predictions in self._predictions(models, matrix):
            distances[rows] = ((predictions - target) ** 2).sum(axis=1)
        return distances

    def exact_fit(self, terms: Sequence[int] | Ints) -> InputError:
        """The error for a model that leaves no residual."""
        return self._exact_fit(np.concatenate([self.design.terms[term].columns for term in terms]))

    def _exact_fit(self, columns: Ints) -> InputError:
        reduction = self.design.reduction
        for column in columns[::-1]:  # Name only the columns that the exact fit needs.
            fewer = columns[columns != column]
            if least_squares(reduction, fewer[None]).rss[0] < reduction.tolerance[-1] ** 2:
                columns = fewer
        names = listing(
            (self.design.candidate_names[column] for column in sorted(columns)), most=20
        )
        return ExactFitError(
            f"The response {self.design.response_name!r} is an exact linear function of {names}, "
            "so no error is left to model. This usually means that a column was computed from "
            "the response: leave it out of the formula.",
            names,
        )


def _log_bayes_factors(count: int, groups: Iterator[Group]) -> Floats:
    logs = np.full(count, -np.inf)
    for group in groups:
        logs[group.rows] = group.conditionals.log_bayes_factors
    return logs
