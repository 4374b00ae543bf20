"""The reference model's weighted regression, in a basis where its estimates have covariance σ²I."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesift.arrays import Floats, Ints
from bayesift.design.compression import Candidates
from bayesift.design.implicit import Implicit, Part
from bayesift.design.rank import lengths
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.robust.linearisation import Linearisable, Linearisation
from bayesift.evidence.robust.reference import Reference

_LEAST_CURVATURE = 0.1  # of the expected one


@dataclass(frozen=True, eq=False)
class Working:
    """The regression of the working response, with the base projected out."""

    coordinates: Coordinates
    values: Floats  # the rows of [candidates | response], each column scaled to length 1
    basis: Floats  # orthonormal: of the dense base, then of the reference's columns
    residuals: Floats
    scores: Floats  # each row's part of the gradient, in the basis
    owners: Ints  # each row's place among the design's
    repeats: Floats
    mass: Floats  # of each absorbed level
    absorbed: Floats  # the leverage that its level gives one repeat of each row
    information: float  # the sum of the working weights
    width: int = 1  # A column with a coefficient for each label has a run of so many in the basis.

    @classmethod
    def of(cls, reference: Reference) -> Self:
        """At the reference model's fit."""
        if isinstance(reference.evidence, Linearisable):
            return cls._of_linearisation(reference.linearisation, reference)
        design, rows = reference.design, reference.design.rows()
        fit, base = reference.residuals(rows), rows.base()
        metric = fit.weights * rows.frequencies
        response = fit.predictor + fit.pearson / np.sqrt(fit.weights)
        coordinates = Coordinates.of(design, True).orthonormal(base, metric)
        root = np.sqrt(metric)[:, None]
        is_implicit = isinstance(design.reduction.factor, Implicit)
        if is_implicit and design.table is not None and not reference.is_full:
            source = Candidates(design.table, design.candidates)
            raw = Implicit.of(source, len(rows), len(design.candidates), response)
            coordinates = coordinates.with_candidates(base, metric, raw.as_array())
            values = replace(
                raw,
                parts=(Part(base, coordinates.slopes),),
                root=root[:, 0],
                response=root[:, 0] * (response - base @ coordinates.slopes[:, -1]),
                scale=coordinates.scale,
            ).as_array()
        else:
            values = np.column_stack([rows.candidates(), response])
            coordinates = coordinates.with_candidates(base, metric, values)
            values *= root
        basis = np.hstack([(base @ coordinates.dense) * root, _polar(values[:, reference.columns])])
        residuals = (values[:, -1] - basis @ (values[:, -1] @ basis)) * coordinates.scale[-1]
        mass: Floats = np.empty(0)
        absorbed = np.zeros(len(rows))
        if coordinates.groups.shape[1]:
            mass = np.bincount(group := coordinates.group_of(base), metric).astype(float)
            absorbed = fit.weights / mass[group]
        scores = basis * residuals[:, None]
        if reference.likelihood and not reference.likelihood.is_concave:
            # An outlier has no curvature, and outliers may gather where a column is large.
            own, axes = np.linalg.eigh((basis.T * reference.curvatures(fit)) @ basis)
            scores = scores @ (axes / own.clip(_LEAST_CURVATURE)) @ axes.T
        by_row = residuals, scores, np.arange(len(rows)), rows.frequencies
        return cls(coordinates, values, basis, *by_row, mass, absorbed, float(metric.sum()))

    @classmethod
    def _of_linearisation(cls, given: Linearisation, reference: Reference) -> Self:
        dense = len(given.point) - len(reference.design.candidate_names)
        held = np.append(np.arange(dense), dense + reference.columns)
        columns, residuals = _exact_rows(given, held)
        first, triangle = np.linalg.qr(columns[:, :dense])
        values = np.column_stack([columns[:, dense:], columns @ given.point + residuals])
        values -= first @ (loadings := first.T @ values)
        values /= (scale := lengths(values))
        to_base = solve_triangular(triangle, given.to_base[:, :dense].T, trans="T").T
        slopes = to_base @ loadings - np.pad(given.to_base[:, dense:], ((0, 0), (0, 1)))
        coordinates = Coordinates(sparse.csr_array((len(slopes), 0)), to_base, slopes, scale)
        # With each run orthonormal first, another reference label only turns the basis within runs.
        width = len(reference.design.candidate_names) // len(reference.design.plain.candidate_names)
        runs = _polar(values[:, reference.columns.reshape(-1, width)].transpose(1, 0, 2))
        basis = np.hstack([first, _polar(np.hstack([first[:, :0], *runs]))])
        residuals = residuals - basis @ (residuals @ basis)
        scores = basis * residuals[:, None]
        if given.scores is not None:
            scores = np.linalg.solve(columns[:, held].T @ basis, given.scores.T).T
        repeats = reference.design.rows().frequencies[given.owners]
        by_row = residuals, scores, given.owners, repeats
        return cls(coordinates, values, basis, *by_row, np.empty(0), 0 * repeats, np.nan, width)

    def directions(self, chosen: Ints, held: Ints) -> Floats:
        """Orthonormal ones in the basis, along which some of the base's estimates move."""
        c = self.coordinates
        columns = self.basis[:, c.dense.shape[1] :].T @ self.values[:, held] * c.scale[held]
        through_candidates = np.linalg.solve(columns.T, c.slopes[np.ix_(chosen, held)].T)
        return _polar(np.vstack([c.dense[chosen].T, -through_candidates]))


def _exact_rows(given: Linearisation, held: Ints) -> tuple[Floats, Floats]:
    """Columns and residuals, moved within the span of the model's own to match its derivatives."""
    if given.information is None or given.scores is None:
        return given.columns, given.residuals
    basis, triangle = np.linalg.qr(given.columns[:, held])
    basis *= np.sign(triangle.diagonal())
    rows = np.column_stack([given.columns, given.residuals])
    exact = np.column_stack([given.information, given.scores.sum(axis=0)])
    exact = solve_triangular(np.linalg.cholesky(exact[:, held]), exact, lower=True)
    rows += basis @ (exact - basis.T @ rows)
    return rows[:, :-1], rows[:, -1]


def _polar(columns: Floats) -> Floats:
    """Of all orthonormal bases this is the nearest to the columns, whatever their order."""
    left, _, right = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(left @ right)
