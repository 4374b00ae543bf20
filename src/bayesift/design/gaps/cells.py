"""The cells of a table that had no value, and the values that stand in for them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesift.archive import Arrays
from bayesift.arrays import Bools, Floats, Ints
from bayesift.codec import from_arrays, to_arrays
from bayesift.design.table import DataTable

_STORED = "gaps."


def numbers_of(table: DataTable, names: Sequence[str]) -> Floats:
    """Rows × columns, with each label as its level's number, and NaN in the gaps."""
    values = np.empty((len(table), len(names)), order="F")
    for own, name in zip(values.T, names, strict=True):
        labels = table.labels.get(name)
        own[:] = table.column(name) if labels is None else labels.codes
        if labels is not None:
            own[own < 0] = np.nan
    return values


def table_of(header: DataTable, names: Sequence[str], values: Floats) -> DataTable:
    """Undo `numbers_of`, for values without gaps."""
    positions = {name: j for j, name in enumerate(names) if name not in header.labels}
    labels = {
        name: _like(header.labels[name], values[:, j])
        for j, name in enumerate(names)
        if name in header.labels
    }
    return DataTable(pd.RangeIndex(len(values)), values, positions, labels)


def _like(labels: pd.Categorical, codes: Floats | Ints) -> pd.Categorical:
    return pd.Categorical.from_codes(codes.astype(np.int64), dtype=labels.dtype, validate=False)


@dataclass(frozen=True, eq=False)
class Gaps:
    """Some cells, in the order of their columns, and their values in each completed table."""

    names: tuple[str, ...]
    column: Ints  # by cell: a place in `names`
    row: Ints
    values: Floats  # [table, cell], as from `numbers_of`
    are_given: bool = False  # whether the user completed the tables

    @classmethod
    def at(cls, names: Sequence[str], is_missing: Bools, tables: Sequence[Floats]) -> Self:
        """From matrices of rows × names."""
        column, row = np.nonzero(is_missing.T)
        return cls(tuple(names), column, row, np.array([each[row, column] for each in tables]))

    @property
    def count(self) -> int:
        """Of the completed tables."""
        return len(self.values)

    @property
    def by_column(self) -> dict[str, int]:
        """How many each column has, the most first."""
        counts = np.bincount(self.column, minlength=len(self.names))
        order = np.argsort(-counts, kind="stable")
        return {self.names[j]: int(counts[j]) for j in order if counts[j]}

    def with_values(self, values: Floats) -> Self:
        """The same cells in other tables."""
        return replace(self, values=values)

    def filled(self, table: DataTable, values: Floats | float) -> DataTable:
        """A copy of the table with a value in each cell. NaN opens the gap again."""
        numbers, labels = table.numbers.copy("F"), dict(table.labels)
        values = np.broadcast_to(values, self.row.shape)
        starts = np.searchsorted(self.column, np.arange(len(self.names) + 1))
        for name, own in zip(self.names, map(slice, starts[:-1], starts[1:]), strict=True):
            if name in labels:
                codes = labels[name].codes.astype(np.int64)
                codes[self.row[own]] = np.nan_to_num(values[own], nan=-1)
                labels[name] = _like(labels[name], codes)
            else:
                numbers[self.row[own], table.positions[name]] = values[own]
        return replace(table, numbers=numbers, labels=labels)

    def take(self, rows: Ints) -> tuple[Self, Ints]:
        """The cells of some rows, which may repeat, in no table; and their places among these."""
        by_row = np.argsort(self.row, kind="stable")
        first, end = (np.searchsorted(self.row[by_row], rows, side) for side in ("left", "right"))
        row = np.repeat(np.arange(len(rows)), end - first)
        cells = by_row[np.arange(len(row)) + (end - np.cumsum(end - first))[row]]
        order = np.argsort(self.column[cells], kind="stable")
        row, cells = row[order], cells[order]
        own = replace(self, column=self.column[cells], row=row, values=self.values[:0, cells])
        return own, cells

    def belong_to(self, table: DataTable) -> bool:
        """Whether these can be cells of the table. A file's are not taken on trust."""
        if not (
            self.column.dtype.kind == self.row.dtype.kind == "i"
            and self.values.dtype.kind == "f"
            and self.column.shape == self.row.shape == self.values.shape[1:]
            and {*self.names} <= {*table.positions, *table.labels}
            and np.isin(self.column, np.arange(len(self.names))).all()
            and (np.diff(self.column) >= 0).all()
            and ((self.row >= 0) & (self.row < len(table))).all()
        ):
            return False
        return bool(self.count and np.isfinite(self.values).all()) and all(
            np.isin(self.values[:, self.column == j], range(len(labels.categories))).all()
            for j, name in enumerate(self.names)
            if (labels := table.labels.get(name)) is not None
        )


def store_gaps(gaps: Gaps | None) -> Arrays:
    """For a saved result. Its arrays hold no text, so the names are kept as JSON's bytes."""
    if gaps is None:
        return {}
    names = np.frombuffer(json.dumps(gaps.names).encode(), np.uint8)
    return to_arrays(gaps, _STORED) | {f"{_STORED}names": names}


def load_gaps(arrays: Arrays, table: DataTable) -> Gaps | None:
    """Undo `store_gaps`. Raise ValueError if they cannot be the table's."""
    if not (
        own := {k.removeprefix(_STORED): v for k, v in arrays.items() if k.startswith(_STORED)}
    ):
        return None
    gaps = replace(from_arrays(Gaps, own), names=tuple(json.loads(own["names"].tobytes())))
    if not gaps.belong_to(table):
        raise ValueError("its imputed values do not belong to its table")
    return gaps
