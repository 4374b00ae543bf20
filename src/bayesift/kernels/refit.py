"""Gaussian scorers for the priors that need more of a model than its size and RSS.

Both factor each model afresh, by the modified Gram–Schmidt process.
"""

import math
from typing import NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import routine


class GramSchmidt(NamedTuple):
    """The reduced data with y last, and room to fit one model."""

    data: Floats  # [column, row]
    tolerance: Floats
    starts: Ints
    degrees: float
    columns: Ints
    work: Floats
    triangle: Floats  # [column, row]


class IndependentScorer(NamedTuple):
    """The prior adds rows to the data: those of column j are band[j, i] in row j - i."""

    fit: GramSchmidt
    band: Floats
    work: Floats


class IntrinsicScorer(NamedTuple):
    """The training samples' triangular factors, with the samples along the last axis."""

    fit: GramSchmidt
    samples: Floats  # [column, row, sample]
    log_weights: Floats  # each sample's log share, less its full model's log marginal
    base_log: float  # what the formula gives for the base model, and is taken off every log B
    work: Floats
    logs: Floats  # by sample: the last model's term in the mean over samples
    spare: Floats


@routine
def _orthogonalise(work: Floats, columns: int, rows: int, triangle: Floats) -> None:
    for j in range(columns):
        for i in range(j + 1):
            product = 0.0
            for row in range(rows):
                product += work[i, row] * work[j, row]
            if i < j:
                triangle[j, i] = product
                for row in range(rows):
                    work[j, row] -= product * work[i, row]
            else:
                triangle[j, j] = math.sqrt(product)
                for row in range(rows):
                    work[j, row] /= triangle[j, j]


@routine
def _fit(fit: GramSchmidt, terms: Ints, size: int) -> tuple[int, float]:
    """Factor a model's [X y]. Returns k, and 0 or else the log B that ends the matter."""
    k = 0
    for i in range(size):
        for column in range(fit.starts[terms[i]], fit.starts[terms[i] + 1]):
            if k + 1 >= min(fit.degrees, len(fit.columns)):
                return k, -math.inf
            fit.columns[k] = column
            k += 1
    fit.columns[k] = len(fit.data) - 1
    for j in range(k + 1):
        for row in range(fit.data.shape[1]):
            fit.work[j, row] = fit.data[fit.columns[j], row]
    _orthogonalise(fit.work, k + 1, fit.data.shape[1], fit.triangle)
    for j in range(k + 1):
        if not fit.triangle[j, j] > fit.tolerance[fit.columns[j]]:
            return k, -math.inf if j < k else math.nan
    return k, 0.0


def score_independent(scorer: IndependentScorer, terms: Ints, size: int) -> float:
    """What a `Scorer` gives."""
    fit, work = scorer.fit, scorer.work
    k, log_b = _fit(fit, terms, size)
    if log_b != 0.0:
        return log_b
    for j in range(k + 1):
        for row in range(2 * k + 1):
            work[j, row] = fit.triangle[j, row] if row <= j else 0.0
        for i in range(min(j + 1, scorer.band.shape[1]) if j < k else 0):
            work[j, k + 1 + j - i] = scorer.band[fit.columns[j], i]
    _orthogonalise(work, k + 1, 2 * k + 1, fit.triangle)
    for j in range(k):
        log_b += math.log(scorer.band[fit.columns[j], 0] / fit.triangle[j, j])
    return log_b - fit.degrees * math.log(fit.triangle[k, k])


@routine
def _log_constant(degrees: float) -> float:
    return math.lgamma(degrees / 2) - degrees / 2 * math.log(math.pi)


@routine
def _training_logs(scorer: IntrinsicScorer, k: int) -> None:
    """Fit the model in `fit.columns` on every training sample at once."""
    work, logs, product = scorer.work, scorer.logs, scorer.spare
    rows, samples = work.shape[1:]
    degrees = rows - k
    for j in range(k + 1):
        for row in range(rows):
            for n in range(samples):
                work[j, row, n] = scorer.samples[scorer.fit.columns[j], row, n]
        for i in range(j + 1):
            for n in range(samples):
                product[n] = 0.0
            for row in range(rows):
                for n in range(samples):
                    product[n] += work[i, row, n] * work[j, row, n]
            if i == j:
                for n in range(samples):
                    before = logs[n] if j else scorer.log_weights[n] + _log_constant(degrees)
                    logs[n] = before - (0.5 if j < k else degrees / 2) * math.log(product[n])
                    product[n] = 1 / math.sqrt(product[n])
            for row in range(rows):
                for n in range(samples):
                    if i == j:
                        work[j, row, n] *= product[n]
                    else:
                        work[j, row, n] -= product[n] * work[i, row, n]


def score_intrinsic(scorer: IntrinsicScorer, terms: Ints, size: int) -> float:
    """What a `Scorer` gives."""
    fit = scorer.fit
    k, log_b = _fit(fit, terms, size)
    if log_b != 0.0:
        return log_b
    log_b = _log_constant(fit.degrees - k) - (fit.degrees - k) * math.log(fit.triangle[k, k])
    for j in range(k):
        log_b -= math.log(fit.triangle[j, j])
    _training_logs(scorer, k)
    peak, total = -math.inf, 0.0
    for log in scorer.logs:
        peak = max(peak, log)
    for log in scorer.logs:
        total += math.exp(log - peak)
    return log_b - peak - math.log(total) - scorer.base_log
