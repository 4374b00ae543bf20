"""Project the base out of the data, drop what cannot be estimated, and build the reduction."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesift.arrays import Bools, Floats, Ints
from bayesift.design import limits, rank
from bayesift.design.columns import Base
from bayesift.design.compression import Candidates, WeightedRows
from bayesift.design.implicit import MOST_STORED, Implicit, Part, column_lengths
from bayesift.design.limits import check_limit, pieces
from bayesift.design.precision import error_growth
from bayesift.design.rank import Dependence, find_dependence, lengths
from bayesift.design.reduction import Reduction
from bayesift.design.schema import Schema
from bayesift.design.table import DataTable

# A column's rounding error, as a share of its uncentred length. Text files keep 15 digits.
_NOISE, _SINGLE_NOISE = 1e-14, 2.0**-24
# With more columns than rows no null vector is traced, so this share stands in for what it adds.
_WIDE_NOISE = 1e-10
# The QR's own rounding grows like the root of the number of rows, and shows beyond this many.
_QUIET_ROWS = 500_000
# Refine once cancellation costs some column six digits, and then each column that loses three.
_REFINE_WHEN, _REFINE_EACH = 1e-6, 1e-3
_FIRST_ROWS = 8


@dataclass(frozen=True, eq=False)
class Projection:
    """The blocks of a QR of [dense base | candidates | y], within the base's groups.

    `corner` and `head` are the base's rows of the triangle, and `residuals` stands for the rest.
    `means` and `noise` cover all three kinds of column.
    """

    corner: Floats
    head: Floats
    residuals: Floats
    means: Floats
    noise: Floats
    group_weights: Floats

    def residual_noise(self) -> Floats:
        """The noise of each column of `residuals`, with what the base passed on to it."""
        dense = len(self.corner)
        inherited = self.noise[:dense] @ np.abs(solve_triangular(self.corner, self.head))
        length = np.hypot(lengths(self.head), column_lengths(self.residuals))
        return rank.with_inherited(self.noise[dense:], inherited, length)

    def select(self, candidates: Bools) -> "Projection":
        """Keep some candidates. This reuses, and so spoils, `residuals`."""
        if candidates.all():
            return self
        kept = np.flatnonzero(np.append(candidates, True))
        residuals: Any = self.residuals
        if isinstance(residuals, Implicit):
            residuals = residuals.select(kept)
        else:
            for piece in pieces(len(kept), len(residuals)):
                residuals[:, piece] = residuals[:, kept[piece]]
            residuals = residuals[:, : len(kept)]
        every = np.concatenate([np.arange(len(self.corner)), len(self.corner) + kept])
        head, means, noise = self.head[:, kept], self.means[:, every], self.noise[every]
        return Projection(self.corner, head, residuals, means, noise, self.group_weights)


def project(table: DataTable, schema: Schema) -> tuple[Projection, Bools]:
    """Project out the base. Also returns which of its dense columns were not redundant.

    The residuals of many packed columns are implicit.
    """
    _check_size(table, count := len(schema.base.dense), len(schema.candidates))
    source = WeightedRows(table, schema)
    dense, dense_means = source.compress(slice(0, count))
    shares, weights, width = _noise_shares(source), source.group_weights, source.width - count
    dense_noise = _uncentred_lengths(dense, dense_means, weights) * shares[:count]
    kept = find_dependence(dense, dense_noise).independent
    basis, corner = np.linalg.qr(dense[:, kept])
    is_implicit = table.packed is not None and not source.is_tall
    is_implicit &= len(dense) * width > MOST_STORED
    residuals: Floats = np.empty((len(dense), 0 if is_implicit else width), order="F")
    head, means = np.zeros((len(corner), width)), np.empty((len(weights), width))
    noise, sizes = np.empty((2, width))
    for piece in pieces(width, len(dense)):
        values, means[:, piece] = source.compress(slice(count + piece.start, count + piece.stop))
        sizes[piece] = lengths(values)
        noise[piece] = np.hypot(
            sizes[piece], _uncentred_lengths(values[:0], means[:, piece], weights)
        )
        if len(corner):
            # Twice, since one pass leaves a trace of the base in a column that lies close to it.
            for _ in range(2):
                step = basis.T @ values
                values -= basis @ step
                head[:, piece] += step
            sizes[piece] = lengths(values)
        if not is_implicit:
            residuals[:, piece] = values
    noise *= shares[count:]
    if schema.response.offset:
        noise[-1] += _NOISE * np.linalg.norm(schema.response.offsets(table) * source.weights**0.5)
    if is_implicit:
        root, groups = np.sqrt(source.weights), sparse.eye_array(len(weights), format="csr")
        parts = [Part(groups[source.groups] if len(weights) > 1 else None, means)]
        parts += [Part(basis / root[:, None], head)] * bool(len(corner))
        own = values[:, -1].copy(), np.append(np.arange(width - 1), -1), np.ones(width), sizes
        residuals = Implicit(Candidates(table, schema.candidates), (*parts,), root, *own).as_array()
    means, noise = np.hstack([dense_means[:, kept], means]), np.append(dense_noise[kept], noise)
    if not schema.has_intercept:  # The blocks have no effects in the base, which only centres.
        means, weights = (weights @ means / weights.sum())[None], weights.sum(keepdims=True)
    return Projection(corner, head, residuals, means, noise, weights), kept


def _uncentred_lengths(centred: Floats, means: Floats, group_weights: Floats) -> Floats:
    return np.hypot(lengths(centred), np.einsum("g,gj,gj->j", group_weights, means, means) ** 0.5)


def _noise_shares(source: WeightedRows) -> Floats:
    table, columns = source.table, source.columns
    shares = np.full(source.width, _NOISE * max(1, len(table) / _QUIET_ROWS) ** 0.5)
    growth = cache(partial(error_growth, table=table))  # Interactions share variables.
    for j, term in columns.computed.items():
        shares[columns.span(j)] *= max(sum(map(growth, term.variables)), 1)
    # The response comes last, where one more term would start. Whole numbers are stored exactly.
    names = [*columns.term_names, source.response.name]
    single = np.flatnonzero([*map(table.is_single, names)])
    for rows in (table.take(slice(_FIRST_ROWS)), table):  # Most show a fraction at once.
        is_whole = np.empty(len(single), np.bool_)
        for piece in pieces(len(single), len(rows)):
            values = rows.matrix([names[j] for j in single[piece].tolist()])
            is_whole[piece] = (values == np.rint(values)).all(axis=0)
        shares[columns.starts[single[~is_whole]]], single = _SINGLE_NOISE, single[is_whole]
    return shares


def _check_size(table: DataTable, dense: int, candidates: int) -> None:
    what = "always columns beside the largest factor"
    remedy = "Only one factor can be larger, and it must have the default coding."
    check_limit(dense, limits.MAX_DENSE_BASE_COLUMNS, what, remedy)
    check_limit(candidates, limits.MAX_COLUMNS, "candidate columns", "Use fewer.")
    width, what = dense + candidates + 1, "numbers in the design's working matrix"
    cells = min(len(table), width) * width * (table.packed is None)
    check_limit(cells, limits.MAX_WORKING_CELLS, what, "Use fewer columns, or fit_arrays.")


def reduce(projection: Projection, table: DataTable, schema: Schema) -> tuple[Reduction, Bools]:
    """The reduction, and which candidate columns are in an exact dependence, where that is known.

    `schema` holds just the columns that are in `projection`, whose residuals are reused.
    """
    dense, width = projection.head.shape
    noise, involved = projection.residual_noise(), np.zeros(width, dtype=bool)
    if width <= len(table) and isinstance(projection.residuals, np.ndarray):
        triangle = np.zeros((dense + width, dense + width))
        triangle[:dense] = np.hstack([projection.corner, projection.head])
        triangle[dense:, dense:] = rank.triangle_of(projection.residuals)
        found = find_dependence(triangle, projection.noise)
        shared, in_set = rank.share_noise(found, projection.noise)
        noise, involved = np.maximum(noise, shared[dense:]), in_set[dense:]
        # Each residual as a share of the numbers that were added and subtracted to give it.
        length = _uncentred_lengths(triangle, projection.means, projection.group_weights)
        retained = found.residual / np.maximum(length + length @ np.abs(found.fits), 1e-300)
        if (found.independent & (retained < _REFINE_WHEN)).any():
            targets = np.flatnonzero(retained < _REFINE_EACH)
            triangle = _refine(found, targets, WeightedRows(table, schema, np.longdouble))
        corner, head, rest = triangle[:dense, :dense], triangle[:dense, dense:], triangle[dense:]
        projection = replace(projection, corner=corner, head=head, residuals=rest[:, dense:])
    else:
        noise = np.maximum(noise, _WIDE_NOISE * column_lengths(projection.residuals))
    return assemble(projection, noise, schema.base), involved[:-1]


def _refine(found: Dependence, targets: Ints, source: WeightedRows) -> Floats:
    """The triangle again, with each entry accurate relative to its own size.

    Subtracting each troubled column's rough fit in extended precision leaves columns that are
    nearly orthogonal, whose QR is accurate. The fits are then added back to the triangle.
    """
    triangle = source.triangle(targets, found.fits[:, targets])[0].astype(np.longdouble)
    for j in targets:
        triangle[:j, j] += triangle[:j, :j] @ found.fits[:j, j]
    return triangle.astype(np.float64)


def assemble(projection: Projection, noise: Floats, base: Base) -> Reduction:
    """The reduction of a projection as it stands. `noise` is for the columns of its residuals."""
    factor: Any = projection.residuals
    is_implicit, scale = isinstance(factor, Implicit), column_lengths(factor)
    if scale[-1] <= noise[-1]:
        # Only a response of codes gets here, and any other direction will do for it.
        response = factor.response if is_implicit else factor[:, -1]
        response[:], response[-1], scale[-1], noise[-1] = 0, 1, 1, _NOISE
    if is_implicit:
        factor = replace(factor, scale=scale, sizes=scale)
    else:
        factor = np.asfortranarray(factor)
        factor /= scale
    dense = len(projection.corner)
    from_groups = base.from_groups()
    # A unit of a dense coefficient takes that column's group means away from the group effects.
    from_dense = -(from_groups @ projection.means[:, :dense])
    from_dense[base.dense_positions, np.arange(dense)] = 1
    slopes = solve_triangular(projection.corner, projection.head)
    base_fit = from_groups @ projection.means[:, dense:] + from_dense @ slopes
    group_root = sparse.csr_array(from_groups.multiply(projection.group_weights**-0.5))
    dense_root = solve_triangular(projection.corner, from_dense.T, trans="T").T.copy()
    return Reduction(factor, scale, noise / scale, base_fit, group_root, dense_root)
