"""Shrink the data to a small matrix with the same least-squares geometry.

The columns are [dense base | candidates | y]. They are weighted and centred within the base's
groups, which projects out the intercept and the absorbed factor.
"""

from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dtpqrt

from bayesift.arrays import Floats, Ints
from bayesift.design.columns import Columns
from bayesift.design.limits import pieces
from bayesift.design.schema import Schema
from bayesift.design.table import DataTable
from bayesift.errors import InputError

# Squares of numbers beyond these, summed over rows, would leave the range of floats.
_SMALLEST, _LARGEST = 1e-140, 1e140
_MOST_PACKED = 2048  # columns


class Candidates(NamedTuple):
    """The source of an implicit matrix."""

    table: DataTable
    terms: Columns

    def columns(self, chosen: Ints) -> Floats:
        """Rows by those."""
        return self.terms.evaluate(self.table, chosen)

    def products(self, vectors: Floats, chosen: Ints) -> Floats:
        """vectors @ those."""
        return self.terms.products(self.table, vectors, chosen)


class WeightedRows:
    """The fitted rows, handed out in pieces."""

    def __init__(self, table: DataTable, schema: Schema, dtype: Any = np.float64) -> None:
        self.table, self.response, self.dtype = table, schema.response, dtype
        self.columns = Columns(schema.base.dense.terms + schema.candidates.terms)
        self.width = len(self.columns) + 1
        self.groups = schema.groups(table)
        counts = (schema.response.count(option, table) for option in schema.response.counts)
        self.weights = reduce(np.multiply, counts, np.broadcast_to(1.0, len(table)))
        self.group_weights: Floats = np.bincount(self.groups, self.weights).astype(np.float64)

    @property
    def is_tall(self) -> bool:
        """Whether a triangle stands for the rows. It would outweigh many packed columns."""
        is_many = self.table.packed is not None and self.width > _MOST_PACKED
        return len(self.table) > self.width and not is_many

    def compress(self, piece: slice) -> tuple[Floats, Floats]:
        """Some columns of the triangle or of the centred data, and groups × those of means."""
        if self.is_tall:
            values, means = (each[:, piece].copy("F") for each in self._triangle)
        else:
            values = self._values(self.table, piece)
            anchors = values[self._anchor_rows]
            values -= self._by_row(anchors, slice(None))
            rest = self._sums(values, slice(None)) / self.group_weights[:, None]
            values -= self._by_row(rest, slice(None))
            means = anchors + rest
            if self.response.counts:
                values *= np.sqrt(self.weights)[:, None]
        # Such a column's squares vanish, so it would pass for a constant.
        peaks = np.maximum(_peaks(values), _peaks(means))
        self._refuse(piece.start + np.flatnonzero((peaks > 0) & (peaks < _SMALLEST)), "small")
        return values, means

    @cached_property
    def _triangle(self) -> tuple[Floats, Floats]:
        return self.triangle()

    def _by_row(self, by_group: Floats, rows: slice) -> Floats:
        return by_group if len(by_group) == 1 else by_group[self.groups[rows]]

    def triangle(self, targets: Any = None, fits: Any = None) -> tuple[Floats, Floats]:
        """Blocked QR. Each of `targets` first loses its column of `columns @ fits`."""
        blocks = list(pieces(len(self.table), self.width, least=512))
        anchors = self._values(self.table.take(self._anchor_rows))
        rest = np.zeros_like(anchors)
        for rows in blocks:
            rest += self._sums(self._centred(rows, anchors), rows)
        rest /= self.group_weights[:, None]
        triangle = np.zeros((self.width, self.width), order="F")
        for rows in blocks:
            values = self._centred(rows, anchors, rest)
            if targets is not None:
                values[:, targets] -= _precise_product(values, fits)
            if self.response.counts:
                values *= np.sqrt(self.weights[rows])[:, None]
            block = np.asfortranarray(values, dtype=np.float64)
            step = min(self.width, max(8, min(32, self.width // 8)))
            triangle = dtpqrt(0, step, triangle, block, overwrite_a=True, overwrite_b=True)[0]
        return triangle, (anchors + rest).astype(np.float64)

    @cached_property
    def _anchor_rows(self) -> Ints:
        """A heaviest row of each group. Means are taken from it, so a constant leaves exactly 0."""
        heaviest = np.zeros(len(self.group_weights))
        np.maximum.at(heaviest, self.groups, self.weights)
        anchors = np.empty(len(heaviest), dtype=np.int64)
        for piece in pieces(len(self.table), 1):
            rows = piece.start + np.flatnonzero(self.weights[piece] == heaviest[self.groups[piece]])
            anchors[self.groups[rows]] = rows
        return anchors

    def _centred(self, rows: slice, *centres: Floats) -> Floats:
        values = self._values(self.table.take(rows))
        for centre in centres:
            values -= self._by_row(centre, rows)
        return values

    def _sums(self, values: Floats, rows: slice) -> Floats:
        weights = self.weights[rows].astype(self.dtype)
        if len(self.group_weights) == 1:
            return np.asarray(weights @ values)[None]
        entries = weights, self.groups[rows], np.arange(len(weights) + 1)
        members = sparse.csc_array(entries, shape=(len(self.group_weights), len(weights)))
        return np.asarray(members @ values)

    def _values(self, table: DataTable, piece: slice = slice(None)) -> Floats:
        start, stop, _ = piece.indices(self.width)
        values = self.columns.evaluate(table, piece, self.dtype)
        if stop == self.width:
            y = self.response.values(table, self.dtype).reshape(len(table), -1)[:, -1]
            values = np.vstack([values.T, y - self.response.offsets(table, self.dtype)]).T
        self._refuse(start + np.flatnonzero(~(_peaks(values) < _LARGEST)), "large")
        return values

    def _refuse(self, columns: Ints, size: str) -> None:
        if len(columns):
            name = [*self.columns.names(), self.response.name][columns[0]]
            raise InputError(f"The values of {name!r} are too {size} to square. Change its units.")


def _precise_product(left: Floats, right: Floats) -> Floats:
    """left @ right to about 20 bits more than float64, at the speed of BLAS, in left's precision.

    The leading 20 bits of each side multiply without rounding, and the rest is small.
    """
    units = _power_of_two(_peaks(left))
    left, right = left / units, right * units[:, None]
    grid = _power_of_two(_peaks(right)) / 2**20
    left_high = np.round(left.astype(np.float64) * 2**20) / 2**20
    right_high = np.round(right / grid) * grid
    rest = left_high @ (right - right_high) + (left - left_high).astype(np.float64) @ right
    return np.asarray((left_high @ right_high).astype(left.dtype) + rest)


def _power_of_two(sizes: Floats) -> Floats:
    return np.asarray(np.ldexp(1.0, np.frexp(sizes)[1]))


def _peaks(values: Floats) -> Floats:
    return np.asarray(np.maximum(values.max(axis=0), -values.min(axis=0)))
