"""The least-squares problem whose classical posterior is the one under robust errors.

The reference model's working regression is put in an orthonormal basis, where its estimates have
the classical covariance σ²I and the sandwich σ²M. Whitening by M gives the problem.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesift.arrays import Floats, Ints, per_block
from bayesift.design import Design, Reduction
from bayesift.design.rank import lengths, triangle_of
from bayesift.evidence.glm.coordinates import Coordinates
from bayesift.evidence.robust.reference import Reference
from bayesift.evidence.robust.separation import restoring_rows

LEAST_CLUSTERS = 5
_WHOLE = 1 - 1e-8  # a leverage of 1
_FEW_UNITS = 5.0  # On so few rows or clusters, a variance is at least half the classical one.
_NORMAL_KURTOSIS = 3  # A normal column rests on one in so many of its rows, in effect.
_LEAST_DEGREES = 2.5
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

    def applied(self, design: Design) -> Design:
        """The design with this reduction in place of its own."""
        groups, base, width = (
            Coordinates.of(design, True).groups,
            len(design.base_names),
            len(design.reduction.scale),
        )
        shapes = self.factor.shape[1:], self.scale.shape, self.base_fit.shape, self.dense_root.shape
        if shapes != ((width,), (width,), (base, width), (base, base - groups.shape[1])):
            raise ValueError("its robust errors do not match its design")
        root = (
            sparse.csr_array(groups @ sparse.diags_array(self.group_sd)) if groups.nnz else groups
        )
        own = np.asfortranarray(self.factor), self.scale, design.reduction.tolerance
        return replace(design, reduction=Reduction(*own, self.base_fit, root, self.dense_root))


@dataclass(frozen=True, eq=False)
class Working:
    """The weighted regression of the working response, with the base projected out."""

    coordinates: Coordinates
    values: Floats  # the rows of [candidates | response], each column scaled to length 1
    basis: Floats  # orthonormal: of the dense base, then of the reference's columns
    residuals: Floats
    repeats: Floats
    mass: Floats  # of each absorbed level
    absorbed: Floats  # the leverage that its level gives one repeat of each row
    information: float

    @classmethod
    def of(cls, reference: Reference) -> Self:
        """At the reference model's fit."""
        rows = reference.design.rows()
        fit, base = reference.residuals(rows), rows.base()
        metric = fit.weights * rows.frequencies
        response = fit.predictor + fit.pearson / np.sqrt(fit.weights)
        values = np.column_stack([rows.candidates(), response])
        coordinates = Coordinates.of(reference.design, True).orthonormal(base, metric)
        coordinates = coordinates.with_candidates(base, metric, values)
        values *= (root := np.sqrt(metric)[:, None])
        # Of all orthonormal bases this is the nearest to the columns, whatever their order.
        left, _, right = np.linalg.svd(values[:, reference.columns], full_matrices=False)
        own = left @ right
        residuals = (values[:, -1] - own @ (values[:, -1] @ own)) * coordinates.scale[-1]
        mass, absorbed = np.empty(0), np.zeros(len(rows))
        if coordinates.groups.shape[1]:
            mass = np.bincount(group := coordinates.group_of(base), metric)
            absorbed = fit.weights / mass[group]
        basis = np.hstack([(base @ coordinates.dense) * root, own])
        rest = rows.frequencies, mass, absorbed, float(metric.sum())
        return cls(coordinates, values, basis, residuals, *rest)

    def scores(self, clusters: Ints | None) -> "Scores":
        """HC3 for rows. For clusters, Bell and McCaffrey's correction, which is HC2's."""
        basis = self.basis
        if clusters is None:
            # Under HC3 proper an absorbed effect of two rows would double every variance.
            free = (1 - self.absorbed).clip(1 - _WHOLE)
            leverage = (basis**2).sum(axis=1) / self.repeats / free
            is_alone = leverage > _WHOLE
            left = np.where(is_alone, np.inf, (1 - leverage) * np.sqrt(free * self.repeats))
            return Scores(self, None, self.residuals / left, basis[is_alone], 1.0)
        order, counts = np.argsort(clusters, kind="stable"), np.bincount(clusters)
        residuals, alone, starts = self.residuals.copy(), [basis[:0]], counts.cumsum() - counts
        degrees = float(len(counts))
        for size in np.unique(counts):
            firsts, step = starts[counts == size], per_block(size * basis.shape[1])
            for some in np.split(firsts, range(step, len(firsts), step)):
                rows = order[some[:, None] + np.arange(size)]
                left, roots, right = np.linalg.svd(basis[rows], full_matrices=False)
                is_alone = (leverage := roots**2) > _WHOLE
                gain = np.where(is_alone, 0.0, (1 - leverage).clip(1 - _WHOLE) ** -0.5) - 1
                along = (self.residuals[rows][:, None] @ left)[:, 0]
                residuals[rows] += (left @ (gain * along)[..., None])[..., 0]
                alone.append(right[is_alone])
                degrees -= (leverage * ~is_alone).max(axis=1, initial=0).sum()
        degrees = max(degrees, _LEAST_DEGREES)
        return Scores(self, clusters, residuals, np.concatenate(alone), degrees / (degrees - 2))


