"""Mixtures of Student's t distributions, of which the normal is the limit."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, ndtri, stdtr

from bayesift.arrays import Floats, Ints
from bayesift.kernels.student import SQUASH, Components, evaluate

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
        return np.clip(self._evaluate(np.arange(len(self)), np.full(len(self), x, float))[0], 0, 1)

    def _evaluate(self, mixtures: Ints, x: Floats) -> Floats:
        cdf_and_density = np.empty((2, len(x)))
        evaluate(self._parts, mixtures, x, *cdf_and_density)
        return cdf_and_density

    def quantile(self, probability: Floats | float) -> Floats:
        """Each mixture's quantile at its own probability, by Newton's method inside a bracket."""
        inside = np.clip(np.full(len(self), probability, float), 1e-12, 1 - 1e-12)
        x: Floats = self._centre + self._spread * ndtri(inside)
        left, low, high = np.arange(len(x)), np.full(len(x), -np.inf), np.full(len(x), np.inf)
        for doublings in range(200):
            at, spread = x[left], self._spread[left]
            cdf, density = self._evaluate(left, at)
            miss, stride = cdf - inside[left], spread * 2.0**doublings
            low, high = np.where(miss < 0, at, low), np.where(miss < 0, high, at)
            moved = at - np.clip(miss / (density + 1e-300), -stride, stride)
            is_near = np.abs(miss) < 1e-7 * np.minimum(cdf, 1 - cdf)  # The step squares the error.
            is_good = is_near | ((low < moved) & (moved < high)) | (high - low == np.inf)
            x[left] = np.where(is_good, moved, (low + high) / 2)
            if not (goes_on := ~is_near & (high - low > 1e-14 * spread)).any():
                break
            left, low, high = left[goes_on], low[goes_on], high[goes_on]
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
