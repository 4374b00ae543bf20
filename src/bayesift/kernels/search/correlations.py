"""The partial correlations of the terms, given a model. The response plays no part.

This is the sweep operator on the terms' correlations A, with only the diagonal and the rows of
the model's terms kept. Flipping t subtracts A[i, t]·A[t, j]/A[t, t] from every other A[i, j].
"""

from typing import NamedTuple, Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.vectors import add_multiple, dot

_RIDGE = 1e-6  # keeps dependent columns from dividing by 0
_CACHE_ENTRIES = 2**22


class Correlations(NamedTuple):
    """The correlations of the terms, swept on terms[:size[0]]."""

    directions: Floats  # one unit vector for each term
    raw: Floats  # some of the rows of A before any sweep
    cached: Ints  # whose rows those are
    rows: Floats
    diagonal: Floats  # negative for the terms that are in
    terms: Ints
    size: Ints
    pivot: Floats  # the row of the last flipped term
    shift: Floats  # by term: the share by which the last flip changed its diagonal

    @classmethod
    def empty(cls, directions: Floats, room: int) -> Self:
        """Those given the base model, for models of at most `room` terms."""
        count = len(directions)
        slots = min(count, max(_CACHE_ENTRIES // count, 1))
        cache, rows = (np.empty((slots, count)), np.full(slots, -1)), np.empty((room, count))
        model, diagonal = (np.zeros(room, np.int64), np.zeros(1, np.int64)), np.ones(count) + _RIDGE
        return cls(directions, *cache, rows, diagonal, *model, *np.zeros((2, count)))


@separate
def sweep(swept: Correlations, term: int) -> None:
    """Flip a term, and leave the effect on the others in `shift`."""
    pivot, rows, diagonal, shift = swept.pivot, swept.rows, swept.diagonal, swept.shift
    enters, own = diagonal[term] > 0, diagonal[term]
    if enters:
        _compute_row(swept, term)
    else:
        _remove_row(swept, term)
    size = swept.size[0]
    for i in range(size):
        ratio = rows[i, term] / own
        add_multiple(rows[i], -ratio, pivot)
        rows[i, term] = ratio if enters else -ratio
    for j in range(len(pivot)):
        # Rounding must not carry a diagonal through 0, since its sign says who is in.
        shift[j] = max(-pivot[j] * pivot[j] / (own * diagonal[j]), _RIDGE / 2 - 1)
        diagonal[j] *= 1 + shift[j]
    diagonal[term], shift[term] = -1 / own, 0.0
    if enters:
        for j in range(len(pivot)):
            rows[size, j] = pivot[j] / own
        rows[size, term], swept.terms[size], swept.size[0] = -1 / own, term, size + 1


@inlined
def _compute_row(swept: Correlations, term: int) -> None:
    slot, pivot = term % len(swept.cached), swept.pivot
    raw = swept.raw[slot]
    if swept.cached[slot] != term:
        swept.cached[slot] = term
        for j in range(len(pivot)):
            raw[j] = dot(swept.directions[term], swept.directions[j])
    for j in range(len(pivot)):
        pivot[j] = raw[j]
    for i in range(swept.size[0]):
        add_multiple(pivot, -raw[swept.terms[i]], swept.rows[i])
    for i in range(swept.size[0]):
        pivot[swept.terms[i]] = swept.rows[i, term]


@inlined
def _remove_row(swept: Correlations, term: int) -> None:
    place, last, rows, pivot = 0, swept.size[0] - 1, swept.rows, swept.pivot
    while swept.terms[place] != term:
        place += 1
    for j in range(len(pivot)):
        pivot[j], rows[place, j] = rows[place, j], rows[last, j]
    swept.terms[place], swept.size[0] = swept.terms[last], last
