"""A matrix of adjusted columns that is never stored: each is made from the data when asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self, cast

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.design.limits import PIECE_CELLS, check_limit, pieces
from bayesift.design.rank import lengths

MOST_STORED = 2**21  # numbers: a matrix this small is no more than a working piece
_MOST_EXPANDED = 2**27


class Source(Protocol):
    """Where the raw columns come from."""

    def columns(self, chosen: Ints) -> Floats:
        """A new array of rows by those columns."""

    def products(self, vectors: Floats, chosen: Ints) -> Floats:
        """vectors @ columns(chosen)."""


class Computed(NamedTuple):
    """A source that has only the one way to its columns."""

    columns: Callable[[Ints], Floats]

    def products(self, vectors: Floats, chosen: Ints) -> Floats:
        """vectors @ columns(chosen)."""
        return vectors @ self.columns(chosen)


class _Stacked(NamedTuple):
    """A few stored rows above an implicit matrix."""

    top: Floats
    rest: "Implicit"

    def columns(self, chosen: Ints) -> Floats:
        return np.vstack([self.top[:, chosen], self.rest[:, chosen]])

    def products(self, vectors: Floats, chosen: Ints) -> Floats:
        above, below = np.split(vectors, [len(self.top)], axis=1)
        return np.asarray(above @ self.top[:, chosen] + below @ self.rest.select(chosen).as_array())


class Part(NamedTuple):
    """What is subtracted from the source's column j: rows @ coefficients[:, j]."""

    rows: Any  # dense or sparse, or None for a column of ones
    coefficients: Floats


@dataclass(frozen=True, eq=False)
class Implicit:
    """Column i is root·(source - Σ parts)[:, chosen[i]] / scale[i], or `response` if chosen is -1.

    It stands in for an array wherever columns are indexed or multiplied. A long slice of columns
    is implicit too, and any other choice of them is an array.
    """

    source: Source
    parts: tuple[Part, ...]
    root: Floats  # of the rows' weights
    response: Floats
    chosen: Ints
    scale: Floats
    sizes: Floats  # the columns' lengths before scaling

    __array_ufunc__ = None  # It makes `array @ implicit` ask this class.

    @classmethod
    def of(cls, source: Source, rows: int, columns: int, response: Floats | None = None) -> Self:
        """The source's own columns, and last any response. Its `sizes` are not known."""
        chosen = np.append(np.arange(columns), np.full(int(response is not None), -1))
        last, ones = np.zeros(rows) if response is None else response, np.ones(len(chosen))
        return cls(source, (), np.ones(rows), last, chosen, ones, np.nan * ones)

    def normalised(self, is_stored: bool) -> Floats:
        """With each column of length 1, unless it is 0."""
        stored = np.empty((len(self), len(self.chosen) * is_stored), order="F")
        scale = np.empty(len(self.chosen))
        for piece in pieces(len(scale), 4 * len(self)):
            values = self.select(piece)._expanded()
            scale[piece] = lengths(values).clip(1e-300)
            if is_stored:
                np.divide(values, scale[piece], out=stored[:, piece])
        scale *= self.scale
        return stored if is_stored else replace(self, scale=scale, sizes=scale).as_array()

    def below(self, top: Floats) -> "Implicit":
        """With some stored rows above it. The last column must be the response."""
        response = np.append(top[:, -1], self[:, -1])
        return self.of(_Stacked(top, self), len(response), len(self.chosen) - 1, response)

    def as_array(self) -> Floats:
        """Itself, under the type that it stands in for."""
        return cast(Floats, self)

    @property
    def shape(self) -> tuple[int, int]:
        """Of the matrix."""
        return len(self.root), len(self.chosen)

    @property
    def size(self) -> int:
        """Its number of entries."""
        return len(self.root) * len(self.chosen)

    @property
    def T(self) -> "_Transposed":
        """For indexing by columns."""
        return _Transposed(self)

    def __len__(self) -> int:
        return len(self.root)

    def select(self, places: Any) -> "Implicit":
        """Some columns."""
        own = {name: getattr(self, name)[places] for name in ("chosen", "scale", "sizes")}
        return replace(self, **own)

    def __getitem__(self, key: tuple[Any, Any]) -> Any:
        rows, places = key
        if isinstance(places, slice):
            view = self.select(places)
            if isinstance(rows, int):
                return np.eye(1, len(self), rows % len(self))[0] @ view
            if rows == slice(None) and view.size > PIECE_CELLS:
                return view
            return view._expanded()[rows]
        if np.ndim(places) == 0:
            return self.select([places])._expanded()[rows, 0]
        return self.select(np.asarray(places, np.int64))._expanded()[rows]

    def _expanded(self, dtype: Any = np.float64) -> Floats:
        result = np.empty(self.shape, dtype, order="F")
        for piece in pieces(len(self.chosen), 4 * len(self)):
            chosen = self.chosen[piece]
            values = self.source.columns(chosen.clip(0)).T
            for rows, coefficients in self.parts:
                is_constant = rows is None
                values -= (
                    coefficients.T[chosen] if is_constant else (rows @ coefficients[:, chosen]).T
                )
            values *= self.root
            values[chosen < 0] = self.response
            np.divide(values, self.scale[piece, None], out=result.T[piece], casting="same_kind")
        return result

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        check_expansion(self, "this method or option")
        return self._expanded(dtype or np.float64)

    def __rmatmul__(self, vectors: Floats) -> Floats:
        own = np.atleast_2d(vectors) * self.root
        result = np.empty((len(own), len(self.chosen)))
        sums = [own.sum(axis=1)[:, None] if rows is None else own @ rows for rows, _ in self.parts]
        for piece in pieces(len(self.chosen), len(self), least=4 * len(own)):
            chosen = self.chosen[piece]
            products = self.source.products(own, chosen.clip(0))
            for total, part in zip(sums, self.parts, strict=True):
                products -= total @ part.coefficients[:, chosen]
            result[:, piece] = products
        result[:, self.chosen < 0] = (np.atleast_2d(vectors) @ self.response)[:, None]
        result /= self.scale
        return result if np.ndim(vectors) > 1 else result[0]

    def __matmul__(self, coefficients: Floats) -> Floats:
        used, result = np.flatnonzero(coefficients), np.zeros(len(self))
        for piece in pieces(len(used), len(self)):
            result += self[:, used[piece]] @ coefficients[used[piece]]
        return result


@dataclass(frozen=True, eq=False)
class _Transposed:
    matrix: Implicit

    def __getitem__(self, places: Any) -> Floats:
        distinct, which = np.unique(places, return_inverse=True)
        return np.asarray(self.matrix[:, distinct].T[which])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self.matrix.__array__(dtype).T


def check_expansion(matrix: Floats | Implicit, needer: str) -> None:
    """Refuse what needs all the columns of a large implicit matrix at once."""
    if isinstance(matrix, Implicit):
        what = f"numbers that {needer} needs at once from the matrix"
        remedy = "Do without it, use fewer columns, or give `fit` the data as a table."
        check_limit(matrix.size, _MOST_EXPANDED, what, remedy)


def column_lengths(matrix: Floats | Implicit) -> Floats:
    """Of a stored or an implicit matrix."""
    return matrix.sizes / matrix.scale if isinstance(matrix, Implicit) else lengths(matrix)
