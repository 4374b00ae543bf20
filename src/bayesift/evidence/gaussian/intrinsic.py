"""The encompassing arithmetic intrinsic Bayes factor.

With m the marginal likelihood under flat priors and F the full model, B(M) is proportional to
m_M(y) divided by the mean over training samples ℓ of m_M(y_ℓ) / m_F(y_ℓ).
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from bayesift.arrays import Floats, Ints
from bayesift.design import Design
from bayesift.errors import InputError
from bayesift.evidence.base import Mixture
from bayesift.evidence.gaussian.evidence import GaussianEvidence
from bayesift.evidence.gaussian.fits import (
    Conditionals,
    Fits,
    least_squares,
    triangulate,
    workspace,
)
from bayesift.kernels.refit import IntrinsicScorer, score_intrinsic
from bayesift.kernels.scoring import Scorer, score
from bayesift.priors.base import Dimensions
from bayesift.priors.intrinsic import IntrinsicBayesFactor
from bayesift.tally import Weighted

_MOST_COLUMNS = 60
_MOST_ATTEMPTS = 200  # draws for each training sample that is wanted


class IntrinsicEvidence(GaussianEvidence):
    """Each training sample is reduced once, to the triangular factor of its [candidates | y]."""

    def __init__(
        self, design: Design, dimensions: Dimensions, prior: IntrinsicBayesFactor, seed: int
    ) -> None:
        super().__init__(design, dimensions)
        _check_full_model(design)
        samples, shares, self.is_random = _training_samples(design, prior.samples, seed)
        self.method = "monte_carlo" if self.is_random else "analytic"
        self.samples = np.ascontiguousarray(samples.transpose(2, 1, 0))
        pivots = np.abs(np.diagonal(samples, axis1=1, axis2=2))
        self.log_weights = np.log(shares) + np.log(pivots).sum(axis=1)
        self.base_log = 0.0
        self.base_log = score(self.scorer(0), np.zeros(0, np.int64))

    def seconds_to_fit(self, columns: float) -> float:
        _, rows, samples = self.samples.shape
        return 1e-9 * samples * (columns + 1) * (0.4 * rows * (columns + 2) + 12)

    def scorer(self, max_columns: int) -> Scorer:
        fit, count = workspace(self.design, max_columns), len(self.log_weights)
        work = np.empty((len(fit.columns), *self.samples.shape[1:]))
        state = IntrinsicScorer(
            fit, self.samples, self.log_weights, self.base_log, work, *np.zeros((2, count))
        )
        return Scorer.bind(score_intrinsic, state)

    def update(self, fits: Fits) -> tuple[Fits, Conditionals]:
        count, k = fits.columns.shape
        owners = np.searchsorted(self.design.starts, fits.columns, side="right") - 1
        scorer = self.scorer(k)
        logs = np.array([score(scorer, np.unique(terms)) for terms in owners])
        degrees = np.full(count, self.dimensions.degrees - k)
        return fits, Conditionals.unshrunk(logs, fits.rss, degrees)

    def inclusion_error(self, posterior: Weighted) -> Floats:
        """By the delta method, from each training sample's influence on every model's B.

        The ratios have such heavy tails that the largest is usually yet to be drawn, and the delta
        method alone covers only about 80% within two errors. So the largest influence is added.
        """
        p, count = len(self.design.terms), len(self.log_weights)
        if not self.is_random:
            return np.zeros(p)
        heavy = posterior.heaviest(1000)
        weights, held = softmax(heavy.log_weights), heavy.models.incidence(p).toarray()
        scorer, influence = self.scorer(self.dimensions.candidates), np.zeros((p, count))
        for model, pull in zip(
            heavy.models, weights[:, None] * (held - weights @ held), strict=True
        ):
            score(scorer, np.array(model, np.int64))
            influence += np.outer(pull, softmax(scorer.state.logs) - 1 / count)
        return np.asarray(np.linalg.norm(influence, axis=1) + np.abs(influence).max(axis=1))

    def notes(self, posterior: Mixture) -> list[str]:
        count = len(self.log_weights)
        if not self.is_random:
            return [f"The intrinsic Bayes factors average all {count:,} training samples."]
        return [
            f"The intrinsic Bayes factors average {count:,} random training samples, which gives "
            "the standard errors shown. IntrinsicBayesFactor(samples=...) takes more."
        ]


def _check_full_model(design: Design) -> None:
    p, rows = len(design.candidate_names), len(design.rows())
    if (columns := p + len(design.base_names)) > min(_MOST_COLUMNS, rows - 2):
        raise InputError(
            f"IntrinsicBayesFactor fits the model with every term, which has {columns} columns. It "
            f"takes at most {_MOST_COLUMNS}, and two fewer than the {rows} rows. Use another prior."
        )
    pivots = least_squares(design.reduction, np.arange(p)[None]).pivots[0]
    if (dependent := pivots <= design.reduction.tolerance[:-1]).any():
        raise InputError(
            "IntrinsicBayesFactor fits the model with every term, but "
            f"{design.candidate_names[dependent.argmax()]!r} follows from the columns before it. "
            "Leave it out, or use another prior."
        )


def _training_samples(design: Design, wanted: int, seed: int) -> tuple[Floats, Floats, bool]:
    """The factors of the samples that identify the full model, their shares, and if random."""
    rows, k0, reduction = design.rows(), len(design.base_names), design.reduction
    size = k0 + len(design.candidate_names) + 1
    is_random = math.comb(len(rows), size) > wanted
    rng = np.random.default_rng(seed)
    choices = (
        _random_rows(rows.frequencies, size, wanted, rng)
        if is_random
        else [np.array(list(itertools.combinations(range(len(rows)), size)))]
    )
    factors, shares = [], []
    for chosen in choices:
        distinct, places = np.unique(chosen, return_inverse=True)
        some = rows.take(distinct)
        base, own = (
            some.base().toarray(),
            np.column_stack([some.candidates(), some.response - some.offset]),
        )
        table = np.hstack([base, (own - base @ reduction.base_fit) / reduction.scale])
        matrices = (table * np.sqrt(some.weights)[:, None])[places.reshape(chosen.shape)]
        triangles = triangulate(matrices)
        pivots = np.abs(np.diagonal(triangles, axis1=1, axis2=2))
        proper = np.all(pivots > 1e-10 * np.linalg.norm(matrices, axis=1), axis=1)
        factors.append(triangles[proper, k0:, k0:])
        # A row that stands for several is in proportionally more samples.
        shares.append(
            np.ones(proper.sum()) if is_random else rows.frequencies[chosen[proper]].prod(axis=1)
        )
        if sum(map(len, shares)) >= wanted:
            break
    if sum(map(len, shares)) < (min(wanted, 100) if is_random else 1):
        raise InputError(
            f"IntrinsicBayesFactor needs samples of {size} rows that identify the model with every "
            "term and leave it some error, and almost none do. Rare levels of a factor are the "
            "usual cause. Use another prior."
        )
    return np.concatenate(factors)[:wanted], np.concatenate(shares)[:wanted], is_random


def _random_rows(
    frequencies: Floats, size: int, count: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Batches of samples without replacement from the rows, each repeated by its frequency."""
    ends = np.cumsum(frequencies)
    for _ in range(_MOST_ATTEMPTS):
        picks = [rng.choice(round(ends[-1]), size, replace=False) for _ in range(count)]
        yield np.searchsorted(ends, picks, side="right")
