"""Average the inverse link over the posterior of each row's linear predictor."""

import math
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.kernels.glm.batch import Posteriors
from bayesift.kernels.glm.bends import BINS, MIDDLE, SHARE, VARIANCE
from bayesift.kernels.glm.likelihoods import POISSON, PROBIT, probability
from bayesift.kernels.glm.predictive import split, widest_of
from bayesift.kernels.glm.rows import STRIDE, add_scaled, load_four, store_four
from bayesift.kernels.glm.special import normal_rule
from bayesift.kernels.jit import inlined, kernel, separate
from bayesift.kernels.simd import LANES, Vector, exp, lane, load, minimum, root, splat, store, total

_GENTLE = 1.2  # Up to this sd, an axis's short rule is as good as its histogram.
_GENTLE_PROBIT = 0.45
_LARGEST_EXPONENT = 700.0
_FEW, _SEVERAL = normal_rule(3), normal_rule(8)


class Predictors(NamedTuple):
    """Linear predictors, padded to a multiple of STRIDE."""

    values: Floats  # [column, row]
    offset: Floats
    group: Ints


@inlined
def _gauss(kind: int, mean: Vector, sd: Vector, rule: Floats) -> Vector:
    result = splat(0.0)
    for i in range(rule.shape[1]):
        result = result + rule[1, i] * probability(kind, mean + rule[0, i] * sd)
    return result


@inlined
def _capped(exponent: Vector) -> Vector:
    return exp(minimum(exponent, _LARGEST_EXPONENT))


@separate
def _average(kind: int, mean: Vector, variance: Vector) -> Vector:
    """The mean responses of normal predictors."""
    if kind >= POISSON:
        return _capped(mean + 0.5 * variance)
    sd = root(variance)
    widest = max(lane(sd, 0), lane(sd, 1), lane(sd, 2), lane(sd, 3))
    if widest < 0.7:
        return _gauss(kind, mean, sd, _FEW if widest < 0.1 else _SEVERAL)
    # The link is now a step beside the normal, and the trapezoid rule copes better.
    steps, result, mass = min(int(8 * widest) + 6, 400), splat(0.0), 0.0
    for step in range(-steps, steps + 1):
        z = step * 7.0 / steps
        weight = math.exp(-0.5 * z * z)
        result, mass = result + weight * probability(kind, mean + z * sd), mass + weight
    return result / mass


@inlined
def _log_growth(bins: Floats, loading: float) -> float:
    """log E[exp(loading·z)]. A bin counts as two points, so as to have no tail."""
    top, sums = loading * bins[MIDDLE, BINS - 1 if loading > 0 else 0], splat(0.0)
    for q in range(0, BINS, LANES):
        at = loading * load(bins[MIDDLE], q) - top
        gap = loading * root(load(bins[VARIANCE], q))
        sums = sums + load(bins[SHARE], q) * (_capped(at - gap) + _capped(at + gap))
    return top + math.log(0.5 * total(sums))


@inlined
def _rate(mean: float, variance: float, loadings: Floats, bins: Floats, rules: Floats) -> float:
    """Under a log link, the mean is a product over the axes."""
    factor = 1.0
    for a in range(len(loadings)):
        loading, variance = loadings[a], variance - loadings[a] ** 2
        if abs(loading) < _GENTLE:
            factor *= total(load(rules[a, SHARE], 0) * exp(loading * load(rules[a, MIDDLE], 0)))
        else:
            mean += _log_growth(bins[a], loading)
    return math.exp(min(mean + 0.5 * variance + math.log(factor), _LARGEST_EXPONENT))


@inlined
def _gentle_chance(kind: int, mean: float, variance: float, loading: float, rule: Floats) -> float:
    """A probability, with one axis taken by its short rule and the others as normal."""
    means, rest = mean + loading * load(rule[MIDDLE], 0), max(variance - loading**2, 0.0)
    return total(load(rule[SHARE], 0) * _average(kind, means, splat(rest)))


@inlined
def _mixed_chance(kind: int, parts: Floats) -> float:
    """A probability, given a histogram of normals."""
    sums = splat(0.0)
    for q in range(0, BINS, LANES):
        means = _average(kind, load(parts[MIDDLE], q), load(parts[VARIANCE], q))
        sums = sums + load(parts[SHARE], q) * means
    return total(sums)


@separate
def _project(rows: Predictors, places: Ints, vector: Floats, origin: Floats, out: Floats) -> None:
    groups, length = len(vector) - len(places), len(out)
    for i in range(0, length, STRIDE):
        sums = load_four(origin, i)
        for j in range(len(places)):
            sums = add_scaled(
                sums, vector[groups + j], load_four(rows.values, places[j] * length + i)
            )
        store_four(out, i, sums)
    for i in range(length if groups else 0):
        out[i] += vector[rows.group[i]]


@kernel
def mean_responses(
    kind: int, posteriors: Posteriors, rules: Floats, places: Ints, rows: Predictors, out: Floats
) -> None:
    """Fill out[model, row]. A model's coordinates go with the values' rows `places[model]`.

    rules[model, bent axis] has LANES shares and points that stand for that axis's histogram.
    """
    length, count = len(rows.offset), posteriors.axes.shape[1]
    moves, by_row = np.empty((count, length)), np.zeros((3, length))
    zeros, mean, variance = by_row[0], by_row[1], by_row[2]
    loadings, parts, spare = np.empty(count), np.empty((3, BINS)), np.empty((4, BINS))
    gentle = _GENTLE_PROBIT if kind == PROBIT else _GENTLE
    for model in range(len(places)):
        own, bins, result = loadings[: posteriors.bent[model]], posteriors.bins[model], out[model]
        _project(rows, places[model], posteriors.centre[model], rows.offset, mean)
        noise, rule = posteriors.noise[model], rules[model]
        for i in range(length):
            variance[i] = noise[rows.group[i]] if len(noise) else 0.0
        for a in range(count):
            move = moves[a]
            _project(rows, places[model], posteriors.axes[model, a], zeros, move)
            for i in range(length):
                variance[i] += move[i] * move[i]
        if len(own) == 0:
            for i in range(0, length, LANES):
                store(result, i, _average(kind, load(mean, i), load(variance, i)))
            continue
        for i in range(length):
            for a in range(len(own)):
                own[a] = moves[a, i]
            a = widest_of(own)
            if kind >= POISSON:
                result[i] = _rate(mean[i], variance[i], own, bins, rule)
            elif abs(own[a]) < gentle:
                result[i] = _gentle_chance(kind, mean[i], variance[i], own[a], rule[a])
            else:
                split(mean[i], variance[i], own, bins, parts, spare)
                result[i] = _mixed_chance(kind, parts)
