"""Our own checked copy of the columns in use: one matrix of numbers, and coded labels."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design.frames import (
    as_factor,
    as_labels,
    as_numbers,
    categorical,
    find_levels,
    holds_numbers,
)
from bayesift.design.limits import pieces
from bayesift.design.phrases import unknown_column, which_rows
from bayesift.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by name. `numbers` is stored by column, and `positions` says which is where."""

    index: "pd.Index[Any]"
    numbers: Floats
    positions: dict[str, int]
    labels: dict[str, pd.Categorical]

    def __len__(self) -> int:
        return len(self.numbers)

    def column(self, name: str, dtype: Any = np.float64) -> Any:
        """One column, as an array of the given precision or as labels."""
        if name in self.labels:
            return self.labels[name]
        return self.numbers[:, self.positions[name]].astype(dtype, copy=False)

    def matrix(self, names: Sequence[str]) -> Floats:
        """A copy of some numeric columns."""
        return self.numbers.T[[self.positions[name] for name in names]].T

    def take(self, rows: slice | Ints) -> "Table":
        """Some rows; a slice copies nothing."""
        labels = {name: values[rows] for name, values in self.labels.items()}
        return Table(self.index[rows], self.numbers[rows], self.positions, labels)


def read_table(
    frame: pd.DataFrame, names: Sequence[str], declared: Collection[str], as_levels: Collection[str]
) -> Table:
    """Copy the named columns, deciding for each whether it holds numbers or labels.

    Any text of a `declared` factor is labels. Of those in `as_levels`, so are the numbers.
    """

    def read_other(column: "pd.Series[Any]") -> pd.Categorical:
        return as_labels(column) if column.name in declared else as_factor(column)

    return _read(frame, names, as_levels, read_other)


def read_like(frame: pd.DataFrame, names: Sequence[str], fitted: Table) -> Table:
    """Copy the named columns of new rows, each as the kind that it was in the fit."""
    return _read(frame, names, fitted.labels, _refuse_changed_type)


def _refuse_changed_type(column: "pd.Series[Any]") -> NoReturn:
    found = f"has type {column.dtype} in the new rows"
    if (text := column.notna() & pd.to_numeric(column.astype(str), errors="coerce").isna()).any():
        where = which_rows(column.index, text.to_numpy())
        found = f"has {listing(column[text].astype(str).unique(), 3)} in {where} of the new data"
    raise InputError(
        f"Column {column.name!r} held numbers in the fit, but {found}. Convert it to numbers."
    )


def _read(
    frame: pd.DataFrame,
    names: Sequence[str],
    as_levels: Collection[str],
    read_other: Callable[["pd.Series[Any]"], pd.Categorical],
) -> Table:
    typed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], dtype=bool)
    numeric, labels = {}, {}
    for name, position in _locate(frame, names).items():
        if name in as_levels:
            labels[name] = as_labels(frame.iloc[:, position])
        elif typed[position] or holds_numbers(frame.iloc[:, position]):
            numeric[name] = position
        else:
            labels[name] = read_other(frame.iloc[:, position])
    sources = np.array(list(numeric.values()), dtype=np.int64)
    numbers = np.empty((len(frame), len(sources)), order="F")
    for target in np.flatnonzero(~typed[sources]):
        numbers[:, target] = as_numbers(frame.iloc[:, int(sources[target])])
    targets = np.flatnonzero(typed[sources])
    for piece in pieces(len(targets), len(frame)):
        chosen = frame.iloc[:, sources[targets[piece]]]
        numbers[:, targets[piece]] = chosen.to_numpy(dtype=np.float64, na_value=np.nan)
    positions = {name: position for position, name in enumerate(numeric)}
    return Table(frame.index.copy(deep=True), numbers, positions, labels)


def _locate(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, int]:
    known = {name: position for position, name in enumerate(frame.columns)}
    repeated = set(frame.columns[frame.columns.duplicated()])
    for name in names:
        if name not in known:
            raise unknown_column(name, known)
        if name in repeated:
            raise InputError(f"More than one column is named {name!r}. Rename all but one.")
    return {name: known[name] for name in names}


def find_incomplete(table: Table, among: Bools) -> tuple[Bools, dict[str, int]]:
    """Which of some rows are complete, and how many of them each column lacks, the most first."""
    complete, counts = among.copy(), Counter[str]()
    for name, absent in _gaps(table, among):
        counts[name] = int((among & absent).sum())
        complete &= ~absent
    return complete, dict((+counts).most_common())


def _gaps(table: Table, among: Bools) -> Iterator[tuple[str, Bools]]:
    names = list(table.positions)
    for piece in pieces(len(names), len(table)):
        for position in piece.start + np.flatnonzero(~np.isfinite(table.numbers[:, piece]).all(0)):
            values = table.numbers[:, position]
            if (infinite := np.isinf(values) & among).any():
                raise InputError(
                    f"Column {names[position]!r} is infinite in "
                    f"{which_rows(table.index, infinite)}. Correct or remove such values."
                )
            yield names[position], np.isnan(values)
    for name, labels in table.labels.items():
        yield name, labels.codes < 0


def shrink(table: Table, keep: Bools) -> Table:
    """Keep some rows and the levels that they use. This reuses, and so spoils, `table`."""
    index, numbers, count = table.index, table.numbers, int(keep.sum())
    if count < len(table):
        index = index[keep]
        flat = numbers.reshape(-1, order="F")
        for position in range(numbers.shape[1]):
            flat[position * count : (position + 1) * count] = numbers[:, position][keep]
        numbers = flat[: count * numbers.shape[1]].reshape((count, numbers.shape[1]), order="F")
    labels = {name: _used(values[keep]) for name, values in table.labels.items()}
    return Table(index, numbers, table.positions, labels)


def _used(labels: pd.Categorical) -> pd.Categorical:
    used = np.bincount(labels.codes, minlength=len(labels.categories)) > 0
    return categorical((np.cumsum(used) - 1)[labels.codes], labels.categories[used])


def recode(labels: pd.Categorical, levels: Sequence[str], name: str) -> Ints:
    """Each label's position among the fitted levels."""
    position = find_levels(labels.categories.tolist(), levels)
    codes: Ints = position[labels.codes]
    if (codes < 0).any():
        unseen = labels.categories[np.unique(labels.codes[codes < 0])]
        raise InputError(
            f"{name!r} has the value {listing(unseen)}, a level that the fit never saw. "
            f"Its levels are {listing(levels)}."
        )
    return codes
