"""Mixtures of Student's t distributions, of which the normal is the limit."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, ndtri, stdtr

from bayesift.arrays import Floats, Ints
from bayesift.kernels.student import SQUASH, Components, cdfs, quantiles

_CELLS = 1024


def log_density(t: Floats, degrees: Floats | float) -> Floats:
    """Of the standard t distribution."""
    nu = np.minimum(degrees, 1e15)
    return np.asarray(-(nu + 1) / 2 * np.log1p(t**2 / nu) - betaln(0.5, nu / 2) - np.log(nu) / 2)


@functools.lru_cache(maxsize=512)
def _cubics(degrees: float) -> Floats:
    """Hermite's cubics through the cdf and its slope: good to 1e-10, and far quicker than it."""
    squashed = np.clip(np.linspace(-1, 1, _CELLS + 1), -1 + 1e-14, 1 - 1e-14)
    room = 1 - np.abs(squashed)
    t = SQUASH * squashed / room
    cdf, slope = stdtr(degrees, t), np.exp(log_density(t, degrees)) * SQUASH / room**2 * 2 / _CELLS
    rise, left, right = np.diff(cdf), slope[:-1], slope[1:]
    return np.column_stack([cdf[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise])


class StudentMixtures:
    """Mixture i has the components starts[i] : starts[i + 1]. Weights may be in any units."""

    def __init__(
        self, starts: Ints, location: Floats, scale: Floats, weight: Floats, degrees: Floats
    ) -> None:
        def by_component(sums: Floats) -> Floats:
            return np.repeat(sums, np.diff(starts))

        def sums(values: Floats) -> Floats:
            return np.add.reduceat(values, starts[:-1])

        weight = weight / by_component(sums(weight))
        self._centre = sums(weight * location)
        self._spread = np.sqrt(
            sums(weight * (scale**2 + (location - by_component(self._centre)) ** 2))
        )
        self._has_spike = sums(weight * ((location == 0) & (scale == 0))) > 0
        distinct = np.unique(degrees)
        self._parts = Components(
            starts.astype(np.int64),
            location,
            scale,
            weight,
            np.searchsorted(distinct, degrees),
            np.stack([_cubics(float(each)) for each in distinct]),
        )

    def __len__(self) -> int:
        return len(self._centre)

    def cdf(self, x: Floats) -> Floats:
        """Each mixture's probability of at most its own x."""
        result = np.empty(len(self._centre))
        cdfs(self._parts, np.full(len(result), x, float), result)
        return np.clip(result, 0, 1)

    def quantile(self, probability: Floats | float) -> Floats:
        """Each mixture's quantile at its own probability."""
        inside = np.clip(np.full(len(self._centre), probability, float), 1e-12, 1 - 1e-12)
        x: Floats = self._centre + self._spread * ndtri(inside)
        quantiles(self._parts, inside, self._spread, x)
        # A point mass at 0, as where g is 0, is found only to within rounding.
        return np.where(self._has_spike & (np.abs(x) <= 1e-14 * self._spread), 0.0, x)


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
