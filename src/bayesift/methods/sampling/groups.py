"""Find groups of columns that matter only together, which no climb by single flips would enter.

All of this is least squares on unit columns, with the response last. It only suggests where to
climb from: the true evidence has the last word.
"""

import math

import numpy as np
from scipy.linalg import lapack

from bayesift.arrays import Floats, Ints, per_block

_DEPENDENT = 1e-12  # the squared residual length under which cross-products have too few digits
_PANEL = 192  # eliminations that share one update of the matrix
_SIGNIFICANT = 9.0  # a squared t statistic
_MOST_PARTNERS = 24
_PURSUIT_FLOPS = 4e9  # for each partner of all targets
_FEWEST_TARGETS, _MOST_TARGETS = 96, 400  # in a window
_IMPLICIT_CELLS = 2**22  # in a window of columns that are not stored
_WINDOW = 12_000  # adjacent columns. Among more, chance correlations hide which are explained.
_RANKING_ROWS = 512
_CLOSE = 32  # columns: every pair this near in the table is tried


def joint_groups(data: Floats, held: Ints, degrees: float) -> list[Ints]:
    """Sets of columns that may pay to add all at once, the most promising first.

    They show themselves on the way down from the full model. Where the rows are too few to
    test that, a large model stands for it: the `held` columns of a good model, and those that
    nearly depend on one another and leave a residual that is like the response's.
    """
    columns, found = data.shape[1] - 1, []
    has_full_model = columns < min(len(data), degrees) and isinstance(data, np.ndarray)
    if has_full_model:
        found += _eliminate(data, np.arange(columns), degrees)
    if not has_full_model or 2 * columns > degrees:
        large = dict.fromkeys(np.concatenate([held, *_dependent_sets(data, held, degrees)]))
        room = int(min(len(data), degrees) // 2)
        found += _eliminate(data, np.fromiter(large, np.int64)[:room], degrees)
    return [group for _, group in sorted(found, key=lambda pair: -pair[0])]


def _eliminate(data: Floats, columns: Ints, degrees: float) -> list[tuple[float, Ints]]:
    """The groups that backward elimination reveals, each with what its first column adds to RSS.

    Once a significant column of a group has gone, the others follow at a smaller loss.
    """
    if len(columns) < 2:
        return []
    order, losses, rss = _backward(data, columns)
    squares = losses / rss * (degrees - np.arange(len(order), 0, -1))
    firsts = np.flatnonzero(losses == np.maximum.accumulate(losses))
    runs = zip(firsts, np.split(order, firsts[1:]), strict=True)
    return [(losses[i], run) for i, run in runs if squares[i] > _SIGNIFICANT and len(run) > 1]


def _backward(data: Floats, columns: Ints) -> tuple[Ints, Floats, Floats]:
    """The independent columns in the order of leaving, each one's loss, and the RSS before it.

    This is a Cholesky factorisation of the estimates' covariance that pivots on the least loss.
    """
    x = data[:, columns]
    root, pivots, rank, _ = lapack.dpstrf(x.T @ x, tol=_DEPENDENT)
    independent, inverse = pivots[:rank] - 1, lapack.dtrtri(np.triu(root[:rank, :rank]))[0]
    fit, columns = (data[:, -1] @ x)[independent] @ inverse, columns[independent]
    slopes, covariance, order, losses = inverse @ fit, inverse @ inverse.T, [], []
    while len(columns):
        variances, is_in = covariance.diagonal(), np.ones(len(columns), np.bool_)
        panel = np.zeros((min(_PANEL, len(columns)), len(columns)))
        for step, row in enumerate(panel):
            deviations = np.sqrt(np.maximum(variances, 1.0))  # Only rounding takes one under 1.
            j = np.where(is_in, np.abs(slopes) / deviations, np.inf).argmin()
            order.append(columns[j])
            losses.append((slopes[j] / deviations[j]) ** 2)
            row[:] = (covariance[j] - panel[:step, j] @ panel[:step]) / deviations[j]
            slopes, variances = slopes - row * slopes[j] / deviations[j], variances - row**2
            is_in[j] = False
        columns, slopes, panel = columns[is_in], slopes[is_in], panel[:, is_in]
        covariance = covariance[is_in][:, is_in] - panel.T @ panel
    rss = max(1 - fit @ fit, _DEPENDENT) + np.cumsum([0, *losses[:-1]])
    return np.array(order), np.array(losses), rss


def _dependent_sets(data: Floats, held: Ints, degrees: float) -> list[Ints]:
    """Columns with the few others that explain them, in order of what they add to the fit."""
    basis = np.linalg.qr(data[:, held])[0]
    left = _unit(data[:, -1] - basis @ (data[:, -1] @ basis)).astype(np.float32)
    columns, found = data.shape[1] - 1, []
    noise = 2 * math.log(columns) / degrees
    width = _WINDOW if isinstance(data, np.ndarray) else min(_IMPLICIT_CELLS / len(data), _WINDOW)
    count = int(np.clip(_PURSUIT_FLOPS / (2 * data.size), _FEWEST_TARGETS, _MOST_TARGETS))
    for window in np.array_split(np.arange(columns), math.ceil(columns / max(width, 2))):
        x = np.asarray(data[:, window[0] : window[-1] + 1], np.float32).T
        pairs = _close_pairs(x, basis.astype(np.float32), left, noise)
        found += [(square, window[members]) for square, members in pairs]
        targets = _most_explained(x, count)
        step = per_block(max(len(x), len(data) * _MOST_PARTNERS // 4))
        for start in range(0, len(targets), step):
            sets = _pursue(x, targets[start : start + step], left, noise)
            found += [(square, window[members]) for square, members in sets]
    return [members for _, members in sorted(found, key=lambda pair: -pair[0])]


def _close_pairs(x: Floats, basis: Floats, left: Floats, noise: float) -> list[tuple[float, Ints]]:
    """Each column's best partner among the next, if the two explain `noise` more than either.

    Neighbours are often alike, and then their difference may matter though neither does.
    """
    inside = x @ basis
    scales = np.maximum(1 - np.einsum("jk,jk->j", inside, inside), 1e-3) ** -0.5
    alone, found = x @ left * scales, []
    for start in range(0, len(x), 2 * _CLOSE):
        a, b = slice(start, start + 2 * _CLOSE), slice(start, start + 3 * _CLOSE)
        r = (x[a] @ x[b].T - inside[a] @ inside[b].T) * scales[a, None] * scales[b]
        first, second = alone[a, None], alone[b]
        gains = (second - r * first) ** 2 / np.maximum(1 - r**2, 1e-4)
        gains = np.triu(gains - np.maximum(second**2 - first**2, 0), 1)
        for j in np.flatnonzero((gains > noise).any(axis=1)):
            partner = gains[j].argmax()
            found.append((gains[j, partner], start + np.array([j, partner])))
    return found


def _most_explained(x: Floats, count: int) -> Ints:
    """The columns with the largest sums of squared correlations."""
    if count >= len(x):
        return np.arange(len(x))
    if x[0, 1:].any() and (stride := math.ceil(x.shape[1] / _RANKING_ROWS)) > 1:  # no triangle
        x = _unit(x[:, ::stride])
    gram, blocks = x.T @ x, np.array_split(x, math.ceil(len(x) / per_block(x.shape[1])))
    sums = np.concatenate([np.einsum("jn,jn->j", block @ gram, block) for block in blocks])
    return np.argsort(-sums, kind="stable")[:count]


def _pursue(x: Floats, targets: Ints, left: Floats, noise: float) -> list[tuple[float, Ints]]:
    """Orthogonal matching pursuit of several columns at once.

    It goes on while a partner's squared correlation beats `noise`. Returns the sets whose
    residual does that with `left`, each with its squared correlation.
    """
    found = []
    members, residuals = targets[:, None], x[targets]
    bases = np.empty((len(targets), 0, x.shape[1]), x.dtype)
    while len(members) and members.shape[1] <= _MOST_PARTNERS:
        likeness = residuals @ x.T
        np.abs(likeness, out=likeness)
        np.put_along_axis(likeness, members, 0, axis=1)
        partners = likeness.argmax(axis=1)
        best = likeness[np.arange(len(members)), partners] ** 2
        goes_on = (best > noise) & (best < 1 - 1e-6)
        members, bases = np.column_stack([members, partners])[goes_on], bases[goes_on]
        added, residuals = x[members[:, -1]], residuals[goes_on]
        added = _unit(added - np.einsum("tk,tkn->tn", np.einsum("tkn,tn->tk", bases, added), bases))
        residuals = _unit(residuals - added * np.einsum("tn,tn->t", added, residuals)[:, None])
        bases = np.concatenate([bases, added[:, None]], axis=1)
        squares = (residuals @ left) ** 2
        found += [(squares[i], members[i]) for i in np.flatnonzero(squares > noise)]
    return found


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30))
