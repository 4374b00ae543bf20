"""Each row's likelihood, given its linear predictors and the parameters that all rows share."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import log_softmax

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Rows
from bayesift.design.survival import FollowUp
from bayesift.errors import InputError
from bayesift.evidence.glm.likelihood import Likelihood, sizes
from bayesift.evidence.glm.merged import padded
from bayesift.families import Cox, Gaussian, Multinomial
from bayesift.imputation.laplace import Expansion, draw_near_mode
from bayesift.kernels.glm.objective import Observed
from bayesift.kernels.glm.state import new_evaluation
from bayesift.kernels.imputation import evaluate_rows
from bayesift.kernels.simd import LANES
from bayesift.problem import Problem

_FEW_COMPLETE = 10  # rows


class ResponseModel(ABC):
    """Predictors are a matrix of linear predictors × rows, with any offset and in `unit`s."""

    start: Floats  # the intercepts of the model with no term
    information: float  # the mean weight of a row in that model
    unit = 1.0
    is_normal = False  # If so, fixed effects of few rows bias no slope.
    strata: Ints | None = None  # each row's, if the shared parameters hold their effects

    @abstractmethod
    def log_likelihoods(self, predictors: Floats, rows: Ints) -> Floats:
        """Of some rows, which may repeat, up to terms that the predictors do not enter."""

    @abstractmethod
    def derivatives(self, predictors: Floats, which: int) -> tuple[float, Floats, Floats]:
        """The sum of all rows', and each one's slope and weight in one of its predictors."""

    def redraw(self, predictors: Floats, rng: np.random.Generator) -> None:
        """Draw the shared parameters."""
        return


def response_model(problem: Problem, is_classical: bool) -> ResponseModel:
    """For the problem's family. Unless errors must be classical, counts may be overdispersed."""
    family, rows = problem.settings.family, problem.design.rows()
    if isinstance(family, Gaussian):
        gaps = problem.design.gaps
        return _Normal(rows, len(rows) - (len(np.unique(gaps.row)) if gaps else 0))
    if isinstance(family, Multinomial):
        return _Softmax(rows)
    if isinstance(family, Cox):
        follow_up = FollowUp.of(rows.response, rows.strata())
        return _Hazards(rows, rows.response[:, 2], follow_up.first, follow_up.end)
    if _is_matched(problem.design):
        return _Hazards(rows, rows.response, rows.strata(), rows.strata() + 1)
    is_grouped = problem.design.structure.group is not None or not problem.design.has_intercept
    likelihood = family if is_grouped else getattr(problem.evidence, "likelihood", None)
    if isinstance(likelihood, Likelihood) and not likelihood.compiled.coupling:
        return _Compiled(likelihood, rows, is_classical)
    raise InputError(
        f"missing='impute' is not available for the {family.name} family. Complete the table with "
        "another tool, and pass the list of completed tables."
    )


def _is_matched(design: Design) -> bool:
    """Whether the rows are strata of at most one case, whose likelihood is a Cox model's."""
    rows = design.rows()
    cases = np.bincount(rows.strata(), rows.response * rows.frequencies)
    return not design.has_intercept and bool(cases.max() <= 1)


class _Normal(ResponseModel):
    """Without complete rows nothing would keep σ from 0, as the gaps can fit any response.

    So it has a prior sum of squares, which fades as they grow in number.
    """

    is_normal = True

    def __init__(self, rows: Rows, complete: int) -> None:
        self._least_squares = 1 / (1 + (complete / _FEW_COMPLETE) ** 4)
        weights, y = rows.weights * rows.frequencies, rows.response - rows.offset
        self._weights, self._count = weights / weights.mean(), float(rows.frequencies.sum())
        mean = np.average(y, weights=weights)
        self.unit = float(np.sqrt(np.average((y - mean) ** 2, weights=weights)))
        self._y, self.start = rows.response / self.unit, np.array([mean / self.unit])
        self._variance, self.information = len(y) / self._count, 1.0

    def log_likelihoods(self, predictors: Floats, rows: Ints) -> Floats:
        return self._weights[rows] * (self._y[rows] - predictors[0]) ** 2 / (-2 * self._variance)

    def derivatives(self, predictors: Floats, which: int) -> tuple[float, Floats, Floats]:
        errors, weights = self._y - predictors[0], self._weights / self._variance
        return float(-weights @ errors**2 / 2), weights * errors, weights

    def redraw(self, predictors: Floats, rng: np.random.Generator) -> None:
        squares = self._weights @ (self._y - predictors[0]) ** 2
        self._variance = (squares + self._least_squares) / rng.chisquare(self._count)


