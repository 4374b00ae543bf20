"""The part of a swept cross-product matrix that scores every neighbour of a Gaussian model.

With the columns S swept in, A[S, S] = -(X'X)⁻¹, A[S, j] holds column j's coefficients on S, and
the rest holds residual cross-products. Flipping any column j, in or out, leaves the residual sum
of squares A[y, y] - A[y, j]² / A[j, j]. So only the rows of S and y and the diagonal are kept:
a flip costs O(kp), and nothing is p by p.

Cross-products square the condition number. `wear` bounds the rounding errors so far, in units of
the machine's precision, so that callers know which answers to get elsewhere.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.chain.state import Chain
from bayesift.kernels.jit import inlined, routine
from bayesift.kernels.simd import LANES, MOST_LANES, load, store
from bayesift.kernels.vectors import dot

_MOST_WEAR = 1e7  # as a multiple of the RSS
_LEAST_LIFE = 32  # A new sweep is made only if it would be about this much more accurate.


class Products(NamedTuple):
    """The columns, and the cross-products of those that chains are likely to hold."""

    data: Floats  # one column a row, each of length 1; the response is the last
    rows: Floats  # padded to whole vectors; the response's is the last
    row_of: Ints  # by column; -1 if its products must be computed
    starts: Ints  # term j has the columns starts[j] : starts[j + 1]
    owner: Ints  # each column's term

    @classmethod
    def of(cls, factor: Floats, starts: Ints, likely: Ints) -> Self:
        """From a reduction's factor, which is shared."""
        data = np.ascontiguousarray(factor.T)
        columns = np.append(likely, len(data) - 1)
        rows = np.zeros((len(columns), -(-len(data) // MOST_LANES) * MOST_LANES))
        np.matmul(data[columns], factor, out=rows[:, : len(data)])
        row_of = np.full(len(data), -1)
        row_of[columns] = np.arange(len(columns))
        owner = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        return cls(data, rows, row_of, starts.astype(np.int64), owner)


class Sweep(NamedTuple):
    """Rows of A."""

    products: Products
    held: Ints  # S is held[:size[0]]
    size: Ints
    place: Ints  # each column's place in `held`, or -1
    rows: Floats  # by place
    response: Floats
    diagonal: Floats
    signs: Floats  # -1 for the columns of S, else 1
    wear: Floats  # in all, and from the last flip
    pivot: Floats  # working space, like the next two
    fresh: Floats
    corner: Floats

    @classmethod
    def empty(cls, products: Products, room: int) -> Self:
        """The base model, with room for so many columns."""
        width, widest = products.rows.shape[1], np.diff(products.starts).max()
        return cls(
            products,
            held=np.zeros(room, np.int64),
            size=np.zeros(1, np.int64),
            place=np.full(width, -1),
            rows=np.zeros((room, width)),
            response=products.rows[-1].copy(),
            diagonal=np.ones(width),
            signs=np.ones(width),
            wear=np.ones(2),
            pivot=np.zeros(width),
            fresh=np.zeros(width),
            corner=np.zeros((widest + 1, widest + 1)),
        )


@inlined
def rss_of(sweep: Sweep) -> float:
    """The share of the base model's RSS that is left."""
    return sweep.diagonal[len(sweep.products.data) - 1]


@inlined
def _scale(target: Floats, multiple: float, source: Floats) -> None:
    for j in range(0, len(target), LANES):
        store(target, j, multiple * load(source, j))


@inlined
def _subtract(target: Floats, multiple: float, source: Floats) -> None:
    for j in range(0, len(target), LANES):
        store(target, j, load(target, j) - multiple * load(source, j))


@inlined
def _enter(sweep: Sweep, column: int) -> None:
    """Put the row of a column outside S in `pivot`."""
    products, pivot, held = sweep.products, sweep.pivot, sweep.held
    if products.row_of[column] >= 0:
        raw = products.rows[products.row_of[column]]
    else:
        raw = sweep.fresh
        for j in range(len(products.data)):
            raw[j] = dot(products.data[column], products.data[j])
    _scale(pivot, 1.0, raw)
    for i in range(sweep.size[0]):
        _subtract(pivot, raw[held[i]], sweep.rows[i])
    for i in range(sweep.size[0]):
        pivot[held[i]] = sweep.rows[i, column]


@inlined
def _leave(sweep: Sweep, column: int) -> None:
    """Move the row of a column of S to `pivot`."""
    place, last = sweep.place[column], sweep.size[0] - 1
    _scale(sweep.pivot, 1.0, sweep.rows[place])
    _scale(sweep.rows[place], 1.0, sweep.rows[last])
    sweep.held[place] = sweep.held[last]
    sweep.place[sweep.held[last]] = place
    sweep.place[column], sweep.size[0] = -1, last


@inlined
def _flip(sweep: Sweep, column: int) -> None:
    """Sweep a column in or out."""
    sign, pivot, diagonal, held = sweep.signs[column], sweep.pivot, sweep.diagonal, sweep.held
    if sign > 0:
        _enter(sweep, column)
    else:
        _leave(sweep, column)
    k, inverse = sweep.size[0], 1 / pivot[column]
    for j in range(0, len(pivot), LANES):
        store(diagonal, j, load(diagonal, j) - load(pivot, j) * load(pivot, j) * inverse)
    largest = abs(inverse) + 1.0
    for i in range(k):
        share = pivot[held[i]] * inverse
        _subtract(sweep.rows[i], share, pivot)
        sweep.rows[i, column] = sign * share
        largest = max(largest, abs(diagonal[held[i]]))
    share = pivot[len(sweep.products.data) - 1] * inverse
    _subtract(sweep.response, share, pivot)
    sweep.response[column], diagonal[column], sweep.signs[column] = sign * share, -inverse, -sign
    sweep.wear[0] += largest
    sweep.wear[1] = largest
    if sign > 0:
        _scale(sweep.rows[k], inverse, pivot)
        sweep.rows[k, column] = -inverse
        held[k], sweep.place[column], sweep.size[0] = column, k, k + 1


@inlined
def follow(sweep: Sweep, chain: Chain) -> None:
    """Make S the columns of the chain's model, afresh if rounding errors have grown."""
    wear, may_reset = sweep.wear, True
    while True:
        column = _next_flip(sweep, chain)
        if column >= 0:
            _flip(sweep, column)
            continue
        life = _LEAST_LIFE * (sweep.size[0] + 1) * wear[1]
        if not may_reset or wear[0] < _MOST_WEAR * rss_of(sweep) or wear[0] < life:
            return
        _scale(sweep.response, 1.0, sweep.products.rows[-1])
        for j in range(len(sweep.place)):
            sweep.place[j], sweep.diagonal[j], sweep.signs[j] = -1, 1.0, 1.0
        sweep.size[0], wear[0], may_reset = 0, 1.0, False


@inlined
def _next_flip(sweep: Sweep, chain: Chain) -> int:
    """A column that must leave, else one that must enter, else -1. New terms are listed last."""
    starts = sweep.products.starts
    for i in range(sweep.size[0]):
        if not chain.held[sweep.products.owner[sweep.held[i]]]:
            return sweep.held[i]
    for i in range(chain.now.size - 1, -1, -1):
        for column in range(starts[chain.terms[i]], starts[chain.terms[i] + 1]):
            if sweep.place[column] < 0:
                return column
    return -1


@routine
def flipped_rss(sweep: Sweep, term: int) -> tuple[float, float]:
    """The RSS if all a term's columns were flipped, and the least pivot: 0 if it is not known."""
    products, corner = sweep.products, sweep.corner
    first = products.starts[term]
    width, sign = products.starts[term + 1] - first, sweep.signs[first]
    for a in range(width):
        if sign > 0 and products.row_of[first + a] < 0:
            return 0.0, 0.0
        for b in range(a + 1):
            corner[a, b] = _entry(sweep, first + a, first + b)
        corner[width, a] = sweep.response[first + a]
    corner[width, width], least = rss_of(sweep), 1.0
    for j in range(width):
        least = min(least, sign * corner[j, j])
        for a in range(j + 1, width + 1):
            share = corner[a, j] / corner[j, j]
            for b in range(j + 1, a + 1):
                corner[a, b] -= share * corner[b, j]
    return corner[width, width], least


@inlined
def _entry(sweep: Sweep, a: int, b: int) -> float:
    """A[a, b], for two columns of one term."""
    if sweep.place[a] >= 0:
        return sweep.rows[sweep.place[a], b]
    raw = sweep.products.rows[sweep.products.row_of[a]]
    entry = raw[b]
    for i in range(sweep.size[0]):
        entry -= raw[sweep.held[i]] * sweep.rows[i, b]
    return entry
