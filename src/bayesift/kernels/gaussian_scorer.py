"""Score Gaussian models one after another, updating the last model's factorisation."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Bools, Floats, Ints
from bayesift.kernels.basis import Basis, append, clear, remove
from bayesift.kernels.jit import routine
from bayesift.kernels.simd import lane
from bayesift.kernels.table import Table, look_up
from bayesift.kernels.vectors import dot

# Rounding errors add up over removals, so the factorisation is made afresh after so many.
_MOST_REMOVALS = 256


class GaussianScorer(NamedTuple):
    """A scorer for the priors under which log B depends on a model's size and RSS alone."""

    basis: Basis
    table: Table
    degrees: float
    starts: Ints  # term j has the columns starts[j] : starts[j + 1]
    missing: Bools  # by column: wanted, and not yet found in the basis
    removals: Ints

    @classmethod
    def of(
        cls, factor: Floats, tolerance: Floats, starts: Ints, table: Table, degrees: float
    ) -> Self:
        """A scorer of a reduction's columns, for models as large as the table covers."""
        basis = Basis.empty(factor, tolerance, len(table.knee) - 2)
        missing, removals = np.zeros(len(tolerance), np.bool_), np.zeros(1, np.int64)
        return cls(basis, table, float(degrees), starts.astype(np.int64), missing, removals)


@routine
def _move_to(scorer: GaussianScorer, terms: Ints, size: int) -> bool:
    """Make the basis hold the columns of terms[:size]. False if too many or dependent."""
    basis, starts, missing = scorer.basis, scorer.starts, scorer.missing
    wanted = 0
    for i in range(size):
        wanted += starts[terms[i] + 1] - starts[terms[i]]
    if wanted > len(basis.held):
        return False
    for i in range(size):
        for column in range(starts[terms[i]], starts[terms[i] + 1]):
            missing[column] = True

    kept = 0
    for place in range(basis.size[0]):
        kept += missing[basis.held[place]]
    scorer.removals[0] += basis.size[0] - kept
    if 2 * kept <= basis.size[0] or scorer.removals[0] > _MOST_REMOVALS:
        clear(basis)
        scorer.removals[0] = 0
    for place in range(basis.size[0] - 1, -1, -1):
        if missing[basis.held[place]]:
            missing[basis.held[place]] = False
        else:
            remove(basis, place)

    is_independent = True
    for i in range(size):
        for column in range(starts[terms[i]], starts[terms[i] + 1]):
            if missing[column] and is_independent:
                is_independent = append(basis, column)
            missing[column] = False
    return is_independent


def score_gaussian(scorer: GaussianScorer, terms: Ints, size: int) -> float:
    """What a `Scorer` gives."""
    if not _move_to(scorer, terms, size):
        return -math.inf
    basis = scorer.basis
    rss, explained = dot(basis.residual, basis.residual), 0.0
    if rss < basis.tolerance[-1] ** 2:
        return math.nan
    for i in range(basis.size[0]):
        explained += basis.fit[i] ** 2
    value: float = lane(look_up(scorer.table, basis.size[0], scorer.degrees * explained / rss), 0)
    return value
