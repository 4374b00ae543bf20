"""A square root of the correlations of [columns | y]: rows that stand for the data.

Rounding leaves a singular matrix with no root, so it is mended.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dpotrf, dpstrf

from bayesift.arrays import Floats, Ints
from bayesift.design.rank import triangle_of
from bayesift.design.summaries.consistency import (
    ContradictionError,
    Residuals,
    check_definite,
    check_spectrum,
    impossible,
)
from bayesift.design.summaries.spectrum import Spectrum
from bayesift.design.summaries.statistics import COARSEST_CORRELATION, DEPENDENT, Statistics

_EXACT = 1e-9  # the error of a root that needs no mending
_HARMLESS_RIDGE = 1e-4  # A ridge ε moves a log Bayes factor by at most about ε·z².


class Root(NamedTuple):
    """In the last row, only y has an entry."""

    rows: Floats
    change: float  # the most by which it departs from a given correlation
    is_dense: bool = False  # whether z scores call for effects of very many columns

    @property
    def rss(self) -> float:
        """The share of y'y that all the columns leave."""
        return float(self.rows[-1, -1] ** 2)


def square_root(statistics: Statistics) -> Root:
    """Refuses statistics that are further from those of any data than they can be by accident."""
    originals, signs = _originals(statistics)  # Mending would part copies, so it sees one of each.
    distinct, places = np.unique(originals, return_inverse=True)
    own = statistics.take(distinct)
    root = _exact_root(own) or _ridge_root(own)
    if not (root and _is_sparse(own, root)):
        root = _checked_root(own, root)
    return root._replace(rows=root.rows[:, np.append(places, -1)] * np.append(signs, 1))


def _originals(statistics: Statistics) -> tuple[Ints, Floats]:
    """For each column the first of its copies, and the sign of their correlation."""
    matrix, r = statistics.matrix, statistics.response
    closeness = np.clip(statistics.matrix_error**2, DEPENDENT, 1e-6)
    i, j = np.nonzero(np.abs(np.abs(matrix) - 1) <= closeness)
    same = np.abs(r[i] - np.sign(matrix[i, j]) * r[j]) <= _EXACT
    originals = np.arange(len(r))
    np.minimum.at(originals, i[same], j[same])
    signs = np.sign(matrix[np.arange(len(r)), originals])
    for copy in np.flatnonzero(originals != np.arange(len(r))):
        difference = np.abs(matrix[copy] - signs[copy] * matrix[originals[copy]])
        if difference.max() > 2 * COARSEST_CORRELATION:  # Let the checks see it.
            originals[copy], signs[copy] = copy, 1
    return originals, signs


def _cholesky_root(matrix: Floats, r: Floats, change: float, total: float = 1.0) -> Root | None:
    rows, failed = dpotrf(np.block([[matrix, r[:, None]], [r, np.array([total])]]))
    return None if failed else Root(rows, change)


def _exact_root(statistics: Statistics) -> Root | None:
    """If there is one, and none of its pivots may be an accident of rounding."""
    matrix, r, least = statistics.matrix, statistics.response, statistics.resolution
    root = _cholesky_root(matrix, r, 0.0)
    if root and np.all(root.rows.diagonal() ** 2 > np.append(least, least.min()).clip(_EXACT)):
        return root
    rows, order, rank, _ = dpstrf(matrix, tol=DEPENDENT)
    rows, (first, rest) = np.triu(rows[:rank]), np.split(order - 1, [rank])
    if np.any(rows.diagonal() ** 2 < least[first]):
        return None
    y, tail = solve_triangular(rows[:, :rank], r[first], trans="T"), rows[:, rank:]
    errors, rss = (matrix[np.ix_(rest, rest)] - tail.T @ tail, r[rest] - y @ tail), 1 - y @ y
    if any(np.any(np.abs(each) > _EXACT) for each in errors):
        return None
    if abs(rss) > _EXACT and rss < least.min():
        return None
    last = np.append(np.zeros(len(r)), np.sqrt(rss * (rss > DEPENDENT)))
    return Root(np.vstack([np.column_stack([rows[:, np.argsort(order)], y]), last]), 0.0)


def _ridge_root(statistics: Statistics) -> Root | None:
    """Where rounding is slight, this saves finding the eigenvectors."""
    if (ridge := statistics.resolution + 2 * statistics.blur + _EXACT).max() > _HARMLESS_RIDGE:
        return None
    matrix = statistics.matrix + np.diag(ridge)
    return _cholesky_root(matrix, statistics.response, ridge.max(), 1 + ridge.min())


def _is_sparse(statistics: Statistics, root: Root) -> bool:
    """Whether the fit would find just a few signals. Only z scores are in doubt otherwise."""
    return not statistics.is_from_z or Residuals.of(statistics).are_slight(root.rss)


def _checked_root(given: Statistics, root: Root | None) -> Root:
    """The root at hand, or a mended one, if need be taking the z scores as a little off."""
    spectrum = Spectrum.of(given.matrix)
    check_definite(given, spectrum.vectors[:, 0])
    noise = spectrum.deficit / np.sqrt(len(given.names))
    stated = replace(given, matrix_error=np.maximum(given.matrix_error, np.sqrt(noise)))
    try:
        root = root or _mended_root(stated, spectrum)
        if _is_sparse(stated, root):
            return root
        check_spectrum(stated, spectrum)
    except ContradictionError:
        root = None
    loose = _mended_root(stated.loosened(), spectrum)
    # Errors in z are the simpler cause of an excess. An exact root yields only to a clear one.
    is_exact = root and not root.change and given.count * (loose.rss - root.rss) < len(given.names)
    if not is_exact and _is_sparse(stated.loosened(), loose):
        return loose
    if not root:
        check_spectrum(stated.loosened(), spectrum)
    return (root or loose)._replace(is_dense=True)


def _mended_root(statistics: Statistics, spectrum: Spectrum) -> Root:
    matrix, r, least = statistics.matrix, statistics.response, statistics.resolution + _EXACT
    mended, change = _mended(matrix, spectrum, statistics)
    if (root := _cholesky_root(mended, r, change)) and root.rss > least.min():
        return root
    if statistics.is_from_z:
        check_spectrum(statistics, spectrum)  # What follows would hide any excess.
    # The columns may truly fit y exactly. Mending their covariances given y leaves r as it is.
    given_y = matrix - np.outer(r, r)
    own = Spectrum.of(given_y)
    if len(columns := impossible(statistics, own.vectors[:, 0], 2 * spectrum.deficit + _EXACT)):
        raise ContradictionError(statistics, columns)
    mended, change = _mended(given_y, own, statistics)
    rows = np.block([[r, np.ones(1)], [cholesky(mended), np.zeros((len(r), 1))]])
    return Root(triangle_of(rows), change)


def _mended(matrix: Floats, spectrum: Spectrum, statistics: Statistics) -> tuple[Floats, float]:
    """A positive definite matrix with the same diagonal, and its largest change."""
    variances, _ = spectrum.variances(statistics.blur)
    root = spectrum.vectors[:, variances > 0] * np.sqrt(variances[variances > 0])
    mended = root @ root.T + np.diag(statistics.resolution + _EXACT)
    sizes = np.sqrt(matrix.diagonal().clip(_EXACT) / mended.diagonal())
    mended *= np.outer(sizes, sizes)
    return mended, float(np.abs(mended - matrix).max())
