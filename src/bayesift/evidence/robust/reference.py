"""The large model whose residuals show what the errors are like."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Rows
from bayesift.design.implicit import check_expansion
from bayesift.design.independence import independent_terms, new_directions
from bayesift.errors import InputError
from bayesift.evidence.base import Evidence
from bayesift.evidence.gaussian.fits import least_squares
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.evidence.glm.linear import ModelAverage, NormalMixtures
from bayesift.evidence.glm.refinement import plain_average
from bayesift.evidence.glm.responses import NewResponses
from bayesift.evidence.robust.linearisation import Linearisable, Linearisation
from bayesift.model_list import ModelList
from bayesift.priors import GPrior, UnitInformation

MOST_COLUMNS = 500
_MOST_SELECTED = 100  # columns, where not all can be held
_STEP = 1e-3  # of a central difference, in standard deviations
_ROUNDS = 3  # of selection in a GLM, each at the mode that the last one gave
_PRIOR = GPrior("effective")  # for a finite mode, and a verdict that the fit's prior cannot sway
_FLAT = GPrior(1e30)  # Beside heavy tails, that one would take a vast effect for outliers.


@dataclass(frozen=True, eq=False)
class Residuals:
    """The reference model at some rows. Each entry is for one of a row's repeats."""

    rows: Rows
    predictor: Floats  # without the offset
    weights: Floats  # the working ones
    pearson: Floats
    excess: Floats  # the kurtosis that the family gives them, less the normal's
    events: Floats  # how many a row expects, up to 1


