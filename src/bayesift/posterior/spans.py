"""How closely terms are correlated, whatever their number of columns."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design import Design


@dataclass(frozen=True, eq=False)
class Spans:
    """For each of some terms, an orthonormal basis of its columns, less the base model's part."""

    vectors: Floats  # a row each, term after term
    widths: Ints

    @classmethod
    def of(cls, design: Design, terms: Ints) -> Self:
        """Of the numbered terms."""
        starts = design.starts[terms]
        widths = design.starts[terms + 1] - starts
        spans = cls(design.reduction.factor[:, _ranges(starts, widths)].T, widths)
        for _, rows in spans._by_width():
            if rows.shape[1] > 1:
                spans.vectors[rows] = np.linalg.qr(spans.vectors[rows].mT).Q.mT
        return spans

    def take(self, places: Ints) -> "Spans":
        """Some of the terms, by position."""
        return Spans(
            self.vectors[_ranges(self._starts[places], self.widths[places])], self.widths[places]
        )

    def correlations(self, other: "Spans") -> Floats:
        """Own terms by the other's: the absolute correlation, or the largest canonical one."""
        products = self.vectors @ other.vectors.T
        result = np.abs(products[np.ix_(self._starts, other._starts)])
        for (i, rows), (j, columns) in itertools.product(self._by_width(), other._by_width()):
            if rows.shape[1] * columns.shape[1] > 1:
                blocks = products[rows[:, None, :, None], columns[None, :, None, :]]
                result[np.ix_(i, j)] = np.linalg.matrix_norm(blocks, ord=2)
        return result.clip(0, 1)

    @property
    def _starts(self) -> Ints:
        return np.cumsum(self.widths) - self.widths

    def _by_width(self) -> Iterator[tuple[Ints, Ints]]:
        """The terms of each width, and a matrix of their vectors' rows."""
        for width in np.unique(self.widths):
            places = np.flatnonzero(self.widths == width)
            yield places, self._starts[places, None] + np.arange(width)


def _ranges(starts: Ints, widths: Ints) -> Ints:
    return np.repeat(starts + widths - np.cumsum(widths), widths) + np.arange(widths.sum())
