"""The joint log density of the data and one model's parameters, with its two derivatives.

`size` counts the model's coordinates. Left out are the terms that all models share, and the
normalising constant of the candidates' prior, which is ½ log(precision/2π) for each column.
"""

import math

from bayesift.arrays import Floats
from bayesift.kernels.closure import call
from bayesift.kernels.glm.rows import combine, cross_products, dot, multiply
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, separate

_LEAST_PIVOT = 1e-13  # as a share of its diagonal entry: less is rounding error


@separate
def predict(
    data: Data, work: Work, origin: Floats, parameters: Floats, out: Floats, start: int, stop: int
) -> None:
    """out = origin + the linear predictor of some parameters, for a range of rows."""
    groups, group, m, rows = len(data.mass), data.group, data.predictors, len(data.metric)
    for block in range(m):
        own, first = parameters[groups + block :: m], block * rows
        combine(origin[first:], work.basis, own, out[first:], start, min(stop, rows))
    for i in range(start, stop if groups else start):
        out[i] += parameters[group[i]]


@inlined
def along(data: Data, work: Work, values: Floats, j: int, start: int, stop: int) -> float:
    """Σ values·column, for coordinate j and a range of rows."""
    m, rows = data.predictors, len(data.metric)
    return dot(values[j % m * rows :], work.basis[j // m], start, min(stop, rows))


@separate
def sum_by_group(data: Data, values: Floats, out: Floats) -> None:
    """Add up the rows' values in each absorbed group."""
    group = data.group
    for each in range(len(data.mass)):
        out[each] = 0.0
    for i in range(len(values) if len(data.mass) else 0):
        out[group[i]] += values[i]


@separate
def evaluate(data: Data, work: Work, start: int, stop: int, valued: bool) -> None:
    """Store the terms of a range of rows, at their predictors."""
    call(work.objective, start, stop, valued)
    at, pins = work.at, data.pins
    for i in range(start, stop if len(pins) else start):
        at.value[i] -= 0.5 * pins[i] * at.predictor[i] ** 2
        at.slope[i] -= pins[i] * at.predictor[i]
        at.weight[i] += pins[i]


@inlined
def _precision(data: Data, coordinate: int) -> float:
    own = data.base_precision if coordinate < len(data.base) else data.precision
    return own if coordinate >= data.extras else 0.0


@separate
def log_density(data: Data, work: Work, size: int, valued: bool) -> float:
    """At work.parameters, leaving the gradient in `work`. The value is right only if `valued`."""
    groups, rows, at, value = len(data.mass), len(data.offset), work.at, 0.0
    parameters, gradient = work.parameters[: groups + size], work.gradient
    for j in range(size):
        gradient[groups + j] = -_precision(data, j) * parameters[groups + j]
        value += 0.5 * gradient[groups + j] * parameters[groups + j]
    for e in range(data.extras**2):
        at.extra_weight[e // data.extras, e % data.extras] = 0.0
    if work.normaliser.code:
        value += call(work.normaliser)
    for start in range(0, rows, work.chunk):
        stop = min(start + work.chunk, rows)
        predict(data, work, data.offset, parameters, at.predictor, start, stop)
        evaluate(data, work, start, stop, valued)
        value += dot(at.value, work.ones, start, stop if valued else start)
        for j in range(size):
            if j < data.extras:
                gradient[groups + j] += dot(at.extra_slope[j], work.ones, start, stop)
            else:
                gradient[groups + j] += along(data, work, at.slope, j, start, stop)
    sum_by_group(data, at.slope, gradient)
    for group in range(groups):
        pull = data.base_precision * data.mass[group] * parameters[group]
        gradient[group] -= pull
        value -= 0.5 * pull * parameters[group]
    return value


@separate
def curve(work: Work, direction: Floats, out: Floats) -> None:
    """out = -∂²ℓ/∂d² times a direction of the predictors."""
    multiply(work.at.weight, direction, out)
    if work.coupling.code:
        call(work.coupling, direction, out)


@inlined
def _fill_blocks(data: Data, work: Work, first: int, size: int) -> None:
    """With several predictors. The coupling gives each row's weights for a pair of them."""
    m, rows, unit = data.predictors, len(data.metric), work.at.value  # which is not needed again
    for b in range(m):
        for i in range(len(unit)):
            unit[i] = b * rows <= i < (b + 1) * rows
        curve(work, unit, work.spare)
        for a in range(b, m):
            weight = work.spare[a * rows : (a + 1) * rows]
            cross_products(work.basis, weight, 0, size // m, work.products)
            for i in range(first // m, size // m):
                for j in range(i + 1):
                    work.factor[m * i + a, m * j + b] = work.products[i, j]
                    work.factor[m * i + b, m * j + a] = work.products[i, j]
    for a in range(first, size):
        work.factor[a, a] += _precision(data, a)


@inlined
def _fill_hessian(data: Data, work: Work, first: int, size: int) -> None:
    h, at, rows, extras = work.factor, work.at, len(data.offset), data.extras
    is_tiled = first == 0 and (work.coupled_products.code != 0 or not work.coupling.code)
    if is_tiled:
        cross_products(work.basis, at.weight, extras, size, h)
        if work.coupled_products.code:
            call(work.coupled_products, work.basis, size, h)
    if first == 0:
        sum_by_group(data, at.weight, work.group_weight)
        for group in range(len(data.mass)):
            work.group_weight[group] += data.base_precision * data.mass[group]
    for a in range(first, size):
        if a >= extras and (len(data.mass) or not is_tiled):
            curve(work, work.basis[a], work.spare)
        sum_by_group(data, at.cross_weight[a] if a < extras else work.spare, work.group_cross[a])
        for b in range(min(a + 1, extras) if is_tiled else a + 1):
            if a < extras:
                h[a, b] = at.extra_weight[a, b]
            elif b < extras:
                h[a, b] = dot(at.cross_weight[b], work.basis[a], 0, rows)
            else:
                h[a, b] = dot(work.spare, work.basis[b], 0, rows)
        h[a, a] += _precision(data, a)


@separate
def factorise(data: Data, work: Work, first: int, size: int) -> bool:
    """Factorise minus the Hessian where `log_density` last was. False if it is not positive.

    The rows before `first` are known.
    """
    if data.predictors > 1:
        _fill_blocks(data, work, first, size)
    else:
        _fill_hessian(data, work, first, size)
    h, cross, weight = work.factor, work.group_cross, work.group_weight
    for group in range(len(weight)):
        if not weight[group] > 0:
            return False
    for a in range(first, size):
        for b in range(a + 1):
            entry = h[a, b]
            for group in range(len(weight)):
                entry -= cross[a, group] * cross[b, group] / weight[group]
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