@dataclass(frozen=True, eq=False)
class Reference:
    """The full model if the rows allow, and else the one that forward selection finds."""

    evidence: Evidence  # a classical one
    terms: tuple[int, ...]
    is_full: bool  # whether its columns span all the candidates

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """A variance that the family knows needs fewer rows to spare than an estimated one."""
        design, likelihood = evidence.design, likelihood_of(evidence)
        spare = min(spare_rows(design), evidence.dimensions.degrees)
        is_known = likelihood and can_be_overdispersed(evidence) and not likelihood.extra_count
        most = spare - 1 if is_known else spare / 2
        if len(design.candidate_names) <= min(most, MOST_COLUMNS):
            return cls.at(evidence, tuple(range(len(design.terms))))
        terms, fitted = tuple[int, ...](), _with_reference_prior(evidence)
        for _ in range(_ROUNDS if likelihood else 1):
            terms = _forward(design, fitted.expansion(terms), min(spare / 2, _MOST_SELECTED))
        return cls.selected(fitted, terms)

    @classmethod
    def selected(cls, evidence: Evidence, terms: tuple[int, ...]) -> Self:
        """Of the terms that `of` chose among too many candidates."""
        return cls(_with_reference_prior(evidence), terms, False)

    @classmethod
    def at(cls, evidence: Evidence, terms: tuple[int, ...]) -> Self:
        """Of these terms, less any that the others span."""
        design = evidence.design
        terms, reduction = independent_terms(design, terms), design.reduction
        rank = len(design.candidate_names)
        if not reduction.has_full_rank and rank <= MOST_COLUMNS:
            rank = np.linalg.matrix_rank(reduction.factor[:, :-1], reduction.tolerance[:-1].max())
        return cls(evidence, terms, len(_columns(design, terms)) >= rank)

    @property
    def design(self) -> Design:
        """The classical one."""
        return self.evidence.design

    @property
    def likelihood(self) -> Likelihood | None:
        """None for the Gaussian family."""
        return likelihood_of(self.evidence)

    @cached_property
    def columns(self) -> Ints:
        """Its candidate columns."""
        return _columns(self.design, self.terms)

    @property
    def degrees(self) -> float:
        """The rows that it leaves to its residuals."""
        return spare_rows(self.design) - len(self.columns)

    @cached_property
    def _least_squares(self) -> tuple[Floats, float]:
        """Its coefficients, and the share of the base's RSS that is left."""
        reduction = self.design.reduction
        fits = least_squares(reduction, self.columns[None])
        return fits.estimates[0] * reduction.scale[-1] / reduction.scale[self.columns], fits.rss[0]

    @property
    def is_exact(self) -> bool:
        """Whether it leaves no errors to look at, so that its likelihood has no maximum."""
        if self.likelihood is None:
            return bool(self._least_squares[1] < self.design.reduction.tolerance[-1] ** 2)
        try:
            _ = self.linearisation if isinstance(self.evidence, Linearisable) else self.mode
        except InputError:
            return True
        return False

    def dispersion(self, residuals: Floats) -> float:
        """σ², from the working regression's residuals. In a GLM it is at least 1."""
        if not can_be_overdispersed(self.evidence):
            return 1.0
        found = float(residuals @ residuals / self.degrees)
        return found if self.likelihood is None else max(found, 1.0)

    @cached_property
    def linearisable(self) -> Linearisable:
        """The evidence of a family that is so, under the reference's prior."""
        evidence = _with_reference_prior(self.evidence)
        assert isinstance(evidence, Linearisable)
        return evidence

    @cached_property
    def linearisation(self) -> Linearisation:
        """Of such a family."""
        check_expansion(self.design.reduction.factor, "this family with robust errors")
        return self.linearisable.linearise(self.terms)

    @cached_property
    def mode(self) -> ModelAverage:
        """A GLM's normal there."""
        evidence = _with_reference_prior(self.evidence)
        assert isinstance(evidence, LaplaceEvidence)
        fits = list(evidence.laplace.fits(ModelList.of([self.terms]), principal=False))
        return plain_average(evidence.laplace, fits, np.ones(1))

    @cached_property
    def extras(self) -> Floats:
        """The family's. The mode of a log shape is too high by the degrees of freedom used."""
        is_apart = self.likelihood is None or isinstance(self.evidence, Linearisable)
        if is_apart or not (self.likelihood and self.likelihood.extra_count):
            return np.empty(0)
        kept = max(self.degrees, 1) / self.evidence.dimensions.observations
        bias = math.log(kept) * has_variance(self.likelihood)
        return np.asarray(self.mode.centres(self.mode.extra_functions()) + bias)

    def log_ratio(self, smaller: Self) -> float:
        """Of its likelihood to a smaller model's, as their Bayes factors imply."""
        evidence = _with_reference_prior(self.evidence)
        assert isinstance(evidence, LaplaceEvidence)
        logs = evidence.log_bayes_factors(ModelList.of([self.terms, smaller.terms]))
        more = len(self.columns) - len(smaller.columns)
        g = np.nan_to_num(evidence.laplace.g, nan=evidence.dimensions.observations)
        return float(logs[0] - logs[1] + more * math.log1p(g) / 2)

    def gradient(self, columns: range) -> Floats:
        """Of the log-likelihood at its mode, in the coefficients of some candidate columns."""
        if isinstance(self.evidence, Linearisable):
            given, count = self.linearisation, len(self.design.candidate_names)
            return np.asarray(given.residuals @ given.columns[:, -count:][:, columns])
        fit = self.residuals(rows := self.design.rows())
        return (rows.frequencies * np.sqrt(fit.weights) * fit.pearson) @ rows.candidates(columns)

    def log_densities(self, rows: Rows, predictor: Floats) -> Floats:
        """Of a GLM's responses, at any linear predictors and its own extras."""
        assert self.likelihood is not None
        ones = np.ones((len(rows), 1))
        points, extras = NormalMixtures(ones, predictor[:, None], 0 * ones), self.extras[None]
        return NewResponses(self.likelihood, points, extras, np.ones(1), sizes(rows)).log_density(
            rows.response
        )

    def curvatures(self, fit: Residuals) -> Floats:
        """Each row's observed information, over its working weight."""
        predictor, step = fit.predictor + fit.rows.offset, 10 * _STEP / np.sqrt(fit.weights)
        low, middle, high = (self.log_densities(fit.rows, predictor + i * step) for i in (-1, 0, 1))
        return np.asarray(2 * middle - low - high) / (10 * _STEP) ** 2

    def residuals(self, rows: Rows) -> Residuals:
        """At some of the fitted rows."""
        if (likelihood := self.likelihood) is None:
            slopes, base_fit = self._least_squares[0], self.design.reduction.base_fit
            base = base_fit[:, -1] - base_fit[:, self.columns] @ slopes
            predictor = rows.base() @ base + rows.candidates(self.columns) @ slopes
            pearson = (rows.response - rows.offset - predictor) * np.sqrt(rows.weights)
            zeros = np.zeros(len(rows))
            return Residuals(rows, predictor, rows.weights, pearson, zeros, zeros + 1)
        predictor, size = self.mode.centres(self.mode.predictors(rows)), sizes(rows)
        weights, own = (
            (size * likelihood.information(predictor, self.extras)).clip(1e-100),
            predictor - rows.offset,
        )
        if not has_variance(likelihood):
            # In standard units, the log density's slope is what Pearson's residual is in a GLM.
            step, zeros = _STEP / np.sqrt(weights), 0 * weights
            rise = self.log_densities(rows, predictor + step) - self.log_densities(
                rows, predictor - step
            )
            return Residuals(rows, own, weights, rise / (2 * _STEP), zeros, zeros + 1)
        pearson, variance = pearson_residuals(likelihood, rows, predictor, self.extras)
        events = variance * size**2 if likelihood.is_discrete else np.full(len(rows), np.inf)
        excess = 1 / events + 6 * np.exp(-self.extras).sum() / size  # as for a gamma of that shape
        return Residuals(rows, own, weights, pearson, excess, events.clip(max=1))


