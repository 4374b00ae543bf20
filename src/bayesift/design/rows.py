"""Checked rows, fitted or new, whose columns are computed only when asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design.base import Base
from bayesift.design.columns import Columns
from bayesift.design.outcome import Outcome
from bayesift.design.table import Table


@dataclass(frozen=True, eq=False)
class Layout:
    """The recipe that turns any checked table into a design's arrays."""

    outcome: Outcome
    base: Base
    candidates: Columns
    # A result that was saved without one of these must predict as it was fitted.
    restores_decimals: bool = True
    weights_are_relative: bool = True
    refuses_exact_fits: bool = True


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Rows of data. `index` and `complete` cover all; the rest covers the complete ones.

    Attributes
    ----------
    index : pandas.Index
        The caller's label for every row.
    complete : ndarray of bool
        Whether each row has every value that is needed.
    """

    index: "pd.Index[Any]"
    complete: Bools
    _table: Table
    _layout: Layout

    @classmethod
    def of(cls, table: Table, layout: Layout) -> "Rows":
        """The rows of a table that has no gaps."""
        return cls(table.index, np.ones(len(table), dtype=bool), table, layout)

    def __len__(self) -> int:
        return len(self._table)

    def base(self) -> sparse.csr_array:
        """Rows × base columns, the intercept first."""
        return self._layout.base.matrix(self._table)

    def candidates(self, columns: ArrayLike | slice | None = None) -> Floats:
        """Rows × the chosen candidate columns (all by default), in the data's units."""
        chosen = slice(None) if columns is None else columns
        return self._layout.candidates.evaluate(self._table, chosen)

    @property
    def response(self) -> Floats:
        """The response; for a binomial one, the number of successes."""
        return _frozen(self._layout.outcome.responses(self._table))

    @property
    def offset(self) -> Floats:
        """The offset, or zeros."""
        return _frozen(self._layout.outcome.offsets(self._table))

    @property
    def weights(self) -> Floats:
        """The precision weights, or ones."""
        return _frozen(self._layout.outcome.count("weights", self._table))

    @property
    def frequencies(self) -> Floats:
        """How many rows each stands for, or ones."""
        return _frozen(self._layout.outcome.count("frequencies", self._table))

    @property
    def trials(self) -> Floats:
        """The binomial denominators, or ones."""
        return _frozen(self._layout.outcome.count("trials", self._table))

    def blocks(self, size: int) -> Iterator["Rows"]:
        """The complete rows in order, at most `size` at a time."""
        for start in range(0, len(self), size):
            yield self.take(slice(start, start + size))

    def take(self, rows: Ints | slice) -> "Rows":
        """Some of the complete rows, by position among them."""
        return Rows.of(self._table.take(rows), self._layout)

    @overload
    def label(self, values: NDArray[Any]) -> "pd.Series[float]": ...
    @overload
    def label(self, values: Mapping[str, NDArray[Any]]) -> pd.DataFrame: ...
    def label(
        self, values: NDArray[Any] | Mapping[str, NDArray[Any]]
    ) -> "pd.Series[float] | pd.DataFrame":
        """Put values for the complete rows on the caller's index, with NaN at the other rows."""
        if isinstance(values, Mapping):
            filled = {name: self._fill(each) for name, each in values.items()}
            return pd.DataFrame(filled, index=self.index)
        return pd.Series(self._fill(values), index=self.index)

    def _fill(self, values: NDArray[Any]) -> Floats:
        filled = np.full(len(self.index), np.nan)
        filled[self.complete] = values
        return filled


def _frozen(values: Floats) -> Floats:
    """A view through which the design's own data cannot be changed."""
    view = values.view()
    view.flags.writeable = False
    return view
