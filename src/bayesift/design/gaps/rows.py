"""Rows to predict that have gaps, and the complete rows that stand for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design.gaps.cells import Gaps
from bayesift.design.limits import pieces
from bayesift.design.rows import Rows
from bayesift.design.schema import Schema
from bayesift.design.table import DataTable

_POOLED = 1_000  # pairs of completions, over all rows


def _fields(rows: Rows) -> tuple["pd.Index[Any]", Bools, DataTable, Schema]:
    return rows.index, rows.complete, rows._table, rows._schema


@dataclass(frozen=True, eq=False, repr=False)
class Completions(Rows):
    """Complete rows, each of which stands for a share of one of some other rows."""

    places: Ints
    shares: Floats

    @property
    def frequencies(self) -> Floats:
        return super().frequencies * self.shares

    def take(self, rows: Ints | slice) -> "Completions":
        own = super().take(rows)
        return Completions(*_fields(own), self.places[rows], self.shares[rows])


@dataclass(frozen=True, eq=False, repr=False)
class IncompleteRows(Rows):
    """Its columns are those of the first of the completions that `gaps` holds."""

    gaps: Gaps

    def take(self, rows: Ints | slice) -> Rows:
        own, (gaps, cells) = super().take(rows), self.gaps.take(np.arange(len(self))[rows])
        if not len(cells):
            return own
        return IncompleteRows(*_fields(own), gaps.with_values(self.gaps.values[:, cells]))

    def completions(self, which: Ints) -> Completions:
        """All the rows in one completion, and then the incomplete ones in some others."""
        incomplete, count = np.unique(self.gaps.row), len(which)
        places = np.append(np.arange(len(self)), np.tile(incomplete, count - 1))
        turns = np.repeat(which, [len(self), *[len(incomplete)] * (count - 1)])
        gaps, cells = self.gaps.take(places)
        table = gaps.filled(self._table.take(places), self.gaps.values[turns[gaps.row], cells])
        shares = np.where(np.isin(places, incomplete), 1 / count, 1.0)
        return Completions(self.index, self.complete, table, self._schema, places, shares)

    def in_turn(self, draws_at: Callable[[Rows], Floats], which: Ints) -> Floats:
        """Rows by draws, which take some completions in turn."""
        own, others = np.split(draws_at(self.completions(which)), [len(self)])
        incomplete = np.unique(self.gaps.row)
        for turn, each in enumerate(np.split(others, len(which) - 1), 1):
            own[incomplete, ..., turn :: len(which)] = each[..., turn :: len(which)]
        return own


def with_gaps(rows: Rows, gaps: Gaps | None, pooled: bool = False) -> Rows:
    """The gaps are numbered among all of the caller's rows.

    Rows that are `pooled` into one average need few completions, and get them at once.
    """
    if gaps is None:
        return rows
    own, cells = gaps.take(np.flatnonzero(rows.complete))
    if not len(cells):
        return rows
    whole = IncompleteRows(*_fields(rows), own.with_values(gaps.values[:, cells]))
    enough = np.clip(_POOLED // len(np.unique(own.row)), 2, gaps.count // 2)
    return whole.completions(np.arange(2 * enough)) if pooled else whole


def averaged(function: Callable[[Rows], Floats], rows: Rows) -> Floats:
    """A number for each row, which for a row with gaps is the mean over its completions."""
    if not isinstance(rows, IncompleteRows):
        return function(rows)
    count, parts = rows.gaps.count, list[Any]()
    for block in map(rows.take, pieces(len(rows), count * rows._table.numbers.shape[1] // 16)):
        if isinstance(block, IncompleteRows):
            own = block.completions(np.arange(count))
            parts.append(np.bincount(own.places, own.shares * function(own)))
        else:
            parts.append(function(block))
    return np.concatenate(parts)