def likelihood_of(evidence: Evidence) -> Likelihood | None:
    """A GLM's."""
    return evidence.likelihood if isinstance(evidence, LaplaceEvidence) else None


def has_variance(likelihood: Likelihood | None) -> bool:
    """Whether the family ties a response's variance to its mean, so that the data can refute it."""
    if likelihood is None:
        return True
    return likelihood.variance(np.full(1, 0.5), np.zeros(likelihood.extra_count)) is not None


def can_be_overdispersed(evidence: Evidence) -> bool:
    """Whether the rows' variances can differ from the family's, which one trial's cannot."""
    if (likelihood := likelihood_of(evidence)) is None:
        return True
    is_binary = likelihood.is_proportion and evidence.design.rows().trials.max() == 1
    return not (isinstance(evidence, Linearisable) or is_binary) and has_variance(likelihood)


def spare_rows(design: Design) -> float:
    """Those that the base leaves. A row's trials give only one residual."""
    count = (
        design.rows().frequencies.sum() if "trials" in design.companions else design.observations
    )
    return float(count - len(design.base_names))


def pearson_residuals(
    likelihood: Likelihood, rows: Rows, predictor: Floats, extras: Floats
) -> tuple[Floats, Floats]:
    """With the variances that the family gives the responses, or their shares of the trials."""
    mean, size = likelihood.link_function.inverse(predictor), sizes(rows)
    variance = likelihood.variance(mean, extras)
    assert variance is not None
    variance = np.maximum(variance / size, 1e-200)
    return (rows.response / rows.trials - mean) / np.sqrt(variance), variance


def _with_reference_prior(evidence: Evidence) -> Evidence:
    """UnitInformation is kept, as it may be all that bounds the base's coefficients."""
    if not isinstance(evidence, LaplaceEvidence):
        return evidence
    prior = _PRIOR if evidence.likelihood.is_concave else _FLAT
    if evidence.laplace.prior in (prior, UnitInformation()):
        return evidence
    own = evidence.design, evidence.dimensions, evidence.likelihood
    return type(evidence)(*own, prior, evidence.seed)


def _columns(design: Design, terms: tuple[int, ...]) -> Ints:
    return np.array([column for term in terms for column in design.terms[term].columns], np.int64)


def _forward(design: Design, factor: Floats, most: float) -> tuple[int, ...]:
    """Add the term of the best column, for as long as no noise column would do as well."""
    x, left, tolerance = factor[:, :-1], factor[:, -1], design.reduction.tolerance.clip(1e-7)
    basis, squares, kept = x[:, :0], np.ones(x.shape[1]), list[int]()
    bar, degrees = 2 * math.log(1 + x.shape[1]), spare_rows(design)
    while True:
        gains = np.where(squares > 1e-10, (left @ x) ** 2 / squares.clip(1e-10), 0.0)
        best = int(gains.argmax())
        if gains[best] * (degrees - basis.shape[1]) <= bar * max(left @ left - gains[best], 1e-20):
            break
        span = design.terms[term := int(design.candidates.owners(np.array([best]))[0])].columns
        own = new_directions(basis, x[:, span], tolerance[span])
        if own is not None and basis.shape[1] + len(span) <= most:
            basis, left, kept = np.hstack([basis, own]), left - own @ (left @ own), [*kept, term]
            squares -= ((own.T @ x) ** 2).sum(axis=0)
        squares[span] = 0.0
        if basis.shape[1] + 1 > most or not squares.max() > 1e-10:
            break
    return tuple(sorted(kept))
