"""The least-squares summary of a design: all that a Gaussian model needs of the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from bayesift.arrays import Floats
from bayesift.design.limits import pieces
from bayesift.design.rank import lengths, triangle_of
from bayesift.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Reduction:
    """[candidates | y] with the base projected out, under the rows' weights.

    `factor` is r × (p + 1), stored by column, and ``factor.T @ factor`` holds the cross-products of
    columns scaled to length 1. It is upper triangular if there are at least p + 1 rows, and else
    the residuals themselves. Side by side, the roots are a square root of (X₀'WX₀)⁻¹.
    """

    factor: Floats
    scale: Floats  # the lengths divided out; the last, squared, is the base model's RSS
    tolerance: Floats  # A column depends on others if its residual in `factor` is shorter.
    base_fit: Floats  # k₀ × (p + 1): the coefficients of each unscaled column on the base's
    group_root: sparse.csr_array
    dense_root: Floats

    @classmethod
    def from_rows(cls, base: Floats, columns: Floats, noise: float = 1e-10) -> Self:
        """Reduce [candidates | y] given as any rows with the right cross-products: whitened, say.

        The base must have full rank. `noise` is each column's error, as a share of its length.
        """
        basis, corner = np.linalg.qr(base)
        head = basis.T @ columns
        residuals = columns - basis @ head
        scale, errors = lengths(residuals), noise * lengths(columns)
        if (lost := np.flatnonzero(~(scale > errors))).size:
            raise InputError(f"Column {lost[0] + 1} does not vary, given the base model.")
        factor = triangle_of(residuals) if len(base) >= len(scale) else residuals.copy("F")
        root, no_groups = np.linalg.inv(corner), sparse.csr_array((len(corner), 0))
        return cls(factor / scale, scale, errors / scale, root @ head, no_groups, root)

    @cached_property
    def has_full_rank(self) -> bool:
        """Whether no candidate column depends on others."""
        is_triangle = self.factor.shape[0] == self.factor.shape[1]
        return is_triangle and bool((abs(self.factor.diagonal()) > self.tolerance)[:-1].all())

    @cached_property
    def base_variance(self) -> Floats:
        """The diagonal of (X₀'WX₀)⁻¹."""
        return _row_squares(self.group_root, self.dense_root)

    def base_leverage(self, base: sparse.csr_array) -> Floats:
        """x₀'(X₀'WX₀)⁻¹x₀ for each row x₀."""
        leverage = np.empty(base.shape[0])
        for piece in pieces(base.shape[0], self.dense_root.shape[1]):
            rows = base[piece]
            leverage[piece] = _row_squares(rows @ self.group_root, rows @ self.dense_root)
        return leverage

    def base_noise(self, rng: np.random.Generator, count: int) -> Floats:
        """`count` × k₀ draws from N(0, (X₀'WX₀)⁻¹)."""
        groups = rng.standard_normal((self.group_root.shape[1], count))
        dense = rng.standard_normal((self.dense_root.shape[1], count))
        return np.ascontiguousarray((self.group_root @ groups + self.dense_root @ dense).T)


def _row_squares(groups: sparse.csr_array, dense: Floats) -> Floats:
    return np.asarray(groups.multiply(groups).sum(axis=1) + np.square(dense).sum(axis=1))