@dataclass(frozen=True, eq=False)
class Scores:
    """Residuals that are corrected for leverage, to be summed over each row or cluster."""

    working: Working
    clusters: Ints | None
    residuals: Floats
    alone: Floats  # directions that one unit fits exactly, whose variance stays classical
    doubt: float  # the variance of a t on the degrees of freedom that the clusters have left

    def sandwich(self, variance: float) -> Floats:
        """The covariance of the estimates in the basis."""
        scores = _by_unit(self.working.basis * self.residuals[:, None], self.clusters)
        return np.asarray(scores.T @ scores + variance * self.alone.T @ self.alone)

    def inflation(self, variance: float, never_smaller: bool) -> Floats:
        """M, with the noise that few units leave in it kept from looking like precision."""
        sandwich, working = self.sandwich(variance) / variance, self.working
        if not len(sandwich):
            return sandwich
        squares = _by_unit(working.basis**2, self.clusters)
        repeats = working.repeats if self.clusters is None else np.ones(len(squares))
        units = 1 / ((1 / repeats) @ squares**2)  # that each direction rests on, in effect
        floor = 1.0 if never_smaller else _FEW_UNITS / (_FEW_UNITS + units)
        count = min(_NORMAL_KURTOSIS * np.median(units), repeats.sum())
        # Its correlations fade out as the columns near half the units, where its inverse is noise.
        # That noise also makes small models' errors look smaller, so it may have to fade sooner.
        crowding = 2 * len(units) / count
        steadied = max(1 - (2 * crowding if never_smaller else crowding**3), 0.0) * sandwich
        np.fill_diagonal(steadied, np.maximum(sandwich.diagonal(), floor))
        return np.asarray(steadied * self.doubt)

    def marginal_inflation(self, variance: float) -> Floats:
        """Of each candidate that the basis does not span, if it alone joined the reference."""
        basis, candidates, found = self.working.basis, self.working.values[:, :-1], [np.empty(0)]
        step = per_block(len(basis))
        for x in np.split(candidates, range(step, candidates.shape[1], step), axis=1):
            x = x - basis @ (basis.T @ x)
            x = x[:, lengths(x) > 1e-6]
            scores = _by_unit(x * self.residuals[:, None], self.clusters)
            found.append((lengths(scores) / lengths(x)) ** 2)
        return np.concatenate(found) * self.doubt / variance


def _by_unit(values: Floats, clusters: Ints | None) -> Floats:
    if clusters is None:
        return values
    members = sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
    return np.asarray(members @ values)


def correct(reference: Reference, clusters: Ints | None, *, never_smaller: bool) -> Correction:
    """Clusters are numbered without gaps. `never_smaller` is than σ² times the classical errors."""
    working = Working.of(reference)
    coordinates, basis = working.coordinates, working.basis
    dense = coordinates.dense.shape[1]
    variance = float(working.residuals @ working.residuals / reference.degrees)
    variance = variance if reference.likelihood is None else max(variance, 1.0)
    scores = working.scores(clusters)
    inflation = scores.inflation(variance, never_smaller)
    values = working.values * coordinates.scale
    base_fit, own = coordinates.slopes, inflation[dense:, dense:]
    if reference.is_full:
        root = np.linalg.cholesky(own)
        values = solve_triangular(root, basis[:, dense:].T @ values, lower=True)
        # The base's estimates are correlated with the candidates', so they move with these.
        link = solve_triangular(root, inflation[dense:, :dense], lower=True).T
        base_fit = base_fit - coordinates.dense @ link @ values
        among_base, level, left = (
            inflation[:dense, :dense] - link @ link.T,
            own.diagonal().mean(),
            0.0,
        )
    else:
        each = np.append(own.diagonal(), scores.marginal_inflation(variance))
        level = max(float(np.quantile(each, _MOST_INFLATED)), 1.0)
        values, among_base = values / np.sqrt(level), inflation[:dense, :dense]
        left = float(working.residuals @ working.residuals) / level
    values = np.vstack([values, restoring_rows(reference, values, variance, max(level, 1.0))])
    # One more row makes the reference model's residual variance σ² again.
    count, degrees = values.shape[1], reference.evidence.dimensions.degrees - len(reference.columns)
    rest = np.zeros((max(count - len(values), 1) if reference.is_full else 1, count))
    rest[0, -1] = np.sqrt(max(variance * degrees - left, 0.0))
    values = np.vstack([values, rest])
    scale = lengths(values)
    return Correction(
        (triangle_of(values) if len(values) >= count else values) / scale,
        scale,
        base_fit,
        coordinates.dense @ np.linalg.cholesky(among_base),
        np.sqrt(max(level, 1.0) / working.mass),
        reference.extras,
        working.information,
        variance,
    )
