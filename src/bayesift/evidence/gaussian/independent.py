"""Independent priors: a ridge regression, which is least squares with a row for each prior."""

from collections.abc import Mapping

import numpy as np

from bayesift.arrays import Floats, per_block
from bayesift.design import Design, Rows
from bayesift.errors import InputError, hint, listing
from bayesift.evidence.gaussian.evidence import GaussianEvidence
from bayesift.evidence.gaussian.fits import Conditionals, Fits, triangulate, workspace
from bayesift.evidence.leverage import fitted_exactly
from bayesift.kernels.refit import IndependentScorer, score_independent
from bayesift.kernels.scoring import Scorer
from bayesift.priors.base import Dimensions
from bayesift.priors.independent import Independent


class IndependentEvidence(GaussianEvidence):
    """With P'P the prior precision and R the factor of X'X + P'P, B = |P| / |R| · W^(-ν/2)."""

    method = "analytic"

    def __init__(self, design: Design, dimensions: Dimensions, prior: Independent) -> None:
        super().__init__(design, dimensions)
        rows = design.rows()
        if dimensions.observations < design.observations:  # Levels of one row do not count.
            rows = rows.take(np.flatnonzero(~fitted_exactly(design)))
        variances = np.repeat(_variances(design, prior), np.diff(design.starts))
        deviations = np.sqrt(rows.frequencies.sum() * variances)
        self.band = _standardisers(design, rows) / deviations[:, None]

    def update(self, fits: Fits) -> tuple[Fits, Conditionals]:
        (count, k), nu = fits.columns.shape, self.dimensions.degrees
        rows = np.zeros((count, k, k + 1))
        for i in range(min(k, self.band.shape[1])):
            rows[:, np.arange(k - i), np.arange(i, k)] = self.band[fits.columns[:, i:], i]
        ridge = Fits(fits.columns, triangulate(np.concatenate([fits.triangle, rows], axis=1)))
        log_ratio = np.log(self.band[fits.columns, 0] / ridge.pivots).sum(axis=1)
        logs = log_ratio - nu / 2 * np.log(ridge.rss) * (k > 0)
        return ridge, Conditionals.unshrunk(logs, ridge.rss, np.full(count, nu))

    def scorer(self, max_columns: int) -> Scorer:
        fit = workspace(self.design, max_columns)
        state = IndependentScorer(
            fit, self.band, np.zeros((len(fit.columns), 2 * len(fit.columns)))
        )
        return Scorer.bind(score_independent, state)


def _variances(design: Design, prior: Independent) -> Floats:
    names, given = [term.name for term in design.terms], prior.variance
    if not isinstance(given, Mapping):
        return np.full(len(names), float(given))
    known = {*names, *(term.name for term in design.always), *design.not_estimable, *design.copies}
    if unknown := [name for name in given if name not in known]:
        raise InputError(
            f"Independent names {unknown[0]!r}, which is not a term. {hint(unknown[0], names)}"
        )
    if absent := [name for name in names if name not in given]:
        raise InputError(
            f"Independent has no variance for {listing(absent)}: give one for every candidate term."
        )
    return np.array([given[name] for name in names], float)


def _standardisers(design: Design, rows: Rows) -> Floats:
    """Each term's triangular factor of its centred columns: entry [j, i] is in row j - i."""
    p, widths = len(design.candidate_names), np.diff(design.starts)
    blocks = list(rows.blocks(per_block(p)))
    total = (rows.weights * rows.frequencies).sum()
    mean = sum((block.weights * block.frequencies) @ block.candidates() for block in blocks) / total
    squares = np.zeros(p)
    factors = {
        term.columns: np.zeros((0, len(term.columns)))
        for term in design.terms
        if len(term.columns) > 1
    }
    for block in blocks:
        x = (block.candidates() - mean) * np.sqrt(block.weights * block.frequencies)[:, None]
        x /= design.reduction.scale[:-1]
        squares += (x**2).sum(axis=0)
        for columns, factor in factors.items():
            factors[columns] = triangulate(np.vstack([factor, x[:, columns]])[None])[0]
    band = np.zeros((p, widths.max()))
    band[:, 0] = np.sqrt(squares)
    for columns, factor in factors.items():
        positive = factor * np.sign(factor.diagonal())[:, None]
        for i in range(len(columns)):
            band[columns[i:], i] = positive.diagonal(i)
    return band
