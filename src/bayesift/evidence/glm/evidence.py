"""The evidence of a generalised linear model."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from bayesift.arrays import Bools, Floats, Ints, per_block
from bayesift.design import Design, Rows
from bayesift.errors import InputError
from bayesift.evidence.base import Evidence, Mixture
from bayesift.evidence.glm import messages
from bayesift.evidence.glm.cautions import cautions
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.glm.fits import ALL_BENDING, NO_BENDING, Group, NoModeError, fit
from bayesift.evidence.glm.likelihood import Likelihood
from bayesift.evidence.glm.linear import Linear
from bayesift.evidence.glm.means import mean_matrix
from bayesift.evidence.glm.mixture import LaplaceMixture
from bayesift.evidence.glm.rules import NO_TABLE, rule_for, shrinkage_table
from bayesift.evidence.glm.runaways import Ceilings
from bayesift.evidence.glm.sample import Sample, padded
from bayesift.evidence.glm.shapes import on_shape
from bayesift.evidence.glm.tangles import Tangles
from bayesift.kernels.glm.batch import Bending
from bayesift.kernels.glm.likelihoods import LOGIT
from bayesift.kernels.glm.scorer import LAPLACE, PENALISED, TABULATED, LaplaceScorer, score_laplace
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.scoring import Scorer
from bayesift.model_list import ModelList
from bayesift.priors import EmpiricalBayes, GPrior, UnitInformation
from bayesift.priors.base import Criterion, Dimensions, GFamily, Prior
from bayesift.tally import Moments

_DEPTH = 9.0  # A model this far below the best in log weight adds too little to need bending.
_HOLDING = 1e8  # a power of the shape's prior that outweighs the data, and leaves them 8 digits
_SECONDS_AT_A_SHAPE = 0.02  # what a summary may spend on each point of the shape's posterior
_BASE_MODEL = np.empty((1, 0), np.int64)


class LaplaceEvidence(Evidence):
    """A likelihood under the g-prior, its mixtures, a criterion, or the unit-information prior."""

    def __init__(
        self,
        design: Design,
        dimensions: Dimensions,
        likelihood: Likelihood,
        prior: Prior,
        seed: int,
    ) -> None:
        self.design, self.dimensions = design, dimensions
        self.likelihood, self.prior = likelihood, prior
        self._rule = self._checked_rule()
        self.method = "criterion" if self._rule == PENALISED else "laplace"
        if likelihood.is_proportion:
            self.default_interval = "mean"
        sample, self._origin = Sample.of(design, dimensions, likelihood), 0.0
        try:
            self.coordinates, self.data = self._prepare(sample)
            self._origin = float(fit(self.workspace(0), _BASE_MODEL)[0][0])
        except NoModeError:
            raise messages.base_has_no_mode(design, sample) from None
        self._tangles = Tangles(design, likelihood, self.coordinates, self.data, seed)
        self.revision = int(prior == EmpiricalBayes("local")) + (sample.shape_unit != 1)
        has_nuisance = likelihood.has_shape or len(self.data.mass) > 0
        self.moments_revision = int(has_nuisance and self._rule != PENALISED)

    @cached_property
    def ceilings(self) -> Ceilings | None:
        """Of predictions under a log link. A proportion needs none."""
        return None if self.likelihood.is_proportion else Ceilings.of(self.design.rows())

    def _checked_rule(self) -> int:
        rule, size = rule_for(self.prior), self.dimensions
        if rule is None:
            raise InputError(f"{self.prior} is only for Gaussian models. Use the default.")
        if isinstance(self.prior, UnitInformation) and self.likelihood.kind != LOGIT:
            raise InputError(
                "UnitInformation() is defined only for the Gaussian family, and for the binomial "
                "with the logit link. GPrior() holds the same information in any family."
            )
        if rule == PENALISED and size.candidates >= size.degrees + (not self.likelihood.has_shape):
            raise InputError(
                f"{self.prior} cannot be used with {size.candidates} candidate columns and only "
                f"{size.observations:g} observations, since it would favour models that "
                "interpolate the data. Use the default prior."
            )
        return rule

    def _prepare(self, sample: Sample) -> tuple[Coordinates, Data]:
        """Fit the base model, whose working weights W₀ set the coordinates and the prior."""
        likelihood, metric = self.likelihood, sample.count / sample.count.sum()
        coordinates = Coordinates.of(self.design).orthonormal(sample.base, metric)
        first = likelihood.first_intercept(sample.y, sample.count, sample.offset)
        log_shape, n = math.log(sample.shape_unit), self.dimensions.observations
        data = sample.base_data(coordinates, metric, np.full(len(metric), first), log_shape)
        if isinstance(self.prior, UnitInformation):
            precision = 0.25 * self.design.observations / n  # X'X/4n, in orthonormal coordinates
            data = data._replace(precision=precision, base_precision=precision)
        else:
            scorer = self._scorer(data, PENALISED, 0)
            fit(scorer, _BASE_MODEL)
            predictor = scorer.work.d[: len(metric)] + sample.anchor
            log_shape = scorer.work.parameters[len(data.mass)] * data.lead
            weights = sample.count * likelihood.information(predictor, math.exp(log_shape))
            metric = np.maximum(weights / weights.sum(), 1e-100)
            coordinates = coordinates.orthonormal(sample.base, metric)
            data = sample.base_data(coordinates, metric, predictor - sample.offset, log_shape)
            if isinstance(self.prior, GPrior):
                information = float(weights @ ~sample.is_exact)
                g = self.prior.value(
                    self.dimensions, likelihood.effective_observations(information)
                )
                precision = (
                    weights.sum() * min(likelihood.most_information * n / information, 1) / g
                )
                data = data._replace(precision=float(precision))
        candidates = padded(sample.candidates)
        own = candidates[:, : len(metric)].T
        return coordinates.with_candidates(sample.base, metric, own), data._replace(
            candidates=candidates, shape_prior=float(self._rule != PENALISED)
        )

    @property
    def most_columns(self) -> int:
        """The most that a model with a positive B can have. A shape needs a row of its own."""
        size = self.dimensions
        return int(min(size.candidates, size.degrees - self.likelihood.has_shape))

    def seconds_to_fit(self, columns: float) -> float:
        rows, groups = len(self.data.y), len(self.data.mass)
        size = len(self.data.base) + columns
        by_row = (12 + 1.5 * size + 0.08 * size**2) * (1 if self.data.kind == LOGIT else 2)
        by_row += (20 + 6 * size) * (groups > 0)
        return 4e-6 + 1e-9 * (rows * by_row + 3 * groups * size**2)

    def _scorer(self, data: Data, rule: int, columns: int) -> LaplaceScorer:
        prior, table = self.prior, NO_TABLE
        per_column = 0.5 * math.log(data.precision) if data.precision else 0.0
        if isinstance(prior, Criterion):
            per_column = -prior.penalty(self.dimensions.observations)
        if rule == TABULATED and isinstance(prior, GFamily):
            most = min(max(16, 1 << (columns - 1).bit_length()), self.most_columns)  # to share it
            table = shrinkage_table(prior, self.dimensions, most)
        work, room = Work.of(data, columns), np.zeros(columns, np.int64)
        starts = np.array(self.design.starts, np.int64)
        return LaplaceScorer(data, work, rule, per_column, table, self._origin, starts, room)

    def scorer(self, max_columns: int) -> Scorer:
        return Scorer.bind(score_laplace, self.workspace(max_columns))

    def workspace(self, max_columns: int) -> LaplaceScorer:
        """The data, with room to fit models of so many columns."""
        return self._scorer(self.data, self._rule, int(min(max_columns, self.most_columns)))

    def _groups(
        self, models: ModelList, log_prior: Floats | None = None, bending: Bending = NO_BENDING
    ) -> Iterator[tuple[Floats, Group]]:
        """Fit models of one size at a time. Each call starts cold, so threads change nothing."""
        for rows, columns in models.by_columns(self.design.starts):
            count = columns.shape[1]
            if count > self.most_columns:
                continue
            scorer, size = self.workspace(count), len(self.data.base) + count
            step = per_block((size + 1) * (size + len(self.data.mass) + 32))
            for start in range(0, len(rows), step):
                part = slice(start, start + step)
                prior = None if log_prior is None else log_prior[rows[part]]
                try:
                    logs, posteriors = fit(scorer, columns[part], prior, bending)
                except NoModeError as error:
                    raise self._no_mode(error.columns) from None
                yield logs * (count > 0), Group(rows[part], posteriors)

    def _no_mode(self, columns: Ints) -> InputError:
        for column in columns[::-1]:  # Name only the columns that the failure needs.
            try:
                fit(self.workspace(len(columns)), columns[columns != column][None])
            except NoModeError as error:
                columns = error.columns
        names = [self.design.candidate_names[column] for column in sorted(columns)]
        return messages.model_has_no_mode(self.design, self.likelihood, self.prior, names)

    def log_bayes_factors(self, models: ModelList) -> Floats:
        result = np.full(len(models), -np.inf)
        for logs, group in self._groups(models):
            result[group.rows] = logs
        return result

    def average(
        self, models: ModelList, log_prior: Floats, slight: float = -np.inf
    ) -> tuple[Floats, Moments]:
        result, mass = np.full(len(models), -np.inf), -np.inf
        moments = Moments(*np.zeros((2, len(self.design.base_names + self.design.candidate_names))))
        # Under the other priors, estimates are defined by the maximum of the likelihood.
        bending = Bending(_DEPTH, slight) if self._rule == LAPLACE else NO_BENDING
        for logs, group in self._groups(models, log_prior, bending):
            result[group.rows], log_weights = logs, logs + log_prior[group.rows]
            if log_weights.max() > -np.inf:
                own = self._linear([group])
                added = float(logsumexp(log_weights))
                share, other = softmax([mass, added])
                moments = moments.blend(own.moments([softmax(log_weights)]), share, other)
                mass = float(np.logaddexp(mass, added))
        return result, moments

    def _linear(self, groups: Iterable[Group]) -> Linear:
        return Linear(self.coordinates, self.data.lead, [each for each in groups if len(each.rows)])

    def _split(self, models: ModelList) -> Iterator[tuple[Group, Group]]:
        for _, group in self._groups(models, np.zeros(len(models)), ALL_BENDING):
            yield self._tangles.split(group)

    def mixture(self, models: ModelList, probabilities: Floats) -> LaplaceMixture:
        groups, centres, weights = [], [], probabilities / probabilities.sum()
        for settled, tangled in self._split(models):
            groups += [settled, *self._tangles.spreads(tangled, probabilities, self.workspace)]
            if self.likelihood.has_shape:
                centres += self._tangles.centres(settled, tangled, probabilities, self.workspace)
        best = plain = self._linear(groups)
        if self._rule != LAPLACE and not best.is_normal:
            plain = self._linear(group for _, group in self._groups(models, np.zeros(len(models))))
        return LaplaceMixture(
            self.likelihood,
            self.design.response_name,
            best,
            self._linear(centres) if centres else best,
            weights,
            plain.moments([weights[group.rows] for group in plain.groups]),
            self.ceilings,
            is_shape_plugged_in=self._rule == PENALISED,
        )

    def means(
        self, models: ModelList, probabilities: Floats, rows: Rows, runaways: Bools
    ) -> Floats:
        """Rows by models, as from `mixture`. Here each model counts alone, and is described so.

        At the rows where the average was restrained, so is each model.
        """
        groups = []
        for settled, tangled in self._split(models):
            groups += self._tangles.centres(settled, tangled, probabilities, self.workspace)
        linear = self._linear(groups)
        means = mean_matrix(self.likelihood, linear, rows)
        if self.ceilings and len(far := np.flatnonzero(runaways)):
            means[far] = np.minimum(means[far], self.ceilings.by_model(linear, rows.take(far)))
        return means

    def notes(self, posterior: Mixture) -> list[str]:
        assert isinstance(posterior, LaplaceMixture)
        notes = cautions(self.design, self.dimensions, posterior)
        if not self.likelihood.has_shape:
            return notes
        most = int(np.clip(_SECONDS_AT_A_SHAPE / self.seconds_per_model, 1, 128))
        return [on_shape(self.design, posterior, self._at_shape, most), *notes]

    def _at_shape(self, log_shape: float, columns: Ints) -> Floats:
        """Log marginal likelihoods. A high power of the shape's prior holds it at that mode."""
        start, shape = self.data.start.copy(), math.exp(log_shape)
        start[len(self.data.mass)] = log_shape
        data = self.data._replace(start=start, shape_prior=_HOLDING, shape_unit=shape)
        root = math.sqrt(self.data.shape_unit / shape)
        logs = fit(self._scorer(data, LAPLACE, columns.shape[1]), columns)[0]
        return logs + math.log(root) - root
