"""The joint log density of the data and one model's parameters, with its two derivatives.

`size` counts the model's coordinates. Left out are the terms that all models share, and the
normalising constant of the candidates' prior, which is ½ log(precision/2π) for each column.
"""

import math

from bayesift.arrays import Floats
from bayesift.kernels.glm.likelihoods import (
    LOGIT,
    NEGATIVE_BINOMIAL,
    lesser_odds,
    logit,
    row_terms,
    saturated,
)
from bayesift.kernels.glm.rows import CHUNK, combine, cross_products, dot, multiply
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, separate
from bayesift.kernels.simd import LANES, load, splat, store, total

_LEAST_PIVOT = 1e-13  # as a share of its diagonal entry: less is rounding error
_NUDGE = 1e-3


@separate
def predict(
    data: Data, work: Work, origin: Floats, parameters: Floats, out: Floats, start: int, stop: int
) -> None:
    """out = origin + the linear predictor of some parameters, for a range of rows."""
    groups = len(data.mass)
    combine(origin, work.basis, parameters[groups:], out, start, stop)
    for i in range(start, stop if groups else start):
        out[i] += parameters[data.group[i]]


@separate
def sum_by_group(data: Data, values: Floats, out: Floats) -> None:
    """Add up the rows' values in each absorbed group."""
    for group in range(len(data.mass)):
        out[group] = 0.0
    for i in range(len(values) if len(data.mass) else 0):
        out[data.group[i]] += values[i]


@separate
def _sweep(
    data: Data, work: Work, shape: float, valued: bool, start: int, stop: int
) -> tuple[float, float, float]:
    """Store the rows' derivatives, and sum ℓ, ∂ℓ/∂t and -∂²ℓ/∂t²."""
    kind, y, counts, d = data.kind, data.y, data.counts, work.d
    slope, weight, cross = work.slope, work.weight, work.cross
    value = by_shape = shape_weight = splat(0.0)
    if kind == LOGIT:  # the commonest case, in two short loops whose turns overlap better
        for i in range(start, stop, LANES):
            store(weight, i, lesser_odds(load(d, i)))
        for i in range(start, stop, LANES):
            count, terms = load(counts, i), logit(load(y, i), load(d, i), load(weight, i), valued)
            value = value + count * terms[0]
            store(slope, i, count * terms[1])
            store(weight, i, count * terms[2])
        return total(value), 0.0, 0.0
    for i in range(start, stop, LANES):
        count = load(counts, i)
        terms, more = row_terms(kind, load(y, i), load(d, i), splat(shape), valued)
        value = value + count * terms[0]
        store(slope, i, count * terms[1])
        store(weight, i, count * terms[2])
        if kind >= NEGATIVE_BINOMIAL:
            by_shape, shape_weight = by_shape + count * more[0], shape_weight + count * more[1]
            store(cross, i, count * more[2])
    pins = data.pins
    for i in range(start, stop if len(pins) else start, LANES):
        pull = load(pins, i) * load(d, i)
        value = value - 0.5 * pull * load(d, i)
        store(slope, i, load(slope, i) - pull)
        store(weight, i, load(weight, i) + load(pins, i))
    return total(value), total(by_shape), total(shape_weight)


@separate
def third_derivatives(data: Data, work: Work, out: Floats) -> None:
    """Each row's ∂³ℓ/∂η³ where `log_density` last was, by a difference of its weights."""
    shape, d = math.exp(work.parameters[len(data.mass)] * data.lead), work.d
    for i in range(len(d)):
        out[i] = 0.0
    for step, share in ((1.0, -0.5), (-2.0, 0.5), (1.0, 0.0)):  # to either side, and back
        for i in range(len(d)):
            d[i] += step * _NUDGE
        _sweep(data, work, shape, False, 0, len(d))
        for i in range(len(d)):
            out[i] += share / _NUDGE * work.weight[i]


@inlined
def _shape_terms(data: Data, shape: float) -> tuple[float, float, float]:
    """Those of the prior and of the saturated fit, which no coefficient enters."""
    root, prior = math.sqrt(data.shape_unit / shape), data.shape_prior
    value, slope = prior * (math.log(root) - root), prior * 0.5 * (root - 1.0)
    weight = prior * 0.25 * root
    for i in range(data.levels.shape[1]):
        terms, count = saturated(data.kind, data.levels[0, i], shape), data.levels[1, i]
        value, slope = value + count * terms[0], slope + count * terms[1]
        weight += count * terms[2]
    return value, slope, weight


