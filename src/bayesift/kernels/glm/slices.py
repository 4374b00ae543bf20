"""Draw from one model's exact posterior, by Neal's slice sampler along some axes."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats
from bayesift.kernels.glm.density import log_density, predict, sum_by_group
from bayesift.kernels.glm.likelihoods import row_terms
from bayesift.kernels.glm.scorer import LaplaceScorer, wald
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, kernel, separate
from bayesift.kernels.random_numbers import Stream, uniform
from bayesift.kernels.reference import reference
from bayesift.kernels.simd import LANES, load, splat, store

_WIDTH = 7.0  # of the first bracket, in lengths of the axis
_MOST_TRIES = 50
_EFFECT_STEPS = (0.5, 2.0, 5.0)  # in sds at the mode, which may be far from those elsewhere


class Slicer(NamedTuple):
    """A chain in the coordinates of the scorer's latest fit, whose Hessian it leaves alone."""

    scorer: LaplaceScorer
    inverse_g: float  # for a prior that is defined by that Hessian, and so is not in the density
    point: Floats
    stream: Stream


@separate
def _height(slicer: Slicer, axis: Floats, z: float) -> float:
    """The log density at point + z·axis, where the work's parameters are left."""
    data, work, point = slicer.scorer.data, slicer.scorer.work, slicer.point
    for i in range(len(point)):
        work.parameters[i] = point[i] + z * axis[i]
    size = len(point) - len(data.mass)
    return log_density(data, work, size, True) - 0.5 * slicer.inverse_g * wald(data, work, size)


@inlined
def _slice(slicer: Slicer, axis: Floats, height: float) -> float:
    """Move the point along an axis, and return its new height."""
    stream, point = slicer.stream, slicer.point
    level, low = height + math.log(uniform(stream)), -_WIDTH * uniform(stream)
    high = low + _WIDTH
    for _ in range(_MOST_TRIES):
        z = low + (high - low) * uniform(stream)
        found = _height(slicer, axis, z)
        if found > level:
            for i in range(len(point)):
                point[i] = slicer.scorer.work.parameters[i]
            return found
        low, high = (z, high) if z < 0 else (low, z)
    return height


@separate
def _group_heights(data: Data, work: Work, point: Floats, out: Floats) -> None:
    """Each absorbed group's part of the log density. Under a shape, effects are never drawn."""
    predict(data, work, data.offset, point, work.d, 0, len(work.d))
    for i in range(0, len(work.d), LANES):
        value = row_terms(data.kind, load(data.y, i), load(work.d, i), splat(1.0), True)[0][0]
        store(work.spare, i, load(data.counts, i) * value)
    sum_by_group(data, work.spare, out)
    for group in range(len(out)):
        out[group] -= 0.5 * data.base_precision * data.mass[group] * point[group] ** 2


@inlined
def _move_effects(slicer: Slicer, before: Floats, after: Floats) -> None:
    """Given the rest, the absorbed effects are independent, and take Metropolis steps at once."""
    data, work, point, stream = slicer.scorer.data, slicer.scorer.work, slicer.point, slicer.stream
    trial = work.parameters[: len(point)]
    for i in range(len(point)):
        trial[i] = point[i]
    _group_heights(data, work, point, before)
    for step in _EFFECT_STEPS:
        for group in range(len(before)):
            reach = step / math.sqrt(work.group_weight[group])
            trial[group] = point[group] + reach * (2.0 * uniform(stream) - 1.0)
        _group_heights(data, work, trial, after)
        for group in range(len(before)):
            if after[group] - before[group] > math.log(uniform(stream)):
                point[group], before[group] = trial[group], after[group]


@kernel
def sweep(slicer: Slicer, axes: Floats, out: Floats) -> None:
    """Fill each row of `out` with the point, after one more move of every axis and effect."""
    own, heights = reference(slicer), np.empty((2, len(slicer.scorer.data.mass)))
    for draw in range(len(out)):
        if heights.size:
            _move_effects(own, heights[0], heights[1])
        height = _height(own, axes[0], 0.0)
        for a in range(len(axes)):
            height = _slice(own, axes[a], height)
        for i in range(out.shape[1]):
            out[draw, i] = slicer.point[i]
