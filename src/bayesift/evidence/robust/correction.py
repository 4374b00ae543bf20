"""The least-squares problem whose classical posterior is the one under robust errors.

In the working regression's basis, the estimates have the classical covariance σ²I and the sandwich
σ²M. Whitening by M gives the problem.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from bayesift.arrays import Floats, Ints
from bayesift.design import Design, Reduction
from bayesift.design.implicit import Implicit, Part
from bayesift.design.rank import lengths, triangle_of
from bayesift.evidence.base import Evidence
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.robust.reference import Reference
from bayesift.evidence.robust.sandwich import Sandwich
from bayesift.evidence.robust.separation import restoring_rows
from bayesift.evidence.robust.working import Working

_MOST_INFLATED = 0.9  # the quantile of the columns' inflations that serves for all


@dataclass(frozen=True, eq=False)
class Correction:
    """That problem, as the parts of a `Reduction`. Saved results hold these fields by name."""

    factor: Floats
    scale: Floats
    base_fit: Floats
    dense_root: Floats
    group_sd: Floats  # of each absorbed effect
    extras: Floats  # the family's, in the reference model
    information: float  # the sum of its working weights
    dispersion: float  # σ²
    never_smaller: bool  # than σ² times the classical errors
    clusters: Ints | None = None  # by row
    terms: Ints | None = None  # of the reference, from which an implicit factor is made again

    def storable(self) -> "Correction":
        """An implicit factor follows from the data, and is left with no rows."""
        is_implicit = isinstance(self.factor, Implicit)
        return replace(self, factor=np.empty((0, len(self.scale)))) if is_implicit else self

    def restored(self, classical: Evidence) -> "Correction":
        """Undo `storable`."""
        if len(self.factor) or self.terms is None:
            return self
        if not {*self.terms.tolist()} <= {*range(len(classical.design.terms))}:
            raise ValueError("its robust errors do not match its design")
        reference = Reference.selected(classical, tuple(self.terms.tolist()))
        return correct(reference, self.clusters, never_smaller=self.never_smaller)

    def applied(self, design: Design) -> Design:
        """The design with this reduction in place of its own."""
        base, width = len(design.base_names), len(design.reduction.scale)
        shapes = self.factor.shape[1:], self.scale.shape, self.base_fit.shape, len(self.dense_root)
        has_all_rows = self.clusters is None or self.clusters.shape == (len(design.rows()),)
        if shapes != ((width,), (width,), (base, width), base) or not has_all_rows:
            raise ValueError("its robust errors do not match its design")
        root = sparse.csr_array((base, 0))
        if len(self.group_sd):
            groups = Coordinates.of(design, True).groups
            root = sparse.csr_array(groups @ sparse.diags_array(self.group_sd))
        factor = (
            self.factor if isinstance(self.factor, Implicit) else np.asfortranarray(self.factor)
        )
        own = factor, self.scale, design.reduction.tolerance
        return replace(design, reduction=Reduction(*own, self.base_fit, root, self.dense_root))


def correct(reference: Reference, clusters: Ints | None, *, never_smaller: bool) -> Correction:
    """Directions that the reference lacks are all widened by one cautious factor."""
    working, design = Working.of(reference), reference.design
    coordinates, dense = working.coordinates, working.coordinates.dense.shape[1]
    variance = reference.dispersion(working.residuals)
    sandwich = Sandwich.of(working, clusters, variance, never_smaller)
    inflation, level = _inflation(sandwich, reference.is_full)
    if design.treatment is not None:
        directions = working.directions(np.array(design.always[-1].columns), reference.columns)
        inflation = _rescaled(inflation, directions, sandwich.along(directions))

    root = np.linalg.cholesky(inflation[dense:, dense:])
    loadings = working.basis[:, dense:].T @ working.values * coordinates.scale
    within = solve_triangular(root, loadings, lower=True)
    # The base's estimates are correlated with the candidates', so they move with these.
    link = solve_triangular(root, inflation[dense:, :dense], lower=True).T
    build = _implicit_factor if isinstance(working.values, Implicit) else _stored_factor
    factor, scale = build(reference, working, loadings, within, variance, level)
    return Correction(
        factor,
        scale,
        coordinates.slopes - coordinates.dense @ link @ within,
        coordinates.dense @ np.linalg.cholesky(inflation[:dense, :dense] - link @ link.T),
        np.sqrt(level / working.mass),
        reference.extras,
        working.information,
        variance,
        never_smaller,
        clusters,
        np.array(reference.terms, np.int64),
    )


def _stored_factor(
    reference: Reference,
    working: Working,
    loadings: Floats,
    within: Floats,
    variance: float,
    level: float,
) -> tuple[Floats, Floats]:
    """The rows `within` the reference's span above the rest, and the lengths of those columns."""
    values = working.values * working.coordinates.scale
    own = working.basis[:, working.coordinates.dense.shape[1] :]
    beyond = values[:0] if reference.is_full else (values - own @ loadings) / np.sqrt(level)
    values = np.vstack([within, _leaving(beyond, _squares(reference, variance))])
    values = np.vstack([values, restoring_rows(reference, values, variance, level)])
    if reference.is_full:
        values = np.pad(values, ((0, max(values.shape[1] - len(values), 0)), (0, 0)))
    scale = lengths(values)
    return (triangle_of(values) if len(values) >= len(scale) else values) / scale, scale