@inlined
def _precision(data: Data, coordinate: int) -> float:
    return data.base_precision if coordinate < len(data.base) else data.precision


@separate
def log_density(data: Data, work: Work, size: int, valued: bool) -> float:
    """At work.parameters, leaving the gradient in `work`. The value is right only if `valued`."""
    groups, rows = len(data.mass), len(data.y)
    parameters, gradient = work.parameters[: groups + size], work.gradient
    shape = math.exp(parameters[groups]) if data.lead else 1.0
    value, by_shape, shape_weight = _shape_terms(data, shape) if data.lead else (0.0, 0.0, 0.0)
    for j in range(size):
        gradient[groups + j] = -_precision(data, j) * parameters[groups + j]
        value += 0.5 * gradient[groups + j] * parameters[groups + j]
    for start in range(0, rows, CHUNK):
        stop = min(start + CHUNK, rows)
        predict(data, work, data.offset, parameters, work.d, start, stop)
        sums = _sweep(data, work, shape, valued, start, stop)
        value, by_shape, shape_weight = value + sums[0], by_shape + sums[1], shape_weight + sums[2]
        for j in range(data.lead, size):
            gradient[groups + j] += dot(work.slope, work.basis[j], start, stop)
    sum_by_group(data, work.slope, gradient)
    for group in range(groups):
        pull = data.base_precision * data.mass[group] * parameters[group]
        gradient[group] -= pull
        value -= 0.5 * pull * parameters[group]
    if data.lead:
        gradient[groups], work.shape_weight[0] = by_shape, shape_weight
    return value


@inlined
def _fill_hessian(data: Data, work: Work, first: int, size: int, coupled: bool) -> None:
    h, rows, groups = work.factor, len(data.y), len(data.mass)
    if first == 0:
        cross_products(work.basis, work.weight, data.lead, size, h)
        sum_by_group(data, work.weight, work.group_weight)
        for group in range(groups):
            work.group_weight[group] += data.base_precision * data.mass[group]
        if data.lead:
            h[0, 0] = work.shape_weight[0] if coupled else abs(work.shape_weight[0])
            sum_by_group(data, work.cross, work.group_cross[0])
            for group in range(groups):
                work.group_cross[0, group] *= coupled
    for a in range(max(first, data.lead), size):
        if first or groups:
            multiply(work.weight, work.basis[a], work.spare)
            sum_by_group(data, work.spare, work.group_cross[a])
        for b in range(data.lead, a + 1 if first else 0):
            h[a, b] = dot(work.spare, work.basis[b], 0, rows)
        if data.lead:
            h[a, 0] = coupled * dot(work.cross, work.basis[a], 0, rows)
        h[a, a] += _precision(data, a)


@separate
def factorise(data: Data, work: Work, first: int, size: int, coupled: bool) -> bool:
    """Factorise minus the Hessian where `log_density` last was. False if it is not positive.

    The rows before `first` are known. Unless `coupled`, the shape's row is replaced by one that
    is positive, for use far from the mode.
    """
    _fill_hessian(data, work, first, size, coupled)
    h, cross = work.factor, work.group_cross
    for a in range(first, size):
        for b in range(a + 1):
            entry = h[a, b]
            for group in range(len(data.mass)):
                entry -= cross[a, group] * cross[b, group] / work.group_weight[group]
            for i in range(b):
                entry -= h[a, i] * h[b, i]
            if b < a:
                h[a, b] = entry / h[b, b]
            elif entry > _LEAST_PIVOT * abs(h[a, a]):
                h[a, a] = math.sqrt(entry)
            else:
                return False
    return True


@separate
def unwhiten(data: Data, work: Work, size: int, vector: Floats) -> None:
    """Multiply a vector's coordinates by the factor's inverse transpose. The groups follow."""
    groups = len(data.mass)
    for a in range(size - 1, -1, -1):
        entry = vector[groups + a] = vector[groups + a] / work.factor[a, a]
        for b in range(a):
            vector[groups + b] -= work.factor[a, b] * entry
        for group in range(groups):
            vector[group] -= work.group_cross[a, group] / work.group_weight[group] * entry


@separate
def whiten(data: Data, work: Work, size: int, vector: Floats, coordinate: int) -> float:
    """One coordinate of the vector that `unwhiten` would turn into this one."""
    entry = 0.0
    for a in range(coordinate, size):
        entry += work.factor[a, coordinate] * vector[len(data.mass) + a]
    return entry
