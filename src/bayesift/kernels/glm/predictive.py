"""The posterior of a linear predictor under one model, as a histogram of normals."""

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.glm.batch import Posteriors
from bayesift.kernels.glm.bends import BINS, MIDDLE, SHARE, VARIANCE
from bayesift.kernels.jit import inlined, kernel, separate

_SLIGHT = 0.1  # A bent axis that adds a smaller sd than this is as good as normal.
_STRONG = 2.0  # So is any but the widest, up to this.


@inlined
def widest_of(loadings: Floats) -> int:
    """The axis that moves a predictor most."""
    widest = 0
    for a in range(len(loadings)):
        widest = a if abs(loadings[a]) > abs(loadings[widest]) else widest
    return widest


@inlined
def _oriented(bins: Floats, loading: float, q: int) -> tuple[float, float, float]:
    """A bin of loading·z, counting from the lowest."""
    q = q if loading > 0 else BINS - 1 - q
    return bins[SHARE, q], loading * bins[MIDDLE, q], loading * loading * bins[VARIANCE, q]


@inlined
def _convolve(parts: Floats, bins: Floats, loading: float, sums: Floats) -> None:
    """Add loading·z. Pairs of bins are pooled between the edges in sums[3]."""
    for q in range(BINS):
        sums[0, q] = sums[1, q] = sums[2, q] = 0.0
    for q in range(BINS):
        share, middle, variance = _oriented(bins, loading, q)
        place = q // 2
        for r in range(BINS):
            mass, at = share * parts[SHARE, r], middle + parts[MIDDLE, r]
            while place < BINS - 1 and at > sums[3, place]:
                place += 1
            while place > 0 and at <= sums[3, place - 1]:
                place -= 1
            sums[0, place] += mass
            sums[1, place] += mass * at
            sums[2, place] += mass * (at * at + variance + parts[VARIANCE, r])
    for q in range(BINS):
        middle = sums[1, q] / sums[0, q] if sums[0, q] > 0 else sums[3, q]
        parts[SHARE, q], parts[MIDDLE, q] = sums[0, q], middle
        parts[VARIANCE, q] = max(sums[2, q] / max(sums[0, q], 1e-300) - middle * middle, 0.0)


@separate
def split(
    mean: float, variance: float, loadings: Floats, bins: Floats, parts: Floats, spare: Floats
) -> bool:
    """Write a predictor as BINS normals, from its loadings on the bent axes, unless one will do."""
    widest = widest_of(loadings)
    if len(loadings) == 0 or abs(loadings[widest]) < _SLIGHT:
        return False
    for q in range(BINS):
        parts[SHARE, q], parts[MIDDLE, q], parts[VARIANCE, q] = _oriented(
            bins[widest], loadings[widest], q
        )
    variance -= loadings[widest] ** 2
    for a in range(len(loadings)):
        if a != widest and abs(loadings[a]) > _STRONG:
            for q in range(BINS):  # the upper edges of the pooled bins
                above = _oriented(bins[a], loadings[a], min(q + 1, BINS - 1))[1]
                spare[3, q] = parts[MIDDLE, q] + above
            _convolve(parts, bins[a], loadings[a], spare)
            variance -= loadings[a] ** 2
    for q in range(BINS):
        parts[MIDDLE, q] += mean
        parts[VARIANCE, q] += max(variance, 0.0)
    return True


@kernel
def split_all(
    posteriors: Posteriors, mean: Floats, variance: Floats, loadings: Floats, out: Floats
) -> None:
    """Fill out[model, function] with a histogram of normals, given loadings[model, function]."""
    spare = np.empty((4, BINS))
    for model in range(mean.shape[0]):
        bins, bent = posteriors.bins[model], posteriors.bent[model]
        for f in range(mean.shape[1]):
            m, v, parts = mean[model, f], variance[model, f], out[model, f]
            if not split(m, v, loadings[model, f, :bent], bins, parts, spare):
                parts[SHARE, 0], parts[MIDDLE, 0], parts[VARIANCE, 0] = 1.0, m, v