class _Hazards(ResponseModel):
    """Proportional hazards. Given the baseline's steps, the events are as Poisson counts.

    A row is at risk at the event times from `first` up to `end`. The steps have gamma posteriors,
    whose means are Breslow's estimate.
    """

    def __init__(self, rows: Rows, events: Floats, first: Ints, end: Ints) -> None:
        self._events, self._counts = events * rows.frequencies, rows.trials * rows.frequencies
        self._first, self._end, self.strata = first, end, rows.strata()
        self._by_time = np.bincount(first, self._events, end.max() + 1)
        self.start, self.information = np.zeros(1), self._events.sum() / rows.frequencies.sum()
        self.redraw(rows.offset[None], np.random.default_rng(0))

    def log_likelihoods(self, predictors: Floats, rows: Ints) -> Floats:
        return self._events[rows] * predictors[0] - self._exposure[rows] * _risks(predictors)

    def derivatives(self, predictors: Floats, which: int) -> tuple[float, Floats, Floats]:
        expected = self._exposure * _risks(predictors)
        value = self._events @ predictors[0] - expected.sum()
        return float(value), self._events - expected, expected

    def redraw(self, predictors: Floats, rng: np.random.Generator) -> None:
        risks, count = self._counts * _risks(predictors), len(self._by_time)
        changes = np.bincount(self._first, risks, count) - np.bincount(self._end, risks, count)
        of_events = np.bincount(self._first, risks * (self._events > 0), count)
        totals = np.maximum(changes.cumsum(), of_events) + 1e-300  # Rounding may leave less.
        sums = np.append(0, np.cumsum(rng.standard_gamma(self._by_time) / totals))
        self._exposure = self._counts * (sums[self._end] - sums[self._first])


def _risks(predictors: Floats) -> Floats:
    return np.exp(np.minimum(predictors[0], 300))


class _Softmax(ResponseModel):
    """Each label but the commonest has a predictor: its log odds against that one."""

    def __init__(self, rows: Rows) -> None:
        labels, self._counts = rows.response.astype(np.int64), rows.frequencies
        shares = np.bincount(labels, self._counts) / self._counts.sum()
        order = np.argsort(-shares, kind="stable")
        self._labels, shares = np.argsort(order)[labels], shares[order]
        self.start = np.log(shares[1:] / shares[0])
        self.information = float(np.mean(shares * (1 - shares)))

    def _log_shares(self, predictors: Floats) -> Floats:
        return log_softmax(np.pad(predictors, ((1, 0), (0, 0))), axis=0)

    def log_likelihoods(self, predictors: Floats, rows: Ints) -> Floats:
        return self._log_shares(predictors)[self._labels[rows], np.arange(len(rows))]

    def derivatives(self, predictors: Floats, which: int) -> tuple[float, Floats, Floats]:
        logs, counts = self._log_shares(predictors), self._counts
        value, share = counts @ logs[self._labels, np.arange(len(counts))], np.exp(logs[which + 1])
        return (
            float(value),
            counts * ((self._labels == which + 1) - share),
            counts * share * (1 - share),
        )


