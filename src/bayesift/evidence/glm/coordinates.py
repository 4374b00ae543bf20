"""The map between a design's columns and the well-scaled ones that the kernels fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesift.arrays import Floats, Ints
from bayesift.design import Design
from bayesift.design.limits import pieces

_MOST_DENSE_GROUPS = 16  # A few groups are quicker as dense columns.


@dataclass(frozen=True, eq=False)
class Coordinates:
    """With X₀ the base's columns, the kernels see these, and columns of zeros for extras.

    The groups' indicators X₀·groups, the orthonormal X₀·dense, and (X - X₀·slopes)/scale.
    """

    groups: sparse.csr_array
    dense: Floats
    slopes: Floats
    scale: Floats

    @classmethod
    def of(cls, design: Design, can_absorb: bool) -> Self:
        """Rough coordinates for the base alone. Without groups, the constant comes first."""
        reduction = design.reduction
        groups, dense = sparse.csr_array(reduction.group_root.sign()), reduction.dense_root
        if groups.shape[1] <= _MOST_DENSE_GROUPS or not can_absorb:
            constant = groups.sum(axis=1)
            groups, dense = (
                groups[:, :0],
                np.column_stack([constant, groups[:, 1:].toarray(), dense]),
            )
        return cls(groups, dense, np.empty((len(dense), 0)), np.empty(0))

    def times(self, unit: float) -> Self:
        """For kernels that measure the linear predictor in a unit of their own."""
        return type(self)(self.groups * unit, self.dense * unit, self.slopes, self.scale / unit)

    def group_of(self, base: sparse.csr_array) -> Ints:
        """Each row's group; 0 if there are none."""
        return np.rint(base @ (self.groups @ np.arange(self.groups.shape[1]))).astype(np.int64)

    def fit(self, base: sparse.csr_array, metric: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Regress columns on the groups and on the dense columns, under the metric."""
        indicators = sparse.csr_array((base @ self.groups).T * metric)
        means = indicators @ values / indicators.sum(axis=1)[:, None]
        return means, ((base @ self.dense).T * metric) @ values

    def orthonormal(self, base: sparse.csr_array, metric: Floats) -> Self:
        """Make the dense columns orthonormal under the metric, and orthogonal to the groups."""
        dense = self.dense - self.groups @ self.fit(base, metric, base @ self.dense)[0]
        triangle = np.asarray(np.linalg.qr(np.sqrt(metric)[:, None] * (base @ dense), mode="r"))
        triangle *= np.sign(triangle.diagonal())[:, None]  # so that the rows' order changes no draw
        return replace(self, dense=solve_triangular(triangle, dense.T, trans="T").T)

    def with_candidates(self, base: sparse.csr_array, metric: Floats, values: Floats) -> Self:
        """Take the base out of the candidates' values and scale them, in place if stored."""
        is_stored = isinstance(values, np.ndarray)
        slopes, scale = np.zeros((len(self.dense), values.shape[1])), np.empty(values.shape[1])
        for part in pieces(len(scale), len(values), least=16):
            own = values[:, part] if is_stored else np.asarray(values[:, part])
            for _ in range(2):  # The second pass removes the first's rounding error.
                means, loadings = self.fit(base, metric, own)
                change = self.groups @ means + self.dense @ loadings
                own -= base @ change
                slopes[:, part] += change
            largest = np.abs(own).max(axis=0)
            scale[part] = largest * np.sqrt(metric @ (own / largest) ** 2)
            own /= scale[part]
        return replace(self, slopes=slopes, scale=scale)
