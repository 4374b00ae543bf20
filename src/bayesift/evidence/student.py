"""Mixtures of Student's t distributions, of which the normal is the limit."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, ndtri, stdtr

from bayesift.arrays import Floats, Ints
from bayesift.kernels.student import CELLS, SQUASH, Components, solve


def log_density(t: Floats, degrees: Floats | float) -> Floats:
    """Of the standard t distribution."""
    nu = np.minimum(degrees, 1e15)
    return np.asarray(-(nu + 1) / 2 * np.log1p(t**2 / nu) - betaln(0.5, nu / 2) - np.log(nu) / 2)


@functools.lru_cache(maxsize=512)
def _cubics(degrees: float) -> Floats:
    """Hermite's cubics through the cdf and its slope: good to 1e-10, and far quicker than it."""
    squashed = np.clip(np.linspace(-1, 1, CELLS + 1), -1 + 1e-14, 1 - 1e-14)
    room = 1 - np.abs(squashed)
    t = SQUASH * squashed / room
    cdf, slope = stdtr(degrees, t), np.exp(log_density(t, degrees)) * SQUASH / room**2 * 2 / CELLS
    rise, left, right = np.diff(cdf), slope[:-1], slope[1:]
    return np.column_stack([cdf[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise])


class StudentMixtures:
    """Mixture i has the components starts[i] : starts[i + 1]. Weights may be in any units.

    Mixtures of one length may share their weights and degrees of freedom.
    """

    def __init__(
        self, starts: Ints, location: Floats, scale: Floats, weight: Floats, degrees: Floats
    ) -> None:
        starts, distinct = starts.astype(np.int64), np.unique(degrees)
        shifts = starts * (len(weight) < len(location))
        curve = np.searchsorted(distinct, degrees) * CELLS
        cubics = np.concatenate([*map(_cubics, distinct.tolist())])
        self._parts = Components(starts, location, scale, shifts, weight, curve, cubics)
        self._degrees = distinct[-1]

    def __len__(self) -> int:
        return len(self._parts.starts) - 1

    def cdf(self, x: Floats) -> Floats:
        """Each mixture's probability of at most its own x."""
        solve(self._parts, np.empty(0), np.full(len(self), x, float), cdfs := np.empty(len(self)))
        return cdfs.clip(0, 1)

    def quantile(self, probability: Floats | float) -> Floats:
        """Each mixture's quantile at its own probability."""
        inside = np.clip(np.full(len(self), probability, float), 1e-12, 1 - 1e-12)
        x = ndtri(inside)
        x += (x**3 + x) / (4 * self._degrees)  # Fisher's expansion of a t
        solve(self._parts, inside, x, np.empty(len(self)))
        return x


class Joined:
    """Any number of sets of mixtures, one after another."""

    def __init__(self, sets: Sequence[StudentMixtures]) -> None:
        self._sets, self._ends = sets, np.cumsum([len(each) for each in sets])[:-1]

    def cdf(self, x: Floats) -> Floats:
        """Each mixture's probability of at most its own x."""
        return np.concatenate([[], *map(StudentMixtures.cdf, self._sets, np.split(x, self._ends))])

    def quantile(self, probability: Floats) -> Floats:
        """Each mixture's quantile at its own probability."""
        parts = np.split(probability, self._ends)
        return np.concatenate([[], *map(StudentMixtures.quantile, self._sets, parts)])