def _implicit_factor(
    reference: Reference,
    working: Working,
    loadings: Floats,
    within: Floats,
    variance: float,
    level: float,
) -> tuple[Floats, Floats]:
    """The same, with the rest made from the data when asked for."""
    values: Any = working.values
    own = working.basis[:, working.coordinates.dense.shape[1] :]
    left = (values.response - own @ loadings[:, -1]) / np.sqrt(level)
    left = _leaving(left[:, None], _squares(reference, variance), is_whole=False)[:, 0]
    beyond: Implicit = replace(
        values,
        parts=(*values.parts, Part(own / values.root[:, None], loadings)),
        response=left[:-1] * np.sqrt(level),
        scale=np.full(values.shape[1], np.sqrt(level)),
    )
    top = np.pad(within, ((0, 1), (0, 0)))
    top[-1, -1] = left[-1]
    top = np.vstack([top, restoring_rows(reference, beyond.below(top).as_array(), variance, level)])
    factor: Any = beyond.below(top).normalised(is_stored=False)
    return factor, factor.scale


def _squares(reference: Reference, variance: float) -> float:
    return variance * max(reference.evidence.dimensions.degrees - len(reference.columns), 1)


def _leaving(rows: Floats, squares: float, is_whole: bool = True) -> Floats:
    """Rows of [candidates | response] with that sum of squares in the last, so that σ² is right."""
    rows = triangle_of(rows)[:-1] if is_whole and len(rows) >= rows.shape[1] else rows
    left = float(rows[:, -1] @ rows[:, -1])
    rows = np.pad(rows, ((0, 1), (0, 0)))
    # Cox's residuals are spread over more rows than there are events, and so may be too long.
    rows[:, -1] *= np.sqrt(squares / max(left, squares, 1e-300))
    rows[-1, -1] = np.sqrt(max(squares - left, 0.0))
    return rows


def _inflation(sandwich: Sandwich, is_full: bool) -> tuple[Floats, float]:
    """M, and the one factor for all that lies outside its basis."""
    inflation, dense = sandwich.steadied(), sandwich.working.coordinates.dense.shape[1]
    own = inflation.diagonal()[dense:]
    if is_full:
        return inflation, max(float(own.mean()), 1.0)
    level = max(float(np.quantile([*own, *sandwich.beyond_basis()], _MOST_INFLATED)), 1.0)
    # Selection favours the columns whose errors look small.
    return block_diag(inflation[:dense, :dense], np.diag(own.clip(level))), level


def _rescaled(inflation: Floats, directions: Floats, wanted: Floats) -> Floats:
    """Stretched along some orthonormal directions, so that in those it is as wanted."""
    roots = map(np.linalg.cholesky, (wanted, directions.T @ inflation @ directions))
    change = next(roots) @ np.linalg.inv(next(roots)) - np.eye(len(wanted))
    stretch = np.eye(len(inflation)) + directions @ change @ directions.T
    return np.asarray(stretch @ inflation @ stretch.T)