class _Compiled(ResponseModel):
    """Any family whose compiled objective is a sum over rows.

    Overdispersion tempers it. Imputed values would otherwise be bent to explain the excess.
    """

    def __init__(self, likelihood: Likelihood, rows: Rows, is_classical: bool) -> None:
        self._likelihood, size, self._frequencies = likelihood, sizes(rows), rows.frequencies
        y, counts, anchor, level, _ = likelihood.encode(rows.response, size)
        self._y, self._counts = y.reshape(len(rows), -1).T, counts * rows.frequencies
        self.unit, self._anchor = likelihood.unit, anchor / likelihood.unit
        levels, which = np.unique(level, return_inverse=True)
        levels = np.array([levels, np.bincount(which, rows.frequencies)])
        centres = likelihood.extra_centres(float(np.average(size, weights=rows.frequencies)))
        observed = Observed(
            padded(self._y.T), padded(self._counts[:, None])[0], levels, centres, 1.0
        )
        self._at = new_evaluation(observed, centres.copy(), 0 * centres)
        self._functions = likelihood.compiled.bind(self._at)[:2]
        self._all, self._dispersion = np.arange(len(rows)), 1.0
        is_binary = likelihood.is_proportion and size.max() == 1
        self._is_tempered = not (is_classical or is_binary or len(centres))
        first = likelihood.link_function.intercept(self._y[0], self._counts, rows.offset)
        self.start, predictor = np.array([first / self.unit]), first + rows.offset
        self.redraw(predictor[None] / self.unit, np.random.default_rng(0))
        weights = self._counts * likelihood.information(predictor, self._at.extras) * self.unit**2
        self.information = float(weights.sum() / rows.frequencies.sum() / self._dispersion)

    def _evaluate(self, predictor: Floats, rows: Ints, whole: bool = False) -> float:
        at, count = self._at, len(rows)
        at.observed.responses[:, :count] = self._y[:, rows]
        at.observed.counts[:count], at.observed.counts[count:] = self._counts[rows], 0
        at.predictor[:count], at.predictor[count:] = predictor - self._anchor[rows], 0
        at.extra_gradient[:], at.extra_weight[:] = 0, 0
        return evaluate_rows(*self._functions, -(-count // LANES) * LANES, whole)

    def log_likelihoods(self, predictors: Floats, rows: Ints) -> Floats:
        values, room = np.empty(len(rows)), len(self._all)
        for piece in (slice(start, start + room) for start in range(0, len(rows), room)):
            self._evaluate(predictors[0, piece], rows[piece])
            values[piece] = self._at.value[: len(rows[piece])]
        return values / self._dispersion

    def derivatives(self, predictors: Floats, which: int) -> tuple[float, Floats, Floats]:
        self._evaluate(predictors[0], self._all)
        at, count = self._at, len(self._all)
        value, slope, weight = (
            v[:count] / self._dispersion for v in (at.value, at.slope, at.weight)
        )
        return float(value.sum()), slope, np.maximum(weight, 0)

    def redraw(self, predictors: Floats, rng: np.random.Generator) -> None:
        at, count, likelihood = self._at, len(self._all), self._likelihood

        def expand(extras: Floats) -> Expansion:
            at.extras[:] = extras.clip(-100, 100)
            value = self._evaluate(predictors[0], self._all, whole=True) + at.value[:count].sum()
            gradient = at.extra_gradient + at.extra_slope[:, :count].sum(axis=1)
            weight = at.extra_weight + np.tril(at.extra_weight, -1).T
            return Expansion(float(value), gradient, weight + np.eye(len(extras)) / 4)

        if len(at.extras):
            at.extras[:] = draw_near_mode(expand, at.extras.copy(), rng)[1]
        means = likelihood.link_function.inverse(self.unit * predictors[0])
        if self._is_tempered and (variances := likelihood.variance(means, at.extras)) is not None:
            pearson = self._counts @ ((self._y[0] - means) ** 2 / (variances + 1e-12))
            self._dispersion = max(float(pearson / self._frequencies.sum()), 1.0)
