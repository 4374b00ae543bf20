"""The least-squares problem under given values of the variance parameters.

Whitened for autocorrelation, the columns split into a part within groups and a row for each group.
A random intercept with variance τσ² then only divides the row of a group of size m by √(1 + mτ),
and a fixed effect takes that row away.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Reduction
from bayesift.design.columns import Base
from bayesift.design.limits import MAX_DENSE_BASE_COLUMNS, MAX_WORKING_CELLS, check_limit
from bayesift.design.projection import Projection, assemble
from bayesift.design.rank import lengths, triangle_of
from bayesift.errors import InputError
from bayesift.evidence.covariance.axes import Axis, binned
from bayesift.evidence.covariance.effects import GroupEffects, WhitenedDesign
from bayesift.evidence.covariance.groups import check_not_absorbed
from bayesift.evidence.covariance.series import Series

_MOST_CROSSED_GROUPS = 1000
_LEAST_INFORMATION = 4.0  # on log τ, whose posterior is skewed if the groups are few
_NOISE = 1e-13  # what whitening adds to a column's rounding error, as a share of its length


class Columns:
    """[base | candidates | y] at the fitted rows, times the roots of their weights.

    The last two have lost their ordinary fit on the base, so that no digits go on their means.
    `members` is rows by groups: those of the random intercept, or else the base's.
    """

    def __init__(self, design: Design) -> None:
        self.design, rows = design, design.rows()
        self.series = None if design.structure.time is None else Series(design)
        self.is_random = (codes := design.group_codes) is not None
        self.base = Base(design.base.always)
        if codes is None:
            assert design.table is not None
            codes = design.base.groups(design.table)
            self.base, codes = (self.base, 0 * codes) if self.cross(codes) else (design.base, codes)
        self.is_crossed, base = self.cross(codes), rows.base()
        self._check_size(len(rows), int(codes.max()) + 1)
        root = np.sqrt(rows.weights * rows.frequencies)
        self.mean_weight = float(root @ root / design.observations)
        self.members = sparse.csr_array((root, codes, np.arange(len(rows) + 1)))
        if self.is_random:
            self._check_groups()
        own = np.column_stack([rows.candidates(), rows.response - rows.offset])
        own -= base @ design.reduction.base_fit
        dense = base if self.is_random else base[:, self.base.dense_positions]
        self.values = np.hstack([dense.toarray(), own]) * root[:, None]

    def cross(self, codes: Ints) -> bool:
        """Whether some series runs through several groups."""
        series = self.series
        return series is not None and bool((codes[series.later] != codes[series.earlier]).any())

    def _check_size(self, rows: int, groups: int) -> None:
        forms, dense = " and ".join(self.design.structure.forms), len(self.base.dense)
        check_limit(dense, MAX_DENSE_BASE_COLUMNS, f"always columns beside {forms}", "Use fewer.")
        cells = rows * (dense + len(self.design.candidate_names))
        check_limit(cells, MAX_WORKING_CELLS // 4, f"numbers to whiten for {forms}", "Use fewer.")
        what, remedy = "groups that cut across the series", "Give ar1() the same groups."
        check_limit(groups * self.is_crossed, _MOST_CROSSED_GROUPS, what, remedy)

    def _check_groups(self) -> None:
        design, count = self.design, self.members.shape[1]
        form = design.structure.forms[0]
        if count == design.observations:
            raise InputError(
                f"Every group of {form} has one row, so its effect cannot be told from the error."
            )
        check_not_absorbed(design)


class Whitened:
    """The columns at one autocorrelation, tanh(z). It is 0 if the formula has no ar1()."""

    def __init__(self, columns: Columns, z: float) -> None:
        self.columns, self.z, self.log_determinant = columns, z, 0.0
        values, members = columns.values, columns.members
        if columns.series:
            whitener = columns.series.whitener(z)
            values, members = whitener @ values, whitener @ members
            self.log_determinant = float(np.log(whitener.diagonal()).sum())
        products, sums = members.T @ members, members.T @ values
        self.sizes: Floats = products.diagonal().astype(np.float64)
        self.rotation = sparse.csr_array(sparse.eye_array(len(sums)))
        if columns.is_crossed:  # Rotated effects are as independent as the groups' own.
            self.sizes, rotation = np.linalg.eigh(products.toarray())
            self.rotation, sums = sparse.csr_array(rotation), rotation.T @ sums
        self.means: Floats = sums / self.sizes[:, None]
        self.within = triangle_of(values - members @ (self.rotation @ self.means))

    @cached_property
    def _between(self) -> tuple[Floats, Floats]:
        """Rows and their groups' sizes. Groups of one size need no more rows than a triangle."""
        rows, width = self.means * np.sqrt(self.sizes)[:, None], self.means.shape[1]
        distinct, kinds, counts = np.unique(self.sizes, return_inverse=True, return_counts=True)
        common, is_rare = np.flatnonzero(counts > 2 * width), counts[kinds] <= 2 * width
        stack = [rows[is_rare], *(triangle_of(rows[kinds == kind]) for kind in common)]
        return np.vstack(stack), np.append(self.sizes[is_rare], distinct[common].repeat(width))

    @cached_property
    def axis(self) -> Axis:
        """Of log τ. Below its origin the data cannot tell τ from 0, and the steps grow."""
        sizes, counts = binned(self.sizes)
        origin, distance = math.log(2 / (counts @ sizes**2)) / 2, np.arange(-30, 42, 0.2)
        shares = 1 / (1 + np.exp(-origin - distance)[:, None] / sizes)
        total = shares @ counts
        information = (shares**2 @ counts - total**2 / self.columns.design.observations) / 2
        least = _LEAST_INFORMATION / (1 + np.logaddexp(0, -2 - distance)) ** 2
        return Axis(origin + distance, information + least, origin)

    @property
    def log_unit(self) -> float:
        """The log τ at which the groups' variance equals the error's in a row of mean weight."""
        return 2 * math.log(math.cosh(self.z)) - math.log(self.columns.mean_weight)

    def design(self, ratio: float) -> tuple[WhitenedDesign, float]:
        """For τ = `ratio`, with the log marginal likelihood of its base model."""
        plain, log_likelihood = self.columns.design, self.log_determinant
        effects, triangle, means, weights = None, self.within, self.means, self.sizes
        if self.columns.is_random:
            rows, sizes = self._between
            triangle = triangle_of(
                np.vstack([triangle, rows / np.sqrt(1 + sizes * ratio)[:, None]])
            )
            means, weights = triangle[:1, 1:] / triangle[0, 0], triangle[0, :1] ** 2
            triangle = triangle[1:, 1:]
            log_likelihood -= np.log1p(self.sizes * ratio).sum() / 2
            parts = self.rotation, self.sizes, self.means, plain.reduction.base_fit
            effects = GroupEffects(plain.group_levels, ratio, *parts)
        reduction = self._reduction(triangle, means, weights)
        pivots = np.abs(triangle.diagonal()[: len(self.columns.base.dense)])
        log_likelihood -= np.log(weights).sum() / 2 + np.log(pivots).sum()
        log_likelihood -= plain.degrees * math.log(reduction.scale[-1])
        own = {"table": plain.table, "effects": effects, "inflation": math.cosh(self.z) ** 2}
        return WhitenedDesign.of(plain, reduction, plain.observations, **own), log_likelihood

    def _reduction(self, triangle: Floats, means: Floats, weights: Floats) -> Reduction:
        plain, k = self.columns.design.reduction, len(self.columns.base.dense)
        residuals = triangle[k:, k:].copy("F")
        noise = (plain.tolerance + _NOISE) * np.maximum(plain.scale, lengths(residuals))
        blocks = triangle[:k, :k], triangle[:k, k:], residuals
        own = assemble(Projection(*blocks, means, noise, weights), noise, self.columns.base)
        return replace(own, base_fit=own.base_fit + plain.base_fit)
