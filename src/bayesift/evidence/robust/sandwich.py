"""The sandwich covariance σ²M of the estimates in a working regression's basis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from bayesift.arrays import Floats, Ints, per_block
from bayesift.design.limits import pieces
from bayesift.design.rank import lengths
from bayesift.evidence.robust.working import Working

_WHOLE = 1 - 1e-8  # a leverage of 1
_FEW_UNITS = 5.0  # On so few rows or clusters, a variance is at least half the classical one.
_NORMAL_KURTOSIS = 3  # A normal column rests on one in so many of its rows, in effect.
_LEAST_DEGREES = 2.5


@dataclass(frozen=True, eq=False)
class Sandwich:
    """A unit is a cluster, or else an observation, each of whose repeats is independent."""

    working: Working
    members: sparse.csr_array  # units by rows
    repeats: Floats  # by unit
    scores: Floats  # by unit, corrected for leverage
    alone: Floats  # directions that one unit fits exactly, whose variance stays classical
    doubt: float  # the variance of a t on the degrees of freedom that clusters have left
    variance: float  # σ²
    never_smaller: bool  # than σ² times the classical errors

    @classmethod
    def of(
        cls, working: Working, clusters: Ints | None, variance: float, never_smaller: bool
    ) -> Self:
        """HC3 for observations. For clusters, Bell and McCaffrey's correction, which is HC2's.

        HC2 is unbiased under classical errors, and HC3 is 1/(1 - h) times it for the leverage h.
        So one far row can erase every signal. Errors that nobody asked for take the mean h there.
        """
        owners = working.owners if clusters is None else clusters[working.owners]
        _, first, units = np.unique(owners, return_index=True, return_inverse=True)
        members = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        repeats: Floats = np.ones(len(first))
        free: Floats = repeats
        if clusters is None:
            # Under HC3 proper an absorbed effect of two rows would double every variance.
            repeats, free = working.repeats[first], np.asarray(1 - working.absorbed[first], float)
        scale = np.sqrt(repeats * free.clip(1 - _WHOLE))[:, None]
        scores = members @ working.scores / scale
        power = 1.0 if clusters is None and not never_smaller else 0.5
        alone, used = _undo_leverage(scores, working.basis / scale[units], members, power)
        if clusters is None and never_smaller:
            count = repeats @ free - len(alone)
            scores *= np.sqrt(
                max(float(count) / max(float(repeats @ free) - scores.shape[1], 1), 1)
            )
        degrees = max(len(first) - used, _LEAST_DEGREES)
        doubt = 1.0 if clusters is None else degrees / (degrees - 2)
        return cls(working, members, repeats, scores, alone, doubt, variance, never_smaller)

    @cached_property
    def plain(self) -> Floats:
        """M as the textbooks have it."""
        return np.asarray(self.scores.T @ self.scores / self.variance + self.alone.T @ self.alone)

    def _support(self, columns: Floats) -> tuple[Floats, Floats]:
        """How many units each orthonormal column rests on in effect, and its least variance."""
        units = 1 / ((1 / self.repeats) @ (self.members @ columns**2) ** 2)
        return units, np.maximum(_FEW_UNITS / (_FEW_UNITS + units), self.never_smaller)

    def steadied(self) -> Floats:
        """M, with the noise that few units leave in it kept from looking like precision."""
        if not len(self.plain):
            return self.plain
        # Each run is taken along its principal axes, which no coding of the labels changes.
        runs = np.arange(len(self.plain)).reshape(-1, width := self.working.width)
        own, axes = np.linalg.eigh(self.plain[runs[..., None], runs[:, None]])
        turn = sparse.block_diag(list(axes), "csr")
        units, floor = self._support(self.working.basis @ turn)
        count = min(_NORMAL_KURTOSIS * np.median(units), self.repeats.sum())
        # Its correlations fade out as the columns near half the units, where its inverse is noise.
        # That noise also understates small models' errors, so it may have to fade sooner.
        crowding = 2 * len(units) / count
        kept = max(1 - (2 * crowding if self.never_smaller else crowding**2), 0.0)
        steadied = kept * (turn.T @ self.plain @ turn)
        own += min(2 * width / count, 1.0) * (own.mean(axis=1, keepdims=True) - own)
        np.fill_diagonal(steadied, np.maximum(own.ravel(), floor))
        return np.asarray(turn @ steadied @ turn.T * self.doubt)

    def along(self, directions: Floats) -> Floats:
        """M in a few orthonormal directions, widened to the 95% limits of Satterthwaite's t."""
        units, floor = self._support(self.working.basis @ directions)
        values, vectors = np.linalg.eigh(directions.T @ self.plain @ directions)
        widening = stdtrit(units.clip(1), 0.975) / ndtri(0.975)
        root = widening[:, None] * vectors * np.sqrt(values.clip(floor.max()))
        return np.asarray(root @ root.T)

    def beyond_basis(self) -> Floats:
        """M for each candidate that the basis does not span, if it alone joined the reference."""
        working, found = self.working, [np.empty(0)]
        basis = working.basis
        for piece in pieces(working.values.shape[1] - 1, len(basis), least=16):
            x = np.asarray(working.values[:, piece])
            x = x - basis @ (basis.T @ x)
            x = x[:, lengths(x) > 1e-6]
            squares = (self.members @ (x * working.residuals[:, None])) ** 2
            found.append((1 / self.repeats) @ squares / lengths(x) ** 2)
        # Leverage shrinks these scores about as much as the basis's own.
        raw = ((1 / self.repeats) @ (self.members @ working.scores) ** 2).sum()
        gain = max((self.scores**2).sum() / (raw + 1e-300), 1.0)
        return np.concatenate(found) * gain * self.doubt / self.variance


def _undo_leverage(
    scores: Floats, basis: Floats, members: sparse.csr_array, power: float
) -> tuple[Floats, float]:
    """Multiply each unit's scores by (I - H)^-power in place, for H its share of the information.

    Returns the directions that one unit fits exactly, and the units that the others use up.
    """
    counts, alone, used = np.diff(members.indptr), [basis[:0]], 0.0
    for size in np.unique(counts) if basis.size else ():
        units, step = np.flatnonzero(counts == size), per_block(size * basis.shape[1])
        for some in np.split(units, range(step, len(units), step)):
            roots, axes = _principal_axes(
                basis[members.indices[members.indptr[some, None] + np.arange(size)]]
            )
            is_alone = (leverage := roots**2) > _WHOLE
            gain = np.where(is_alone, 0.0, (1 - leverage).clip(1 - _WHOLE) ** -power) - 1
            along = np.einsum("uak,uk->ua", axes, scores[some])
            scores[some] += np.einsum("ua,uak->uk", gain * along, axes)
            alone.append(axes[is_alone])
            used += (leverage * ~is_alone).max(axis=1).sum()
    return np.concatenate(alone), used


def _principal_axes(matrices: Floats) -> tuple[Floats, Floats]:
    if matrices.shape[1] == 1:  # A million rows cannot wait for an SVD each.
        roots = np.linalg.norm(matrices, axis=2)
        return roots, matrices / roots.clip(1e-300)[..., None]
    return np.linalg.svd(matrices, full_matrices=False)[1:]
