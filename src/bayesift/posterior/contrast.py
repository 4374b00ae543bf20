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
from bayesift.design.response_scale import ResponseScale
from bayesift.errors import InputError, check_choice, check_number
from bayesift.evidence.glm.evidence import LaplaceEvidence
from bayesift.posterior.average import Belief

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

    @property
    def offset(self) -> Floats:
        return np.array([_shares(self.a) @ self.a.offset - _shares(self.b) @ self.b.offset])

    @property
    def weights(self) -> Floats:
        return np.ones(1)

    def blocks(self, size: int) -> Iterator[Rows]:
        yield self


def _mean_responses(
    belief: Belief, rows: Rows, draws: Floats, undo: ResponseScale | None
) -> Floats:
    """For each draw of the coefficients, the mean response averaged over the rows."""
    evidence, base = belief.problem.evidence, len(belief.problem.design.base_names)
    held, total = belief.mixture.columns[base:] - base, np.zeros(len(draws))
    for block in rows.blocks(per_block(len(draws))):
        values = block.base() @ draws[:, :base].T + block.candidates(held) @ draws[:, base:].T
        values += block.offset[:, None]
        if isinstance(evidence, LaplaceEvidence):
            values = evidence.likelihood.mean(values)
        if undo and undo.kind == "log":
            values = np.exp(np.minimum(values * np.log(undo.base), -np.log(_TINY)))
        total += _counts(block) @ values
    return total / _counts(rows).sum()


def _draw_pairs(belief: Belief, a: Rows, b: Rows, undo: ResponseScale | None = None) -> Floats:
    """Joint draws of the two mean responses, in two rows, with any logarithm undone."""
    mixture, rng = belief.mixture.pooled(), np.random.default_rng(belief.problem.settings.seed)
    count = int(
        np.clip(_EFFORT // (len(a) + len(b) + len(mixture.columns)), _LEAST_DRAWS, _MOST_DRAWS)
    )
    step, pairs = per_block(len(mixture.columns)), []
    for start in range(0, count, step):
        draws = mixture.draws(min(step, count - start), rng)
        pairs.append([_mean_responses(belief, rows, draws, undo) for rows in (a, b)])
    return np.hstack(pairs)


def _restrained(belief: Belief, ratios: Floats, a: Rows, second: Floats) -> Floats:
    """Draws of a ratio, less a tail that would run away with their average."""
    evidence = belief.problem.evidence
    if not (isinstance(evidence, LaplaceEvidence) and evidence.ceilings):
        return ratios
    if evidence.design.response_scale.kind == "log":
        return ratios
    exposure = logsumexp(a.offset, b=_shares(a)) - np.log(np.median(second) + _TINY)
    return evidence.ceilings.cut_draws(ratios, float(exposure))


def _ratios(first: Floats, second: Floats, scale: str) -> Floats:
    if second.min() < 0 < second.max():
        raise InputError(
            "The mean response of b could be 0 or of either sign, so the ratio has no bound. "
            "Use scale='difference'."
        )
    if scale == "odds_ratio":
        first, second = (each / np.maximum(1 - each, 1e-16) for each in (first, second))
    first, second = (
        np.copysign(abs(each).clip(_TINY, 1 / _TINY), each) for each in (first, second)
    )
    return first / second


def contrast(belief: Belief, a: Rows, b: Rows, scale: str, level: float) -> "pd.Series[float]":
    """Exact for a difference in a linear model. Other limits, and ratios, come from draws."""
    check_choice("scale", scale, ("difference", "ratio", "odds_ratio"))
    check_number("level", level, below=1)
    family, tails = belief.problem.settings.family, [(1 - level) / 2, (1 + level) / 2]
    if scale == "odds_ratio" and not family.is_binary:
        raise InputError(f"The {family.name} family has no odds. Use scale='ratio'.")
    design = belief.problem.design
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
        mean, limits = np.nan, np.full(2, np.nan)
    elif scale != "difference":
        first, second = _draw_pairs(belief, a, b, design.response_scale)
        ratios = _ratios(first, second, scale)
        mean = float(_restrained(belief, ratios, a, second).mean())
        limits = np.quantile(ratios, tails)
    else:
        mean = float(_shares(a) @ belief.means(a) - _shares(b) @ belief.means(b))
        if belief.problem.evidence.is_linear:
            difference = _Difference(a.index, a.complete, a._table, a._schema, a, b)
            limits = np.concatenate(belief.mixture.interval(difference, level, "mean"))
        else:
            limits = np.quantile(np.subtract(*_draw_pairs(belief, a, b)), tails)
    return pd.Series([mean, *limits], ["mean", "lower", "upper"], name=scale)
