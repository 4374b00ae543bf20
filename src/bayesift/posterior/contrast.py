"""Compare the mean responses of two sets of rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import logsumexp

from bayesift.arrays import Floats, per_block
from bayesift.design import Rows
from bayesift.errors import InputError, check_choice, check_number
from bayesift.posterior.average import JointPosterior

_LEAST_DRAWS, _MOST_DRAWS, _EFFORT = 4000, 100_000, 10**8  # The last is draws times rows.
_TINY = 1e-150  # Means are kept between this and its inverse, so that their ratio is finite.


def _counts(rows: Rows) -> Floats:
    """How many rows each would be if the table were written out."""
    return rows.frequencies * rows.trials


def _shares(rows: Rows) -> Floats:
    return _counts(rows) / _counts(rows).sum()


@dataclass(frozen=True, eq=False, repr=False)
class _Difference(Rows):
    """One row, which holds the means of one set's columns less those of another's."""

    a: Rows
    b: Rows

    def __len__(self) -> int:
        return 1

    def base(self) -> sparse.csr_array:
        a, b = (_shares(rows) @ rows.base() for rows in (self.a, self.b))
        return sparse.csr_array((a - b)[None])

    def candidates(self, columns: ArrayLike | slice | None = None) -> Floats:
        a, b = (_shares(rows) @ rows.candidates(columns) for rows in (self.a, self.b))
        return (a - b)[None]

    def groups(self) -> tuple[sparse.csr_array, list[str]]:
        a, b = (
            pd.Series(_shares(rows) @ members, labels)
            for rows in (self.a, self.b)
            for members, labels in [rows.groups()]
        )
        difference = a.sub(b, fill_value=0)
        return sparse.csr_array(difference.to_numpy()[None]), difference.index.tolist()

    @property
    def offset(self) -> Floats:
        return np.array([_shares(self.a) @ self.a.offset - _shares(self.b) @ self.b.offset])

    @property
    def weights(self) -> Floats:
        return np.ones(1)

    def blocks(self, size: int) -> Iterator[Rows]:
        yield self


def _draw_pairs(distribution: JointPosterior, a: Rows, b: Rows, log_base: float = 0.0) -> Floats:
    """Joint draws of the two mean responses, by outcome. `log_base` undoes a logarithm."""
    mixture, rng = distribution.mixture, np.random.default_rng(distribution.problem.settings.seed)
    count = int(
        np.clip(_EFFORT // (len(a) + len(b) + len(mixture.columns)), _LEAST_DRAWS, _MOST_DRAWS)
    )
    totals, step = np.zeros((2, mixture.outcomes, count)), per_block(len(mixture.columns))
    for part in np.split(totals, range(step, count, step), axis=2):
        draws_at = mixture.mean_draws(part.shape[2], rng)
        for total, rows in zip(part, (a, b), strict=True):
            for block in rows.blocks(per_block(total.size)):
                means = draws_at(block)
                if log_base:
                    means = np.exp(np.minimum(log_base * means, -np.log(_TINY)))
                total += np.tensordot(_counts(block) / _counts(rows).sum(), means, 1)
    return totals


def _ratios(distribution: JointPosterior, a: Rows, b: Rows, scale: str) -> tuple[Floats, Floats]:
    """The mean of the ratio, and draws of it."""
    problem, response = distribution.problem, distribution.problem.design.response_scale
    means = _draw_pairs(
        distribution, a, b, np.log(response.base) if response.kind == "log" else 0.0
    )
    if means[1].min() < 0 < means[1].max():
        raise InputError(
            "The mean response of b could be 0 or of either sign, so the ratio has no bound. "
            "Use scale='difference'."
        )
    if scale == "odds_ratio":
        means = problem.settings.family.odds(means)
    first, second = np.copysign(abs(means).clip(_TINY, 1 / _TINY), means)
    log_unit = float(logsumexp(a.offset, b=_shares(a)) - np.log(abs(np.median(second))))
    ratios = first / second
    kept = ratios if response.kind == "log" else problem.evidence.bounded_ratios(ratios, log_unit)
    return kept.mean(axis=1), ratios


def contrast(
    distribution: JointPosterior, a: Rows, b: Rows, scale: str, level: float
) -> "pd.Series[float] | pd.DataFrame":
    """Exact for a difference in a linear model. Other limits, and ratios, come from draws."""
    check_choice("scale", scale, ("difference", "ratio", "odds_ratio"))
    check_number("level", level, below=1)
    design, tails = distribution.problem.design, [(1 - level) / 2, (1 + level) / 2]
    if scale == "odds_ratio":
        distribution.problem.settings.family.odds(np.empty(0))  # Any refusal comes before the work.
    if scale == "ratio" and design.response_scale.kind == "other":
        raise InputError(
            f"A ratio of two means of {design.response_name!r} would depend on its units or its "
            "zero. Use scale='difference', or fit the response itself or its logarithm."
        )
    if not (_counts(a).any() and _counts(b).any()):
        raise InputError(
            "A contrast needs at least one row in each of a and b, with any frequency or trials "
            "above 0."
        )
    if not (a.complete.all() and b.complete.all()):  # as a prediction for such a row would be
        mean, limits = np.array(np.nan), np.full(2, np.nan)
    elif scale != "difference":
        mean, ratios = _ratios(distribution, a, b, scale)
        limits = np.quantile(ratios, tails, axis=1)
    else:
        mean = _shares(a) @ distribution.means(a) - _shares(b) @ distribution.means(b)
        if distribution.problem.evidence.is_linear:
            difference = _Difference(a.index, a.complete, a._table, a._schema, a, b)
            limits = distribution.mixture.interval(difference, level, "mean")[:, 0]
        else:
            limits = np.quantile(np.subtract(*_draw_pairs(distribution, a, b)), tails, axis=1)
    index = pd.Index(design.labels or [scale], name=design.response_name)
    table = pd.DataFrame(dict(zip(("mean", "lower", "upper"), (mean, *limits), strict=True)), index)
    return table if design.labels else table.iloc[0]
