"""The exact log density of a model's coordinates at many points, for samplers."""

import math
from typing import NamedTuple

from bayesift.arrays import Floats, Ints
from bayesift.kernels.closure import Closure, call
from bayesift.kernels.glm.density import evaluate, log_density, sum_by_group
from bayesift.kernels.glm.rows import add, dot
from bayesift.kernels.glm.state import Data, Work
from bayesift.kernels.jit import inlined, kernel

_NEAR = 0.2  # in sds: how far from an effect's mode the last of Newton's steps may start
_MOST_STEPS = 20


class Density(Closure):
    """(size): the log density at the work's parameters, leaving the gradient there."""

    signature = "float64(int64)"


class Integrand(NamedTuple):
    """The state of a `Density`."""

    data: Data
    work: Work
    rule: Floats  # points for an effect's distance from its mode, in scales, and their weights
    widest: float  # scale
    scale: Floats  # by group: the sd at the mode
    shares: Floats  # [point, group]: of the effect's posterior
    by_group: Floats  # four rows of working memory
    by_row: Floats  # the predictors; then sums of the slopes, and of each extra's


def joint_density(state: Integrand, size: int) -> float:
    """Where no group is absorbed."""
    return log_density(state.data, state.work, size, True)


@inlined
def _approach_modes(state: Integrand, size: int, step: Floats) -> float:
    """Move the effects until one more step is enough. Returns the log density before that."""
    data, work, value = state.data, state.work, 0.0
    for left in range(_MOST_STEPS, -1, -1):
        value, longest = log_density(data, work, size, True), 0.0
        sum_by_group(data, work.at.weight, work.group_weight)
        for g in range(len(step)):
            weight = abs(work.group_weight[g]) + data.base_precision * data.mass[g] + 1e-300
            step[g] = max(min(work.gradient[g] / weight, 1.5), -1.5)
            state.scale[g] = min(1.0 / math.sqrt(weight), state.widest)
            longest = max(longest, abs(step[g]) / state.scale[g])
        if not (left and longest > _NEAR):
            break
        for g in range(len(step)):
            work.parameters[g] += step[g]
    return value


@inlined
def _add_slopes(state: Integrand, shares: Floats, kept: int) -> None:
    """Add each row's slopes, times its group's share, to the sums if they are `kept`."""
    at, group = state.work.at, state.data.group
    for e in range(-1, state.data.extras):
        slope, sums = at.slope if e < 0 else at.extra_slope[e], state.by_row[2 + e]
        for i in range(len(group)):
            sums[i] = (sums[i] if kept else 0.0) + shares[group[i]] * slope[i]


def marginal_density(state: Integrand, size: int) -> float:
    """With each absorbed effect integrated out by quadrature, and left at its mode.

    The gradient is the mean, over the effects, of the joint density's. A rule of one point
    maximises over them instead.
    """
    data, work, at, shares = state.data, state.work, state.work.at, state.shares
    step, origin, shift = state.by_group[0], state.by_group[1], state.by_group[2]
    totals, groups, rows, group = state.by_group[3], len(step), len(data.group), data.group
    value, predictor, slope = _approach_modes(state, size, step), state.by_row[0], state.by_row[1]
    add(at.predictor, 0.0, work.ones, predictor)
    sum_by_group(data, at.value, origin)
    for j in range(size):  # The rows' part of the gradient gives way to its mean.
        own = dot(at.extra_slope[j], work.ones, 0, rows) if j < data.extras else 0.0
        work.gradient[groups + j] -= own + dot(at.slope, work.basis[j], 0, rows)
    for g in range(groups):
        work.gradient[g] = totals[g] = 0.0
    for q in range(len(shares)):
        for g in range(groups):
            shift[g] = step[g] + state.scale[g] * state.rule[0, q]
        for i in range(rows):
            at.predictor[i] = predictor[i] + shift[group[i]]
        evaluate(data, work, 0, rows, True)
        sum_by_group(data, at.value, shares[q])
        for g in range(groups):
            precision, effect = data.base_precision * data.mass[g], work.parameters[g]
            rise = shares[q, g] - origin[g] - precision * shift[g] * (effect + 0.5 * shift[g])
            shares[q, g] = state.rule[1, q] * math.exp(rise)
            totals[g] += shares[q, g]
            work.gradient[g] -= shares[q, g] * precision * (effect + shift[g])
        _add_slopes(state, shares[q], q)
    for e in range(1 + data.extras):
        for i in range(rows):
            state.by_row[1 + e, i] /= totals[group[i]]
    sum_by_group(data, slope, shift)
    for g in range(groups):
        value += math.log(totals[g] * (state.scale[g] if len(shares) > 1 else 1.0))
        work.gradient[g] = work.gradient[g] / totals[g] + shift[g]
        work.parameters[g] += step[g]
    for j in range(size):
        own = dot(state.by_row[2 + j], work.ones, 0, rows) if j < data.extras else 0.0
        work.gradient[groups + j] += own + dot(slope, work.basis[j], 0, rows)
    return value


@kernel
def log_densities(
    density: Density,
    work: tuple[Floats, Floats],
    basis: Floats,
    candidates: Floats,
    columns: Ints,
    maps: Floats,
    points: Floats,
    out: Floats,
    size: int,
) -> None:
    """At the parameters maps[model, 0] + z @ maps[model, 1:], for each z in points[model].

    out[model, point] gets the value, then the gradient in z and the effects' modes, if it has room.
    `work` holds the density's parameters and gradient, and `basis` is its room for candidates.
    """
    parameters, gradient = work
    count, length = points.shape[2], maps.shape[2]
    for model in range(len(columns)):
        for j in range(columns.shape[1]):
            for i in range(basis.shape[1]):
                basis[j, i] = candidates[columns[model, j], i]
        for s in range(points.shape[1]):
            for i in range(length):
                parameters[i] = maps[model, 0, i]
            for a in range(count):
                z = points[model, s, a]
                for i in range(length):
                    parameters[i] += z * maps[model, 1 + a, i]
            out[model, s, 0] = call(density, size)
            for a in range(min(count, out.shape[2] - 1)):
                slope = 0.0
                for i in range(length):
                    slope += gradient[i] * maps[model, 1 + a, i]
                out[model, s, 1 + a] = slope
            for g in range(out.shape[2] - 1 - count):
                out[model, s, 1 + count + g] = parameters[g]
