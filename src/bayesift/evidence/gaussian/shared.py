"""Least squares for models that share a wide term, such as a factor of many levels.

That term is factored once. With X₀ its columns and X₁ a model's others, β₁ is the fit of what X₀
leaves of y on what it leaves of X₁, and β₀ is the fit of y - X₁β₁ on X₀.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from bayesift.arrays import Bools, Floats, Ints
from bayesift.evidence.gaussian.fits import Fits, triangulate

WIDE = 32  # columns of a term


class Shared:
    """The QR factorisation of some columns of a reduction."""

    def __init__(self, factor: Floats, columns: Ints) -> None:
        self.factor, self.columns = factor, columns
        self.basis, self.triangle = np.linalg.qr(factor[:, columns])

    @cached_property
    def root(self) -> Floats:
        """R₀⁻¹."""
        return solve_triangular(self.triangle, np.eye(len(self.columns)))

    @cached_property
    def variances(self) -> Floats:
        """The diagonal of (X₀'X₀)⁻¹."""
        return np.asarray((self.root**2).sum(axis=1))

    def moments(self, directions: Floats) -> Floats:
        """direction·β̂ under these columns alone, and below it direction'(X₀'X₀)⁻¹direction."""
        whitened = directions @ self.root
        return np.array([whitened @ (self.factor[:, -1] @ self.basis), (whitened**2).sum(axis=1)])

    def fits(self, own: Ints) -> "SharedFits":
        """Of the models with these columns and a row of others."""
        with_y = np.pad(own, [(0, 0), (0, 1)], constant_values=-1)
        used, places = np.unique(with_y, return_inverse=True)
        inside = self.basis.T @ self.factor[:, used]
        left = np.linalg.qr(self.factor[:, used] - self.basis @ inside, mode="r")
        triangle = triangulate(np.asarray(left).T[places].mT)
        columns = np.hstack([np.tile(self.columns, (len(own), 1)), own])
        return SharedFits(columns, triangle, self, inside, places)


@dataclass(frozen=True, eq=False)
class SharedFits(Fits):
    """The shared columns come first. `triangle` and `root` are of what they leave of the others."""

    shared: Shared
    inside: Floats  # Q₀' times y, and times each other column that a model holds
    places: Ints  # [model, other column or y]: in that

    def __getitem__(self, rows: Bools | Ints) -> "SharedFits":
        parts = {name: getattr(self, name)[rows] for name in ("columns", "triangle", "places")}
        return replace(self, **parts)

    @cached_property
    def slopes(self) -> Floats:
        """The fits of those on the shared columns, with y's first."""
        return self.shared.root @ self.inside

    @property
    def pivots(self) -> Floats:
        first = np.abs(self.shared.triangle.diagonal())
        return np.hstack([np.tile(first, (len(self.triangle), 1)), super().pivots])

    @property
    def explained(self) -> Floats:
        return np.asarray(super().explained + self.inside[:, 0] @ self.inside[:, 0])

    @cached_property
    def estimates(self) -> Floats:
        own = self.own_estimates
        return np.hstack([self.slopes[:, 0] - self._passed_on(np.arange(len(own)), own), own])

    @property
    def variances(self) -> Floats:
        passed = ((self.root.mT @ self.slopes.T[self.places[:, :-1]]) ** 2).sum(axis=1)
        return np.hstack([self.shared.variances + passed, super().variances])

    def errors(self, models: Ints, normals: Floats) -> Floats:
        first, rest = np.split(normals, [len(self.shared.columns)], axis=1)
        own = super().errors(models, rest)
        return np.hstack([first @ self.shared.root.T - self._passed_on(models, own), own])

    def _passed_on(self, models: Ints, own: Floats) -> Floats:
        spread = np.zeros((len(own), self.slopes.shape[1]))
        np.put_along_axis(spread, self.places[models, :-1], own, axis=1)
        return spread @ self.slopes.T

    def reduced(self, directions: Floats, held: Ints) -> Floats:
        """Functions of the `held` columns as ones of the others, which `places` numbers.

        What the shared columns alone give is left out.
        """
        others = -directions[:, np.searchsorted(held, self.shared.columns)] @ self.slopes
        own = np.searchsorted(held, self.columns[:, len(self.shared.columns) :].ravel())
        used, first = np.unique(self.places[:, :-1], return_index=True)
        others[:, used] += directions[:, own[first]]
        return others


def by_wide_terms(starts: Ints, columns: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Group rows of columns by their wide terms: the places, those columns, and the rest."""
    is_wide = np.diff(starts) >= WIDE
    owners = np.searchsorted(starts, columns, side="right") - 1
    holds = (columns[..., None] == starts[:-1][is_wide]).any(axis=1)
    for kind in np.unique(holds, axis=0):
        places = np.flatnonzero((holds == kind).all(axis=1))
        own, is_shared = columns[places], is_wide[owners[places]]
        yield places, own[0, is_shared[0]], own[~is_shared].reshape(len(places), -1)
